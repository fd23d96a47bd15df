//! Taking a dream back.

use serde_json::json;

use crate::sandbox::{Sandbox, assert_has, assert_lacks};

#[test]
fn later_feedback_and_evidence_need_no_force_and_stay() {
    let sandbox = Sandbox::classic();
    sandbox.feedback(3, "tabs", "positive", "Use tabs");
    let run_id = sandbox.dream()["run_id"].as_str().unwrap().to_owned();
    sandbox.evidence(1, "tabs", "applied");
    sandbox.feedback(1, "later", "positive", "Said afterwards");
    let rows = sandbox.log_rows();

    assert_has(&sandbox.run("brain rollback --list").ok(), &run_id);
    assert_has(&sandbox.run("brain rollback --dry-run").ok(), "-principle: Use tabs");
    sandbox.run(&format!("brain rollback {run_id} --yes")).ok();
    assert_eq!((sandbox.notes_in("preferences").len(), sandbox.notes_in("inbox").len()), (0, 4));
    assert_eq!(sandbox.log_rows()[..rows.len()], rows);
    assert_eq!(sandbox.events("rollback"), 1);
    assert_lacks(&sandbox.read("active.md"), "Use tabs");
    assert_has(&sandbox.run(&format!("brain rollback {run_id}")).fails(2), "cannot roll back");

    assert_eq!(sandbox.dream()["confirmed"], json!(["pref-tabs"]), "the evidence counts again");
    assert_has(
        &sandbox.run("brain why tabs").ok(),
        "(rolled back) learning.promote/enough-signals",
    );
}

#[test]
fn a_later_edit_to_other_lines_is_kept() {
    let sandbox = Sandbox::classic();
    sandbox.learn("tabs", "Use tabs");
    sandbox.evidence(1, "tabs", "applied");
    sandbox.dream();
    sandbox.run("brain pin tabs").ok();
    sandbox.edit(
        "preferences/pref-tabs.md",
        "principle: Use tabs",
        "principle: Use tabs in Makefiles",
    );

    sandbox.run("brain rollback").ok();
    let rule = sandbox.preference("tabs");
    assert_eq!(
        json!([rule["status"], rule["pinned"], rule["principle"]]),
        json!(["unconfirmed", true, "Use tabs in Makefiles"])
    );
}

#[test]
fn a_later_change_to_the_same_lines_needs_force() {
    let sandbox = Sandbox::classic();
    sandbox.learn("tabs", "Use tabs");
    sandbox.edit("preferences/pref-tabs.md", "## Origin", "My own thoughts.\n\n## Origin");
    let before = sandbox.files();
    assert_has(
        &sandbox.run("brain rollback").fails(2),
        "has changed since, in Brain/preferences/pref-tabs.md",
    );
    assert_eq!(sandbox.files(), before);

    assert_eq!(
        sandbox.json("brain rollback --force-rollback")["drift"],
        json!(["Brain/preferences/pref-tabs.md"])
    );
    assert_eq!(sandbox.notes_in("preferences").len(), 0);
}

#[test]
fn only_the_newest_dreams_are_kept() {
    let sandbox = Sandbox::classic();
    sandbox.write("_brain.yaml", "snapshots:\n  retention_count: 2\n");
    for topic in ["one", "two", "three"] {
        sandbox.wait_days(1);
        sandbox.learn(topic, "A rule");
    }
    let kept = sandbox.json("brain rollback --list");
    assert_eq!(
        kept.as_array().unwrap().iter().map(|run| &run["run_id"]).collect::<Vec<_>>(),
        ["dream-2026-03-04-090000", "dream-2026-03-03-090000"]
    );
}

#[test]
fn a_rule_that_takes_a_freed_id_does_not_take_its_evidence() {
    let sandbox = Sandbox::classic();
    sandbox.learn("x", "The wrong rule");
    sandbox.evidence(2, "x", "violated");
    sandbox.evidence(1, "x", "outdated");
    sandbox.run("brain rollback").ok();
    sandbox.wait_days(1);
    sandbox.run("brain teach 'Quite another rule' --topic x").ok();
    sandbox.dream();
    let rule = sandbox.preference("pref-x");
    assert_eq!(json!([rule["status"], rule["violated_count"]]), json!(["confirmed", 0]));
}
