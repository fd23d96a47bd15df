//! The story of one preference: its signals, its evidence, and the rule behind each transition.

use serde::Serialize;

use super::Brain;
use super::dream::{self, Finding};
use super::transitions::{self, Transition};
use crate::context::{Actor, Context};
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

    let origins = preference.evidenced_by.iter().map(|origin| link::target(origin));
    let restatements = ledger.restatements_of(&preference).map(|said| said.signal_id.as_str());
    let mut signals: Vec<_> = origins.chain(restatements).filter_map(|id| inbox.find(id)).collect();
    signals.retain(|signal| brain.sees(signal.project.as_deref()));
    signals.sort_by(Signal::by_age);

    let history = brain.vault.histories()?.remove(preference.slug()).unwrap_or_default();
    let mut transitions = transitions::of(&preference, history, &ledger.rolled_back);
    // The facts behind a change may name other projects.
    if context.actor == Actor::Agent {
        transitions
            .iter_mut()
            .filter_map(|step| step.reason.as_mut())
            .for_each(|reason| reason.facts.clear());
    }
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
    let evidence =
        ledger.of(&preference).into_iter().filter(|report| brain.sees(report.project.as_deref()));
    let evidence = evidence.map(Evidence::redacted).collect();
    Ok(Story { preference, signals, evidence, transitions, pending })
}
