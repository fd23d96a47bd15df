//! What has been learned, and what is on its way.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::session;
use crate::brain::Brain;
use crate::brain::records::Damage;
use crate::brain::rule::{Rule, Status};
use crate::brain::topic::Topic;
use crate::env::{Actor, Context};
use crate::error::Result;

#[derive(Debug, Default)]
pub struct Request {
    pub include_retired: bool,
    /// Only what holds in the present project.
    pub here: bool,
}

#[derive(Debug, Serialize)]
pub struct Response {
    pub preferences: Vec<Rule>,
    pub waiting: Vec<Waiting>,
    pub problems: Vec<Damage>,
}

/// The signals of one project on one topic that have made no rule yet.
#[derive(Debug, Serialize)]
pub struct Waiting {
    pub topic: Topic,
    pub project: Option<String>,
    pub signals: usize,
}

pub fn list(context: &Context, request: &Request) -> Result<Response> {
    let brain = Brain::read(context)?;
    let rules = brain.vault.rulebook()?;
    if context.actor == Actor::Agent {
        // What its session would start with, and no more.
        let preferences = session::holding(&brain, &rules)?.into_iter().cloned().collect();
        return Ok(Response { preferences, waiting: Vec::new(), problems: Vec::new() });
    }
    let inbox = brain.vault.inbox()?;
    let is_wanted = |project: &Option<String>| !request.here || brain.is_here(project.as_deref());

    let listed = rules
        .all()
        .filter(|rule| (request.include_retired || rule.is_live()) && is_wanted(&rule.project));
    let mut preferences: Vec<_> = listed.cloned().collect();
    let order = [
        Status::Confirmed,
        Status::Unconfirmed,
        Status::Quarantine,
        Status::Resting,
        Status::Retired,
    ];
    preferences.sort_by_key(|rule| {
        (
            order.iter().position(|status| *status == rule.status),
            Reverse((rule.pinned, rule.confidence)),
        )
    });

    let mut threads: BTreeMap<_, usize> = BTreeMap::new();
    for signal in inbox.waiting().filter(|signal| is_wanted(&signal.project)) {
        *threads.entry((signal.topic.clone(), signal.project.clone())).or_default() += 1;
    }
    let waiting = threads
        .into_iter()
        .map(|((topic, project), signals)| Waiting { topic, project, signals })
        .collect();
    Ok(Response { preferences, waiting, problems: [rules.damage, inbox.damage].concat() })
}
