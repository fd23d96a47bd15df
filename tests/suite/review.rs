//! `o2b review`, by its commands and through a terminal.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::agent::Agent;
use crate::capturing::ignored;
use crate::sandbox::{Sandbox, assert_has, assert_lacks, column};
#[cfg(unix)]
use crate::terminal::Terminal;

const KEYS: &str = "[q] quit ";

/// A vault in which one item of most kinds waits.
fn busy() -> (Sandbox, PathBuf) {
    let sandbox = Sandbox::new();
    let ferry = sandbox.repository("ferry", None);
    sandbox.run("brain teach 'Squash each branch' --topic squash").ok();
    let mut agent = Agent::new(&sandbox, &ferry);
    agent.say("merges", "Keep merge commits", json!({ "replaces": "pref-squash" }));
    for (topic, principle) in [
        ("npm", "Install packages with npm"),
        ("pnpm", "Install packages with pnpm"),
        ("brief", "Answer briefly"),
    ] {
        (0..2).for_each(|_| {
            drop(agent.say(topic, principle, json!({ "everywhere": topic == "brief" })))
        });
    }
    let broken = agent.rule("mocks", "Leave the database unmocked");
    (0..3).for_each(|_| agent.report(&broken, "violated"));
    ignored(&sandbox, &ferry, "never rebase a shared branch");
    (sandbox, ferry)
}

fn items(sandbox: &Sandbox) -> Value {
    sandbox.json("review")["items"].take()
}

#[test]
fn each_command_settles_its_item_and_can_be_taken_back() {
    let (sandbox, _) = busy();
    let all = items(&sandbox);
    assert_eq!(
        column(&all, "kind"),
        ["nomination", "challenge", "pair", "new", "everywhere", "wants-check"]
    );
    for item in all.as_array().unwrap() {
        let commands = item["commands"].as_object().unwrap();
        for (answer, command) in commands.iter().filter(|(answer, _)| *answer != "enforce") {
            let line = command
                .as_str()
                .unwrap()
                .strip_prefix("o2b ")
                .unwrap()
                .replace("<words>", "'Other words'");
            let undo = sandbox.json(&line)["undo"].take();
            let is_settled = !column(&items(&sandbox), "id").contains(&item["id"]);
            assert!(is_settled || (answer == "edit" && item["kind"] == "wants-check"), "{line}");
            sandbox.run(undo.as_str().unwrap().strip_prefix("o2b ").unwrap()).ok();
            assert_eq!(items(&sandbox), all, "{line}");
        }
    }
    assert_has(&sandbox.run("").ok(), "6 items to review");
    assert_has(&sandbox.run("review keep nom-0").fails(2), "--json");
}

#[cfg(unix)]
#[test]
fn on_a_terminal_one_key_answers_and_one_undoes() {
    let (sandbox, ferry) = busy();
    let mut terminal = Terminal::start(sandbox.command("review"));
    assert_has(&terminal.until(KEYS), "never rebase a shared branch");
    assert_has(&terminal.press("r", KEYS), "Dropped.");
    assert_has(&terminal.press("u", KEYS), "never rebase a shared branch");
    terminal.press("e", "words: ");
    assert_has(&terminal.press("Merge shared work\n", KEYS), "is in force");
    assert_has(&terminal.press("s", KEYS), "the same, or opposed");
    assert_has(&terminal.press("m", KEYS), "is now part of");
    terminal.press("f", "some text ");
    terminal.press("c", "--force: ");
    terminal.press("mockgen\n", "deny ");
    terminal.press("d", "Proceed? [y/N] ");
    assert_has(&terminal.press("y\n", KEYS), "in the mode deny");
    assert_has(&terminal.press("u", KEYS), "Undone.");
    terminal.press("k", KEYS);
    assert_has(&terminal.press("g", KEYS), "holds everywhere");
    let (status, screen) = terminal.answer("q");
    assert_eq!(status, Some(0));
    assert_has(&screen, "2 items left");

    let context = sandbox.context(&ferry);
    assert!(context.contains("Merge shared work") && !context.contains("with npm"), "{context}");
    let elsewhere = sandbox.context(&sandbox.repository("tram", None));
    assert!(
        elsewhere.contains("Answer briefly") && !elsewhere.contains("shared work"),
        "{elsewhere}"
    );
}

#[test]
fn housekeeping_stays_out_unless_it_is_asked_for() {
    let sandbox = Sandbox::new();
    sandbox.write_note("Plans.md", "See [[Walrus]] and [[Walrus]].\n");
    sandbox.run("brain note 'See [[Walrus]]'").ok();
    sandbox.run("brain trigger scan").ok();
    for line in ["review", "brain brief", ""] {
        let text = sandbox.run(line).ok();
        ["no such note", "open trigger"].iter().for_each(|words| assert_lacks(&text, words));
    }
    for line in ["brain trigger list", "brain brief morning --housekeeping", "review --all"] {
        assert_has(&sandbox.run(line).ok(), "Walrus");
    }
    let id = sandbox.json("review --all")["items"][0]["id"].take();
    let undo = sandbox.json(&format!("review reject {}", id.as_str().unwrap()))["undo"].take();
    assert_lacks(&sandbox.run("review --all").ok(), "Walrus");
    sandbox.run(undo.as_str().unwrap().strip_prefix("o2b ").unwrap()).ok();
    assert_has(&sandbox.run("review --all").ok(), "Walrus");
}
