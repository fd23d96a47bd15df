//! `policy diff`: what would change if some policy files were in force.
//!
//! [`run`] prints the edit, and then its effect on the vault as it is and on recent decisions.

use std::path::PathBuf;

use super::LayerName;
use crate::authoring::diff::{self, Comparison};
use crate::cli::reply::{BOLD, Reply};
use crate::env::Context;
use crate::error::Result;
use crate::text::line::{self, count};

/// How many subjects the text names for each change. `--json` has all of them.
const MAX_NAMED: usize = 5;

/// Show what would change if these policy files were in force; nothing is written
///
/// They are taken to be copied into a layer, in place of any file of the same name there. One
/// that is in force already is compared with going without it.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Policy files, or folders of them
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    /// Where they would go; by default the vault, if that may set their policy
    #[arg(long)]
    layer: Option<LayerName>,
}

/// Compares the policies with and without the files. Nothing is written.
pub fn run(context: &Context, args: &Args) -> Result<Reply> {
    let report = diff::diff(context, &args.paths, args.layer.map(Into::into))?;
    if report.edits.is_empty() {
        return Ok(Reply::new(
            &report,
            format!("With {}, no param or rule would differ.", report.placements.join(" and ")),
        ));
    }
    let edits = report
        .placements
        .iter()
        .chain(&report.edits)
        .map(|edit| format!("  {}\n", line::single(edit)));
    let mut text = format!(
        "{BOLD}The edit{BOLD:#}\n{}\n{}\n{}",
        edits.collect::<String>(),
        section("Your vault as it is now", &report.live),
        section("Recent decisions, each asked again on its own", &report.recorded),
    );
    if !report.unweighed.is_empty() {
        text.push_str(&format!(
            "\nNo rule reads {}. What it does to budgets, lists and dates is not shown here.",
            report.unweighed.join(" or ")
        ));
    }
    Ok(Reply::new(&report, text))
}

/// Each change of outcome, with the first few subjects that it affects.
fn section(title: &str, comparison: &Comparison) -> String {
    let mut text = format!("{BOLD}{title}{BOLD:#} ({})\n", count(comparison.compared, "decision"));
    for change in &comparison.changes {
        let (named, more) = change.subjects.split_at(change.subjects.len().min(MAX_NAMED));
        let more =
            if more.is_empty() { String::new() } else { format!(" and {} more", more.len()) };
        text.push_str(&format!(
            "  {}\n    {}{more}\n",
            change.summary,
            line::single(&named.join(", "))
        ));
    }
    if comparison.changes.is_empty() { format!("{text}  No change.\n") } else { text }
}
