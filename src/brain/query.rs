//! Reading back one preference, one topic, or the log since a time.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Brain;
use crate::context::Context;
use crate::error::{Error, Result};
use crate::time::{Deadline, Timestamp};
use crate::vault::log::{Event, Kind, Payload};
use crate::vault::preference::Preference;
use crate::vault::signal::Signal;
use crate::vault::{Topic, link};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Request {
    /// A rule's id: gives the rule and its evidence.
    pub preference: Option<String>,
    /// A topic: gives its signals, its rule and its events.
    pub topic: Option<String>,
    /// An ISO 8601 time: gives the log from then on.
    pub since: Option<Timestamp>,
    /// Leave out what was recorded after this time, and judge expiry as of then.
    pub at: Option<Timestamp>,
    /// Include a topic's records that are past their expiration date.
    pub show_expired: bool,
}

#[derive(Debug, Serialize)]
#[serde(tag = "mode", rename_all = "lowercase")]
pub enum Response {
    Preference {
        preference: Box<Preference>,
        evidence: Vec<LoggedEvent>,
    },
    Topic {
        topic: Topic,
        signals: Vec<Signal>,
        preference: Option<Box<Preference>>,
        all_log_events: Vec<LoggedEvent>,
    },
    Since {
        events: Vec<LoggedEvent>,
    },
}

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

pub fn query(context: &Context, request: &Request) -> Result<Response> {
    let brain = Brain::read(context)?;
    let is_in_time = |at: Timestamp| request.at.is_none_or(|limit| at <= limit);
    let events =
        |since: Option<Timestamp>, wanted: &dyn Fn(&Event) -> bool| -> Result<Vec<LoggedEvent>> {
            let found = brain.events(since, |event| is_in_time(event.ts) && wanted(event))?;
            Ok(found.into_iter().map(LoggedEvent::from).collect())
        };
    match (&request.preference, &request.topic, request.since) {
        (Some(name), None, None) => {
            let preference = brain.find(&brain.vault.rulebook()?, name)?.clone();
            let is_about = |event: &Event| {
                let rule = event
                    .get("preference")
                    .filter(|_| event.known_kind() == Some(Kind::ApplyEvidence));
                rule.is_some_and(|rule| link::slug(link::target(rule)) == preference.slug())
            };
            Ok(Response::Preference {
                evidence: events(None, &is_about)?,
                preference: Box::new(preference),
            })
        }
        (None, Some(topic), None) => {
            let (topic, rules, inbox) =
                (Topic::of(topic), brain.vault.rulebook()?, brain.vault.inbox()?);
            let is_wanted =
                |own: &Topic, project: &Option<String>, created_at, expiry: Option<Deadline>| {
                    let is_current = request.show_expired
                        || expiry
                            .is_none_or(|deadline| deadline.0 >= request.at.unwrap_or(brain.now));
                    *own == topic
                        && brain.sees(project.as_deref())
                        && is_in_time(created_at)
                        && is_current
                };
            let mut signals: Vec<_> = brain
                .signals(&inbox)?
                .filter(|it| is_wanted(&it.topic, &it.project, it.created_at, it.expiration_date))
                .cloned()
                .collect();
            signals.sort_by(Signal::by_age);
            let on_topic: Vec<_> = rules
                .all()
                .filter(|it| is_wanted(&it.topic, &it.project, it.created_at, it.expiration_date))
                .collect();

            let all_log_events = events(None, &|event| is_on_topic(event, &topic, &on_topic))?;
            let closest = on_topic.iter().max_by_key(|rule| {
                (
                    rule.is_live(),
                    brain.is_here(rule.project.as_deref()),
                    rule.project.is_some(),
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
        (None, None, Some(since)) => {
            Ok(Response::Since { events: events(Some(since), &|_| true)? })
        }
        _ => Err(Error::invalid("give exactly one of preference, topic and since")),
    }
}

/// Whether `event` names `topic`, or links to one of its `rules`.
pub fn is_on_topic(event: &Event, topic: &Topic, rules: &[&Preference]) -> bool {
    event.get("topic").is_some_and(|named| Topic::of(named) == *topic)
        || rules.iter().any(|rule| event.link_to(&rule.id).is_some())
}
