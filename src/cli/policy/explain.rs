//! `policy explain`: how one decision comes out.
//!
//! [`run`] prints a row for each policy rule that was tried, with the values that it read, and then
//! the one that decided.

use std::mem::take;
use std::path::PathBuf;

use crate::authoring::explain::{self, About, Answer, Request, Tried};
use crate::cli::reply::{BOLD, Reply, Table};
use crate::env::Context;
use crate::error::Result;
use crate::text::{Format, line};

/// How wide the column of values may grow before it goes on in the next line.
const VALUES_WIDTH: usize = 76;

/// Show how a decision comes out: each rule tried, what it read, and which one decided
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Such as learning.review
    #[arg(value_name = "POLICY.DECISION")]
    decision: String,
    /// What to ask about, such as a preference or topic; leave it out to see the choices
    subject: Option<String>,
    /// Ask about the facts in this TOML, YAML or JSON file
    #[arg(long, value_name = "FILE", conflicts_with = "subject")]
    facts: Option<PathBuf>,
    /// Treat this policy file as in force; may be repeated
    #[arg(long, value_name = "PATH")]
    with: Vec<PathBuf>,
}

/// Explains a decision about a subject of the vault, or about the facts in a file.
pub fn run(context: &Context, args: Args) -> Result<Reply> {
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
    text.push_str(&format!("Decided by {}", verdict(&explanation.answer)));
    text.extend(
        explanation
            .then
            .iter()
            .map(|answer| format!("Asked again after that, by {}", verdict(answer))),
    );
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
