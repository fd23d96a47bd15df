//! The embedding model: installing it, and finding rules and notes by it. The model here is a toy.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

use crate::agent::Agent;
use crate::provider::{Provider, Scripted, status};
use crate::sandbox::{Output, Sandbox, UPKEEP, assert_has, assert_lacks, column, files_under};
use crate::search::{found, vault};
use crate::toy_model;

const NOTES: [(&str, &str); 3] = [
    ("Garage.md", "They will mend the automobile."),
    ("Harbour.md", "The boat leaves at noon."),
    ("Pantry.md", "We are out of tea."),
];

fn indexed(notes: &[(&str, &str)]) -> Sandbox {
    let sandbox = vault(notes);
    toy_model::install(&sandbox);
    sandbox.run("search index").ok();
    sandbox
}

fn state(sandbox: &Sandbox) -> Value {
    sandbox.json("doctor")["embedding_model"]["state"].take()
}

#[test]
fn a_model_is_fetched_only_with_consent_and_kept_only_if_its_hash_is_right() {
    let sandbox = Sandbox::new();
    toy_model::offer(&sandbox);
    let hub = Provider::start();
    let install = |flags: &str| {
        let mut command = sandbox.command(&format!("search model install {flags}"));
        Output::of(
            command.env("HF_ENDPOINT", &hub.url).env("HF_HOME", sandbox.home.join("hf")),
            b"",
        )
    };
    assert_has(&install("").ok(), "Nothing was written");
    install("--apply").fails(6);
    assert_has(&install("--apply --yes --as-agent").fails(1), "only the user");
    assert!(hub.sent().is_empty());

    hub.will_answer([status(404, "")]);
    assert_has(&install("--apply --yes").fails(1), "cannot fetch model.safetensors");
    let mut altered = toy_model::weights();
    *altered.last_mut().unwrap() ^= 1;
    hub.will_answer([Scripted::File(altered)]);
    assert_has(&install("--apply --yes").fails(1), "the hash");
    assert!(files_under(&sandbox.home.join("hf")).is_empty());

    hub.will_answer([toy_model::weights(), toy_model::tokenizer()].map(Scripted::File));
    install("--apply --yes").ok();
    let snapshot = format!("hub/models--test--toy/snapshots/{}", toy_model::REVISION);
    let kept: Vec<_> = files_under(&sandbox.home.join("hf")).into_keys().collect();
    assert_eq!(
        kept,
        ["model.safetensors", "tokenizer.json"].map(|name| format!("{snapshot}/{name}"))
    );
    let requests = hub.sent();
    assert_has(
        &requests.last().unwrap().head,
        &format!("GET /test/toy/resolve/{}/tokenizer.json", toy_model::REVISION),
    );
    install("--apply --yes").ok();
    assert_eq!(hub.sent().len(), requests.len());
}

#[test]
fn a_note_is_found_with_none_of_the_querys_words() {
    let sandbox = indexed(&NOTES);
    let results = sandbox.json("search car repair --explain")["results"].take();
    assert_eq!(column(&results, "path"), ["Garage.md"]);
    assert_eq!(results[0]["content"], "They will mend the automobile.");
    assert_has(&results[0]["reasons"].to_string(), "meaning: ");
    for flags in ["--keyword-only", "--path Harbour", "--property tags=a"] {
        assert!(found(&sandbox, "car repair", flags).is_empty(), "{flags}");
    }
    assert_eq!(found(&sandbox, "car \"leaves at noon\"", ""), ["Harbour.md"]);
}

#[test]
fn an_exact_title_identifier_or_phrase_comes_before_what_means_the_same() {
    let sandbox = indexed(&[
        ("Automobile.md", "Mend automobile, mend automobile."),
        ("Car repair.md", "Booked."),
        ("Code.md", "Tea.\n\n```\nferry.ticket\ncommit\n```"),
        ("Boat.md", "Boat fare. Changeset."),
    ]);
    assert_eq!(found(&sandbox, "car repair", ""), ["Car repair.md", "Automobile.md"]);
    assert_eq!(found(&sandbox, "ferry.ticket", ""), ["Code.md", "Boat.md"]);
    assert_eq!(found(&sandbox, "commit", "")[0], "Code.md");
}

#[test]
fn meaning_finds_nothing_that_is_private_or_another_projects() {
    let sandbox = indexed(&[
        ("Open.md", "An automobile."),
        ("Masked.md", "Tea <private>automobile</private>"),
        ("Theirs.md", "---\no2b_project: git.example/tram\n---\nAn automobile."),
    ]);
    let mut agent = Agent::new(&sandbox, &sandbox.project());
    let mut search = || agent.call("brain_search", json!({ "query": "car" }));
    assert_eq!(
        (column(&search()["results"], "path"), search()["total"].take()),
        (vec![json!("Open.md")], json!(1))
    );
    sandbox.write_note("Open.md", "---\nvisibility: private\n---\nAn automobile.");
    assert_eq!(search()["total"], 0);
    assert_eq!(found(&sandbox, "car", ""), ["Theirs.md"]);
}

