use crate::brain::list::{self, Request};
use crate::cli::reply::Reply;
use crate::cli::table::Table;
use crate::context::{Actor, Context};
use crate::error::Result;

/// Show what has been learned, as a table
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Include retired rules
    #[arg(long)]
    all: bool,
    /// Only the rules that hold in the project you are in
    #[arg(long)]
    here: bool,
}

pub fn run(context: &Context, args: &Args) -> Result<Reply> {
    let response = list::list(context, &Request { include_retired: args.all, here: args.here })?;
    let mut rules = Table::with_header(&[
        "ID",
        "STATUS",
        "CONFIDENCE",
        "APPLIED",
        "VIOLATED",
        "PROJECT",
        "RULE",
    ]);
    for rule in &response.preferences {
        let confidence = format!("{:.2} {}", rule.standing().confidence, rule.confidence);
        let (applied, violated) = (rule.applied_count.to_string(), rule.violated_count.to_string());
        rules.row([
            &rule.id,
            &rule.status_in_words(),
            &confidence,
            &applied,
            &violated,
            rule.project.as_deref().unwrap_or_default(),
            &rule.principle,
        ]);
    }
    let mut waiting = Table::with_header(&["WAITING TOPIC", "SIGNALS", "PROJECT"]);
    for thread in &response.waiting {
        waiting.row([
            thread.topic.as_str(),
            &thread.signals.to_string(),
            thread.project.as_deref().unwrap_or_default(),
        ]);
    }

    let mut text = if response.preferences.is_empty() && !response.problems.is_empty() {
        "No rule can be read.\n".to_owned()
    } else if response.preferences.is_empty() {
        match context.actor {
            Actor::Operator => {
                "No rules yet. State one with `o2b brain teach \"<rule>\"`.\n".to_owned()
            }
            Actor::Agent => "There are no rules for this project yet.\n".to_owned(),
        }
    } else {
        rules.render()
    };
    if !response.waiting.is_empty() {
        text = format!("{text}\n{}", waiting.render());
    }
    Ok(Reply::new(&response, text).warning_of(&response.problems))
}
