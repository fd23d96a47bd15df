//! No rule is lost to silence, to a second device, or to an upgrade.

use std::fs;
use std::path::Path;

use serde_json::json;

use crate::agent::Agent;
use crate::projects::two_projects;
use crate::sandbox::{Output, Sandbox, assert_has, assert_lacks, column};

/// Starts `each` sessions on each of `days` days, and dreams.
fn work(sandbox: &Sandbox, project: &Path, days: usize, each: usize, source: &str) {
    for _ in 0..days {
        sandbox.wait_days(1);
        for number in 0..each {
            let session = format!("{}-{number}", sandbox.now());
            let start = json!({ "hook_event_name": "SessionStart", "source": source, "session_id": session, "cwd": project });
            sandbox.hook("active-inject", &start);
        }
    }
    sandbox.dream();
}

#[test]
fn an_unused_trial_rule_rests_after_its_projects_sessions_and_wakes_when_restated() {
    let (sandbox, ferry, blog) = two_projects();
    let mut agent = Agent::new(&sandbox, &ferry);
    let id = agent.rule("banner", "Make the banner green");
    agent.remember("deploys", "Never deploy on Fridays");
    drop(agent);

    sandbox.wait_days(400);
    work(&sandbox, &blog, 10, 2, "startup");
    work(&sandbox, &ferry, 10, 2, "resume");
    work(&sandbox, &ferry, 9, 3, "startup");
    assert_eq!(sandbox.preference(&id)["status"], "unconfirmed");
    work(&sandbox, &ferry, 1, 1, "startup");
    let context = sandbox.context(&ferry);
    assert_has(&context, "on Fridays");
    assert_has(&context, &format!("says so again: `{id}`"));
    assert_lacks(&context, "green");
    assert_has(&sandbox.run("brain list").ok(), "resting");

    let mut agent = Agent::new(&sandbox, &ferry);
    let words = "The banner should be green";
    assert_eq!(agent.say("colour", words, json!({}))["similar_topics"][0]["note"], "resting");
    agent.say("colour", words, json!({ "same_as": id }));
    sandbox.dream();
    assert_has(&sandbox.context(&ferry), "confirmed, high confidence) — Make the banner green");
}

#[test]
fn a_restored_rule_gets_a_whole_new_trial() {
    let (sandbox, ferry, _) = two_projects();
    sandbox.write(
        "policies/mine.toml",
        "policy = 'learning'\nparams = { rest_sessions = 2, rest_working_days = 2 }",
    );
    let id = Agent::new(&sandbox, &ferry).rule("banner", "Make the banner green");
    work(&sandbox, &ferry, 2, 1, "startup");
    assert_eq!(sandbox.preference(&id)["status"], "resting");
    sandbox.run(&format!("brain restore {id}")).ok();
    work(&sandbox, &ferry, 1, 1, "startup");
    assert_eq!(sandbox.preference(&id)["status"], "unconfirmed");
}

#[test]
fn neither_the_calendar_nor_violations_retire_a_rule() {
    let sandbox = Sandbox::new();
    for topic in ["untried", "idle", "broken"] {
        sandbox.learn(topic, &format!("The {topic} rule"));
    }
    sandbox.evidence(1, "idle", "applied");
    sandbox.evidence(3, "broken", "applied");
    for days in [0, 4000, -8000] {
        sandbox.evidence(4, "broken", "violated");
        sandbox.wait_days(days);
        assert_eq!(sandbox.dream()["retired"], json!([]));
        assert_eq!(sandbox.context(&sandbox.home).matches(" rule\n").count(), 3);
    }
}

