//! The operator's optional second opinion, which is reported and decides nothing.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::records::Grade;
use crate::context::Context;
use crate::platform;

const MAX_REPLY_BYTES: u64 = 64 * 1024;

#[derive(Debug, Serialize)]
#[serde(tag = "status", rename_all = "lowercase")]
pub enum Judgment {
    Skipped,
    Error { detail: String },
    Ran(Opinion),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Opinion {
    pub verdicts: BTreeMap<String, bool>,
}

/// The command comes from the machine's config alone, since an agent chooses the environment.
pub fn ask(context: &Context, grade: &Grade, seconds: u64) -> Judgment {
    let Some(command) = context.config.get("skill_rewrite_judge_cmd") else {
        return Judgment::Skipped;
    };
    run(command, grade, seconds).map_or_else(|detail| Judgment::Error { detail }, Judgment::Ran)
}

fn run(command: &str, grade: &Grade, seconds: u64) -> Result<Opinion, String> {
    let [shell, flag] = platform::SHELL;
    let mut judge = Command::new(shell);
    judge.args([flag, command]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut judge = platform::own_group(&mut judge)
        .spawn()
        .map_err(|cause| format!("it did not start: {cause}"))?;
    let (mut input, output) = judge.stdin.take().zip(judge.stdout.take()).expect("both are piped");
    // It may have no use for its input.
    let _ = writeln!(input, "{}", json!(grade));
    drop(input);

    let (sender, replies) = mpsc::channel();
    thread::spawn(move || {
        let mut reply = Vec::new();
        sender.send(output.take(MAX_REPLY_BYTES).read_to_end(&mut reply).map(|_| reply))
    });
    let reply = replies.recv_timeout(Duration::from_secs(seconds));
    // It has usually ended already.
    let _ = platform::kill_group(&mut judge).and_then(|()| judge.wait());
    let reply = reply.map_err(|_| format!("it was stopped after {seconds} s"))?.unwrap_or_default();
    serde_json::from_slice(&reply)
        .map_err(|_| r#"it did not print {"verdicts": {"<id>": true}}"#.to_owned())
}
