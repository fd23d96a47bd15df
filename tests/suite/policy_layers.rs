//! Overrides: what they change, how they stack, and who may set them.

use serde_json::json;

use crate::sandbox::{Sandbox, assert_has, assert_lacks};

const MACHINE: &str = ".config/open-second-brain/policies";

#[test]
fn five_lines_of_toml_or_yaml_change_a_dream() {
    let toml = "policy = \"learning\"\n[[rules.review]]\nid = \"no-patience\"\nwhen = 'preference.violated >= 1'\nthen = { retire = \"rebutted\" }\n";
    let yaml = "policy: learning\nrules:\n  review:\n    - id: no-patience\n      when: preference.violated >= 1\n      then: { retire: rebutted }\n";
    for (name, text) in
        [("learning.toml", toml), ("mine.YML", &format!("\u{feff}{}", yaml.replace('\n', "\r\n")))]
    {
        let sandbox = Sandbox::new();
        sandbox.learn("tabs", "Use tabs");
        sandbox.evidence(1, "tabs", "violated");
        assert_eq!(sandbox.json("brain dream --dry-run")["retired"], json!([]));
        sandbox.write(&format!("policies/{name}"), text);
        let decision = sandbox.dream()["decisions"][0].take();
        assert_eq!(
            json!([decision["event"], decision["rule"], decision["facts"]]),
            json!(["retired", "no-patience", { "preference.violated": 1 }])
        );
    }
}

#[test]
fn later_layers_win() {
    let sandbox = Sandbox::new();
    let needed = |topic| {
        sandbox.feedback(1, topic, "positive", &format!("Mind {topic}1"))["signals_needed"].take()
    };
    let threshold =
        |value| format!("policy = 'learning'\n[params]\ncandidate_threshold = {value}\n");
    sandbox.write("_brain.yaml", "dream:\n  candidate_threshold: 5\n");
    assert_eq!(needed("a"), 4);
    sandbox.write("policies/learning.toml", threshold(7));
    sandbox.write("policies/learning.sync-conflict-20260101-120000-ABCDEFG.toml", threshold(1));
    assert_eq!(needed("b"), 6);
    sandbox.write_home(&format!("{MACHINE}/learning.toml"), threshold(9));
    assert_eq!(needed("c"), 8);
}

#[test]
fn a_rule_is_added_first_placed_replaced_or_dropped() {
    let sandbox = Sandbox::new();
    sandbox.write("_brain.yaml", "dream:\n  candidate_threshold: 2\n");
    let decided_by = |rules: &str| {
        sandbox.write(
            "policies/learning.yaml",
            format!("policy: learning\nrules:\n  promote:\n{rules}"),
        );
        let topic = &o2b::text::sha256(rules)[..8];
        let reply = sandbox.feedback(1, topic, "positive", topic);
        reply["decided_by"].as_str().unwrap().trim_start_matches("learning.promote/").to_owned()
    };
    let rule = |id: &str, rest: &str| {
        format!(
            "    - {{ id: {id}, when: signals.majority == 1, then: {{ action: learn }}{rest} }}\n"
        )
    };
    assert_eq!(decided_by(&[rule("first", ""), rule("second", "")].concat()), "first");
    assert_eq!(
        decided_by(&[rule("first", ""), rule("second", ", before: first")].concat()),
        "second"
    );
    assert_eq!(decided_by(&rule("late", ", before: min-age")), "too-few");
    assert_eq!(decided_by(&rule("contradiction", "")), "contradiction");
    assert_eq!(decided_by("    - { id: too-few, disabled: true }\n"), "enough-signals");
}

#[test]
fn a_vault_may_not_set_other_policies() {
    let sandbox = Sandbox::new();
    sandbox.write("policies/guard.toml", "policy = \"guard\"\n");
    for line in ["brain dream", "policy lint", "policy lint SecondBrain/Brain/policies"] {
        let complaint = sandbox.run(line).fails(1);
        assert_has(&complaint, "a vault may not set the `guard` policy");
        assert_has(&complaint, &format!("~/{MACHINE}"));
    }
}

#[test]
fn a_broken_override_stops_only_what_uses_the_policy() {
    let sandbox = Sandbox::new();
    sandbox.write("policies/learning.toml", "policy = \"learning\"\n\n[[rules.review]]\nid = \"x\"\nwhen = 'preference.status == \"confirmd\"'\nthen = {}\n");
    insta::assert_snapshot!(sandbox.run("brain dream").fails(1));
    sandbox.run("brain note 'Still works'").ok();
    assert_eq!(sandbox.json("brain status")["problems"][1]["code"], "invalid-policy");
}

#[test]
fn a_number_that_is_too_large_for_its_param_is_named() {
    let sandbox = Sandbox::new();
    assert_has(&sandbox.run("policy set triggers.stale_days 5000000000").fails(1), "stale_days");
    sandbox.write("policies/own.toml", "policy = 'triggers'\nparams.stale_days = 5000000000");
    let report = sandbox.run("policy lint").fails(1);
    assert_has(&report, "own.toml");
    assert_has(&report, "stale_days: invalid value");
}

#[cfg(unix)]
#[test]
fn a_link_to_a_file_is_followed_and_one_to_a_folder_only_at_the_top() {
    let sandbox = Sandbox::new();
    let policies = sandbox.home.join(".config/open-second-brain/policies");
    std::fs::create_dir_all(policies.join("own")).unwrap();
    for (link, target, file) in [
        ("team", "team", "team/a.toml"),
        ("b.toml", "b.toml", "b.toml"),
        ("own/c.toml", "c.toml", "c.toml"),
        ("own/deep", "deep", "deep/d.toml"),
    ] {
        let id = format!("from-{}", target.replace('.', "-"));
        let rule = format!("id = '{id}'\nwhen = 'tool.name == \"{id}\"'\nthen.action = 'deny'");
        sandbox.write_home(file, format!("policy = 'guard'\n[[rules.tool_call]]\n{rule}"));
        std::os::unix::fs::symlink(sandbox.home.join(target), policies.join(link)).unwrap();
    }
    std::os::unix::fs::symlink("gone", policies.join("own/dangling")).unwrap();

    let shown = sandbox.run("policy show guard").ok();
    ["from-team", "from-b-toml", "from-c-toml"].iter().for_each(|id| assert_has(&shown, id));
    assert_lacks(&shown, "from-deep");
}

#[test]
fn rules_that_chase_each_other_leave_the_preference_alone() {
    let sandbox = Sandbox::new();
    sandbox.learn("tabs", "Use tabs");
    sandbox.evidence(1, "tabs", "applied");
    let back_on_trial = "policy = 'learning'\n[[rules.review]]\nid = 'x'\nwhen = 'preference.status == \"confirmed\"'\nthen = { status = 'unconfirmed' }\n";
    sandbox.write("policies/learning.toml", back_on_trial);
    let report = sandbox.dream();
    assert_eq!(report["changed"], false);
    assert_has(&report["warnings"].to_string(), "round in a circle");
}

#[test]
fn the_benchmarks_decision_has_seven_rules() {
    let sandbox = Sandbox::new();
    let file = std::fs::read(crate::sandbox::source("tests/speed/qualify.toml")).unwrap();
    sandbox.write_home(".config/open-second-brain/policies/lessons.toml", file);
    sandbox.write_home("facts.json", r#"{"preference": {"status": "confirmed", "scope": "git", "confidence": "high"}, "approval": {}}"#);
    let explained = sandbox.json("policy explain lessons.qualify --facts facts.json");
    assert_eq!(explained["tried"].as_array().map(Vec::len), Some(7), "{explained:#}");
}
