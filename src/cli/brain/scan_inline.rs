use std::path::PathBuf;

use crate::brain::scan_inline::{self, Request};
use crate::cli::reply::Reply;
use crate::context::Context;
use crate::error::Result;
use crate::text::line::count;

/// Record the `@osb feedback` markers in your notes, and tick them off
///
/// A marker starts its line:
/// `@osb feedback negative topic=no-mocks principle="Do not mock the database"`
#[derive(Debug, clap::Args)]
#[command(verbatim_doc_comment)]
pub struct Args {
    /// A folder or note of the vault to scan; by default notes.read_paths of _brain.yaml
    #[arg(long)]
    path: Vec<PathBuf>,
    /// A folder of the vault to leave out
    #[arg(long, value_name = "PATH")]
    exclude: Vec<PathBuf>,
    /// Report, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Exit 1 if a marker is malformed or a note unreadable
    #[arg(long)]
    strict: bool,
    /// The name to record for markers that give none
    #[arg(long)]
    agent: Option<String>,
}

pub fn run(context: &Context, args: Args) -> Result<Reply> {
    let response = scan_inline::scan_inline(
        context,
        &Request {
            paths: args.path,
            exclude: args.exclude,
            dry_run: args.dry_run,
            agent: args.agent,
        },
    )?;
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
        .warning_of(warnings)
        .passed(!args.strict || response.errors.is_empty()))
}
