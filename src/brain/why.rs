//! The story of one preference: its signals, its evidence, and the rule behind each transition.

use serde::Serialize;

use super::Brain;
use super::dream::{self, Finding};
use crate::context::Context;
use crate::error::Result;
use crate::policy::Reason;
use crate::time::Timestamp;
use crate::vault::history::Field;
use crate::vault::link;
use crate::vault::log::{Event, Evidence, Kind};
use crate::vault::preference::Preference;
use crate::vault::signal::Signal;

#[derive(Debug, Serialize)]
pub struct Story {
    pub preference: Preference,
    pub signals: Vec<Signal>,
    pub evidence: Vec<Evidence>,
    pub transitions: Vec<Transition>,
    /// What a dream would do to it now.
    pub pending: Vec<Finding>,
}

#[derive(Debug, Serialize)]
pub struct Transition {
    pub at: Timestamp,
    pub agent: Option<String>,
    /// A status, `global`, `pinned` or `unpinned`.
    pub to: String,
    /// Absent when the operator decided, or the TypeScript o2b.
    #[serde(flatten)]
    pub reason: Option<Reason>,
    pub run_id: Option<String>,
    pub rolled_back: bool,
}

pub fn why(context: &Context, name: &str) -> Result<Story> {
    let brain = Brain::read(context)?;
    let preference = brain.find(&brain.vault.rulebook()?, name)?.clone();
    let (inbox, ledger) = (brain.vault.inbox()?, brain.vault.ledger()?);

    let mut signals: Vec<_> = preference
        .evidenced_by
        .iter()
        .filter_map(|origin| inbox.find(link::target(origin)))
        .collect();
    signals.sort_by(Signal::by_age);

    let rows = brain
        .vault
        .history(preference.slug())?
        .into_iter()
        .filter(|row| matches!(row.field, Field::Status | Field::Project));
    let mut transitions: Vec<_> = rows
        .map(|row| Transition {
            at: row.ts,
            agent: Some(row.agent),
            to: row.after.unwrap_or_else(|| "global".to_owned()),
            reason: row.reason,
            rolled_back: row
                .run_id
                .as_ref()
                .is_some_and(|run_id| ledger.rolled_back.contains(run_id)),
            run_id: row.run_id,
        })
        .collect();
    let is_pinning = |event: &Event| {
        matches!(event.known_kind(), Some(Kind::Pin | Kind::Unpin))
            && event.link_to(&preference.id).is_some()
    };
    for event in brain.events(Some(preference.created_at), is_pinning)? {
        let to = if event.known_kind() == Some(Kind::Pin) { "pinned" } else { "unpinned" };
        transitions.push(Transition::by_hand(event.ts, event.get("agent"), to));
    }
    // The TypeScript o2b writes no history row for a retirement.
    let retired = preference.status.to_string();
    if let Some(at) =
        preference.retired_at.filter(|_| transitions.iter().all(|step| step.to != retired))
    {
        transitions.push(Transition::by_hand(at, None, &retired));
    }
    transitions.sort_by_key(|step| step.at);

    let mut pending = dream::preview(&brain)?.decisions;
    pending.retain(|finding| link::slug(&finding.subject) == preference.slug());
    let evidence = ledger.of(&preference).into_iter().map(Evidence::redacted).collect();
    Ok(Story { preference, signals, evidence, transitions, pending })
}

impl Transition {
    fn by_hand(at: Timestamp, agent: Option<&str>, to: &str) -> Self {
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
