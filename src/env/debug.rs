//! What `--debug` and `O2B_LOG` print: the vault, the project, the policy files, each decision, and
//! how long each step took.
//!
//! Code anywhere tells of its work through `tracing`, which costs next to nothing until a door calls
//! [`start`]. Every line is redacted on its way out.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::prelude::*;

use super::{Actor, Context, files};
use crate::policy::SUBJECTS;
use crate::text;

const VARIABLE: &str = "O2B_LOG";
/// A longer debug file is renamed to `.log.old`, in place of the previous one.
const MAX_FILE_BYTES: u64 = 1024 * 1024;

/// Where the lines go.
#[derive(Debug, Clone)]
pub enum Sink {
    Stderr,
    /// For a hook, whose stderr a host throws away or shows to the model.
    File(PathBuf),
}

/// Switches the output on, if the flag or the variable asks for it.
pub fn start(context: &Context, has_flag: bool, sink: Sink) {
    if !has_flag && !context.is_switched_on(VARIABLE) {
        return;
    }
    // A decision may be about a record that an agent must not see.
    let agent_reads_it = context.actor == Actor::Agent && matches!(sink, Sink::Stderr);
    let subjects = if agent_reads_it { LevelFilter::OFF } else { LevelFilter::DEBUG };
    let targets =
        Targets::new().with_target("o2b", LevelFilter::DEBUG).with_target(SUBJECTS, subjects);
    if let Sink::File(path) = &sink
        && path.metadata().is_ok_and(|file| file.len() > MAX_FILE_BYTES)
    {
        let _ = fs::rename(path, path.with_extension("log.old"));
    }
    let lines = tracing_subscriber::fmt::layer()
        .with_level(false)
        .with_target(false)
        .with_span_events(FmtSpan::CLOSE)
        .log_internal_errors(false)
        .with_writer(move || sink.clone());
    let _ = tracing_subscriber::registry().with(lines).with(targets).try_init();
}

/// The file that hooks write their debug output to, and the one before it.
pub fn hook_logs(context: &Context) -> [PathBuf; 2] {
    ["hook.log", "hook.log.old"].map(|name| context.dirs.state.join(name))
}

/// Whether debug output is on, so that work done only for it can be skipped.
pub fn is_on() -> bool {
    tracing::enabled!(tracing::Level::DEBUG)
}

/// The formatter hands over one whole line at a time.
impl Write for Sink {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let redacted = text::redact(&String::from_utf8_lossy(line));
        match self {
            Self::Stderr => io::stderr().write_all(redacted.as_bytes())?,
            Self::File(path) => files::append_private(path, &redacted)?,
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
