//! Agents' reports of the generations that they ran for o2b: which model, and how many tokens.
//!
//! [`reports`] adds a [`Report`] to the continuity log, lists those, or adds them up. Of the
//! prompt, only a hash and the length are kept.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::brain::cursor::{Rest, Walk};
use crate::brain::input::{self, Field};
use crate::brain::operation::{Replies, Tool};
use crate::brain::stream::{Dated, Payload, Place, Record, SourceRef};
use crate::brain::{Audience, Brain, Owned};
use crate::change::{Plan, random_hex};
use crate::env::time::{self, When};
use crate::error::{Error, Result};
use crate::text::sha256;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum HandoffKind {
    WriteSession,
    ContextPack,
    DreamStage,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Usage {
    input_tokens: u64,
    output_tokens: u64,
    cached_tokens: u64,
    total_tokens: u64,
}

/// One generation, as it is stored.
#[derive(Debug, Serialize, Deserialize)]
pub struct Report {
    pub handoff: Handoff,
    agent: String,
    project: Option<String>,
    provider: Option<String>,
    model: Option<String>,
    finish_reason: Option<String>,
    latency_ms: Option<u64>,
    prompt_hash: String,
    prompt_chars: usize,
    usage: Option<Usage>,
}

/// The piece of o2b's work that the generation was for.
#[derive(Debug, Serialize, Deserialize)]
pub struct Handoff {
    kind: HandoffKind,
    #[serde(rename = "ref")]
    pub reference: String,
}

impl Payload for Report {
    const KIND: &'static str = "generation_report";
}

impl Owned for Report {
    fn audience(&self) -> Audience {
        Audience::from_key(self.project.as_deref())
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Request {
    Record(Box<New>),
    List(Filter),
    /// Counts and tokens.
    Summary(Filter),
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct New {
    handoff_kind: HandoffKind,
    /// The id of the write session, receipt or dream.
    #[serde(rename = "ref")]
    reference: String,
    prompt: String,
    agent: Option<String>,
    provider: Option<String>,
    model: Option<String>,
    finish_reason: Option<String>,
    latency_ms: Option<u64>,
    usage: Option<Usage>,
    #[serde(default)]
    source_refs: Vec<SourceRef>,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Filter {
    handoff_kind: Option<HandoffKind>,
    agent: Option<String>,
    since: Option<When>,
    until: Option<When>,
    limit: Option<usize>,
    cursor: Option<String>,
}

/// The reply to each kind of [`Request`].
#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Response {
    Recorded {
        recorded: bool,
        id: String,
    },
    Listed {
        reports: Vec<Dated<Report>>,
        #[serde(flatten)]
        rest: Rest,
    },
    Summary {
        total: usize,
        by_handoff_kind: BTreeMap<HandoffKind, usize>,
        usage: Usage,
    },
}

/// The MCP tool `brain_generation_reports`.
pub fn tool() -> Tool {
    Tool::writing(
        "brain_generation_reports",
        reports,
        "Report the model and tokens of a generation that you ran for o2b, or list such reports. \
         The prompt is not stored.",
    )
    .by("action")
    .replying(Replies::Quotes)
}

/// Records a report, lists them newest first, or adds them up.
pub fn reports(brain: &mut Brain<'_>, request: &Request) -> Result<Response> {
    match request {
        Request::Record(new) => record(brain.lock()?.as_agent(new.agent.as_deref())?, new),
        Request::List(filter) => {
            let rows = matching(brain, filter)?.into_iter();
            let keyed =
                rows.map(|(place, record)| (Reverse((record.created_at, place)), record.into()));
            let (reports, rest) =
                Walk::start("generation reports", filter, 100)?.page(keyed.collect());
            Ok(Response::Listed { reports, rest })
        }
        Request::Summary(Filter { limit: Some(_), .. } | Filter { cursor: Some(_), .. }) => {
            Err(Error::invalid("a summary takes no `limit` and no `cursor`"))
        }
        Request::Summary(filter) => Ok(summary(&matching(brain, filter)?)),
    }
}

fn record(brain: &Brain<'_>, new: &New) -> Result<Response> {
    let name = |argument, given: &Option<String>| Field::name(argument).optional(given.as_deref());
    let report = Report {
        handoff: Handoff {
            kind: new.handoff_kind,
            reference: Field::name("ref").required(&new.reference)?,
        },
        agent: brain.agent.clone(),
        project: brain.here().into(),
        provider: name("provider", &new.provider)?,
        model: name("model", &new.model)?,
        finish_reason: name("finish_reason", &new.finish_reason)?,
        latency_ms: new.latency_ms,
        prompt_hash: sha256(&new.prompt),
        prompt_chars: new.prompt.chars().count(),
        usage: new.usage,
    };
    input::sources(&new.source_refs.iter().map(|source| source.id.clone()).collect_vec())?;
    let sources = new.source_refs.iter().map(|source| {
        Ok(SourceRef {
            id: Field::SOURCE.required(&source.id)?,
            path: Field::SOURCE.optional(source.path.as_deref())?,
        })
    });
    let record =
        Record::new(brain.now, report, sources.collect::<Result<_>>()?, &random_hex::<8>()?);
    let mut plan = Plan::default();
    brain.plan_continuity(&mut plan, std::slice::from_ref(&record))?;
    brain.writer().commit(plan)?;
    Ok(Response::Recorded { recorded: true, id: record.id })
}

/// The reports that the caller may see and that pass `filter`. Its `limit` and `cursor` are not
/// applied.
pub fn matching(brain: &Brain<'_>, filter: &Filter) -> Result<Vec<(Place, Record<Report>)>> {
    let mut rows = brain.continuity::<Report>()?;
    rows.retain(|(_, Record { created_at, payload, .. })| {
        filter.handoff_kind.is_none_or(|kind| kind == payload.handoff.kind)
            && filter.agent.as_ref().is_none_or(|agent| *agent == payload.agent)
            && time::is_within(*created_at, filter.since, filter.until)
    });
    Ok(rows)
}

fn summary(rows: &[(Place, Record<Report>)]) -> Response {
    let mut by_handoff_kind = BTreeMap::new();
    for (_, record) in rows {
        *by_handoff_kind.entry(record.payload.handoff.kind).or_default() += 1;
    }
    let sum = |part: fn(Usage) -> u64| {
        rows.iter()
            .filter_map(|(_, record)| record.payload.usage)
            .map(part)
            .fold(0, u64::saturating_add)
    };
    let usage = Usage {
        input_tokens: sum(|usage| usage.input_tokens),
        output_tokens: sum(|usage| usage.output_tokens),
        cached_tokens: sum(|usage| usage.cached_tokens),
        // A report may leave its total out.
        total_tokens: sum(|usage| {
            usage.total_tokens.max(usage.input_tokens.saturating_add(usage.output_tokens))
        }),
    };
    Response::Summary { total: rows.len(), by_handoff_kind, usage }
}
