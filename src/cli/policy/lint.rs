use std::io::{self, IsTerminal};
use std::path::PathBuf;

use super::ci_formats;
use crate::authoring::lint;
use crate::cli::reply::{self, Reply};
use crate::context::Context;
use crate::error::Result;
use crate::text::line::count;

/// Check policy files: their syntax, schema, expressions and order of rules
///
/// Exits 0 if they are clean, 1 if they have errors, and 2 for a wrong command line.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Files or folders to lay over the built-in policies; by default the layers in force
    paths: Vec<PathBuf>,
    /// Fail on warnings too
    #[arg(long)]
    deny_warnings: bool,
    /// How to report
    #[arg(long, value_enum, default_value_t)]
    pub format: Format,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// With excerpts of the files
    #[default]
    Human,
    /// The same as --json
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// Annotations for GitHub Actions
    Github,
}

pub fn run(context: &Context, args: &Args) -> Result<Reply> {
    let report = lint::lint(context, &args.paths)?;
    let checked = match report.files.len() {
        0 => "There are no overrides. Checked the built-in policies".to_owned(),
        files => format!("Checked {} over the built-in policies", count(files, "file")),
    };
    let summary = format!(
        "{checked}: {}, {}.",
        count(report.errors, "error"),
        count(report.warnings, "warning")
    );
    let reply = match args.format {
        Format::Human | Format::Json => Reply::new(
            &report,
            format!(
                "{}{summary}",
                reply::diagnostics(&report.problems, io::stdout().is_terminal())
            ),
        ),
        Format::Sarif => Reply::verbatim(format!("{:#}", ci_formats::sarif(&report.problems))),
        Format::Github => {
            Reply::verbatim(format!("{}{summary}", ci_formats::github(&report.problems)))
        }
    };
    Ok(reply.passed(report.errors == 0 && !(args.deny_warnings && report.warnings > 0)))
}
