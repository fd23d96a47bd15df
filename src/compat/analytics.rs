//! Four views that look back, behind one tool.
//!
//! [`analytics`] picks the view: [`timeline`] filters the log, [`evolution`] tells how a rule or a
//! topic fared, [`concept`] gathers what links to a note, and `flows` lists what is still open.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::flows;
use super::mentions::{self, Mention};
use crate::brain::cursor::{Rest, Walk};
use crate::brain::log::{Evidence, EvidenceResult};
use crate::brain::operation::Tool;
use crate::brain::page::Kind;
use crate::brain::rule::Rule;
use crate::brain::topic::Topic;
use crate::brain::{Brain, link};
use crate::env::time::{self, Timestamp, When};
use crate::error::{Error, Result};
use crate::learning::query::{self, LoggedEvent};
use crate::learning::why::{self, Change};
use crate::search::links::{self, Reference};

/// How many of the latest reports an evolution lists. The timeline has the earlier ones.
const MAX_EVIDENCE: usize = 100;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    /// Log events, oldest first.
    Timeline(Timeline),
    /// Open loops, by recipe.
    AttentionFlows(flows::Request),
    /// How a rule or a topic fared.
    BeliefEvolution(Belief),
    /// What links to a note.
    ConceptSynthesis(Concept),
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Timeline {
    pref_id: Option<String>,
    topic: Option<String>,
    /// Of event, such as feedback.
    kind: Option<String>,
    since: Option<When>,
    until: Option<When>,
    limit: Option<usize>,
    cursor: Option<String>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Belief {
    pref_id: Option<String>,
    topic: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Concept {
    id: String,
    #[serde(default)]
    include_unlinked: bool,
}

/// The reply of each view.
#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Response {
    Timeline {
        events: Vec<LoggedEvent>,
        #[serde(flatten)]
        rest: Rest,
    },
    Flows(flows::Response),
    Belief(Evolution),
    Concept {
        target_id: String,
        path: Option<String>,
        linkers: Vec<Reference>,
        unlinked_mentions: Vec<Mention>,
        /// Whether brain_unlinked_mentions has more.
        more_mentions: bool,
    },
}

/// How one rule, or all the rules of a topic, came and went.
#[derive(Debug, Serialize)]
pub struct Evolution {
    transitions: Vec<Change>,
    /// The latest reports, oldest first.
    evidence: Vec<Report>,
    evidence_total: usize,
    retirements: Vec<Retirement>,
}

/// One piece of evidence, with its rule's counts so far.
#[derive(Debug, Serialize)]
struct Report {
    preference: String,
    #[serde(flatten)]
    evidence: Evidence,
    /// How often the rule had been applied, counting this report.
    running_applied: usize,
    running_violated: usize,
}

#[derive(Debug, Serialize)]
struct Retirement {
    preference: String,
    retired_at: Timestamp,
    reason: Option<String>,
    superseded_by: Vec<String>,
}

/// The MCP tool `brain_analytics`.
pub fn tool() -> Tool {
    Tool::reading(
        "brain_analytics",
        analytics,
        "Look back over the log, a rule's history, a note's links, or what is still open.",
    )
    .by("view")
}

/// Gives the view that the request names.
pub fn analytics(brain: &Brain<'_>, request: &Request) -> Result<Response> {
    match request {
        Request::Timeline(request) => timeline(brain, request),
        Request::AttentionFlows(request) => flows::flows(brain, request).map(Response::Flows),
        Request::BeliefEvolution(request) => evolution(brain, request).map(Response::Belief),
        Request::ConceptSynthesis(request) => concept(brain, request),
    }
}

/// The log events that pass every filter, oldest first.
fn timeline(brain: &Brain<'_>, request: &Timeline) -> Result<Response> {
    let walk = Walk::start("timeline", request, 100)?;
    let rules = brain.rules()?;
    let rule = request.pref_id.as_deref().map(|name| brain.find(rules, name)).transpose()?;
    let topic = request.topic.as_deref().map(Topic::new);
    let on_topic: Vec<_> = rules.all().filter(|rule| Some(&rule.topic) == topic.as_ref()).collect();
    let events = brain.events(request.since.map(When::start), |event| {
        time::is_within(event.ts, request.since, request.until)
            && request.kind.as_ref().is_none_or(|kind| event.is_of_kind(kind))
            && rule.is_none_or(|rule| event.link_to(&rule.id).is_some())
            && topic.as_ref().is_none_or(|topic| query::is_on_topic(event, topic, &on_topic))
    })?;
    let (events, rest) =
        walk.page(events.into_iter().map(|event| (event.key(), event.into())).collect());
    Ok(Response::Timeline { events, rest })
}

/// The pages that link to a note, and on request the first of those that only name it.
fn concept(brain: &Brain<'_>, Concept { id, include_unlinked }: &Concept) -> Result<Response> {
    let mut links = links::backlinks(brain, &links::Backlinks { id: id.clone() })?;
    links.refs.retain(|found| found.source_kind != Kind::Log);
    let request = mentions::Request { id: id.clone(), ..mentions::Request::default() };
    let found = include_unlinked.then(|| mentions::mentions(brain, &request)).transpose()?;
    Ok(Response::Concept {
        target_id: links.id,
        path: links.path,
        linkers: links.refs,
        more_mentions: found.as_ref().is_some_and(|found| found.rest.next_cursor.is_some()),
        unlinked_mentions: found.map(|found| found.mentions).unwrap_or_default(),
    })
}

/// The history of one rule, or of every rule on a topic, retired ones included.
fn evolution(brain: &Brain<'_>, request: &Belief) -> Result<Evolution> {
    let rulebook = brain.rules()?;
    let ledger = brain.ledger()?;
    let rules = match (&request.pref_id, request.topic.as_deref().map(Topic::new)) {
        (Some(name), None) => vec![brain.find(rulebook, name)?],
        (None, Some(topic)) => rulebook.all().filter(|rule| rule.topic == topic).collect(),
        _ => return Err(Error::invalid("give exactly one of pref_id and topic")),
    };
    let mut evidence = Vec::new();
    for rule in &rules {
        let mut running_applied = 0;
        let mut running_violated = 0;
        for report in ledger.evidence_for(rule) {
            running_applied += usize::from(report.result == EvidenceResult::Applied);
            running_violated += usize::from(report.result == EvidenceResult::Violated);
            evidence.push(Report {
                preference: rule.id.clone(),
                evidence: report.redacted(),
                running_applied,
                running_violated,
            });
        }
    }
    evidence.sort_by_key(|report| report.evidence.at);
    Ok(Evolution {
        transitions: why::changes(brain, rules.iter().copied())?,
        evidence_total: evidence.len(),
        evidence: evidence.split_off(evidence.len().saturating_sub(MAX_EVIDENCE)),
        retirements: rules.into_iter().filter_map(retirement).collect(),
    })
}

fn retirement(rule: &Rule) -> Option<Retirement> {
    Some(Retirement {
        preference: rule.id.clone(),
        retired_at: rule.retired_at?,
        reason: rule.retired_reason.clone(),
        superseded_by: rule
            .superseded_by
            .iter()
            .map(|next| link::target(next).to_owned())
            .collect(),
    })
}
