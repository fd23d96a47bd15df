//! `policy explain` and `policy diff`: how a decision comes out, and how it would under other files.
//!
//! [`explain`] prints a row for each policy rule that was tried, with the values that it read, and then
//! the one that decided. [`diff`] prints an edit, and its effect on the vault and on recent decisions.

use std::mem::take;
use std::path::PathBuf;

use super::LayerName;
use crate::authoring::diff::{self, Comparison};
use crate::authoring::explain::{self, About, Answer, Request, Tried};
use crate::cli::reply::{BOLD, Reply, Table};
use crate::env::Context;
use crate::error::Result;
use crate::text::Format;
use crate::text::line::{self, count};

/// How wide the column of values may grow before it goes on in the next line.
const VALUES_WIDTH: usize = 76;

/// Show how a decision comes out: each rule tried, what it read, and which one decided
#[derive(Debug, clap::Args)]
pub struct ExplainArgs {
    /// Such as learning.review
    #[arg(value_name = "POLICY.DECISION")]
    decision: String,
    /// What to ask about, such as a preference, a topic or a shell line; leave it out to see the choices
    subject: Option<String>,
    /// Ask about the facts in this TOML, YAML or JSON file
    #[arg(long, value_name = "FILE", conflicts_with = "subject")]
    facts: Option<PathBuf>,
    /// Treat this policy file as in force; may be repeated
    #[arg(long, value_name = "PATH")]
    with: Vec<PathBuf>,
}

/// Explains a decision about a subject of the vault, or about the facts in a file.
pub fn explain(context: &Context, args: ExplainArgs) -> Result<Reply> {
    let about = args
        .subject
        .map(About::Subject)
        .or(args.facts.map(About::FactsFile))
        .unwrap_or(About::Nothing);
    let explanation =
        explain::explain(context, &Request { decision: args.decision, about, with: args.with })?;
    let subject = explanation.subject.as_deref().unwrap_or("the given facts");
    let when =
        explanation.recorded_at.map(|at| format!(", as recorded at {at}")).unwrap_or_default();

    let mut table = Table::default();
    for tried in &explanation.answer.tried {
        let mut labels = [if tried.matched { "yes" } else { "no" }, &tried.rule];
        values(tried)
            .iter()
            .for_each(|row| table.row([take(&mut labels[0]), take(&mut labels[1]), row]));
    }
    let mut text = format!(
        "{BOLD}{} for {subject}{when}{BOLD:#}\n\n{}\n",
        explanation.decision,
        table.render()
    );
    let has_checks = explanation.then.iter().any(|answer| answer.about.is_some());
    let lead = if has_checks {
        "The strictest of these holds.\nThe guard rules: decided"
    } else {
        "Decided"
    };
    text.push_str(&format!("{lead} by {}", verdict(&explanation.answer)));
    text.extend(explanation.then.iter().map(|answer| match &answer.about {
        Some(rule) => format!("The check of {rule} matches: decided by {}", verdict(answer)),
        None => format!("Asked again after that, by {}", verdict(answer)),
    }));
    Ok(Reply::new(&explanation, text))
}

/// What the policy rule read, on as few lines as it fits.
fn values(tried: &Tried) -> Vec<String> {
    let mut rows = vec![if tried.when.is_none() {
        "matches whatever is left".to_owned()
    } else {
        String::new()
    }];
    for (path, value) in &tried.read {
        let shown =
            if value.is_null() { "()".to_owned() } else { line::shorten(&value.to_string(), 40) };
        let item = format!("{path} = {shown}");
        match rows.last_mut() {
            Some(row) if row.is_empty() => *row = item,
            Some(row) if row.len() + item.len() < VALUES_WIDTH => {
                row.push_str(&format!(", {item}"))
            }
            _ => rows.push(item),
        }
    }
    rows
}

/// The policy rule that decided, where it is written, its outcome and its reason.
fn verdict(answer: &Answer) -> String {
    let overruled =
        if answer.overruled { " Another decision keeps this from taking effect." } else { "" };
    let outcome = Format::Toml.inline(&answer.outcome);
    format!(
        "{BOLD}{}{BOLD:#} at {}: {outcome}\n  {}{overruled}\n",
        answer.rule,
        answer.origin,
        line::single(&answer.why)
    )
}

/// How many subjects the text names for each change. `--json` has all of them.
const MAX_NAMED: usize = 5;

/// Show what would change if these policy files were in force; nothing is written
///
/// They are taken to be copied into a layer, in place of any file of the same name there. One
/// that is in force already is compared with going without it.
#[derive(Debug, clap::Args)]
pub struct DiffArgs {
    /// Policy files, or folders of them
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    /// Where they would go; by default the vault, if that may set their policy
    #[arg(long)]
    layer: Option<LayerName>,
}

/// Compares the policies with and without the files. Nothing is written.
pub fn diff(context: &Context, args: &DiffArgs) -> Result<Reply> {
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