#[test]
fn what_the_classic_counting_left_waiting_or_retired_for_silence_comes_back() {
    let sandbox = Sandbox::classic();
    for topic in ["untried", "idle", "wrong"] {
        sandbox.learn(topic, &format!("The {topic} rule"));
    }
    sandbox.evidence(1, "idle", "applied");
    sandbox.run("brain reject wrong").ok();
    sandbox.wait_days(100);
    sandbox.feedback(1, "lonely", "positive", "The lonely rule");
    sandbox.dream();
    fs::remove_file(sandbox.path("policies/classic.toml")).unwrap();
    sandbox.write(
        "_brain.yaml",
        "dream:\n  candidate_threshold: 3\nretire:\n  stale_evidence_days: 90\n",
    );
    sandbox.wait_days(100);

    assert_eq!(sandbox.dream()["new_unconfirmed"], json!(["pref-lonely"]));
    assert_eq!(column(&sandbox.json("brain status")["hints"], "command"), ["o2b brain restore"]);
    sandbox.run("policy lint --deny-warnings").ok();
    let before = sandbox.files();
    assert_eq!(
        column(&sandbox.json("brain restore")["silenced"], "id"),
        ["ret-idle", "ret-untried"]
    );
    assert_eq!(sandbox.files(), before);
    let restored = sandbox.json("brain restore --all")["restored"].take();
    assert_eq!(column(&restored, "status"), ["confirmed", "unconfirmed"]);
    sandbox.dream();
    assert_eq!(
        sandbox.notes_in("preferences"),
        ["pref-idle.md", "pref-lonely.md", "pref-untried.md"]
    );
}

#[test]
fn a_threshold_that_the_user_chose_holds_and_status_says_what_it_costs() {
    let sandbox = Sandbox::new();
    assert_lacks(&sandbox.read("_brain.yaml"), "candidate_threshold");
    sandbox.write("_brain.yaml", "dream:\n  candidate_threshold: 2\n");
    assert_eq!(sandbox.feedback(1, "tabs", "positive", "Use tabs")["signals_needed"], 1);
    assert_eq!(sandbox.feedback(1, "indent", "negative", "Use tabs")["status"], "unconfirmed");
    assert_has(&sandbox.run("brain status").ok(), "candidate_threshold is 2, which slows learning");
}

#[test]
fn an_override_that_names_what_has_moved_still_loads() {
    let sandbox = Sandbox::new();
    let file = "policy = 'learning'\n[params]\nstale_evidence_days = 30\n\n\
        [[rules.review]]\nid = 'violated-again'\ndisabled = true\n\n\
        [[rules.review]]\nid = 'mine'\nbefore = 'trial-over'\nwhen = 'preference.violated > 1'\n\
        then.retire = 'expired-unconfirmed'\nwhy = 'Mine.'\n";
    sandbox.write("policies/mine.toml", file);
    let linted = sandbox.run("policy lint").ok();
    for name in ["param `stale_evidence_days`", "rule `violated-again`", "rule `trial-over`"] {
        assert_has(&linted, &format!("the {name} has moved to examples/learning/classic.toml"));
    }
    sandbox.learn("tabs", "Use tabs");
    sandbox.evidence(2, "tabs", "violated");
    assert_eq!(sandbox.dream()["retired"][0]["id"], "ret-tabs");
    assert_has(&sandbox.run("policy set learning.stale_signal_days 9").stderr, "has moved to");
}

#[track_caller]
fn on_laptop(laptop: &Sandbox, folder: &Path, line: &str) {
    Output::of(laptop.command(line).env("O2B_DEVICE_ID", "laptop").current_dir(folder), b"").ok();
}

/// Brings the laptop's files to the desk, whose own win.
fn sync(laptop: &Sandbox, desk: &Sandbox, keeps_copies: bool) {
    let ours = desk.files();
    for (name, text) in laptop.files() {
        match ours.get(&name) {
            None => desk.write(&name, text),
            Some(own) if *own != text && keeps_copies => {
                desk.write(&name.replacen('.', ".sync-conflict-20260302-090000-ABCDEFG.", 1), text);
            }
            Some(_) => {}
        }
    }
}

