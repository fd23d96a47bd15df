//! Whether the memory can be trusted, and what the operator should do first.
//!
//! [`summary`] boils the overview down to a verdict, some counts and the few most urgent actions.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::brain::Brain;
use crate::env::time::Timestamp;
use crate::error::Result;
use crate::status::doctor::Health;
use crate::status::doctor::policy::Severity;
use crate::status::overview::{self, Counts};
use crate::status::{Action, section};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Request {
    /// Say what a dream would change; true by default.
    pub include_dream: Option<bool>,
    /// How many; 5 by default.
    pub top_actions: Option<usize>,
}

/// The brief in Markdown, and the data that it was made of.
#[derive(Debug, Serialize)]
pub struct Summary {
    pub text: String,
    pub trust_verdict: Health,
    pub digest_summary: Counts,
    pub doctor_summary: Problems,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dream_summary: Option<Dream>,
    pub top_actions: Vec<Action>,
}

/// How many findings there are of each severity.
#[derive(Debug, Serialize)]
pub struct Problems {
    pub errors: usize,
    pub warnings: usize,
}

/// When the last dream was, and how many rules the next would change.
#[derive(Debug, Serialize)]
pub struct Dream {
    pub last_dream: Option<Timestamp>,
    pub pending_transitions: usize,
}

/// Makes the brief. Its actions are the findings, gravest first, and then a dream if one would
/// change anything.
pub fn summary(brain: &Brain<'_>, request: &Request) -> Result<Summary> {
    let mut overview = overview::status(brain)?;
    overview.problems.sort_by_key(|finding| finding.severity);
    let problems = &overview.problems;
    let trust_verdict = Health::from_findings(problems);
    let errors = problems.iter().filter(|found| found.severity == Severity::Error).count();
    let dream_summary = request.include_dream.unwrap_or(true).then_some(Dream {
        last_dream: overview.last_dream,
        pending_transitions: overview.pending_transitions,
    });

    let due = dream_summary.as_ref().and_then(|dream| Action::for_dream(dream.pending_transitions));
    let actions = problems.iter().cloned().map(Action::from);
    let top_actions =
        actions.chain(due).dedup().take(request.top_actions.unwrap_or(5)).collect_vec();

    let counts = overview.summary().map(|(label, value)| format!("{label}: {value}"));
    let steps = top_actions.iter().map(|Action { title, command }| format!("{title}: `{command}`"));
    Ok(Summary {
        text: format!(
            "# Operator summary: {trust_verdict}\n{}{}",
            // The third line is the dream's.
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
