//! The operator edits, merges, restores and unshares, and takes each back.

use std::collections::BTreeMap;

use serde_json::json;

use crate::agent::Agent;
use crate::projects::two_projects;
use crate::sandbox::{Sandbox, assert_has, assert_lacks};

fn rules(sandbox: &Sandbox) -> BTreeMap<String, String> {
    let mut files = sandbox.files();
    files.retain(|name, _| {
        name.ends_with(".md") && (name.contains("/pref-") || name.contains("/ret-"))
    });
    files
}

#[test]
fn each_change_is_one_commit_that_its_own_last_line_takes_back() {
    let (sandbox, ferry, _) = two_projects();
    for topic in ["one", "two", "gone"] {
        sandbox.learn(topic, &format!("Mind {topic}"));
    }
    sandbox.evidence(2, "two", "applied");
    sandbox.run("brain reject gone").ok();
    sandbox.dream();
    let before = rules(&sandbox);
    for change in ["edit one 'Other words'", "merge one two", "restore gone", "unshare one"] {
        let said = sandbox.run_in(&ferry, &format!("brain {change}")).ok();
        assert_ne!(rules(&sandbox), before, "{change}");
        sandbox.run(said.trim().rsplit_once(": o2b ").unwrap().1).ok();
        assert_eq!(rules(&sandbox), before, "{change}");
        assert_eq!(sandbox.dream()["changed"], false, "{change}");
    }
}

#[test]
fn an_edited_rule_keeps_its_id_and_a_merged_one_brings_its_evidence() {
    let sandbox = Sandbox::new();
    sandbox.learn("small", "Keep commits small");
    sandbox.learn("atomic", "Make commits atomic");
    sandbox.evidence(1, "small", "applied");
    sandbox.evidence(2, "atomic", "applied");
    sandbox.run("brain merge small atomic").ok();
    sandbox.run("brain edit small 'One change in each commit' --scope git").ok();
    sandbox.dream();
    let rule = sandbox.preference("pref-small");
    assert_eq!(
        json!([rule["principle"], rule["scope"], rule["applied_count"], rule["status"]]),
        json!(["One change in each commit", "git", 3, "confirmed"])
    );
    assert_eq!(sandbox.notes_in("preferences"), ["pref-small.md"]);
    assert_eq!(
        sandbox.feedback(1, "again", "positive", "Make commits atomic")["preference_id"],
        "pref-small"
    );
}

#[test]
fn a_merge_takes_no_rule_away_from_a_project() {
    let (sandbox, ferry, blog) = two_projects();
    let [ours, theirs] =
        [&ferry, &blog].map(|project| Agent::new(&sandbox, project).rule("pnpm", "Use pnpm"));
    assert_has(&sandbox.run(&format!("brain merge {ours} {theirs}")).fails(1), "o2b brain share");
    assert_has(&sandbox.context(&blog), "Use pnpm");
}

#[test]
fn teaching_a_topic_in_a_repository_replaces_the_rule_that_holds_there() {
    let (sandbox, ferry, blog) = two_projects();
    for project in [&ferry, &blog] {
        Agent::new(&sandbox, project).rule("installs", "Use npm");
    }
    sandbox.run_in(&ferry, "brain teach 'Use pnpm' --topic installs").ok();
    assert_has(&sandbox.context(&ferry), "Use pnpm");
    assert_lacks(&sandbox.context(&ferry), "Use npm");
    assert_has(&sandbox.context(&blog), "Use npm");
    assert_lacks(&sandbox.context(&blog), "Use pnpm");
}
