//! Files as people, editors and sync tools really leave them.

use std::fs;
use std::time::{Duration, UNIX_EPOCH};

use serde_json::json;

use crate::sandbox::{Sandbox, assert_has, assert_lacks, files_under};

const HAND_WRITTEN: &str = "\
---
# Agreed with the team
kind: brain-preference
id: pref-quotes
created_at: 2026-02-20
_confirmed_at:
unconfirmed_until: 2026-03-20T00:00  # two sprints
tags:
  - brain/preference
  - mine
aliases:
  - Quoting
topic: Quotes
_status: 'unconfirmed'
principle: >-
  Prefer single quotes
  in shell scripts
scope: 'Don''t care'
_applied_count: 0   # so far
_last_evidence_at: 2026-02-20
pinned: no
project: my own property
---

## Recent applications

- my own bullet — 2026-02-21T10:00:00Z in a meeting

## My notes

```
## Origin
```
";

const FILE: &str = "preferences/pref-quotes.md";

#[test]
fn the_users_own_text_survives_a_dream_and_retirement() {
    let sandbox = Sandbox::new();
    sandbox.write(FILE, HAND_WRITTEN);
    let rule = sandbox.preference("quotes");
    assert_eq!(
        json!([rule["principle"], rule["scope"], rule["project"]]),
        json!(["Prefer single quotes in shell scripts", "Don't care", null])
    );

    sandbox.evidence(1, "quotes", "applied");
    sandbox.dream();
    insta::assert_snapshot!("confirmed", sandbox.read(FILE));
    sandbox.evidence(1, "quotes", "outdated");
    sandbox.dream();
    insta::assert_snapshot!("retired", sandbox.read("retired/ret-quotes.md"));
}

const ENCODINGS: [fn(&str) -> Vec<u8>; 4] = [
    |text| text.into(),
    |text| text.replace('\n', "\r\n").into(),
    |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
    |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
];

#[test]
fn a_long_log_keeps_its_encoding_and_its_chain() {
    let names = ["log/2026-03-01.desk.jsonl", "log/2026-03-01.desk.md"];
    let long_note = format!("brain note '{}'", "the ferry is läte ".repeat(220));
    let results = ENCODINGS.map(|encode| {
        let sandbox = Sandbox::new();
        for line in [&long_note, &long_note, "brain note short"] {
            sandbox.run(line).ok();
        }
        names.iter().for_each(|name| sandbox.write(name, encode(&sandbox.read(name))));
        // The first follows a short row, and the second a row that is longer than the end that is read.
        for line in [&long_note, "brain note last"] {
            sandbox.run(line).ok();
        }
        assert_lacks(&sandbox.run("doctor").ok(), "hash chain");
        names.map(|name| fs::read(sandbox.path(name)).unwrap())
    });
    let clean = results[0].clone().map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(clean[0].lines().count(), 5);
    for (encode, result) in ENCODINGS.iter().zip(&results) {
        assert_eq!(*result, clean.each_ref().map(|text| encode(text)));
    }
}

#[test]
fn encoding_and_line_ends_are_read_and_kept() {
    let results = ENCODINGS.map(|encode| {
        let sandbox = Sandbox::new();
        sandbox.write(FILE, encode(HAND_WRITTEN));
        sandbox.evidence(1, "quotes", "applied");
        sandbox.evidence(1, "quotes", "outdated");
        sandbox.dream();
        fs::read(sandbox.path("retired/ret-quotes.md")).unwrap()
    });
    let clean = String::from_utf8(results[0].clone()).unwrap();
    for (encode, result) in ENCODINGS.iter().zip(&results) {
        assert_eq!(*result, encode(&clean));
    }
}

#[test]
fn settings_are_read_however_they_were_saved() {
    let raised = "dream:\n  candidate_threshold: 2\n";
    let variants = [
        (String::new(), 0),
        ("---\n".to_owned(), 0),
        ("# nothing yet\ndream:\n".to_owned(), 0),
        (format!("\u{feff}{raised}"), 1),
        (format!("---\r\n{}", raised.replace('\n', "\r\n")), 1),
        ("schema_version: 1\ndream:\n  candidate_threshold: \"2\"\n  heal_enrich_enabled: true\nrollup: {a: 1}\n".to_owned(), 1),
    ];
    for (settings, still_needed) in variants {
        let sandbox = Sandbox::new();
        sandbox.write("_brain.yaml", &settings);
        assert_eq!(
            sandbox.feedback(1, "tabs", "positive", "Use tabs")["signals_needed"],
            still_needed,
            "{settings:?}"
        );
    }
}

#[test]
fn a_bad_setting_is_named_with_its_line() {
    let sandbox = Sandbox::new();
    sandbox.write("_brain.yaml", "dream:\n  candidate_threshold: 0\n");
    assert_has(
        &sandbox.run("brain dream").fails(1),
        "Brain/_brain.yaml:2:24: `candidate_threshold` is too small",
    );
    sandbox.write("_brain.yaml", "dream:\n  candidate_treshold: 2\n");
    assert_has(&sandbox.run("brain status").ok(), "did you mean `dream.candidate_threshold`?");
    sandbox.write("_brain.yaml", "schema_version: 2\n");
    assert_has(&sandbox.run("brain dream").fails(1), "schema_version 2");
}

