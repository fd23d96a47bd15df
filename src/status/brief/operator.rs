//! Whether the memory can be trusted, and what the operator should do first.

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

    let due = dream_summary.as_ref().and_then(|dream| Action::of_dream(dream.pending_transitions));
    let actions = problems.iter().cloned().map(Action::from);
    let mut top_actions: Vec<_> = actions.chain(due).collect();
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