/// The desk, after each device has learned a rule.
fn after_a_conflict(topic: &str, laptop_says: &str, keeps_copies: bool) -> Sandbox {
    let [desk, laptop] = [Sandbox::new(), Sandbox::new()];
    desk.feedback(1, "testing", "positive", "Write the test first");
    laptop.wait_days(1);
    on_laptop(
        &laptop,
        &laptop.home,
        &format!("brain feedback --topic {topic} --signal positive --principle '{laptop_says}'"),
    );
    sync(&laptop, &desk, keeps_copies);
    desk
}

#[test]
fn a_wording_that_a_conflict_hid_comes_back_from_its_signal() {
    for keeps_copies in [false, true] {
        let sandbox = after_a_conflict("testing", "Never mock the clock", keeps_copies);
        sandbox.apply("doctor --repair");
        assert_eq!(sandbox.notes_in("preferences").len(), 1 + usize::from(keeps_copies));
        assert_lacks(&sandbox.run("doctor").stdout, "rm ");

        sandbox.dream();
        assert_eq!(sandbox.preference("pref-testing")["principle"], "Write the test first");
        assert_has(&sandbox.context(&sandbox.home), "Never mock the clock");
        assert_eq!(sandbox.dream()["changed"], false);
        sandbox.apply("doctor --repair");
        assert_eq!(sandbox.notes_in("preferences"), ["pref-testing-2.md", "pref-testing.md"]);
    }
}

#[test]
fn the_same_words_on_two_devices_are_one_rule() {
    for topic in ["testing", "another-slug"] {
        let sandbox = after_a_conflict(topic, "Write the test first", false);
        sandbox.dream();
        assert_eq!(sandbox.notes_in("preferences"), ["pref-testing.md"]);
        assert_eq!(sandbox.dream()["changed"], false);
    }
}

#[test]
fn evidence_and_exceptions_follow_the_wording_that_a_conflict_hid() {
    let (desk, ferry, _) = two_projects();
    let (laptop, its_ferry, _) = two_projects();
    desk.run("brain teach 'Keep the lockfile' --topic installs").ok();
    let say = "brain feedback --topic installs --signal positive --principle";
    on_laptop(&laptop, &laptop.home, &format!("{say} 'Use npm'"));
    on_laptop(
        &laptop,
        &laptop.home,
        "brain apply-evidence --pref installs --artifact a --result applied",
    );
    on_laptop(&laptop, &its_ferry, &format!("{say} 'Use yarn' --replaces pref-installs"));
    sync(&laptop, &desk, false);

    desk.dream();
    let applied = |id| desk.preference(id)["applied_count"].take();
    assert_eq!([applied("pref-installs"), applied("pref-installs-2")], [0, 1]);
    ["the lockfile", "Use yarn"].iter().for_each(|words| assert_has(&desk.context(&ferry), words));
    assert_lacks(&desk.context(&ferry), "Use npm");
    assert_eq!(desk.dream()["changed"], false);
}

#[test]
fn a_change_of_mind_survives_a_merge_that_takes_the_new_rule_for_the_old_renamed() {
    for keeps_its_id in [true, false] {
        let sandbox = Sandbox::new();
        sandbox.learn("installs", "Use npm");
        let old = sandbox.read("preferences/pref-installs.md");
        sandbox.run("brain feedback --topic installs --signal positive --principle 'Use pnpm' --replaces installs").ok();
        let id = if keeps_its_id { "id: pref-installs-2" } else { "id: pref-installs" };
        sandbox.write("preferences/pref-installs-2.md", old.replace("id: pref-installs", id));

        sandbox.dream();
        assert_has(&sandbox.context(&sandbox.home), "Use pnpm");
        assert_lacks(&sandbox.context(&sandbox.home), "Use npm");
        assert_eq!(sandbox.dream()["changed"], false);
        sandbox.apply("doctor --repair");
        sandbox.run("doctor --strict").ok();
        assert_eq!(sandbox.dream()["changed"], false);
    }
}
