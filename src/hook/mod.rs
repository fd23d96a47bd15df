//! The door for a host's hooks: JSON on stdin, JSON on stdout.
//!
//! [`run`] reads the payload, and picks the hook's function in `start`, `answers` or `capture`. An `exchange` reads the
//! payload and words the reply in the host's dialect, so that each hook is written once for all
//! hosts.
//!
//! A hook that fails or dawdles holds up the agent, and some hosts read a non-zero exit as a
//! denial. So whatever happens here, including a bad flag or a panic, [`run`] returns promptly and
//! the process exits 0.

mod answers;
mod capture;
mod exchange;
mod start;

use std::ffi::OsString;
use std::io::{self, BufRead, IsTerminal, Read, Write};
use std::mem::ManuallyDrop;
use std::panic;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::{Parser, ValueEnum};
use serde_json::Value;
use tracing::{debug, debug_span};

use crate::brain::Brain;
use crate::env::debug::{self, Sink};
use crate::env::time::Timestamp;
use crate::env::{Context, platform};
use crate::error::Result;

use crate::sessions::import;
use crate::status::upkeep;
use crate::text::{self, Format};
use exchange::{Exchange, Moment};

/// How long a host may be silent while it sends the payload.
const PAUSE: Duration = Duration::from_millis(500);
/// How long the payload may take in all.
const PATIENCE: Duration = Duration::from_secs(5);
const MAX_BYTES: u64 = 64 * 1024 * 1024;

/// Answer a hook of an agent host. Always exits 0
#[derive(Debug, Parser)]
#[command(name = "o2b hook", bin_name = "o2b hook", version)]
pub struct Args {
    hook: Hook,
    /// The host that calls [default: claude-code]
    #[arg(long, value_name = "HOST")]
    host: Option<String>,
    /// The vault to use
    #[arg(long, value_name = "DIR")]
    vault: Option<PathBuf>,
    /// The session to import
    #[arg(long, value_name = "FILE", required_if_eq("hook", "import-ended"))]
    transcript: Option<PathBuf>,
    /// Act as of this time
    #[arg(long, value_name = "TIME")]
    now: Option<Timestamp>,
    /// Write which rules are used, and why, to hook.log in the state folder
    #[arg(long)]
    debug: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Hook {
    /// At the start of a session or a subagent, and after compaction: the rules that hold in its project
    ActiveInject,
    /// At a prompt: record a first line that starts with `remember:`, and `@osb feedback` markers; ask the agent to record a likely rule
    SessionCapture,
    /// At a prompt, if switched on: the notes that bear on it
    RecallInject,
    /// Before a tool call: hold it against the guard rules and the checks, and show the rules about its files
    PretoolHostBackup,
    /// Before a tool call: deny a write to the Brain
    PretoolProtect,
    /// When the host would ask about `brain_tools`: allow it, if the tool that it calls is allowed
    PermitTool,
    /// After the first write of a session: a reminder to record evidence
    PostWriteReminder,
    /// When the agent has answered: keep the hand-off, and a correction that it did not record
    TurnEnd,
    /// Before a compaction: keep the hand-off
    PreCompact,
    /// At the end of a session: the same as at a turn's, and import the session if you have agreed to that
    SessionEnd,
    /// What a session's end leaves running: import the --transcript
    ImportEnded,
    /// What a session's start leaves running: upgrade the vault, dream if that is due, and index
    Upkeep,
}

/// Answers one call of a hook. `arguments` start with the word `hook`. An error goes to stderr, and
/// no further.
pub fn run(arguments: &[OsString]) {
    // The default panic handler has said what happened by the time this returns.
    let _ = panic::catch_unwind(|| match Args::try_parse_from(arguments) {
        Ok(args) => {
            if let Err(error) = answer(&args) {
                debug!(error = error.message, "the hook failed");
                let _ = writeln!(io::stderr(), "o2b: {error}");
            }
        }
        Err(usage) => drop(usage.print()),
    });
}

fn answer(args: &Args) -> Result<()> {
    let (moment, answer): (_, answers::Answer) = match args.hook {
        Hook::Upkeep => return upkeep::run(&mut Brain::open_unchecked(&context(args)?)?),

        Hook::ImportEnded => {
            return args
                .transcript
                .iter()
                .try_for_each(|path| import::import_ended(&context(args)?, path));
        }
        Hook::ActiveInject => (Moment::SessionStart, start::active_inject),
        Hook::SessionCapture => (Moment::Prompt, capture::session_capture),
        Hook::RecallInject => (Moment::Prompt, answers::recall_inject),
        Hook::PretoolHostBackup => (Moment::BeforeTool, answers::guard),
        Hook::PretoolProtect => (Moment::BeforeTool, answers::protect),
        Hook::PermitTool => (Moment::Permission, answers::permit_tool),
        Hook::PostWriteReminder => (Moment::AfterTool, answers::post_write_reminder),
        Hook::TurnEnd => (Moment::TurnEnd, capture::turn_end),
        Hook::PreCompact => (Moment::Compaction, capture::pre_compact),
        Hook::SessionEnd => (Moment::SessionEnd, capture::session_end),
    };
    // Read before anything can fail, since a host that is still writing would take a closed pipe
    // for a failure.
    let payload = read_payload();
    let context = context(args)?;
    let _step = debug_span!("hook", name = ?args.hook, pid = std::process::id()).entered();
    let Some(exchange) = Exchange::open(context, args, moment, payload)? else {
        debug!("no reply: the host called at another moment than this hook is for");
        return Ok(());
    };
    // It is never dropped: the process is about to end, and the host is waiting.
    let exchange = ManuallyDrop::new(exchange);
    let reply = answer(&exchange)?;
    debug!(host = args.host, folder = ?exchange.context.cwd, characters = reply.as_ref().map_or(0, |reply| reply.text.chars().count()), "replied");
    reply.iter().for_each(|reply| exchange.reply(reply));
    Ok(())
}

/// The context of a hook. Its debug output goes to a file.
fn context(args: &Args) -> Result<Context> {
    let mut context = Context::for_hook()?;
    context.vault_flag = args.vault.as_ref().map(|vault| context.resolve(vault));
    context.hold_on_to_vault();
    context.fixed_now = args.now;
    let [log, _] = debug::hook_logs(&context);
    debug::start(&context, args.debug, Sink::File(log));
    Ok(context)
}

/// Reads stdin, without ever waiting long. A payload that is missing, late or not JSON is null.
fn read_payload() -> Value {
    if io::stdin().is_terminal() {
        return Value::Null;
    }
    let mut input = io::stdin().lock().take(MAX_BYTES);
    let started = Instant::now();
    let mut bytes = Vec::new();
    while started.elapsed() < PATIENCE
        && platform::stdin_is_ready(PAUSE)
        && let Ok(chunk @ [_, ..]) = input.fill_buf()
    {
        let length = chunk.len();
        bytes.extend(chunk);
        input.consume(length);
    }
    Format::Json.parse(&text::decode_lossy(&bytes)).unwrap_or_default()
}
