//! Reading records back: one rule, one topic, or the log since a time.
//!
//! [`query`] answers with data. The functions below it, from [`active`] to [`topic`], answer with
//! the Markdown pages that MCP serves as resources. All read through the Brain, so each answer
//! holds only what its caller may see.

use std::cell::Cell;
use std::fmt::Write;

use chrono::NaiveDate;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::digest::Digest;
use crate::brain::cursor::{MAX_LIMIT, Rest, Walk};
use crate::brain::log::{Event, Kind, Payload};
use crate::brain::operation::Tool;
use crate::brain::rule::Rule;
use crate::brain::signal::Signal;
use crate::brain::stream::Place;
use crate::brain::topic::Topic;
use crate::brain::{Brain, link};
use crate::env::Door;
use crate::env::time::{Deadline, Timestamp, When};
use crate::error::{Error, Result};
use crate::text::{self, line};

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema, clap::Args)]
#[command(about = "Look up one rule, one topic, or the log since a time")]
#[command(group = clap::ArgGroup::new("mode").required(true))]
#[serde(default, deny_unknown_fields)]
pub struct Request {
    /// A rule's id: gives the rule and its evidence.
    #[arg(long, group = "mode", value_name = "ID")]
    pub preference: Option<String>,
    /// A topic: gives its signals, its rule and its events.
    #[arg(long, group = "mode")]
    pub topic: Option<String>,
    /// An ISO 8601 time: gives the log from then on.
    #[arg(long, group = "mode", value_name = "TIME")]
    pub since: Option<When>,
    /// Leave out what was recorded after this time, and judge expiry as of then.
    #[arg(long, value_name = "TIME")]
    pub at: Option<When>,
    /// Include a topic's records that are past their expiration date.
    #[arg(long)]
    pub show_expired: bool,
    /// With since: how many events are in a page, up to 500.
    #[arg(long, value_name = "N", requires = "since")]
    pub limit: Option<usize>,
    /// With since: go on from where an earlier page ended.
    #[arg(long, requires = "since")]
    pub cursor: Option<String>,
}

/// One variant for each way to ask.
#[derive(Debug, Serialize)]
#[serde(tag = "mode", rename_all = "lowercase")]
pub enum Response {
    Preference {
        preference: Box<Rule>,
        evidence: Vec<LoggedEvent>,
    },
    Topic {
        topic: Topic,
        signals: Vec<Signal>,
        preference: Option<Box<Rule>>,
        all_log_events: Vec<LoggedEvent>,
    },
    Since {
        events: Vec<LoggedEvent>,
        /// Absent if these are all.
        #[serde(flatten)]
        rest: Option<Rest>,
    },
}

/// An event of the log, in the shape that replies give it.
#[derive(Debug, Serialize)]
pub struct LoggedEvent {
    pub timestamp: Timestamp,
    pub event_type: String,
    pub agent: Option<String>,
    pub body: Payload,
}

impl From<Event> for LoggedEvent {
    fn from(event: Event) -> Self {
        Self {
            timestamp: event.ts,
            agent: event.get("agent").map(str::to_owned),
            event_type: event.kind,
            body: event.payload,
        }
    }
}

/// The MCP tool `brain_query`.
pub fn tool() -> Tool {
    Tool::reading(
        "brain_query",
        query,
        "Look up one rule with its evidence, one topic with its signals, or the log since a time. \
         Give exactly one of preference, topic and since.",
    )
}

