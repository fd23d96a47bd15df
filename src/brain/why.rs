//! The story of one preference: its signals, its evidence, and the rule behind each transition.

use serde::Serialize;

use super::Brain;
use super::dream::{self, Finding};
use super::transitions::{self, Transition};
use crate::context::Context;
use crate::error::Result;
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

    let history = brain.vault.histories()?.remove(preference.slug()).unwrap_or_default();
    let mut transitions = transitions::of(&preference, history, &ledger.rolled_back);
    let is_pinning = |event: &Event| {
        matches!(event.known_kind(), Some(Kind::Pin | Kind::Unpin))
            && event.link_to(&preference.id).is_some()
    };
    for event in brain.events(Some(preference.created_at), is_pinning)? {
        let to = if event.known_kind() == Some(Kind::Pin) { "pinned" } else { "unpinned" };
        transitions.push(Transition::by_hand(event.ts, event.get("agent"), to));
    }
    transitions.sort_by_key(|step| step.at);

    let mut pending = dream::preview(&brain)?.decisions;
    pending.retain(|finding| link::slug(&finding.subject) == preference.slug());
    let evidence = ledger.of(&preference).into_iter().map(Evidence::redacted).collect();
    Ok(Story { preference, signals, evidence, transitions, pending })
}
