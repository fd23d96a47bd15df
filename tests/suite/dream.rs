//! What a dream makes of signals and evidence, most of it under the classic counting.

use serde_json::json;

use crate::sandbox::{Sandbox, assert_has, assert_lacks};

#[test]
fn three_signals_make_a_rule_that_one_use_confirms() {
    let sandbox = Sandbox::classic();
    assert_eq!(
        sandbox.feedback(2, "small-commits", "positive", "Keep commits small")["signals_needed"],
        1
    );
    assert_eq!(sandbox.dream()["changed"], false);
    assert_eq!(
        sandbox.feedback(1, "small-commits", "positive", "Keep commits small")["signals_needed"],
        0
    );
    assert_eq!(sandbox.dream()["new_unconfirmed"], json!(["pref-small-commits"]));
    assert_has(
        &sandbox.context(&sandbox.home),
        "(on trial, new; tell the user: `o2b brain reject pref-small-commits`) — Keep commits small",
    );

    sandbox.evidence(1, "small-commits", "applied");
    assert_eq!(sandbox.dream()["confirmed"], json!(["pref-small-commits"]));
    insta::assert_snapshot!(sandbox.read("preferences/pref-small-commits.md"));
    insta::assert_snapshot!("story", sandbox.run("brain why small-commits").ok());
}

#[test]
fn confidence_is_the_wilson_bound_and_decays() {
    let sandbox = Sandbox::classic();
    sandbox.learn("tests", "Write the test first");
    let after = |uses| {
        sandbox.evidence(uses, "tests", "applied");
        sandbox.dream();
        let rule = sandbox.preference("tests");
        (
            rule["confidence_value"].as_f64().unwrap(),
            rule["confidence"].as_str().unwrap().to_owned(),
        )
    };
    assert_eq!(after(1), (0.2065, "low".into()));
    assert_eq!(after(2), (0.4385, "medium".into()));
    assert_eq!(after(9), (0.7575, "high".into()));
    sandbox.wait_days(45);
    assert_eq!(after(0), (0.3787, "low".into()));
}

#[test]
fn violations_quarantine_a_rule_and_one_more_retires_it() {
    let sandbox = Sandbox::classic();
    sandbox.learn("barrels", "Re-export from one index file");
    sandbox.evidence(3, "barrels", "applied");
    sandbox.evidence(3, "barrels", "violated");
    sandbox.dream();
    assert_eq!(sandbox.preference("barrels")["status"], "quarantine");
    assert_eq!(sandbox.dream()["changed"], false);

    sandbox.evidence(1, "barrels", "applied");
    sandbox.dream();
    assert_eq!(sandbox.preference("barrels")["status"], "confirmed");

    sandbox.evidence(1, "barrels", "violated");
    sandbox.dream();
    sandbox.evidence(1, "barrels", "violated");
    assert_eq!(
        sandbox.dream()["retired"],
        json!([{ "id": "ret-barrels", "reason": "quarantine-violated" }])
    );
    assert_lacks(&sandbox.context(&sandbox.home), "index file");
}

#[test]
fn unused_rules_age_out_unless_pinned() {
    let sandbox = Sandbox::classic();
    for topic in ["untried", "idle", "pinned"] {
        sandbox.learn(topic, "Some rule");
    }
    sandbox.evidence(1, "idle", "applied");
    sandbox.run("brain pin --id pinned").ok();
    sandbox.wait_days(14);
    assert_eq!(sandbox.dream()["retired"], json!([]));
    sandbox.wait_days(1);
    assert_eq!(
        sandbox.dream()["retired"],
        json!([{ "id": "ret-untried", "reason": "expired-unconfirmed" }])
    );
    sandbox.wait_days(76);
    assert_eq!(
        sandbox.dream()["retired"],
        json!([{ "id": "ret-idle", "reason": "stale-no-evidence" }])
    );
    assert_eq!(sandbox.dream()["changed"], false, "a blocked retirement is no change");
    assert_eq!(sandbox.notes_in("preferences"), ["pref-pinned.md"]);
}

#[test]
fn opposing_signals_replace_a_rule() {
    let sandbox = Sandbox::classic();
    sandbox.learn("merges", "Squash when merging");
    sandbox.feedback(2, "merges", "negative", "Keep the commits");
    assert_eq!(sandbox.dream()["contradictions"], json!(["merges"]));
    sandbox.feedback(1, "merges", "negative", "Keep the commits");
    let report = sandbox.dream();
    assert_eq!(report["retired"], json!([{ "id": "ret-merges", "reason": "rebutted" }]));
    assert_eq!(sandbox.preference("pref-merges-rebut")["principle"], "Keep the commits");
}

#[test]
fn the_newest_wording_of_the_majority_wins() {
    let sandbox = Sandbox::classic();
    sandbox.feedback(3, "naming", "positive", "Older wording");
    sandbox.wait_days(1);
    // Its file name sorts first.
    sandbox.run("brain feedback --topic naming --signal positive --principle 'Newer wording' --slug aaa").ok();
    sandbox.wait_days(1);
    sandbox.feedback(1, "naming", "negative", "Newest, but outvoted");
    sandbox.dream();
    assert_eq!(sandbox.preference("naming")["principle"], "Newer wording");
}

