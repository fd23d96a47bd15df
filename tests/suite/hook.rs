//! The hooks that speak to the model.

use std::fs;

use serde_json::{Value, json};

use crate::sandbox::{Output, Sandbox, assert_has, assert_lacks, files_under};

#[test]
fn it_exits_zero_whatever_it_is_given() {
    let ready = Sandbox::new();
    let bare = Sandbox::bare();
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

const HOOKS: [&str; 6] = [
    "active-inject",
    "session-capture",
    "recall-inject",
    "pretool-host-backup",
    "pretool-protect",
    "post-write-reminder",
];
const MARKER: &str = "@osb feedback positive topic=tabs principle=\"Indent with tabs\"";

fn prompt(sandbox: &Sandbox, text: &str) -> Value {
    json!({ "hook_event_name": "UserPromptSubmit", "session_id": "s1", "cwd": sandbox.project(), "prompt": text })
}

#[track_caller]
fn said(reply: &Value) -> &str {
    reply["hookSpecificOutput"]["additionalContext"].as_str().unwrap_or_else(|| panic!("{reply}"))
}

#[test]
fn no_hook_fails_on_junk_or_without_a_vault() {
    let bare = Sandbox::bare();
    let call =
        json!({ "prompt": "hello", "tool_name": "Write", "tool_input": { "file_path": "a\0b" } })
            .to_string();
    for hook in HOOKS {
        for input in [b"".as_slice(), &[0, 159, 146], b"[1]", &[b'['; 100_000], call.as_bytes()] {
            assert_eq!(Output::of(&mut bare.command(&format!("hook {hook}")), input).ok(), "");
        }
        assert_eq!(bare.run(&format!("hook {hook} --host nobody")).ok(), "");
    }
}

#[test]
fn each_host_is_answered_in_its_dialect_and_within_its_budget() {
    let sandbox = Sandbox::new();
    let ferry = sandbox.repository("ferry", None);
    sandbox.run_in(&ferry, "brain teach 'Use pnpm' --project").ok();
    sandbox.write("_brain.yaml", "active:\n  inject_budget_chars: 50000\n");
    sandbox.write("pinned.md", "note ".repeat(4000));
    for (host, payload, pointer, fits) in [
        (
            "claude-code",
            json!({ "cwd": ferry, "source": "compact" }),
            "/hookSpecificOutput/additionalContext",
            true,
        ),
        ("codex", json!({ "cwd": ferry }), "/hookSpecificOutput/additionalContext", true),
        ("gemini-cli", json!({ "cwd": ferry }), "/hookSpecificOutput/additionalContext", false),
        ("copilot-cli", json!({ "cwd": ferry }), "/additionalContext", false),
        ("cursor", json!({ "workspace_roots": [ferry] }), "/additional_context", false),
        ("hermes", json!({ "cwd": ferry, "extra": { "is_first_turn": true } }), "/context", true),
    ] {
        let reply = sandbox.hook(&format!("active-inject --host {host}"), &payload);
        let context = reply.pointer(pointer).unwrap().as_str().unwrap();
        assert_has(context, "Use pnpm");
        assert_eq!(context.chars().count() <= 9000, fits, "{host}");
    }
    let later = json!({ "cwd": ferry, "extra": { "is_first_turn": false } });
    assert_eq!(sandbox.hook("active-inject --host hermes", &later), Value::Null);
}

#[test]
fn a_marker_in_a_prompt_is_recorded_once_and_a_quoted_one_never() {
    let sandbox = Sandbox::new();
    for quoted in
        [format!("> {MARKER}"), format!("```\n{MARKER}\n```"), sandbox.context(&sandbox.home)]
    {
        assert_eq!(sandbox.hook("session-capture", &prompt(&sandbox, &quoted)), Value::Null);
    }
    let result =
        json!({ "hook_event_name": "PostToolUse", "prompt": MARKER, "tool_response": MARKER });
    assert_eq!(sandbox.hook("session-capture", &result), Value::Null);
    assert_eq!(sandbox.notes_in("inbox/processed").len(), 0);

    for _ in 0..2 {
        assert_has(
            said(
                &sandbox.hook("session-capture", &prompt(&sandbox, &format!("Fix it.\n{MARKER}"))),
            ),
            "recorded the marker on `tabs`",
        );
    }
    assert_eq!(sandbox.notes_in("inbox/processed").len(), 1);
    let elsewhere = json!({ "prompt": MARKER, "cwd": sandbox.repository("ferry", None) });
    sandbox.hook("session-capture", &elsewhere);
    sandbox.hook(
        "session-capture",
        &json!({ "prompt": MARKER, "cwd": sandbox.project(), "session_id": "s2" }),
    );
    assert_eq!(sandbox.notes_in("inbox/processed").len(), 3);
    assert_has(
        said(&sandbox.hook("session-capture", &prompt(&sandbox, "@osb feedback positive topic=x"))),
        "`principle` is missing",
    );
}

#[test]
fn a_busy_vault_leaves_the_marker_redacted_for_the_next_writer() {
    let sandbox = Sandbox::new();
    let lock = fs::File::open(sandbox.vault.join(".open-second-brain/write.lock")).unwrap();
    lock.lock().unwrap();
    sandbox.hook(
        "session-capture",
        &prompt(&sandbox, &format!("{MARKER} note=\"see https://me:hunter2@example.org\"")),
    );
    assert_eq!(sandbox.events("feedback"), 0);
    assert!(files_under(&sandbox.home).values().all(|text| !text.contains("hunter2")));
    drop(lock);
    for _ in 0..2 {
        sandbox.run("brain note Hello").ok();
    }
    assert_eq!((sandbox.notes_in("inbox/processed").len(), sandbox.events("feedback")), (1, 1));
}

#[test]
fn the_reminder_comes_once_a_session_and_only_after_a_write() {
    let sandbox = Sandbox::new();
    let after = |session: &str, tool: &str| {
        sandbox.hook("post-write-reminder", &json!({ "session_id": session, "tool_name": tool, "tool_input": { "file_path": "a.rs" } }))
    };
    assert_eq!(after("one", "Read"), Value::Null);
    assert_has(said(&after("one", "Edit")), "brain_apply_evidence");
    assert_eq!(after("one", "Write"), Value::Null);
    assert_has(said(&after("two", "Write")), "brain_apply_evidence");
}

#[test]
fn recall_is_opt_in_and_shows_only_what_bears_on_the_prompt() {
    let sandbox = Sandbox::new();
    sandbox.write_note("Ferry.md", format!("The ferry engine takes diesel.\n{MARKER}\n<private>The ferry engine code is 4711</private>"));
    let asked = prompt(&sandbox, "What fuel does the \"ferry engine\" take?");
    assert_eq!(sandbox.hook("recall-inject", &asked), Value::Null);

    sandbox.run("policy set hosts.recall_inject true").ok();
    sandbox.run("policy set hosts.recall_milliseconds 9000").ok();
    let reply = sandbox.hook("recall-inject", &asked);
    assert_has(said(&reply), "- Ferry.md:1: The ferry engine takes diesel.");
    assert_lacks(said(&reply), "4711");
    assert_eq!(sandbox.hook("session-capture", &prompt(&sandbox, said(&reply))), Value::Null);
    assert_eq!(
        sandbox
            .hook("recall-inject", &prompt(&sandbox, "Rename the engine module and run the tests")),
        Value::Null
    );

    sandbox.run("policy set hosts.recall_milliseconds 50").ok();
    let index = sandbox.json("search status")["index_path"]
        .as_str()
        .unwrap()
        .replace("search.sqlite", "lock");
    let lock = fs::File::open(index).unwrap();
    lock.lock().unwrap();
    assert_eq!(sandbox.hook("recall-inject", &asked), Value::Null);
}

#[test]
fn a_panic_in_the_middle_of_a_write_exits_zero_and_loses_nothing() {
    let sandbox = Sandbox::new();
    let mut hook = sandbox.command("hook session-capture");
    let output = Output::of(
        hook.env("O2B_FAULT", "panic:3"),
        prompt(&sandbox, MARKER).to_string().as_bytes(),
    );
    assert_has(&output.stderr, "panicked");
    assert_eq!(output.ok(), "");
    sandbox.run("brain note Hello").ok();
    assert_eq!((sandbox.notes_in("inbox/processed").len(), sandbox.events("feedback")), (1, 1));
}
