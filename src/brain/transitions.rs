//! The changes of a rule's status and reach, from its history.

use std::collections::HashSet;

use serde::Serialize;

use crate::policy::Reason;
use crate::time::Timestamp;
use crate::vault::history::{Field, Row};
use crate::vault::preference::Preference;

#[derive(Debug, Serialize)]
pub struct Transition {
    pub at: Timestamp,
    pub agent: Option<String>,
    /// A status, `global`, `local`, `pinned` or `unpinned`.
    pub to: String,
    /// Absent when the operator decided, or the TypeScript o2b.
    #[serde(flatten)]
    pub reason: Option<Reason>,
    pub run_id: Option<String>,
    pub rolled_back: bool,
}

impl Transition {
    pub(super) fn by_hand(at: Timestamp, agent: Option<&str>, to: &str) -> Self {
        Self {
            at,
            agent: agent.map(str::to_owned),
            to: to.to_owned(),
            reason: None,
            run_id: None,
            rolled_back: false,
        }
    }
}

/// Oldest first. `rolled_back` holds the ids of the dreams that were.
pub fn of(rule: &Preference, history: Vec<Row>, rolled_back: &HashSet<String>) -> Vec<Transition> {
    let rows =
        history.into_iter().filter(|row| matches!(row.field, Field::Status | Field::Project));
    let mut transitions = Vec::from_iter(rows.map(|row| Transition {
        at: row.ts,
        agent: Some(row.agent),
        to: match row.after {
            Some(_) if row.field == Field::Project => "local".to_owned(),
            after => after.unwrap_or_else(|| "global".to_owned()),
        },
        reason: row.reason,
        rolled_back: row.run_id.as_ref().is_some_and(|run_id| rolled_back.contains(run_id)),
        run_id: row.run_id,
    }));
    // The TypeScript o2b writes no history row for a retirement.
    let retired = rule.status.to_string();
    if let Some(at) = rule.retired_at.filter(|_| transitions.iter().all(|step| step.to != retired))
    {
        transitions.push(Transition::by_hand(at, None, &retired));
    }
    transitions.sort_by_key(|step| step.at);
    transitions
}
