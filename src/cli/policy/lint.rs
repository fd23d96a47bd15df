use std::io::{self, IsTerminal};
use std::path::PathBuf;

use crate::authoring::lint;
use crate::cli::reply::{self, Reply};
use crate::context::Context;
use crate::error::Result;
use crate::text::line::count;

/// Check policy files: their syntax, schema, expressions and order of rules
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Files or folders to lay over the built-in policies; by default the layers in force
    paths: Vec<PathBuf>,
}

pub fn run(context: &Context, args: &Args) -> Result<Reply> {
    let report = lint::lint(context, &args.paths)?;
    let text = format!(
        "{}Checked {} over the built-in policies: {}, {}.",
        reply::diagnostics(&report.problems, io::stdout().is_terminal()),
        count(report.files.len(), "file"),
        count(report.errors, "error"),
        count(report.warnings, "warning"),
    );
    Ok(Reply::new(&report, text).passed(report.errors == 0))
}
