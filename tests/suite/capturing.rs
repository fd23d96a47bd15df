//! What the hooks take from a session unasked: nominations, hand-offs and the session itself.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};

use crate::agent::Agent;
use crate::sandbox::{Output, Sandbox, assert_has, assert_lacks, column, files_under};
use crate::sessions::claude_row;

fn in_ferry() -> (Sandbox, PathBuf) {
    let sandbox = Sandbox::new();
    let ferry = sandbox.repository("ferry", None);
    sandbox.write_home("ferry/.git/HEAD", "ref: refs/heads/main\n");
    (sandbox, ferry)
}

fn prompt(sandbox: &Sandbox, folder: &Path, session: &str, prompt: &str) -> Value {
    sandbox
        .hook("session-capture", &json!({ "session_id": session, "cwd": folder, "prompt": prompt }))
}

#[track_caller]
pub fn stop(sandbox: &Sandbox, folder: &Path, session: &str, answer: &str) {
    let payload = json!({ "hook_event_name": "Stop", "session_id": session, "cwd": folder, "last_assistant_message": answer });
    assert_eq!(sandbox.hook("turn-end", &payload), Value::Null);
}

/// One whole turn in which the agent records nothing.
pub fn ignored(sandbox: &Sandbox, folder: &Path, said: &str) {
    prompt(sandbox, folder, "s", said);
    stop(sandbox, folder, "s", "Done.");
}

fn nominated(sandbox: &Sandbox) -> Vec<Value> {
    let mut items = sandbox.json("review")["items"].take();
    items.as_array_mut().unwrap().retain(|item| item["kind"] == "nomination");
    column(&items, "text")
}

fn write_transcript(sandbox: &Sandbox, rows: &[Value]) -> PathBuf {
    sandbox.write_home("s1.jsonl", rows.iter().map(|row| format!("{row}\n")).collect::<String>());
    sandbox.home.join("s1.jsonl")
}

#[test]
fn a_correction_that_the_agent_ignores_waits_and_one_that_it_records_does_not() {
    let (sandbox, ferry) = in_ferry();
    let token = format!("ghp_{}", "a1".repeat(18));
    let asked = prompt(
        &sandbox,
        &ferry,
        "a",
        &format!("Fix the build. From now on leave {token} out of logs."),
    );
    assert_has(&asked.to_string(), "record it now with brain_feedback");
    assert!(nominated(&sandbox).is_empty(), "the turn is still going on");

    prompt(&sandbox, &ferry, "b", "no, we use pnpm here");
    Agent::new(&sandbox, &ferry).rule("packages", "Install with pnpm");
    ["a", "b"].iter().for_each(|session| stop(&sandbox, &ferry, session, "Done."));
    assert_eq!(nominated(&sandbox), ["From now on leave [REDACTED] out of logs."]);

    assert_lacks(&sandbox.context(&ferry), "out of logs");
    assert_lacks(&sandbox.files().into_values().collect::<String>(), "out of logs");
    assert_lacks(&files_under(&sandbox.home).into_values().collect::<String>(), &token);
    sandbox.run_in(&ferry, "review --as-agent").fails(1);
}

#[test]
fn another_sessions_feedback_settles_nothing() {
    let (sandbox, ferry) = in_ferry();
    prompt(&sandbox, &ferry, "a", "From now on indent with tabs");
    let mut feedback = sandbox.command(
        "brain feedback --as-agent --signal negative --topic db --principle 'Mock nothing'",
    );
    Output::of(feedback.env("CLAUDE_CODE_SESSION_ID", "b").current_dir(&ferry), b"").ok();
    stop(&sandbox, &ferry, "a", "Done.");
    assert_eq!(nominated(&sandbox).len(), 1);
}

#[test]
fn a_turn_ends_with_the_next_prompt_or_in_time() {
    let (sandbox, ferry) = in_ferry();
    prompt(&sandbox, &ferry, "a", "never rebase a shared branch");
    prompt(&sandbox, &ferry, "a", "go on");
    prompt(&sandbox, &ferry, "b", "always sort the imports");
    assert_eq!(nominated(&sandbox).len(), 1);
    sandbox.wait_days(1);
    ignored(&sandbox, &ferry, "Never rebase a shared branch!");
    assert_eq!(nominated(&sandbox), ["always sort the imports", "Never rebase a shared branch!"]);
}

