//! `o2b brain skill-proposals`: answering the rewrites that wait for the operator.
//!
//! `accept` is a consent lane, and the `rewrite-` verbs are in `skill_rewrite`. Every other verb is
//! a request of `skills::queue`.

use std::path::PathBuf;

use super::skill_rewrite;
use crate::brain::Brain;
use crate::change::consent::Ending;
use crate::cli::consent::{self, Flags};
use crate::cli::reply::{Reply, Table};
use crate::error::Result;
use crate::learning::arguments::choice;
use crate::skills::accept;
use crate::skills::proposal::{Proposal, Status};
use crate::skills::queue::{self, Request, Response};
use crate::text::line;

/// Test a new version of a skill against the old, then accept or reject it
#[derive(Debug, clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    #[command(flatten)]
    Rewrite(skill_rewrite::Command),
    /// List the proposals that wait for you
    List {
        /// List those with another status
        #[arg(long, value_parser = choice::<Status>())]
        status: Option<Status>,
    },
    /// Show a proposal's text and evidence
    Show { slug: String },
    /// Check a rewrite once more, show its diff, and with --yes install it
    Accept {
        slug: String,
        /// Why, for the record
        #[arg(long)]
        note: Option<String>,
        /// The folder of the skills, if scoring was given one
        #[arg(long, value_name = "DIR")]
        skills_root: Option<PathBuf>,
        #[command(flatten)]
        consent: Flags,
    },
    /// Turn one candidate down; the skill may have others
    Reject {
        slug: String,
        /// Why, for the record
        #[arg(long)]
        note: Option<String>,
    },
    /// Finish a write that a crash cut short, as any command would
    Recover,
}

/// Runs one verb of `skill-proposals`.
pub fn run(brain: &mut Brain<'_>, command: Command, json: bool) -> Result<Reply> {
    let request = match command {
        Command::Rewrite(command) => return skill_rewrite::run(brain, command, json),
        Command::Accept { slug, note, skills_root, consent } => {
            let outcome = accept::accept(
                brain.context,
                &accept::Request { slug, note, skills_root },
                &consent.applying().request(json),
            )?;
            let reply = consent::reply(brain.context, &outcome);
            // `accept` always applies, so a refusal is the only place to show its diff.
            let is_refused = matches!(outcome.ending, Ending::Refused { .. });
            return Ok(if is_refused {
                reply.worded(consent::plan(&outcome.preview))
            } else {
                reply
            });
        }
        Command::List { status } => Request::List { status },
        Command::Show { slug } => Request::Show { slug },
        Command::Reject { slug, note } => Request::Reject { slug, note },
        Command::Recover => Request::Recover {},
    };
    let response = queue::answer(brain, &request)?;
    let reply = |text: &str| Reply::new(&response, text);
    Ok(match &response {
        Response::Listed { proposals, unreadable } => {
            reply(&table(proposals)).with_warnings(unreadable)
        }
        Response::Shown { proposal, body } => reply(&format!(
            "{} is {}.\n{}",
            line::single(&proposal.slug),
            proposal.status,
            line::visible(body)
        )),
        Response::Rejected { slug, .. } => reply(&format!("Rejected {}.", line::single(slug))),
        Response::Recovered { recovered: true } => reply(
            "A write had been cut short. It is whole now, or undone; `o2b receipts` says which.",
        ),
        Response::Recovered { recovered: false } => reply("No write was cut short."),
    })
}

fn table(proposals: &[Proposal]) -> String {
    let mut table = Table::with_header(&["SLUG", "SKILL", "BASELINE", "CANDIDATE", "HELD OUT"]);
    for proposal in proposals {
        let scores = [&proposal.baseline_score, &proposal.candidate_score, &proposal.heldout_score]
            .map(|score| score.as_ref().map(ToString::to_string).unwrap_or_default());
        table.row(
            [proposal.slug.clone(), proposal.skill_name.clone().unwrap_or_default()]
                .into_iter()
                .chain(scores),
        );
    }
    if proposals.is_empty() { "There are none.".to_owned() } else { table.render() }
}
