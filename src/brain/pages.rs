//! The Brain as Markdown pages, each holding only what its reader may see.

use std::fmt::Write;

use chrono::NaiveDate;

use super::digest::Digest;
use super::{Brain, query};
use crate::context::Context;
use crate::error::Result;
use crate::text::{self, line};
use crate::vault::log::{Event, Kind};

pub fn active(context: &Context) -> Result<String> {
    digest(context, Digest::Active)
}

pub fn lessons(context: &Context) -> Result<String> {
    digest(context, Digest::Lessons)
}

fn digest(context: &Context, digest: Digest) -> Result<String> {
    let brain = Brain::read(context)?;
    digest.render(&brain, &brain.vault.rulebook()?, &brain.vault.ledger()?, |project| {
        brain.sees(project)
    })
}

/// What the latest dream that changed anything did.
pub fn latest_dream(context: &Context) -> Result<String> {
    let events = Brain::read(context)?.events(None, |event| event.get("run_id").is_some())?;
    let latest = events.iter().rfind(|event| event.known_kind() == Some(Kind::Dream));
    let Some((run_id, date)) =
        latest.and_then(|event| Some((event.get("run_id")?, event.ts.date())))
    else {
        return Ok("# Latest dream\n\nNo dream has changed anything yet.\n".to_owned());
    };
    Ok(event_page(
        &format!("Latest dream, {date}"),
        events.iter().filter(|event| event.get("run_id") == Some(run_id)),
    ))
}

/// One day of the log, from all devices.
pub fn log(context: &Context, date: NaiveDate) -> Result<String> {
    let events = Brain::read(context)?.events_in(date..=date, |_| true)?;
    Ok(event_page(&format!("Brain log — {date}"), &events))
}

fn event_page<'e>(title: &str, events: impl IntoIterator<Item = &'e Event>) -> String {
    events
        .into_iter()
        .fold(format!("# {title}\n"), |page, event| format!("{page}\n{}", event.section()))
}

/// A preference's file, listing only the evidence that the reader may see, and without secrets.
pub fn preference(context: &Context, name: &str) -> Result<String> {
    let brain = Brain::read(context)?;
    let (rules, ledger) = (brain.vault.rulebook()?, brain.vault.ledger()?);
    let rule = brain.find(&rules, name)?;
    let mut evidence = ledger.of(rule);
    evidence.retain(|event| brain.sees(event.project.as_deref()));
    let record = rule.text_with(&evidence);
    let is_open = |row: &&str| brain.withheld().is_none_or(|echoes| !echoes.is_linked_in(row));
    let shown = String::from_iter(record.split_inclusive('\n').filter(is_open));
    Ok(line::escape_markup(&text::redact(&shown)))
}

pub fn topic(context: &Context, topic: &str) -> Result<String> {
    let request = query::Request { topic: Some(topic.to_owned()), ..query::Request::default() };
    let query::Response::Topic { topic, signals, preference, .. } =
        query::query(context, &request)?
    else {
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
