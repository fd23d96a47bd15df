//! One day's log events, each with the records that show how it came about.
//!
//! [`trace`] loads the context receipts and the generation reports as [`Records`]. It joins them to
//! each event by a shared session, or by a rule, dream or piece of work that both name.

use chrono::NaiveTime;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::generations::{self, Report};
use crate::brain::cursor::{Rest, Walk};
use crate::brain::log::Event;
use crate::brain::operation::Tool;
use crate::brain::stream::{Payload, Place, Record};
use crate::brain::{Brain, Owned, link};
use crate::env::time::{Timestamp, When};
use crate::error::{Error, Result};
use crate::learning::query::LoggedEvent;
use crate::sessions::receipts::{self, Receipt};

/// The most receipts of its session, and the most reports, that one event lists.
const MAX_TRACES: usize = 10;

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Request {
    /// Today by default.
    date: Option<When>,
    /// Only this second, as HH:MM:SS in UTC.
    at: Option<String>,
    /// Of event, such as apply-evidence.
    kind: Option<String>,
    session_id: Option<String>,
    limit: Option<usize>,
    cursor: Option<String>,
}

/// One page of a day's events.
#[derive(Debug, Serialize)]
pub struct Response {
    date: String,
    events: Vec<Traced>,
    #[serde(flatten)]
    rest: Rest,
}

#[derive(Debug, Serialize)]
struct Traced {
    event: LoggedEvent,
    traces: Vec<Trace>,
}

/// A receipt or a report that is tied to an event.
#[derive(Debug, Serialize)]
struct Trace {
    id: String,
    kind: &'static str,
    created_at: Timestamp,
    joined_by: Join,
    session_id: Option<String>,
}

/// What ties a record to an event.
#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
enum Join {
    Session,
    /// Both name one rule, dream or piece of work.
    Artifact,
}

/// The records that events are joined to. Each list is newest first.
struct Records {
    receipts: Vec<Record<Receipt>>,
    reports: Vec<Record<Report>>,
}

/// The MCP tool `brain_event_trace`.
pub fn tool() -> Tool {
    Tool::reading(
        "brain_event_trace",
        trace,
        "List one day's log events, each with the context receipts and generation reports behind it.",
    )
}

/// Lists a day's events, oldest first, each with its traces.
pub fn trace(brain: &Brain<'_>, request: &Request) -> Result<Response> {
    let walk = Walk::<(Timestamp, Place)>::start("event trace", request, 100)?;
    // A walk stays with its day when midnight passes.
    let date =
        request.date.map_or(walk.after.as_ref().map_or(brain.now, |(at, _)| *at).day(), When::day);
    let second =
        request.at.as_deref().map(|at| at.trim().trim_end_matches('Z').parse::<NaiveTime>());
    let second = second.transpose().map_err(|_| Error::invalid("write `at` like 09:30:00"))?;
    let events = brain.events_on(date, |event| {
        second.is_none_or(|second| event.ts.format("%T") == second.to_string())
            && request.kind.as_ref().is_none_or(|kind| event.is_of_kind(kind))
            && walk.after.as_ref().is_none_or(|after| event.key() > *after)
    })?;

    let records = Records {
        receipts: newest_first(receipts::visible(brain)?),
        reports: newest_first(generations::matching(brain, &generations::Filter::default())?),
    };
    let traced = events.into_iter().filter_map(|event| {
        let traces = records.traces(&event);
        let sessions = traces.iter().map(|trace| trace.session_id.as_deref());
        let is_wanted = request.session_id.is_none()
            || sessions
                .chain([event.get("session_id")])
                .any(|id| id == request.session_id.as_deref());
        is_wanted.then(|| (event.key(), Traced { event: event.into(), traces }))
    });
    let (events, rest) = walk.scan(traced);
    Ok(Response { date: date.to_string(), events, rest })
}

fn newest_first<P>(mut rows: Vec<(Place, Record<P>)>) -> Vec<Record<P>> {
    rows.sort_by_key(|(_, record)| record.created_at);
    rows.into_iter().rev().map(|(_, record)| record).collect()
}

impl Records {
    fn traces(&self, event: &Event) -> Vec<Trace> {
        let session = event.get("session_id");
        let same_session = self.receipts.iter().filter(|receipt| {
            session.is_some() && receipt.payload.session_id.as_deref() == session
        });
        // Every session is shown a rule, so only the last one before the event tells anything.
        let rule = event.get("preference").map(link::target);
        let last_shown = self.receipts.iter().find(|Record { created_at, payload, .. }| {
            *created_at <= event.ts
                && (event.audience().is_global() || event.audience() == payload.audience())
                && payload.items.iter().any(|item| Some(item.id.as_str()) == rule)
        });
        let receipts = same_session
            .take(MAX_TRACES)
            .map(|receipt| (receipt, Join::Session))
            .chain(last_shown.map(|receipt| (receipt, Join::Artifact)))
            .map(|(receipt, join)| Trace::new(receipt, join, receipt.payload.session_id.clone()));

        let is_named = |name: &str| {
            let mut artifacts = ["run_id", "artifact", "preference", "signal"]
                .iter()
                .filter_map(|key| event.get(key));
            artifacts.any(|artifact| artifact == name || link::target(artifact) == name)
        };
        let reports = self.reports.iter().filter(|report| {
            is_named(&report.payload.handoff.reference)
                || report.source_refs.iter().any(|source| is_named(&source.id))
        });
        receipts
            .chain(reports.take(MAX_TRACES).map(|report| Trace::new(report, Join::Artifact, None)))
            .collect()
    }
}

impl Trace {
    fn new<P: Payload>(record: &Record<P>, joined_by: Join, session_id: Option<String>) -> Self {
        Self {
            id: record.id.clone(),
            kind: P::KIND,
            created_at: record.created_at,
            joined_by,
            session_id,
        }
    }
}
