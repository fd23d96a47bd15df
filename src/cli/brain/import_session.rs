use std::path::PathBuf;

use strum::VariantNames;

use crate::cli::reply::Reply;
use crate::context::Context;
use crate::error::Result;
use crate::sessions::import::{self, Counts, Request};
use crate::sessions::transcript::Format;
use crate::text::line::count;
use crate::time::Timestamp;

/// Import Claude Code or Codex transcripts, so that agents can search them, and record their feedback
///
/// It keeps what you and the agent said, without secrets, and no tool results. Running it again
/// adds only what is new.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// A .jsonl transcript, or a folder such as ~/.claude/projects or ~/.codex/sessions
    path: PathBuf,
    /// Take only transcripts of this format
    #[arg(long, default_value = "auto", value_parser = [&["auto"], Format::VARIANTS].concat())]
    format: String,
    /// Only turns from this time on
    #[arg(long, value_name = "TIME")]
    since: Option<Timestamp>,
    /// Report, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// The name to record
    #[arg(long)]
    agent: Option<String>,
    /// Date each signal by its turn, not by the import
    #[arg(long)]
    preserve_event_time: bool,
    /// The TypeScript o2b's flag for what every import here does
    #[arg(long, hide = true)]
    recall: bool,
}

pub fn run(context: &Context, args: Args) -> Result<Reply> {
    let Args { path, since, dry_run, agent, preserve_event_time, .. } = args;
    let request = Request {
        path,
        format: args.format.parse().ok(),
        since,
        dry_run,
        agent,
        preserve_event_time,
    };
    let response = import::import(context, &request)?;

    let sum =
        |part: fn(&Counts) -> usize| response.files.iter().map(|file| part(&file.counts)).sum();
    let text = format!(
        "Read {} in {}: {} new. {} new, {} recorded before.{}",
        count(sum(|counts| counts.turns_scanned), "turn"),
        count(response.files.len(), "transcript"),
        sum(|counts| counts.turns_imported),
        count(sum(|counts| counts.signals_created), "signal"),
        sum(|counts| counts.signals_deduped),
        if dry_run { " This was a dry run, and nothing was written." } else { "" },
    );
    let errors = response.files.iter().flat_map(|file| {
        file.errors.iter().map(|error| format!("{}: {error}", context.display(&file.file)))
    });
    Ok(Reply::new(&response, text).warning_of(response.warnings.iter().cloned().chain(errors)))
}