#[test]
fn conflict_copies_are_reported_and_never_counted() {
    let sandbox = Sandbox::classic();
    sandbox.learn("x", "The original rule");
    let copy =
        sandbox.read("preferences/pref-x.md").replace("The original rule", "The losing side");
    let copies =
        ["preferences/pref-x.sync-conflict-20260101-120000-ABCDEFG.md", "preferences/pref-x 2.md"];
    copies.iter().for_each(|name| sandbox.write(name, &copy));
    let id = sandbox.feedback(2, "y", "positive", "Two is not three")["signal_id"]
        .as_str()
        .unwrap()
        .to_owned();
    sandbox.write(
        &format!("inbox/{id}.sync-conflict-20260101-120000-ABCDEFG.md"),
        sandbox.read(&format!("inbox/{id}.md")),
    );

    sandbox.evidence(1, "x", "applied");
    assert_eq!(sandbox.dream()["new_unconfirmed"], json!([]));
    assert_eq!(sandbox.preference("x")["principle"], "The original rule");
    assert_lacks(&sandbox.context(&sandbox.home), "The losing side");
    copies.iter().for_each(|name| assert_eq!(sandbox.read(name), copy));
    let status = sandbox.json("brain status");
    assert_eq!(
        status["problems"]
            .as_array()
            .unwrap()
            .iter()
            .map(|problem| &problem["code"])
            .collect::<Vec<_>>(),
        ["conflict-copy"; 3]
    );
}

#[test]
fn a_merge_conflict_is_named_and_its_topic_is_not_learned_anew() {
    let sandbox = Sandbox::new();
    sandbox.learn("torn", "One side");
    sandbox.edit(
        "preferences/pref-torn.md",
        "principle: One side\n",
        "<<<<<<< HEAD\nprinciple: One side\n=======\nprinciple: The other\n>>>>>>> laptop\n",
    );
    let torn = sandbox.read("preferences/pref-torn.md");
    sandbox.feedback(3, "torn", "positive", "A third wording");
    sandbox.feedback(3, "sound", "positive", "All is well here");

    let report = sandbox.dream();

    assert_has(
        &report["warnings"].to_string(),
        "Brain/preferences/pref-torn.md:10: an unresolved merge conflict",
    );
    assert_eq!(
        (sandbox.read("preferences/pref-torn.md"), sandbox.notes_in("inbox").len()),
        (torn, 3)
    );
    assert_has(&sandbox.run("brain pin torn").fails(1), "pref-torn.md:10");
    assert_has(&sandbox.context(&sandbox.home), "All is well here");
}

