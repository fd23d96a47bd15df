//! The hooks at a prompt and at the end of a turn, beside our own pre-tool hook with no rules.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::Path;

use serde_json::{Value, json};

use crate::installation::Installation;
use crate::measure::Job;
use crate::workload::Size;
use crate::{Result, in_turns, workload};

pub const NAME: &str = "Prompt and stop hooks";
const TASK: &str = "The export times out on large accounts. Find out why, add a test that shows it, and then fix it without changing the file format.";
const CORRECTION: &str = "No, we use pnpm here. Run the install again.";
/// The tool calls of one turn, and the bytes that each returns.
const CALLS: usize = 10;
const RESULT_BYTES: usize = 6000;

/// Prints a row for each hook. Its ratio is our time over that of the pre-tool hook.
pub fn compare() -> Result<()> {
    let bare = Installation::ours()?;
    fs::remove_dir_all(bare.policies())?;
    let busy = Installation::ours()?;
    fs::remove_dir_all(busy.policies())?;
    workload::year_of_use(&busy.vault, Size::Usual)?;
    workload::year_of_use(&bare.vault, Size::Empty)?;
    for ours in [&bare, &busy] {
        fs::create_dir_all(ours.project().join(".git"))?;
        fs::write(ours.project().join(".git/HEAD"), "ref: refs/heads/topic\n")?;
    }
    let transcript = busy.project().with_file_name("session.jsonl");
    let payload = |ours: &Installation, mut keys: Value| {
        keys["session_id"] = "s1".into();
        keys["cwd"] = json!(ours.project());
        keys["transcript_path"] = json!(transcript);
        keys.to_string()
    };
    let call = payload(
        &bare,
        json!({ "tool_name": "Bash", "tool_input": { "command": "git status --short" } }),
    );
    let before_tool = Job { input: &call, ..bare.job("hook pretool-host-backup") };

    let rows = [
        ("Prompt hook, a task", "session-capture", json!({ "prompt": TASK }), ""),
        (
            "Prompt hook, a correction",
            "session-capture",
            json!({ "prompt": CORRECTION }),
            "brain_feedback",
        ),
        ("Stop hook", "turn-end", json!({ "last_assistant_message": TASK.repeat(5) }), ""),
    ];
    for (name, hook, keys, proof) in rows {
        let input = payload(&busy, keys);
        let job = Job { input: &input, proof, ..busy.job(&format!("hook {hook}")) };
        let figures = in_turns([(&busy, &job), (&bare, &before_tool)].iter(), |(ours, job)| {
            ours.measure(job, || add_turn(&transcript, &busy.project()))
        })?;
        let [ours, other] = &figures[..] else { return Err("no figures".into()) };
        println!(
            "| {name} | {ours} | {other} | {:.2} times as long | 1.5 | | |",
            ours.against(other)
        );
    }
    Ok(())
}

/// Adds what Claude Code writes in one turn.
fn add_turn(transcript: &Path, project: &Path) -> Result<()> {
    let row = |role: &str, content: Value| {
        format!(
            "{}\n",
            json!({ "type": role, "message": { "role": role, "content": content }, "cwd": project, "sessionId": "s1" })
        )
    };
    let calls = (0..CALLS).map(|number| {
        let input = json!({ "file_path": project.join(format!("src/{number}.rs")), "old_string": "a", "new_string": TASK });
        let tool = if number % 3 == 0 { "Edit" } else { "Read" };
        let call = row("assistant", json!([{ "type": "tool_use", "id": "t", "name": tool, "input": input }]));
        let result = row("user", json!([{ "type": "tool_result", "content": "x".repeat(RESULT_BYTES) }]));
        [call, result].concat()
    });
    let turn: String = [row("user", TASK.into())]
        .into_iter()
        .chain(calls)
        .chain([row("assistant", TASK.into())])
        .collect();
    Ok(OpenOptions::new().create(true).append(true).open(transcript)?.write_all(turn.as_bytes())?)
}
