//! The default embedding model itself. `.ci/run` installs it into `target/tmp/models`, and runs these.

use std::os::unix::fs::symlink;
use std::path::Path;

use crate::sandbox::{Sandbox, assert_has, column};
use crate::search::{found, vault};

fn with_model(notes: &[(&str, &str)]) -> Sandbox {
    let sandbox = vault(notes);
    sandbox.write_home(".cache/keep", "");
    symlink(
        Path::new(env!("CARGO_TARGET_TMPDIR")).join("models"),
        sandbox.home.join(".cache/huggingface"),
    )
    .unwrap();
    let vectors = sandbox.json("search index")["vectors"].take();
    assert_eq!([&vectors["done"], &vectors["total"]], [notes.len(); 2], "is the model installed?");
    sandbox
}

#[test]
#[ignore = "needs the embedding model"]
fn notes_are_found_in_other_words() {
    let sandbox = with_model(&[
        ("a.md", "The mechanic replaced the brake pads of my automobile."),
        ("b.md", "Simmer the lentils with onion and cumin for half an hour."),
        ("c.md", "Our flight to Lisbon leaves early, and the hotel is near the river."),
        ("d.md", "The service ran out of RAM and was killed by the kernel."),
    ]);
    for (query, note) in [
        ("car repair", "a.md"),
        ("boiling time for legumes", "b.md"),
        ("trip to Portugal", "c.md"),
        ("memory crash", "d.md"),
    ] {
        assert_eq!(found(&sandbox, query, ""), [note], "{query}");
    }
    assert!(found(&sandbox, "medieval poetry", "").is_empty());
}

#[test]
#[ignore = "needs the embedding model"]
fn rules_are_known_in_other_words() {
    let sandbox = with_model(&[]);
    sandbox
        .run("brain teach 'Never print passwords or tokens in the logs' --topic no-secrets-in-logs")
        .ok();
    sandbox.run("brain teach 'Indent with four spaces' --topic indentation").ok();
    let similar = |topic, principle| {
        column(&sandbox.feedback(1, topic, "positive", principle)["similar_topics"], "topic")
    };
    assert_eq!(
        similar("mask-credentials", "Credentials must be redacted from diagnostic output"),
        ["no-secrets-in-logs"]
    );
    assert!(similar("lunch", "Order pizza on Fridays").is_empty());
}

#[test]
#[ignore = "needs the embedding model"]
fn texts_may_be_empty_huge_or_all_emoji() {
    let huge = format!(
        "The lighthouse keeper climbed the stairs.\n\n{}",
        "word after word ".repeat(200_000)
    );
    let sandbox = with_model(&[
        ("Empty.md", ""),
        ("Huge.md", &huge),
        ("Unbroken.md", &"x".repeat(1_000_000)),
        ("🦀.md", &"🦀🎉👩‍👩‍👧".repeat(5000)),
        ("Marks.md", "\u{301}\u{200b}\u{feff} [CLS] [SEP] [UNK] \u{fffd} 語"),
    ]);
    assert_eq!(found(&sandbox, "lighthouse", "")[0], "Huge.md");
    assert_eq!(found(&sandbox, "🦀🎉", ""), ["🦀.md"]);
    assert!(found(&sandbox, "🐙", "").is_empty());
    assert_eq!(found(&sandbox, &"lighthouse keeper ".repeat(110), "")[0], "Huge.md");

    let wordless = sandbox.run("brain feedback --signal positive --topic crab --principle 🦀🦀🦀");
    assert_has(&wordless.fails(1), "has no words");
    sandbox.feedback(1, "crab", "positive", "🦀🦀🦀 only");
    sandbox.feedback(1, "long", "positive", &"Keep it short. ".repeat(30));
    assert_eq!(sandbox.feedback(1, "party", "positive", "🎉🎉🎉 yes")["ok"], true);
}
