//! Whether the memory can be trusted, and what the operator should do first.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::brain::Brain;
use crate::context::Actor;
use crate::error::Result;
use crate::text::line::count;
use crate::time::Timestamp;
use crate::views::section;
use crate::views::status::{self, Counts, Trouble, TroubleKind};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Request {
    /// Say what a dream would change; true by default.
    pub include_dream: Option<bool>,
    /// How many; 5 by default.
    pub top_actions: Option<usize>,
}

/// The gravest of the problems.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    /// Something is not being read or obeyed.
    Investigate,
    Watch,
    Clean,
}

#[derive(Debug, Serialize)]
pub struct Summary {
    pub text: String,
    pub trust_verdict: Verdict,
    pub digest_summary: Counts,
    pub doctor_summary: Problems,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dream_summary: Option<Dream>,
    pub top_actions: Vec<Action>,
}

#[derive(Debug, Serialize)]
pub struct Problems {
    pub errors: usize,
    pub warnings: usize,
}

#[derive(Debug, Serialize)]
pub struct Dream {
    pub last_dream: Option<Timestamp>,
    pub pending_transitions: usize,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Action {
    pub title: String,
    pub command: String,
}

pub fn summary(brain: &Brain<'_>, request: &Request) -> Result<Summary> {
    let mut overview = status::status(brain.context)?;
    overview.problems.sort_by_key(gravity);
    let problems = &overview.problems;
    let trust_verdict = problems.first().map_or(Verdict::Clean, gravity);
    let errors = problems.iter().filter(|found| gravity(found) == Verdict::Investigate).count();
    let dream_summary = request.include_dream.unwrap_or(true).then_some(Dream {
        last_dream: overview.last_dream,
        pending_transitions: overview.pending_transitions,
    });

    let due =
        dream_summary.iter().filter(|dream| dream.pending_transitions > 0).map(|dream| Action {
            title: format!("A dream would make {}", count(dream.pending_transitions, "change")),
            command: "o2b brain dream".to_owned(),
        });
    let actions = problems.iter().map(|found| action(found, brain.context.actor));
    let mut top_actions = Vec::from_iter(actions.chain(due));
    top_actions.dedup();
    top_actions.truncate(request.top_actions.unwrap_or(5));

    let counts = overview.summary().map(|(label, value)| format!("{label}: {value}"));
    let steps = top_actions.iter().map(|Action { title, command }| format!("{title}: `{command}`"));
    Ok(Summary {
        text: format!(
            "# Operator summary: {trust_verdict}\n{}{}",
            section("Counts", &counts[..2 + dream_summary.iter().len()]),
            section("To do", steps)
        ),
        trust_verdict,
        doctor_summary: Problems { errors, warnings: problems.len() - errors },
        digest_summary: overview.counts,
        dream_summary,
        top_actions,
    })
}

fn gravity(trouble: &Trouble) -> Verdict {
    match trouble.code {
        TroubleKind::Unreadable | TroubleKind::InvalidPolicy => Verdict::Investigate,
        TroubleKind::ConflictCopy | TroubleKind::NeedsOperator | TroubleKind::LessonsBlock => {
            Verdict::Watch
        }
    }
}

/// A problem may name and quote a file of any project, so an agent hears only of its kind.
fn action(trouble: &Trouble, reader: Actor) -> Action {
    let (title, command) = match (reader, trouble.code) {
        (Actor::Operator, _) => (trouble.label.as_str(), trouble.next_command.as_deref()),
        (_, TroubleKind::Unreadable) => ("A memory file cannot be read", None),
        (_, TroubleKind::InvalidPolicy) => ("A policy file has a problem", None),
        (_, TroubleKind::ConflictCopy) => ("Sync has left a conflict copy", None),
        (_, TroubleKind::NeedsOperator | TroubleKind::LessonsBlock) => {
            ("A rule waits for the user's word", None)
        }
    };
    Action { title: title.to_owned(), command: command.unwrap_or("o2b brain status").to_owned() }
}
