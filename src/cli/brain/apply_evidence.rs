use crate::brain::evidence::{self, Request};
use crate::cli::choice;
use crate::cli::reply::Reply;
use crate::context::Context;
use crate::error::Result;
use crate::vault::log::{Outcome, Verdict};

/// Record that a rule was applied, violated, or no longer fits
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The rule's id, with or without `pref-`
    #[arg(long)]
    pref: String,
    /// The piece of work: a file, commit or note
    #[arg(long)]
    artifact: String,
    /// What the work did with the rule
    #[arg(long, value_parser = choice::<Verdict>(), ignore_case = true)]
    result: Verdict,
    /// How the work turned out
    #[arg(long, value_parser = choice::<Outcome>(), ignore_case = true)]
    outcome: Option<Outcome>,
    /// One line of context
    #[arg(long, allow_hyphen_values = true)]
    note: Option<String>,
    /// The name to record
    #[arg(long)]
    agent: Option<String>,
}

pub fn run(context: &Context, args: Args) -> Result<Reply> {
    let Args { pref, artifact, result, outcome, note, agent } = args;
    let response = evidence::apply_evidence(
        context,
        &Request { pref_id: pref, artifact, result, outcome, note, agent },
    )?;
    Ok(Reply::new(
        &response,
        format!("Logged {} as {result}. The next dream counts it.", response.preference_id),
    ))
}