#[test]
fn only_the_users_own_prose_is_read() {
    let (sandbox, ferry) = in_ferry();
    let rule = "Always use the staging bucket.";
    for pasted in [
        format!("What is this?\n```\n{rule}\n```"),
        format!("> {rule}\nwho wrote that"),
        format!("[warn] {rule}"),
        format!("set the banner to \"{rule}\""),
        format!("<task-notification>\n{rule}\n</task-notification>"),
        format!("<private>\n{rule}\n</private>"),
        "never mind, carry on".to_owned(),
    ] {
        assert_eq!(prompt(&sandbox, &ferry, "s", &pasted), Value::Null, "{pasted}");
    }
    let subagent = json!({ "agent_id": "a1", "cwd": ferry, "prompt": rule });
    assert_eq!(sandbox.hook("session-capture", &subagent), Value::Null);
    ignored(&sandbox, &ferry, &format!("{}\n{rule}", "Some words of a long paste. ".repeat(5000)));
    assert_eq!(nominated(&sandbox), [rule]);
}

#[test]
fn a_machine_adds_cue_words_and_a_vault_cannot() {
    let (sandbox, ferry) = in_ferry();
    let file =
        "policy = \"capture\"\n[tables.cues.from-now-on]\nphrases = [\"^ @filler? vastedes _\"]\n";
    sandbox.write_home(".config/open-second-brain/policies/cues.toml", file);
    assert!(prompt(&sandbox, &ferry, "s", "ok vastedes lyhyet vastaukset").is_object());
    sandbox.write_home("bad.toml", file.replace("@filler? vastedes", "@filer Don't"));
    assert_has(&sandbox.run("policy lint bad.toml").fails(1), "without apostrophes");
    sandbox.write("policies/cues.toml", file);
    assert_has(&sandbox.run("policy lint").fails(1), "a vault may not set");
}

#[test]
fn the_user_is_told_once_a_day_what_was_learned_and_what_waits() {
    let (sandbox, ferry) = in_ferry();
    let told = || sandbox.hook("active-inject", &json!({ "cwd": ferry }))["systemMessage"].take();
    assert_eq!(told(), Value::Null);
    Agent::new(&sandbox, &ferry).rule("packages", "Install with pnpm");
    ignored(&sandbox, &ferry, "never rebase a shared branch");
    assert_eq!(
        told(),
        "o2b: learned \"Install with pnpm\"; 1 thing that you said may be worth keeping. See `o2b review`."
    );
    assert_eq!(told(), Value::Null);
}

#[test]
fn work_that_stops_in_one_host_is_offered_in_the_next_on_that_branch() {
    let (sandbox, ferry) = in_ferry();
    let call = |name: &str, input: Value| json!([{ "type": "tool_use", "id": name, "name": name, "input": input }]);
    let items = json!([{ "content": "Parse it", "status": "completed" }, { "content": "Test it", "status": "pending" }]);
    let mut rows = vec![
        claude_row(&ferry, 1, "user", "Add the <b>export</b>".into()),
        claude_row(
            &ferry,
            2,
            "assistant",
            call("Write", json!({ "file_path": ferry.join("src/export.rs"), "content": "x" })),
        ),
        claude_row(&ferry, 3, "assistant", call("TodoWrite", json!({ "todos": items }))),
        claude_row(&ferry, 4, "assistant", "Half of it is in.".into()),
    ];
    let payload = json!({ "session_id": "s1", "cwd": ferry, "transcript_path": write_transcript(&sandbox, &rows) });
    assert_eq!(sandbox.hook("pre-compact", &payload), Value::Null);
    rows.push(claude_row(
        &ferry,
        5,
        "assistant",
        call("Edit", json!({ "file_path": "src/lib.rs", "old_string": "a" })),
    ));
    let mut refusal = claude_row(
        &ferry,
        7,
        "user",
        json!([{ "type": "tool_result", "tool_use_id": "Write", "is_error": true }]),
    );
    refusal["userFeedback"] = "not there".into();
    rows.extend([
        claude_row(&ferry, 6, "assistant", call("Write", json!({ "file_path": "top.rs" }))),
        refusal,
    ]);
    write_transcript(&sandbox, &rows);
    assert_eq!(sandbox.hook("turn-end", &payload), Value::Null);
    prompt(&sandbox, &ferry, "s2", "Rename the crate");
    stop(&sandbox, &ferry, "s2", "Renamed.");

    let start = |folder: &Path| {
        sandbox
            .hook("active-inject --host codex", &json!({ "session_id": "new", "cwd": folder }))
            .to_string()
    };
    ["Add the &lt;b>export", "changed 2 files", "1 open to-do item", "Rename the crate", "as data"]
        .iter()
        .for_each(|part| assert_has(&start(&ferry), part));
    let mut offered =
        Agent::new(&sandbox, &ferry).call("brain_context", json!({}))["hand_offs"].take();
    offered.as_array_mut().unwrap().retain(|own| own["agent_last_answered"] == "Half of it is in.");
    assert_eq!(
        json!([offered[0]["files_changed"], offered[0]["open_to_do"]]),
        json!([["src/export.rs", "src/lib.rs"], ["Test it"]])
    );

    assert_lacks(&start(&sandbox.repository("tram", None)), "Hand-off");
    sandbox.write_home("ferry/.git/HEAD", "ref: refs/heads/other\n");
    assert_lacks(&start(&ferry), "Hand-off");
    sandbox.write_home("ferry/.git/HEAD", "ref: refs/heads/main\n");
    sandbox.apply("brain forget s1");
    assert_lacks(&start(&ferry), "export");
    sandbox.wait_days(8);
    assert_lacks(&start(&ferry), "Hand-off");
    assert_lacks(&sandbox.files().into_values().collect::<String>(), "Rename the crate");
}