#[test]
fn a_search_is_fresh_by_words_and_leaves_the_vectors_to_the_background() {
    let sandbox = indexed(&NOTES);
    let vectors = || sandbox.json("search status")["vectors"].take();
    sandbox.write_note("Garage.md", "Buy the fare.");
    assert_eq!(found(&sandbox, "fare", ""), ["Garage.md"]);
    assert!(found(&sandbox, "car", "").is_empty() && found(&sandbox, "ticket", "").is_empty());
    assert_eq!([&vectors()["done"], &vectors()["total"]], [2, 3]);

    Output::of(sandbox.command("search ticket").env_remove(UPKEEP), b"").ok();
    assert!((0..600).any(|_| vectors()["done"] == 3 || {
        sleep(Duration::from_millis(100));
        false
    }));
    assert_eq!(found(&sandbox, "ticket", ""), ["Garage.md"]);
    // It waits for the process that was left running.
    sandbox.run("search index").ok();
}

#[test]
fn damaged_vectors_are_built_anew() {
    let sandbox = indexed(&NOTES);
    let cache = sandbox.home.join(".cache");
    let file = files_under(&cache).into_keys().find(|name| name.contains("vectors/")).unwrap();
    fs::write(cache.join(file), [7; 9000]).unwrap();
    assert_eq!(found(&sandbox, "boat", ""), ["Harbour.md"]);
    sandbox.run("search index").ok();
    assert_eq!(found(&sandbox, "ferry", ""), ["Harbour.md"]);
}

#[test]
fn without_a_sound_model_all_goes_by_words_and_the_doctor_says_so() {
    let sandbox = vault(&NOTES);
    assert_has(&sandbox.run("doctor --strict").ok(), "embedding_model: none");
    let weights = toy_model::install(&sandbox);
    sandbox.run("search index").ok();
    assert_eq!(state(&sandbox), "ready");

    fs::write(&weights, vec![0; toy_model::weights().len()]).unwrap();
    assert_eq!(found(&sandbox, "boat car", ""), ["Harbour.md"]);
    sandbox.feedback(2, "small-commit", "positive", "Make each commit small");
    let report = sandbox.run("doctor").ok();
    assert_has(&report, "has a damaged model.safetensors");
    assert_has(&report, "run: o2b search model install");

    sandbox.apply("search model install --from toy");
    assert_eq!(found(&sandbox, "car", ""), ["Garage.md"]);
    sandbox.run("policy set embeddings.model off").ok();
    assert!(found(&sandbox, "car", "").is_empty());
    assert_eq!(state(&sandbox), "off");
}

#[test]
fn a_rule_in_other_words_is_nominated_and_never_merged() {
    let sandbox = Sandbox::new();
    sandbox.run("brain teach 'Make each commit small' --topic small-commit").ok();
    sandbox.run("brain teach 'Offer tea' --topic tea").ok();
    toy_model::install(&sandbox);
    let said = sandbox.feedback(1, "tiny-changeset", "positive", "Prefer one tiny changeset");
    assert_eq!(column(&said["similar_topics"], "topic"), ["small-commit"]);
    let pairs = || {
        let items = sandbox.json("review")["items"].take();
        column(&items, "kind").iter().filter(|kind| *kind == "pair").count()
    };
    assert_eq!(pairs(), 1);
    sandbox.dream();
    assert_eq!(sandbox.notes_in("preferences").len(), 3);
    sandbox.run("policy set embeddings.model off").ok();
    assert_eq!(pairs(), 0);
}

#[test]
fn an_import_names_the_twin_of_a_line_and_a_scan_finds_a_contradiction() {
    let sandbox = Sandbox::new();
    let ferry = sandbox.repository("ferry", None);
    sandbox.run("brain teach 'Put mocks before the database' --topic mocks").ok();
    sandbox.write_home("ferry/CLAUDE.md", "- Never swap storage for stubs\n");
    assert_lacks(&sandbox.run_in(&ferry, "import").ok(), "may be the same");
    toy_model::install(&sandbox);
    let imported = sandbox.run_in(&ferry, "import --apply --yes").ok();
    assert_has(&imported, "may be the same as");
    assert_eq!(sandbox.notes_in("preferences").len(), 2);
    assert!(
        column(&sandbox.json("brain trigger scan")["created"], "kind")
            .contains(&json!("contradiction"))
    );
}

#[test]
fn no_hook_looks_at_the_model() {
    let sandbox = vault(&NOTES);
    sandbox.run("brain teach 'Make each commit small' --topic small-commit").ok();
    sandbox.run("policy set hosts.recall_inject true").ok();
    toy_model::install(&sandbox);
    let cache = sandbox.home.join(".cache/open-second-brain");
    let payload = json!({ "session_id": "s", "cwd": sandbox.project(), "prompt": "remember: Prefer one tiny changeset" });
    for hook in ["active-inject", "session-capture", "recall-inject", "turn-end", "upkeep"] {
        sandbox.hook(hook, &payload);
    }
    assert_eq!(sandbox.notes_in("preferences").len(), 2);
    let is_of_the_model = |name: &String| name.contains("vectors") || name.contains("models/");
    assert!(!files_under(&cache).keys().any(is_of_the_model));
    sandbox.run("search car").ok();
    assert!(files_under(&cache).keys().any(is_of_the_model));
}
