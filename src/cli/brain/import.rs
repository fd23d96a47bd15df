//! `scan-inline` and `import-session`: recording feedback that is written down elsewhere.
//!
//! The first reads markers in the user's notes, and the second reads hosts' transcripts. Each
//! prints its totals, and warns of what it could not read.

use std::path::PathBuf;

use strum::VariantNames;

use crate::brain::Brain;
use crate::cli::reply::Reply;
use crate::env::time::When;
use crate::error::Result;
use crate::learning::capture::{self, ScanInline};
use crate::sessions::import::{self, Counts, Request};
use crate::sessions::transcript::Format;
use crate::text::line::count;

/// Scans the notes. With `--strict`, a malformed marker or an unreadable note fails it.
pub fn scan_inline(brain: &mut Brain<'_>, request: &ScanInline) -> Result<Reply> {
    let response = capture::scan_inline(brain, request)?;
    let text = format!(
        "Scanned {}: {} new, {} recorded before, {} malformed.{}",
        count(response.scanned, "note"),
        count(response.created, "marker"),
        response.deduped,
        response.malformed,
        if response.dry_run { " This was a dry run, and nothing was written." } else { "" },
    );
    let warnings =
        response.warnings.iter().cloned().chain(response.errors.iter().map(ToString::to_string));
    Ok(Reply::new(&response, text)
        .with_warnings(warnings)
        .passed(!request.strict || response.errors.is_empty()))
}

/// Import transcripts, so that agents can search them, and record their feedback
///
/// It reads those of Claude Code, Codex, Gemini CLI and Copilot CLI. It keeps what you and the agent
/// said, without secrets, and no tool results. Running it again adds only what is new.
#[derive(Debug, clap::Args)]
pub struct ImportSessionArgs {
    /// A .jsonl transcript, or a folder such as ~/.claude/projects, ~/.codex/sessions, ~/.gemini/tmp or ~/.copilot/session-state
    path: PathBuf,
    /// Take only transcripts of this format
    #[arg(long, default_value = "auto", value_parser = [&["auto"], Format::VARIANTS].concat())]
    format: String,
    /// Only turns from this time on
    #[arg(long, value_name = "TIME")]
    since: Option<When>,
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

/// Imports the transcripts, and sums up the counts of all files.
pub fn import_session(brain: &mut Brain<'_>, args: ImportSessionArgs) -> Result<Reply> {
    let ImportSessionArgs { path, since, dry_run, agent, preserve_event_time, .. } = args;
    let request = Request {
        path,
        // `auto` names no format, and so gives `None`.
        format: args.format.parse().ok(),
        since,
        dry_run,
        agent,
        preserve_event_time,
        most_bytes: None,
    };
    let response = import::import(brain, &request)?;

    let sum =
        |part: fn(&Counts) -> usize| response.files.iter().map(|file| part(&file.counts)).sum();
    let text = format!(
        "Read {} in {}: {} new. {} new, {} recorded before.{}{}",
        count(sum(|counts| counts.turns_scanned), "turn"),
        count(response.files.len(), "transcript"),
        sum(|counts| counts.turns_imported),
        count(sum(|counts| counts.signals_created), "signal"),
        sum(|counts| counts.signals_deduped),
        if response.nominations > 0 {
            format!(" {} for `o2b review`.", count(response.nominations, "nomination"))
        } else {
            String::new()
        },
        if dry_run { " This was a dry run, and nothing was written." } else { "" },
    );
    let errors = response.files.iter().flat_map(|file| {
        file.errors.iter().map(|error| format!("{}: {error}", brain.context.display(&file.file)))
    });
    Ok(Reply::new(&response, text).with_warnings(response.warnings.iter().cloned().chain(errors)))
}
