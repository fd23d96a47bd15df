//! What each agent has contributed, and how agents differ.
//!
//! Every signal, rule and log event is read as a [`Contribution`]. [`query`] filters and lists
//! them, and [`diff`] also compares the agents by their topics.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::brain::cursor::{Rest, Walk};
use crate::brain::log::{self, Event};
use crate::brain::operation::Tool;
use crate::brain::topic::Topic;
use crate::brain::{Brain, link};
use crate::env::time::Timestamp;
use crate::error::{Error, Result};
use crate::text::{line, words};

/// The keys of an event that its summary leaves out.
const BOOKKEEPING_KEYS: [&str; 3] = ["agent", "project", "origin_channel"];
const MAX_TEXT_CHARS: usize = 600;

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Query {
    /// All of them by default.
    agents: Vec<String>,
    topic: Option<String>,
    /// Words that must all be there.
    query: Option<String>,
    kind: Option<Kind>,
    limit: Option<usize>,
    cursor: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Diff {
    /// diff lists only the topics that some lack, and map only those that have several agents.
    mode: Mode,
    agents: Vec<String>,
    topic: Option<String>,
    query: Option<String>,
    kind: Option<Kind>,
    limit: Option<usize>,
    cursor: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Mode {
    #[default]
    Browse,
    Search,
    Diff,
    Map,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Signal,
    Preference,
    Log,
}

/// A signal, a rule or a log event, in one shape.
#[derive(Debug, Serialize)]
struct Contribution {
    kind: Kind,
    id: String,
    /// For a rule, the agents whose signals made it.
    agents: BTreeSet<String>,
    timestamp: Timestamp,
    topic: Option<Topic>,
    text: String,
}

/// One page of contributions.
#[derive(Debug, Serialize)]
pub struct Contributions {
    /// The agents that were asked for and have contributed nothing.
    unknown_agents: Vec<String>,
    contributions: Vec<Contribution>,
    #[serde(flatten)]
    rest: Rest,
}

/// How the agents differ, with one page of the contributions.
#[derive(Debug, Serialize)]
pub struct Comparison {
    per_agent: BTreeMap<String, usize>,
    /// The topics that every agent has contributed to.
    shared_topics: Vec<Topic>,
    /// For each agent, the topics that no other has contributed to.
    unique_topics: BTreeMap<String, Vec<Topic>>,
    topic_map: BTreeMap<Topic, BTreeSet<String>>,
    #[serde(flatten)]
    page: Contributions,
}

/// The MCP tool `brain_agent_query`.
pub fn query_tool() -> Tool {
    Tool::reading(
        "brain_agent_query",
        query,
        "List the signals, rules and log events that agents contributed, newest first.",
    )
}

/// Lists the contributions that match, newest first.
pub fn query(brain: &Brain<'_>, request: &Query) -> Result<Contributions> {
    let walk = Walk::start("agent query", request, 50)?;
    let (unknown, found) = request.select(brain)?;
    Ok(page(walk, unknown, found))
}

/// The MCP tool `brain_agent_diff`.
pub fn diff_tool() -> Tool {
    Tool::reading(
        "brain_agent_diff",
        diff,
        "Compare agents by the topics that they contributed to.",
    )
}

/// Compares the agents over all the contributions that match. The mode narrows only the list.
pub fn diff(brain: &Brain<'_>, request: &Diff) -> Result<Comparison> {
    let walk = Walk::start("agent diff", request, 50)?;
    let Diff { mode, agents, topic, query, kind, .. } = request;
    if *mode == Mode::Search && query.is_none() {
        return Err(Error::invalid("the mode search needs a query"));
    }
    let filter = Query {
        agents: agents.clone(),
        topic: topic.clone(),
        query: query.clone(),
        kind: *kind,
        ..Query::default()
    };
    let (unknown, mut found) = filter.select(brain)?;

    let mut per_agent = BTreeMap::new();
    let mut topic_map = BTreeMap::<_, BTreeSet<_>>::new();
    for contribution in &found {
        for agent in contribution.agents.iter().filter(|agent| filter.includes(agent)) {
            *per_agent.entry(agent.clone()).or_default() += 1;
            if let Some(topic) = &contribution.topic {
                topic_map.entry(topic.clone()).or_default().insert(agent.clone());
            }
        }
    }
    let everyone = per_agent.len().max(agents.len());
    let topics = |is_wanted: &dyn Fn(&BTreeSet<String>) -> bool| {
        topic_map
            .iter()
            .filter(|(_, by)| is_wanted(by))
            .map(|(topic, _)| topic.clone())
            .collect_vec()
    };
    let unique_to = |agent: &String| (agent.clone(), topics(&|by| by.iter().eq([agent])));
    found.retain(|contribution| {
        let agents = contribution.topic.as_ref().map(|topic| topic_map[topic].len());
        match mode {
            Mode::Browse | Mode::Search => true,
            Mode::Diff => agents.is_some_and(|agents| agents < everyone),
            Mode::Map => agents.is_some_and(|agents| agents > 1),
        }
    });
    Ok(Comparison {
        shared_topics: topics(&|by| by.len() == everyone),
        unique_topics: per_agent.keys().map(unique_to).collect(),
        per_agent,
        topic_map,
        page: page(walk, unknown, found),
    })
}

/// Cuts one page, newest first. A rule is ordered by the part of its id that it keeps when it
/// retires, so that a cursor stays valid.
fn page(
    walk: Walk<Reverse<(Timestamp, String)>>,
    unknown_agents: Vec<String>,
    found: Vec<Contribution>,
) -> Contributions {
    let keyed = found
        .into_iter()
        .map(|found| (Reverse((found.timestamp, link::slug(&found.id).to_owned())), found));
    let (contributions, rest) = walk.page(keyed.collect());
    Contributions { unknown_agents, contributions, rest }
}

impl Query {
    /// Whether the query asks for this agent. One that names none asks for all.
    fn includes(&self, agent: &str) -> bool {
        self.agents.is_empty() || self.agents.iter().any(|named| words::same(named, agent))
    }

    /// The named agents that have contributed nothing, and the contributions that match.
    fn select(&self, brain: &Brain<'_>) -> Result<(Vec<String>, Vec<Contribution>)> {
        let mut found = contributions(brain)?;
        let is_known = |named: &str| {
            found.iter().flat_map(|found| &found.agents).any(|agent| words::same(agent, named))
        };
        let unknown = self.agents.iter().filter(|named| !is_known(named)).cloned().collect();
        let topic = self.topic.as_deref().map(Topic::new);
        let query = words::fold(self.query.as_deref().unwrap_or_default());
        found.retain(|found| {
            self.kind.is_none_or(|kind| kind == found.kind)
                && found.agents.iter().any(|agent| self.includes(agent))
                && (topic.is_none() || topic == found.topic)
                && query.split_whitespace().all(|word| words::fold(&found.text).contains(word))
        });
        Ok((unknown, found))
    }
}

fn contributions(brain: &Brain<'_>) -> Result<Vec<Contribution>> {
    let inbox = brain.inbox()?;
    let rules = brain.rules()?;
    let signals = inbox.all()?;
    let signals: HashMap<_, _> = signals.map(|signal| (signal.id.as_str(), signal)).collect();
    let from_signals = signals.values().map(|signal| Contribution {
        kind: Kind::Signal,
        id: signal.id.clone(),
        agents: [signal.agent.clone()].into(),
        timestamp: signal.created_at,
        topic: Some(signal.topic.clone()),
        text: signal.principle.clone(),
    });
    let from_rules = rules.all().map(|rule| {
        let origins =
            rule.evidenced_by.iter().filter_map(|origin| signals.get(link::target(origin)));
        Contribution {
            kind: Kind::Preference,
            id: rule.id.clone(),
            agents: origins.map(|signal| signal.agent.clone()).collect(),
            timestamp: rule.created_at,
            topic: Some(rule.topic.clone()),
            text: rule.principle.clone(),
        }
    });
    // A feedback event only repeats its signal.
    let events = brain.events(None, |event| event.known_kind() != Some(log::Kind::Feedback))?;
    let from_events = events.iter().map(|event| Contribution {
        kind: Kind::Log,
        id: format!("{}#{}", event.path(), event.place.1 + 1),
        agents: event.get("agent").map(str::to_owned).into_iter().collect(),
        timestamp: event.ts,
        topic: event.get("preference").and_then(|rule| Some(rules.get(rule)?.topic.clone())),
        text: summary(event),
    });
    Ok(from_signals.chain(from_rules).chain(from_events).collect())
}

fn summary(event: &Event) -> String {
    let mut texts =
        event.texts().filter(|(key, _)| !BOOKKEEPING_KEYS.contains(key)).map(|(_, text)| text);
    let text = format!("{}: {}", event.kind, texts.join("; "));
    line::brief(&text, MAX_TEXT_CHARS)
}
