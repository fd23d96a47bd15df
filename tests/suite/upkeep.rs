//! What runs unasked: the upgrade, the dream and the index.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use crate::agent::Agent;
use crate::sandbox::{Output, Sandbox, UPKEEP, assert_has};

/// Runs the upkeep of `device` to its end, and says whether it dreamed.
#[track_caller]
fn dreams(sandbox: &Sandbox, device: &str, agent: &str) -> bool {
    let before = sandbox.events("dream");
    let output = Output::of(
        sandbox.command("hook upkeep").env("O2B_DEVICE_ID", device).env("VAULT_AGENT_NAME", agent),
        b"",
    );
    assert_eq!(output.stderr, "");
    sandbox.events("dream") > before
}

fn with_news(sandbox: &Sandbox, topic: &str) {
    sandbox.feedback(3, topic, "positive", &format!("Mind {topic}"));
}

#[test]
fn the_start_of_a_session_or_a_server_leaves_the_work_running() {
    for door in ["hook active-inject", "mcp"] {
        let sandbox = Sandbox::new();
        with_news(&sandbox, "tabs");
        fs::remove_file(sandbox.path("_BRAIN.md")).unwrap();
        let lock = fs::File::open(sandbox.vault.join(".open-second-brain/write.lock")).unwrap();
        lock.lock().unwrap();
        // It returns, with its pipes closed, while the work still waits for the lock.
        Output::of(sandbox.command(door).env_remove(UPKEEP), b"").ok();
        drop(lock);
        let is_done = || sandbox.json("search status")["documents"].as_u64() > Some(0);
        assert!((0..600).any(|_| is_done() || {
            sleep(Duration::from_millis(100));
            false
        }));
        assert_has(&sandbox.context(&sandbox.home), "Mind tabs");
        assert!(sandbox.path("_BRAIN.md").exists());
    }
}

#[test]
fn one_device_dreams_until_it_has_been_away_for_three_days() {
    let sandbox = Sandbox::classic();
    assert!(!dreams(&sandbox, "desk", "codex"));
    with_news(&sandbox, "a");
    assert!(!dreams(&sandbox, "laptop", "codex"));
    assert!(dreams(&sandbox, "desk", "codex"));
    with_news(&sandbox, "b");
    sandbox.wait_days(2);
    assert!(!dreams(&sandbox, "laptop", "codex"));
    sandbox.wait_days(1);
    assert!(dreams(&sandbox, "laptop", "codex"));
    with_news(&sandbox, "c");
    assert!(!dreams(&sandbox, "desk", "codex"));

    sandbox.edit("_brain.yaml", "primary_agent: null", "primary_agent: hermes");
    assert!(!dreams(&sandbox, "laptop", "codex"));
    assert!(dreams(&sandbox, "server", "hermes"));
}

#[test]
fn a_rollback_pauses_it_until_the_operator_dreams() {
    let sandbox = Sandbox::classic();
    with_news(&sandbox, "a");
    assert!(dreams(&sandbox, "desk", "codex"));
    sandbox.run("brain rollback").ok();
    sandbox.wait_days(5);
    assert!(!dreams(&sandbox, "desk", "codex"));

    Agent::new(&sandbox, &sandbox.home).call("brain_dream", serde_json::json!({}));
    with_news(&sandbox, "b");
    assert!(!dreams(&sandbox, "desk", "codex"));
    for name in sandbox.notes_in("inbox") {
        fs::remove_file(sandbox.path("inbox").join(name)).unwrap();
    }
    // Even a dream that has nothing to do ends the pause.
    sandbox.dream();
    with_news(&sandbox, "c");
    assert!(dreams(&sandbox, "desk", "codex"));
}

const OLD_SETTINGS: &str =
    "# Mine\r\ndream:\r\n  candidate_threshold: 5 # fussy\r\nmy_key: [1]\r\n";

fn behind() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("_brain.yaml", OLD_SETTINGS);
    sandbox.write("_BRAIN.md", "My own words\n");
    sandbox
}

#[test]
fn an_upgrade_only_adds_and_stays_undone() {
    let sandbox = behind();
    sandbox.run("brain upgrade --check").fails(2);
    assert_eq!(sandbox.read("_brain.yaml"), OLD_SETTINGS);
    dreams(&sandbox, "desk", "codex");
    let settings = sandbox.read("_brain.yaml");
    OLD_SETTINGS.split_inclusive('\n').for_each(|line| assert_has(&settings, line));
    assert_eq!(settings, format!("{OLD_SETTINGS}schema_version: 1\r\n"), "no default is written");
    assert!(sandbox.read("_BRAIN.md").starts_with("My own words\n\n<!-- >>> o2b manual"));
    sandbox.run("brain upgrade --check").ok();

    sandbox.run("brain rollback").ok();
    dreams(&sandbox, "desk", "codex");
    assert_eq!(
        (sandbox.read("_brain.yaml"), sandbox.read("_BRAIN.md")),
        (OLD_SETTINGS.to_owned(), "My own words\n".to_owned())
    );
}

#[test]
fn an_upgrade_that_is_killed_at_any_write_is_finished_by_the_next_start() {
    let whole = behind();
    whole.run("brain upgrade --apply").ok();
    for write in 1.. {
        let sandbox = behind();
        let killed = Output::of(
            sandbox.command("hook upkeep").env("O2B_FAULT", format!("crash:{write}")),
            b"",
        );
        dreams(&sandbox, "desk", "codex");
        assert_eq!(
            ["_brain.yaml", "_BRAIN.md"].map(|name| sandbox.read(name)),
            ["_brain.yaml", "_BRAIN.md"].map(|name| whole.read(name))
        );
        assert_eq!(sandbox.events("upgrade"), 1);
        if killed.status == Some(0) {
            return assert!(write > 4);
        }
    }
}

#[test]
fn only_an_older_and_unedited_manual_is_replaced() {
    for (old, new, is_replaced) in [
        ("edition 2 ", "edition 0 ", true),
        ("edition 2 ", "edition 99 ", false),
        ("edition 2 sha256:", "edition 0 sha256:0", false),
    ] {
        let sandbox = Sandbox::new();
        sandbox.edit("_BRAIN.md", old, new);
        assert_eq!(sandbox.json("brain upgrade")["pending"], u8::from(is_replaced), "{new}");
    }
}

#[test]
fn after_a_downgrade_the_index_is_rebuilt_and_a_newer_vault_is_left_alone() {
    let sandbox = Sandbox::new();
    sandbox.write_note("Ferry.md", "It is blue");
    let path = sandbox.json("search index")["db_path"].as_str().unwrap().to_owned();
    let mut index = fs::read(&path).unwrap();
    index[63] = 99;
    fs::write(&path, index).unwrap();
    assert_has(&sandbox.run("doctor").ok(), "o2b search reindex");
    dreams(&sandbox, "desk", "codex");
    assert_eq!(sandbox.json("search status")["schema_version"], o2b::brain::index::SCHEMA_VERSION);

    with_news(&sandbox, "a");
    sandbox.write("_brain.yaml", "schema_version: 2\n");
    let before = sandbox.files();
    assert!(!dreams(&sandbox, "desk", "codex"));
    assert_eq!(sandbox.files(), before);
    assert_has(&sandbox.run("doctor").fails(1), "has schema_version 2");
}
