//! The story of a rule: its signals, its evidence, and the policy rule behind each change.
//!
//! [`why`] tells one rule's [`Story`], from its history rows, the log and a preview of the next
//! dream. [`changes`] lists the transitions of many rules, for briefs and analytics.

use std::collections::HashSet;

use serde::Serialize;

use super::dream::{self, News};
use crate::brain::history::{Field, Row};
use crate::brain::log::{Event, Evidence, Kind};
use crate::brain::rule::Rule;
use crate::brain::signal::Signal;
use crate::brain::{Audience, Brain, link};
use crate::env::time::Timestamp;
use crate::error::Result;
use crate::policy::Reason;

/// All that is on record about one rule.
#[derive(Debug, Serialize)]
pub struct Story {
    pub preference: Rule,
    pub signals: Vec<Signal>,
    pub evidence: Vec<Evidence>,
    pub transitions: Vec<Transition>,
    /// What a dream would do to it now.
    pub pending: Vec<News>,
}

/// The story of the rule `name`, live or retired. Nothing is written.
pub fn why(brain: &Brain<'_>, name: &str) -> Result<Story> {
    let rule = brain.find(brain.rules()?, name)?.clone();
    let inbox = brain.inbox()?;
    let ledger = brain.ledger()?;

    let origins = rule.evidenced_by.iter().map(|origin| link::target(origin));
    let restatements = ledger.restatements_of(&rule).map(|said| said.signal_id.as_str());
    let mut signals: Vec<_> = origins.chain(restatements).filter_map(|id| inbox.find(id)).collect();
    signals.sort_by(Signal::by_age);

    let history = brain.histories()?.remove(rule.slug()).unwrap_or_default();
    let mut transitions = transitions(&rule, history, &ledger.rolled_back);

    let is_pinning = |event: &Event| {
        matches!(event.known_kind(), Some(Kind::Pin | Kind::Unpin))
            && event.link_to(&rule.id).is_some()
    };
    for event in brain.events(Some(rule.created_at), is_pinning)? {
        let to = if event.known_kind() == Some(Kind::Pin) { "pinned" } else { "unpinned" };
        transitions.push(Transition::by_hand(event.ts, event.get("agent"), to));
    }
    transitions.sort_by_key(|step| step.at);

    let mut pending = dream::preview(brain)?.decisions;
    pending.retain(|news| link::slug(&news.subject) == rule.slug());
    let evidence = ledger.evidence_for(&rule).into_iter().map(Evidence::redacted).collect();
    Ok(Story { preference: rule, signals, evidence, transitions, pending })
}

/// One change of a rule's status, reach or pin.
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
    /// A transition that no policy rule decided.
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

/// The transitions in a rule's `history`, oldest first. `rolled_back` holds the ids of the runs
/// that were taken back.
fn transitions(rule: &Rule, history: Vec<Row>, rolled_back: &HashSet<String>) -> Vec<Transition> {
    let rows =
        history.into_iter().filter(|row| matches!(row.field, Field::Status | Field::Project));
    let mut transitions: Vec<_> = rows
        .map(|row| Transition {
            at: row.ts,
            agent: Some(row.agent),
            to: match row.after {
                Some(_) if row.field == Field::Project => "local".to_owned(),
                after => after.unwrap_or_else(|| "global".to_owned()),
            },
            reason: row.reason,
            rolled_back: row.run_id.as_ref().is_some_and(|run_id| rolled_back.contains(run_id)),
            run_id: row.run_id,
        })
        .collect();
    // The TypeScript o2b writes no history row for a retirement.
    let retired = rule.status.to_string();
    if let Some(at) = rule.retired_at.filter(|_| transitions.iter().all(|step| step.to != retired))
    {
        transitions.push(Transition::by_hand(at, None, &retired));
    }
    transitions.sort_by_key(|step| step.at);
    transitions
}

/// A transition together with its rule, for a list that covers many rules.
#[derive(Debug, Serialize)]
pub struct Change {
    pub at: Timestamp,
    pub preference: String,
    pub principle: String,
    #[serde(rename = "project")]
    pub audience: Audience,
    /// A status, or `global`.
    pub to: String,
    /// The policy rule that decided. Its facts are left out, since they may tell of other projects.
    pub rule: Option<String>,
}

/// The transitions of `rules`, oldest first, without those that were rolled back.
pub fn changes<'r>(
    brain: &Brain<'_>,
    rules: impl IntoIterator<Item = &'r Rule>,
) -> Result<Vec<Change>> {
    let mut histories = brain.histories()?;
    let ledger = brain.ledger()?;
    let mut changes = Vec::new();
    for rule in rules {
        let history = histories.remove(rule.slug()).unwrap_or_default();
        let steps = transitions(rule, history, &ledger.rolled_back).into_iter();
        changes.extend(steps.filter(|step| !step.rolled_back).map(|step| Change {
            at: step.at,
            preference: rule.id.clone(),
            principle: rule.principle.clone(),
            audience: rule.audience.clone(),
            to: step.to,
            rule: step.reason.map(|reason| reason.to_string()),
        }));
    }
    changes.sort_by_key(|change| change.at);
    Ok(changes)
}
