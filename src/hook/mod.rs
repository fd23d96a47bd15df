//! The door for an agent host's hooks: JSON on stdin, JSON on stdout.
//!
//! A hook that fails or dawdles holds up the agent, and some hosts read a non-zero exit as a
//! denial. So whatever happens here, including a bad flag or a panic, [`run`] returns promptly
//! and the process exits 0.

use std::ffi::OsString;
use std::io::{self, BufReader, IsTerminal, Read, Write};
use std::path::PathBuf;
use std::sync::mpsc;
use std::time::Duration;
use std::{panic, thread};

use clap::{Parser, ValueEnum};
use serde::Deserialize;
use serde_json::json;

use crate::context::{Actor, Context};
use crate::error::{Code, Result};
use crate::sessions::receipts::{self, Trigger};
use crate::text::line;
use crate::time::Timestamp;

const SESSION_START: &str = "SessionStart";
/// How long a host has to send its payload, and how large that may be.
const PAYLOAD_WAIT: Duration = Duration::from_millis(500);
const MAX_PAYLOAD_BYTES: u64 = 64 * 1024 * 1024;

/// Answer a hook of an agent host. Always exits 0
#[derive(Debug, Parser)]
#[command(name = "o2b hook", bin_name = "o2b hook")]
struct Args {
    hook: Hook,
    /// The vault to use
    #[arg(long, value_name = "DIR")]
    vault: Option<PathBuf>,
    /// Act as of this time
    #[arg(long, value_name = "TIME")]
    now: Option<Timestamp>,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum Hook {
    /// At SessionStart: the rules that hold in the agent's project
    ActiveInject,
}

#[derive(Debug, Default, Deserialize)]
struct Payload {
    cwd: Option<PathBuf>,
    hook_event_name: Option<String>,
    session_id: Option<String>,
}

/// `arguments` start with the word `hook`.
pub fn run(arguments: &[OsString]) {
    // The default panic handler has said what happened by the time this returns.
    let _ = panic::catch_unwind(|| match Args::try_parse_from(arguments) {
        Ok(args) => answer(args),
        Err(usage) => drop(usage.print()),
    });
}

fn answer(args: Args) {
    let payload = read_payload();
    if payload.hook_event_name.as_deref().is_some_and(|event| event != SESSION_START) {
        return;
    }
    let context = match args.hook {
        Hook::ActiveInject => active_inject(args, payload),
    };
    let context = match context {
        Ok(context) => context,
        Err(error) if error.code == Code::NoVault => {
            return drop(writeln!(io::stderr(), "o2b: {error}"));
        }
        Err(error) => format!(
            "Tell the user once: o2b could not load their rules: {}",
            line::inert(&error.message)
        ),
    };
    let reply = json!({ "hookSpecificOutput": { "hookEventName": SESSION_START, "additionalContext": context } });
    let _ = writeln!(io::stdout(), "{reply}");
}

fn active_inject(args: Args, payload: Payload) -> Result<String> {
    let mut context = Context::of_process(Actor::Agent)?;
    context.vault_flag = args.vault.map(|vault| context.resolve(&vault));
    context.fixed_now = args.now;
    context.cwd = payload.cwd.map_or(context.cwd.clone(), |cwd| context.resolve(&cwd));
    Ok(receipts::inject(&context, Trigger::SessionInject, payload.session_id.as_deref())?.content)
}

/// The host's payload. One that is missing, late or not JSON is an empty one.
fn read_payload() -> Payload {
    if io::stdin().is_terminal() {
        return Payload::default();
    }
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut input = BufReader::new(io::stdin().take(MAX_PAYLOAD_BYTES));
        let payload = Payload::deserialize(&mut serde_json::Deserializer::from_reader(&mut input));
        if payload.is_err() {
            // A host that is still writing would take a closed pipe for a failure.
            let _ = io::copy(&mut input, &mut io::sink());
        }
        sender.send(payload.unwrap_or_default())
    });
    receiver.recv_timeout(PAYLOAD_WAIT).unwrap_or_default()
}
