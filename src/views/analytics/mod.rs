//! Looking back: the log by subject, how a rule fared, what surrounds a note, and open loops.

mod belief;
mod flows;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::brain::Brain;
use crate::brain::query::{self, LoggedEvent};
use crate::context::Context;
use crate::cursor::{Rest, Walk};
use crate::error::Result;
use crate::search::links::backlinks::{self, Reference};
use crate::search::links::mentions::{self, Mention};
use crate::time::{self, Deadline, Timestamp};
use crate::vault::Topic;
use crate::vault::page::Kind;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    /// Log events, oldest first.
    Timeline(Timeline),
    /// Open loops, by recipe.
    AttentionFlows(flows::Request),
    /// How a rule or a topic fared.
    BeliefEvolution(belief::Request),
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
    since: Option<Timestamp>,
    until: Option<Deadline>,
    limit: Option<usize>,
    cursor: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Concept {
    id: String,
    #[serde(default)]
    include_unlinked: bool,
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Response {
    Timeline {
        events: Vec<LoggedEvent>,
        #[serde(flatten)]
        rest: Rest,
    },
    Flows(flows::Response),
    Belief(belief::Evolution),
    Concept {
        target_id: String,
        path: Option<String>,
        linkers: Vec<Reference>,
        unlinked_mentions: Vec<Mention>,
        /// Whether brain_unlinked_mentions has more.
        more_mentions: bool,
    },
}

pub fn analytics(context: &Context, request: &Request) -> Result<Response> {
    match request {
        Request::Timeline(request) => timeline(&Brain::read(context)?, request),
        Request::AttentionFlows(request) => {
            flows::flows(&Brain::read(context)?, request).map(Response::Flows)
        }
        Request::BeliefEvolution(request) => {
            belief::evolution(&Brain::read(context)?, request).map(Response::Belief)
        }
        Request::ConceptSynthesis(request) => concept(context, request),
    }
}

fn timeline(brain: &Brain<'_>, request: &Timeline) -> Result<Response> {
    let (walk, rules) = (Walk::of("timeline", request, 100)?, brain.vault.rulebook()?);
    let rule = request.pref_id.as_deref().map(|name| brain.find(&rules, name)).transpose()?;
    let topic = request.topic.as_deref().map(Topic::of);
    let on_topic = Vec::from_iter(rules.all().filter(|rule| Some(&rule.topic) == topic.as_ref()));
    let events = brain.events(request.since, |event| {
        time::is_within(event.ts, request.since, request.until)
            && request.kind.as_ref().is_none_or(|kind| event.is_of_kind(kind))
            && rule.is_none_or(|rule| event.link_to(&rule.id).is_some())
            && topic.as_ref().is_none_or(|topic| query::is_on_topic(event, topic, &on_topic))
    })?;
    let (events, rest) =
        walk.page(events.into_iter().map(|event| (event.key(), event.into())).collect());
    Ok(Response::Timeline { events, rest })
}

fn concept(context: &Context, Concept { id, include_unlinked }: &Concept) -> Result<Response> {
    let mut links = backlinks::backlinks(context, &backlinks::Request { id: id.clone() })?;
    links.refs.retain(|found| found.source_kind != Kind::Log);
    let request = mentions::Request { id: id.clone(), ..mentions::Request::default() };
    let found = include_unlinked.then(|| mentions::mentions(context, &request)).transpose()?;
    Ok(Response::Concept {
        target_id: links.id,
        path: links.path,
        linkers: links.refs,
        more_mentions: found.as_ref().is_some_and(|found| found.rest.next_cursor.is_some()),
        unlinked_mentions: found.map(|found| found.mentions).unwrap_or_default(),
    })
}
