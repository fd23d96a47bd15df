//! What has been learned, and what is on its way.
//!
//! [`list`] gives the operator every rule, and the topics whose signals still wait. An agent gets
//! only the rules that its session would start with.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::session;
use crate::brain::rule::{Rule, Status};
use crate::brain::topic::Topic;
use crate::brain::{Audience, Brain, Damage};
use crate::env::Actor;
use crate::error::Result;

/// Show what has been learned, as a table
///
/// The confidence and the counts are as of the last dream.
#[derive(Debug, clap::Args)]
pub struct Request {
    /// Include retired rules
    #[arg(long = "all")]
    pub include_retired: bool,
    /// Only the rules that hold in the project you are in
    #[arg(long)]
    pub here: bool,
}

/// The rules, the waiting topics, and the files that had to be skipped.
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
    #[serde(rename = "project")]
    pub audience: Audience,
    pub signals: usize,
}

/// Lists the rules. For the operator they are in the order of their status, and within one status
/// the pinned and the most confident come first.
pub fn list(brain: &Brain<'_>, request: &Request) -> Result<Response> {
    let rules = brain.rules()?;
    if brain.context.actor == Actor::Agent {
        // What its session would start with, and no more.
        let holding = session::holding(brain)?;
        return Ok(Response { preferences: holding, waiting: Vec::new(), problems: Vec::new() });
    }
    let inbox = brain.inbox()?;
    let is_wanted = |audience: &Audience| !request.here || brain.is_here(audience);

    let listed = rules
        .all()
        .filter(|rule| (request.include_retired || rule.is_live()) && is_wanted(&rule.audience));
    let mut listed: Vec<_> = listed.cloned().collect();
    let order = [
        Status::Confirmed,
        Status::Unconfirmed,
        Status::Quarantine,
        Status::Resting,
        Status::Retired,
    ];
    listed.sort_by_key(|rule| {
        (
            order.iter().position(|status| *status == rule.status),
            Reverse((rule.pinned, rule.confidence)),
        )
    });

    let mut threads: BTreeMap<_, usize> = BTreeMap::new();
    for signal in inbox.waiting().filter(|signal| is_wanted(&signal.audience)) {
        *threads.entry((signal.topic.clone(), signal.audience.clone())).or_default() += 1;
    }
    let waiting = threads
        .into_iter()
        .map(|((topic, audience), signals)| Waiting { topic, audience, signals })
        .collect();
    Ok(Response {
        preferences: listed,
        waiting,
        problems: [rules.damage(), inbox.damage()].concat(),
    })
}
