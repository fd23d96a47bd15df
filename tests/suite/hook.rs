//! The SessionStart hook.

use std::fs;

use crate::sandbox::{Output, Sandbox, assert_has, assert_lacks};

#[test]
fn it_exits_zero_whatever_it_is_given() {
    let (ready, bare) = (Sandbox::new(), Sandbox::bare());
    ready.run("brain teach 'Be brief'").ok();
    for input in
        [Vec::new(), vec![0, 159, 146, 150], b"{\"cwd\": 7}".to_vec(), vec![b'x'; 20_000_000]]
    {
        assert_has(&Output::of(&mut ready.command("hook active-inject"), &input).ok(), "Be brief");
    }
    for line in ["hook", "hook no-such-hook", "hook active-inject --no-such-flag"] {
        assert_eq!(ready.run(line).ok(), "");
    }
    assert_eq!(bare.run("hook active-inject").ok(), "");
    assert_eq!(
        Output::of(
            &mut ready.command("hook active-inject"),
            br#"{"hook_event_name":"PostCompact"}"#
        )
        .ok(),
        ""
    );
}

#[test]
fn it_needs_neither_the_log_nor_the_lock() {
    let sandbox = Sandbox::new();
    sandbox.run("brain teach 'Be brief'").ok();
    // Reading a log file this large is an error.
    fs::File::create(sandbox.path("log/2026-02-01.jsonl")).unwrap().set_len(65 << 20).unwrap();
    assert_has(&sandbox.run("brain dream").fails(1), "2026-02-01.jsonl:1: the file is larger than");

    let lock = fs::File::open(sandbox.vault.join(".open-second-brain/write.lock")).unwrap();
    lock.lock().unwrap();
    assert_has(&sandbox.context(&sandbox.home), "Be brief");
}

#[test]
fn three_hundred_rules_fit_the_budget_best_first() {
    let sandbox = Sandbox::new();
    for number in 0..300 {
        let fields = format!(
            "id: pref-r{number}\ntopic: r{number}\ncreated_at: 2026-02-01\n_confidence_value: 0.{number:03}"
        );
        sandbox.write(
            &format!("preferences/pref-r{number}.md"),
            format!(
                "---\nkind: brain-preference\n{fields}\n_status: confirmed\nprinciple: {}\n---\n",
                "界".repeat(60)
            ),
        );
    }
    sandbox.run("brain teach 'The operator comes first'").ok();
    sandbox.learn("newcomer", "A new rule gets its chance");
    sandbox.write("pinned.md", "界".repeat(20_000));
    // The dream found no evidence for these, so give one of them its confidence back.
    sandbox.edit("preferences/pref-r7.md", "_confidence_value: 0", "_confidence_value: 0.9");

    for budget in [500, 1500, 8000] {
        sandbox.write("_brain.yaml", format!("active:\n  inject_budget_chars: {budget}\n"));
        assert!(sandbox.context(&sandbox.home).chars().count() <= budget);
    }
    let context = sandbox.context(&sandbox.home);
    let rules: Vec<_> = context.lines().filter(|line| line.starts_with("- `pref-")).collect();
    assert_has(rules[0], "The operator comes first");
    assert_has(rules[1], "`pref-r7`");
    assert_has(rules.last().unwrap(), "A new rule gets its chance");
    assert_has(&context, &format!("Left out for space: {} more rules.", 302 - rules.len()));
    assert_has(&context, "界…\n\nThe rest did not fit");
}

#[test]
fn an_edit_by_hand_or_an_expiry_shows_in_the_very_next_session() {
    let sandbox = Sandbox::new();
    sandbox.run("brain teach 'Be brief'").ok();
    assert_has(&sandbox.context(&sandbox.home), "Be brief");
    sandbox.edit(
        "preferences/pref-be-brief.md",
        "principle: Be brief",
        "principle: Be thorough\nexpiration_date: 2026-03-02",
    );
    sandbox.wait_days(1);
    assert_has(&sandbox.context(&sandbox.home), "Be thorough");
    sandbox.edit("preferences/pref-be-brief.md", "Be thorough", "Be careful");
    assert_has(&sandbox.context(&sandbox.home), "Be careful");
    sandbox.wait_days(1);
    assert_lacks(&sandbox.context(&sandbox.home), "Be careful");
}

#[test]
fn a_broken_override_gives_way_to_its_last_valid_version() {
    let sandbox = Sandbox::new();
    sandbox.run("brain teach 'Hidden by policy' --scope draft").ok();
    sandbox.run("brain teach 'Always shown'").ok();
    let hiding = "policy = 'learning'\n[[rules.inject]]\nid = 'drafts'\nwhen = 'preference.scope == \"draft\"'\nthen = { action = 'hide' }\n";

    sandbox.write("policies/learning.toml", hiding.replace("scope", "scoop"));
    assert_has(&sandbox.context(&sandbox.home), "Hidden by policy");
    sandbox.write("policies/learning.toml", hiding);
    assert_lacks(&sandbox.context(&sandbox.home), "broken");

    sandbox.write("policies/learning.toml", "policy = 'learning'\n[[rules");
    let context = sandbox.context(&sandbox.home);
    assert_lacks(&context, "Hidden by policy");
    assert_has(&context, "Always shown");
    assert_eq!(context.matches("A policy file is broken and its edits are not in force: Brain/policies/learning.toml:2").count(), 1);
}