#[test]
fn each_broken_record_is_named_with_line_and_cause_and_stops_nothing() {
    let sandbox = Sandbox::new();
    let with = |old: &str, new: &str| HAND_WRITTEN.replacen(old, new, 1).into_bytes();
    let bomb: String = (1..12)
        .map(|level| format!("a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(9)))
        .collect();
    let cases = [
        (b"Just a note\n".to_vec(), ":1: the file does not start with `---`"),
        (with("2026-02-20", "20/02/2026"), ":5: created_at: `20/02/2026` is not a time"),
        (
            with("'unconfirmed'", "maybe"),
            ":14: _status: `maybe` is not one of unconfirmed, confirmed",
        ),
        (with("_status", "status"), "missing field `_status`"),
        (with("id: pref-quotes", "id: ../../x"), ":4: id: an id must be usable as a file name"),
        ([&with("", "")[..], b"caf\xe9"].concat(), ":34: not valid UTF-8"),
        (with("- my own bullet", &"x".repeat(300_000)), ":1: the file is larger than 256 KiB"),
        (with("my own property", &"[".repeat(100_000)), ":22: nested deeper than 64 levels"),
        (
            with("my own property", &format!("\n  {}x", "- ".repeat(5_000))),
            ":23: nested deeper than 64 levels",
        ),
        (with("pinned: no\n", &format!("a0: &a0 x\n{bomb}")), "YAML aliases expand past"),
    ];
    sandbox.learn("sound", "All is well here");
    for (content, complaint) in cases {
        sandbox.write(FILE, &content);
        assert_has(&sandbox.dream()["warnings"].to_string(), complaint);
        assert_eq!(fs::read(sandbox.path(FILE)).unwrap(), content);
        assert_has(&sandbox.context(&sandbox.home), "All is well here");
    }
}

#[test]
fn a_tombstone_and_files_that_we_do_not_know_are_left_alone() {
    let sandbox = Sandbox::new();
    sandbox.write(FILE, HAND_WRITTEN.replace("'unconfirmed'", "tombstoned"));
    sandbox.write("pledges/p-1.md", "anything");
    sandbox.write("preferences/README.md", "My rules live here.");
    sandbox.wait_days(100);
    let report = sandbox.dream();
    assert_eq!((&report["changed"], &report["warnings"]), (&json!(false), &json!([])));
    assert_eq!(sandbox.read("pledges/p-1.md"), "anything");
    assert_lacks(&sandbox.context(&sandbox.home), "single quotes");
}

#[test]
fn a_vault_that_moved_to_the_store_is_refused_by_name() {
    let sandbox = Sandbox::new();
    sandbox.write_home("SecondBrain/.open-second-brain-store/shared/store.json", "{}");
    assert_has(&sandbox.run("brain note hello").fails(1), "2.0 store");
    assert_has(&sandbox.run("init").fails(1), "2.0 store");
}

#[test]
fn feedback_and_evidence_see_an_edit_by_hand_at_once() {
    let sandbox = Sandbox::new();
    sandbox.run("brain teach 'Indent with tabs' --topic tabs").ok();
    let similar =
        |principle| sandbox.feedback(2, "other", "positive", principle)["similar_topics"].take();
    assert_eq!(similar("Tabs for indenting")[0]["preference_id"], "pref-tabs");
    sandbox.edit("preferences/pref-tabs.md", "Indent with tabs", "Squash each fork");
    assert_eq!(similar("Squash the forks")[0]["principle"], "Squash each fork");
    sandbox.evidence(2, "tabs", "applied");

    // A rule that is made with the others unread must not drop them from the digest.
    sandbox
        .run("brain feedback --topic tags --signal positive --principle Sign --force-confirmed")
        .ok();
    assert_has(&sandbox.read("active.md"), "Squash each fork");
    sandbox.edit("preferences/pref-tabs.md", "kind:", "<<<<<<< HEAD\nkind:");
    assert_has(&sandbox.feedback(2, "tabs", "positive", "Tabs").to_string(), "is unreadable");
}

/// A vault in which signals wait on the topics `t0` to `t9`, and the names of their files.
fn with_waiting_signals() -> (Sandbox, Vec<String>) {
    let sandbox = Sandbox::classic();
    for number in 0..10 {
        sandbox.feedback(2, &format!("t{number}"), "positive", &format!("Habit{number}"));
    }
    let names = sandbox.notes_in("inbox");
    // A young file is parsed again anyway, so only an old one goes by its headline.
    for name in &names {
        let file = fs::File::options().write(true).open(sandbox.path(&format!("inbox/{name}")));
        file.unwrap().set_modified(UNIX_EPOCH + Duration::from_secs(1 << 30)).unwrap();
    }
    (sandbox, names)
}

fn is_cached(sandbox: &Sandbox, words: &str) -> bool {
    files_under(&sandbox.home.join(".cache")).values().any(|text| text.contains(words))
}

#[test]
fn feedback_takes_words_that_have_turned_private_out_of_the_cache() {
    for is_rule in [false, true] {
        let (sandbox, names) = with_waiting_signals();
        sandbox.feedback(1, "fresh", "positive", "Other");
        assert!(is_cached(&sandbox, "Habit0"));
        let mut file = format!("inbox/{}", names[0]);
        if is_rule {
            sandbox.run("brain teach Tabs --topic tabs").ok();
            file = "preferences/pref-tabs.md".to_owned();
            sandbox.edit(&file, "principle: Tabs", "principle: Habit0");
        }
        sandbox.edit(&file, "kind:", "visibility: private\nkind:");
        sandbox.feedback(1, "fresh", "positive", "Other");
        assert!(!is_cached(&sandbox, "Habit0"), "{file}");
    }
}

#[test]
fn feedback_counts_the_waiting_signals_as_they_are_now_though_their_headlines_are_kept() {
    let (sandbox, names) = with_waiting_signals();
    let first_on = |topic: &str| {
        let name = names.iter().find(|name| name.contains(&format!("-{topic}-"))).unwrap();
        format!("inbox/{name}")
    };
    let needed = |topic| sandbox.feedback(1, topic, "positive", "Again")["signals_needed"].take();
    assert_eq!(needed("fresh"), 2);
    assert!(is_cached(&sandbox, "Habit0"));
    assert_eq!(needed("t0"), 0);

    sandbox.edit(&first_on("t1"), "topic: t1", "topic: moved");
    assert_eq!([needed("t1"), needed("moved")], [1, 1]);
    fs::remove_file(sandbox.path(&first_on("t2"))).unwrap();
    assert_eq!(needed("t2"), 1);
    sandbox.edit(&first_on("t3"), "kind:", "<<<<<<< HEAD\nkind:");
    assert_eq!(needed("t3"), 1);
    // Sync has brought back a signal that another device had filed.
    let copy = first_on("t4");
    sandbox.write(&copy.replace("inbox/", "inbox/processed/"), sandbox.read(&copy));
    assert_eq!(needed("t4"), 1);
}