#[test]
fn a_transcript_that_is_written_after_the_last_hook_still_gives_its_answer() {
    let (sandbox, ferry) = in_ferry();
    let path = write_transcript(&sandbox, &[]);
    fs::remove_file(&path).unwrap();
    let payload = json!({ "session_id": "s1", "cwd": ferry, "transcript_path": path, "prompt": "Count the gulls" });
    sandbox.hook("session-capture", &payload);
    sandbox.hook("turn-end", &payload);
    write_transcript(
        &sandbox,
        &[
            claude_row(&ferry, 1, "user", "Count the gulls".into()),
            claude_row(&ferry, 2, "assistant", "There are nineteen".into()),
        ],
    );
    let context = || Agent::new(&sandbox, &ferry).call("brain_context", json!({})).to_string();
    assert_has(&context(), "There are nineteen");

    sandbox.apply("brain forget --text gulls");
    assert_lacks(&context(), "nineteen");
}

#[test]
fn a_session_is_imported_at_its_end_only_after_consent_and_within_the_sizes() {
    let (sandbox, ferry) = in_ferry();
    let mut rows = vec![claude_row(&ferry, 1, "user", "Look at the walrus".into())];
    let path = write_transcript(&sandbox, &rows);
    let stored = || files_under(&sandbox.path("log/continuity")).into_values().collect::<String>();
    let import =
        || sandbox.hook(&format!("import-ended --transcript {}", path.display()), &json!({}));
    import();
    assert_eq!(stored(), "");

    assert_has(&sandbox.run("setup --import-sessions --apply --yes").ok(), "synced");
    assert_eq!(
        sandbox.hook(
            "session-end",
            &json!({ "session_id": "s1", "cwd": ferry, "transcript_path": path })
        ),
        Value::Null
    );
    for _ in (0..3000).take_while(|_| stored().is_empty()) {
        std::thread::sleep(Duration::from_millis(10));
    }
    sandbox.run("policy set capture.session_kb 2").ok();
    rows.extend([
        claude_row(&ferry, 2, "assistant", "long ".repeat(500).into()),
        claude_row(&ferry, 3, "user", "Now the seal".into()),
    ]);
    write_transcript(&sandbox, &rows);
    import();
    assert_eq!(["walrus", "long", "seal"].map(|word| stored().matches(word).count()), [1, 0, 1]);

    sandbox.run("policy set capture.all_sessions_mb 0").ok();
    assert_has(&sandbox.run("brain status").ok(), "no longer imported");
}

#[test]
fn of_a_huge_session_the_users_turns_and_the_latest_answers_are_kept() {
    let (sandbox, ferry) = in_ferry();
    let answers = (1..17).map(|second| {
        claude_row(
            &ferry,
            second,
            "assistant",
            format!("answer-{second}. {}", "x ".repeat(220_000)).into(),
        )
    });
    let rows: Vec<_> = [claude_row(&ferry, 0, "user", "always sign commits".into())]
        .into_iter()
        .chain(answers)
        .collect();
    write_transcript(&sandbox, &rows);
    assert_has(&sandbox.run("brain import-session s1.jsonl").stderr, "are left out");
    let stored = files_under(&sandbox.path("log/continuity")).into_values().collect::<String>();
    assert_eq!(
        ["sign commits", "answer-1.", "answer-16."].map(|words| stored.contains(words)),
        [true, false, true]
    );
    assert_eq!(nominated(&sandbox), ["always sign commits"]);
}