/// Looks up one rule, one topic or the log. The request must name exactly one of the three.
pub fn query(brain: &Brain<'_>, request: &Request) -> Result<Response> {
    let is_in_time = |at: Timestamp| request.at.is_none_or(|limit| at <= limit.start());
    let events =
        |since: Option<Timestamp>, wanted: &dyn Fn(&Event) -> bool| -> Result<Vec<LoggedEvent>> {
            let found = brain.events(since, |event| is_in_time(event.ts) && wanted(event))?;
            Ok(found.into_iter().map(LoggedEvent::from).collect())
        };
    match (&request.preference, &request.topic, request.since) {
        (Some(name), None, None) => {
            let rule = brain.find(brain.rules()?, name)?.clone();
            let is_about = |event: &Event| {
                let about = event
                    .get("preference")
                    .filter(|_| event.known_kind() == Some(Kind::ApplyEvidence));
                about.is_some_and(|about| link::slug(link::target(about)) == rule.slug())
            };
            Ok(Response::Preference {
                evidence: events(None, &is_about)?,
                preference: Box::new(rule),
            })
        }
        (None, Some(topic), None) => {
            let topic = Topic::new(topic);
            let rules = brain.rules()?;
            let inbox = brain.inbox()?;
            let is_wanted = |own: &Topic, created_at, expiry: Option<Deadline>| {
                let is_current = request.show_expired
                    || expiry.is_none_or(|deadline| {
                        deadline.0.end() >= request.at.map_or(brain.now, When::start)
                    });
                *own == topic && is_in_time(created_at) && is_current
            };
            let mut signals: Vec<_> = inbox
                .all()?
                .filter(|signal| {
                    is_wanted(&signal.topic, signal.created_at, signal.expiration_date)
                })
                .cloned()
                .collect();
            signals.sort_by(Signal::by_age);
            let on_topic: Vec<_> = rules
                .all()
                .filter(|rule| is_wanted(&rule.topic, rule.created_at, rule.expiration_date))
                .collect();

            let all_log_events = events(None, &|event| is_on_topic(event, &topic, &on_topic))?;
            let closest = on_topic.iter().max_by_key(|rule| {
                (
                    rule.is_live(),
                    brain.is_here(&rule.audience),
                    !rule.audience.is_global(),
                    rule.created_at,
                )
            });
            Ok(Response::Topic {
                preference: closest.map(|&rule| Box::new(rule.clone())),
                topic,
                signals,
                all_log_events,
            })
        }
        // A script at the command line gets the whole log, unless it asks for pages.
        (None, None, Some(since))
            if brain.context.door == Door::CommandLine
                && request.limit.is_none()
                && request.cursor.is_none() =>
        {
            Ok(Response::Since { events: events(Some(since.start()), &|_| true)?, rest: None })
        }
        (None, None, Some(since)) => {
            let walk = Walk::<(Timestamp, Place)>::start("log", request, MAX_LIMIT)?;
            let key = |event: &Event| (event.ts, event.place.clone());
            let from = walk.after.as_ref().map_or(since.start(), |(at, _)| *at);
            // One more than a page shows whether there is another.
            let room = Cell::new(MAX_LIMIT + 1);
            let found = brain.events(Some(from), |event| {
                let is_ahead = walk.after.as_ref().is_none_or(|after| key(event) > *after);
                is_ahead && is_in_time(event.ts) && room.replace(room.get().saturating_sub(1)) > 0
            })?;
            let (events, rest) =
                walk.scan(found.into_iter().map(|event| (key(&event), event.into())));
            Ok(Response::Since { events, rest: Some(rest) })
        }
        _ => Err(Error::invalid("give exactly one of preference, topic and since")),
    }
}

/// Whether `event` names `topic`, or links to one of its `rules`.
pub fn is_on_topic(event: &Event, topic: &Topic, rules: &[&Rule]) -> bool {
    event.get("topic").is_some_and(|named| Topic::new(named) == *topic)
        || rules.iter().any(|rule| event.link_to(&rule.id).is_some())
}

/// The page `active.md`, rendered afresh from the rules that the caller may see.
pub fn active(brain: &Brain<'_>) -> Result<String> {
    digest_page(brain, Digest::Active)
}

/// The page `lessons.md`, rendered afresh from the rules that the caller may see.
pub fn lessons(brain: &Brain<'_>) -> Result<String> {
    digest_page(brain, Digest::Lessons)
}

/// What the latest dream that changed anything did.
pub fn latest_dream(brain: &Brain<'_>) -> Result<String> {
    let events = brain.events(None, |event| event.get("run_id").is_some())?;
    let latest = events.iter().rfind(|event| event.known_kind() == Some(Kind::Dream));
    let Some((run_id, date)) =
        latest.and_then(|event| Some((event.get("run_id")?, event.ts.day())))
    else {
        return Ok("# Latest dream\n\nNo dream has changed anything yet.\n".to_owned());
    };
    Ok(event_page(
        &format!("Latest dream, {date}"),
        events.iter().filter(|event| event.get("run_id") == Some(run_id)),
    ))
}

/// One day of the log, from all devices.
pub fn log(brain: &Brain<'_>, date: NaiveDate) -> Result<String> {
    let events = brain.events_on(date, |_| true)?;
    Ok(event_page(&format!("Brain log — {date}"), &events))
}

/// A rule's file, listing only the evidence that the caller may see, and without secrets.
pub fn preference(brain: &Brain<'_>, name: &str) -> Result<String> {
    let rule = brain.find(brain.rules()?, name)?;
    Ok(line::escape_markup(&text::redact(&brain.file_of(rule)?)))
}

/// A page with one topic's rule and its signals.
pub fn topic(brain: &Brain<'_>, topic: &str) -> Result<String> {
    let request = Request { topic: Some(topic.to_owned()), ..Request::default() };
    let Response::Topic { topic, signals, preference, .. } = query(brain, &request)? else {
        unreachable!("a topic was asked for");
    };
    let rule = preference.map_or("There is no rule on it.".to_owned(), |rule| {
        format!("`{}` ({}) — {}", rule.id, rule.status, rule.principle)
    });
    let mut page =
        format!("# Topic {topic}\n\n{}\n\n## Signals ({})\n\n", line::inert(&rule), signals.len());
    for signal in signals {
        let row =
            format!("- `{}` ({}, {}) — {}", signal.id, signal.sign, signal.agent, signal.principle);
        let _ = writeln!(page, "{}", line::inert(&row));
    }
    Ok(page)
}

fn digest_page(brain: &Brain<'_>, digest: Digest) -> Result<String> {
    digest.render(brain, brain.rules()?, brain.ledger()?)
}

fn event_page<'e>(title: &str, events: impl IntoIterator<Item = &'e Event>) -> String {
    events
        .into_iter()
        .fold(format!("# {title}\n"), |page, event| format!("{page}\n{}", event.section()))
}