#[test]
fn old_signals_wait_and_then_are_archived() {
    let sandbox = Sandbox::classic();
    sandbox.feedback(2, "lonely", "positive", "Nobody repeats this");
    sandbox.wait_days(15);
    assert_eq!(
        sandbox.feedback(1, "lonely", "positive", "Nobody repeats this")["signals_needed"],
        2
    );
    assert_eq!(sandbox.dream()["changed"], false);
    sandbox.wait_days(16);
    assert_eq!(sandbox.dream()["archived"].as_array().unwrap().len(), 2);
    assert_eq!((sandbox.notes_in("inbox").len(), sandbox.notes_in("inbox/archived").len()), (1, 2));
}

#[test]
fn a_violation_that_has_faded_no_longer_contests_a_lesson() {
    let sandbox = Sandbox::new();
    sandbox.learn("utc", "Store times in UTC");
    sandbox.evidence(1, "utc", "violated");
    sandbox.evidence(2, "utc", "applied");
    sandbox.dream();
    assert_has(&sandbox.read("lessons.md"), "## Contested (1)");

    sandbox.wait_days(365);
    sandbox.evidence(40, "utc", "applied");
    sandbox.dream();
    assert_has(
        &sandbox.read("lessons.md"),
        "## Preferred (1)\n\n- `pref-utc` (score: +40.04, corroboration: 40)",
    );
}

#[test]
fn a_dry_run_reports_and_writes_nothing() {
    let sandbox = Sandbox::classic();
    sandbox.feedback(3, "docs", "positive", "Update the docs");
    let before = crate::sandbox::files_under(&sandbox.home);
    assert_eq!(sandbox.json("brain dream --dry-run")["new_unconfirmed"], json!(["pref-docs"]));
    assert_has(&sandbox.run("brain dream --diff").ok(), "+principle: Update the docs");
    assert_eq!(crate::sandbox::files_under(&sandbox.home), before);
}

#[test]
fn the_digests_list_every_state() {
    let sandbox = Sandbox::classic();
    for topic in ["kept", "disputed", "dropped", "fresh"] {
        sandbox.learn(topic, &format!("The {topic} rule"));
    }
    sandbox.evidence(3, "kept", "applied");
    sandbox.evidence(3, "disputed", "applied");
    sandbox.evidence(3, "disputed", "violated");
    sandbox.evidence(1, "dropped", "outdated");
    sandbox.write("dead-ends/de-1.md", "---\nkind: brain-dead-end\nid: de-1\ncreated_at: 2026-03-01\napproach: Caching by URL\n---\n");
    sandbox
        .run_in(
            &sandbox.repository("ferry", Some("git@example.org:acme/ferry")),
            "brain teach 'Use pnpm' --project",
        )
        .ok();
    insta::assert_snapshot!(sandbox.run("brain dream").ok());
    insta::assert_snapshot!(
        "digests",
        format!("{}\n{}", sandbox.read("active.md"), sandbox.read("lessons.md"))
    );
    insta::assert_snapshot!("list", sandbox.run("brain list --all").ok());
}

#[test]
fn dates_in_a_signal_become_the_rules_validity() {
    let sandbox = Sandbox::new();
    sandbox.learn("freeze", "No releases from 2026-04-01 for P2W");
    let text = sandbox.read("preferences/pref-freeze.md");
    assert_has(
        &text,
        "valid_from: \"2026-04-01T00:00:00Z\"\nvalid_until: \"2026-04-15T00:00:00Z\"",
    );
}

#[test]
fn evidence_is_read_from_every_device_and_from_a_lone_markdown_log() {
    let sandbox = Sandbox::new();
    sandbox.learn("kept", "The rule that stays");
    let row = |kind: &str, payload| {
        json!({ "ts": "2026-03-01T10:00:00Z", "kind": kind, "payload": payload }).to_string()
    };
    let applied = |id: &str| {
        row(
            "apply-evidence",
            json!({ "preference": format!("[[{id}|x]]"), "result": "applied", "artifact": "a" }),
        )
    };
    let merge = row("merge", json!({ "keep": "[[pref-kept]]", "drop": "[[pref-twin]]" }));
    sandbox.write(
        "log/2026-03-01.laptop.jsonl",
        [applied("pref-kept"), "{torn".into(), applied("pref-twin"), merge].join("\r\n"),
    );
    sandbox.write(
        "log/2026-03-01.laptop.sync-conflict-20260301-120000-ABCDEFG.jsonl",
        applied("pref-kept"),
    );
    let twin = "## 10:00:00Z — apply-evidence\n- preference: [[pref-kept]]\n- result: applied\n";
    sandbox.write("log/2026-03-01.laptop.md", twin);
    sandbox.write("log/2026-03-02.desk.md", twin);

    sandbox.wait_days(1);
    // This starts the day's JSONL file, which must not hide what only the twin held.
    sandbox.run("brain note hello").ok();
    assert_has(
        &sandbox.dream()["warnings"].to_string(),
        "2026-03-01.laptop.jsonl:2: not a log row",
    );
    assert_eq!(sandbox.preference("kept")["applied_count"], 3);
}
