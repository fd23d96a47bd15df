//! What happened in a period.
//!
//! [`Activity::gather`] counts the log's events and the rules' changes of status within a
//! [`Window`], and [`Activity::markdown`] words them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use chrono::NaiveDate;
use itertools::Itertools;
use serde::Serialize;

use crate::brain::Brain;
use crate::brain::log::{Event, EvidenceResult, Kind};
use crate::brain::rule::Status;
use crate::env::time::{Timestamp, When};
use crate::error::Result;
use crate::learning::why::{self, Change};
use crate::status::section;

/// The most entries in one list. The counts still cover everything.
const MAX_LISTED: usize = 50;

/// A span of time that includes both its ends.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Window {
    pub since: Timestamp,
    pub until: Timestamp,
}

impl Window {
    /// The user's days from `first` to `last`.
    pub fn days(first: NaiveDate, last: NaiveDate) -> Self {
        Self { since: When::Day(first).start(), until: When::Day(last).end() }
    }
}

/// The counts and the lists of one window.
#[derive(Debug, Serialize)]
pub struct Activity {
    pub window: Window,
    pub events_by_kind: BTreeMap<String, usize>,
    pub vault_delta: Delta,
    /// The latest changes of a rule's status.
    pub status_transitions: Vec<Change>,
    /// The pieces of work that evidence names, the most often named first.
    pub source_pointers: Vec<String>,
    /// The text of the latest notes in the log.
    pub notes: Vec<String>,
}

/// How many of each thing the window holds.
#[derive(Debug, Serialize)]
pub struct Delta {
    pub new_signals: usize,
    pub new_preferences: usize,
    pub confirmed: usize,
    pub quarantined: usize,
    pub retired: usize,
    pub applied: usize,
    pub violated: usize,
}

impl Activity {
    /// Reads the window's events and changes, as far as the Brain's caller may see them.
    pub fn gather(brain: &Brain<'_>, window: Window) -> Result<Self> {
        let is_inside = |at: Timestamp| (window.since..=window.until).contains(&at);
        let events = brain
            .events_in(window.since.utc_date()..=window.until.utc_date(), |event| {
                is_inside(event.ts)
            })?;
        let rules = brain.rules()?;
        let mut transitions = why::changes(brain, rules.all())?;
        transitions.retain(|change| is_inside(change.at));

        let with_kind = |kind| events.iter().filter(move |event| event.known_kind() == Some(kind));
        let values = |kind, key| with_kind(kind).filter_map(move |event: &Event| event.get(key));
        let reports = |result: EvidenceResult| {
            values(Kind::ApplyEvidence, "result")
                .filter(|found| found.parse() == Ok(result))
                .count()
        };
        let arrivals = |status: Status| {
            transitions.iter().filter(|change| change.to.parse() == Ok(status)).count()
        };

        let vault_delta = Delta {
            new_signals: with_kind(Kind::Feedback).count(),
            new_preferences: rules.all().filter(|rule| is_inside(rule.created_at)).count(),
            confirmed: arrivals(Status::Confirmed),
            quarantined: arrivals(Status::Quarantine),
            retired: arrivals(Status::Retired),
            applied: reports(EvidenceResult::Applied),
            violated: reports(EvidenceResult::Violated),
        };
        let artifacts = tally(values(Kind::ApplyEvidence, "artifact")).into_iter();
        let artifacts = artifacts.sorted_by_key(|(_, count)| Reverse(*count));
        Ok(Self {
            window,
            events_by_kind: tally(events.iter().map(|event| event.kind.as_str())),
            vault_delta,
            status_transitions: latest(transitions),
            source_pointers: artifacts.take(MAX_LISTED).map(|(name, _)| name).collect(),
            notes: latest(values(Kind::Note, "text").map(str::to_owned).collect()),
        })
    }

    /// Whether nothing at all was recorded in the window.
    pub fn is_empty(&self) -> bool {
        self.events_by_kind.is_empty() && self.status_transitions.is_empty()
    }

    /// The activity as a page, headed by `title` and the dates.
    pub fn markdown(&self, title: &str) -> String {
        let period = match (self.window.since.day(), self.window.until.day()) {
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first} to {last}"),
        };
        if self.is_empty() {
            return format!("# {title}, {period}\n\nNothing was recorded.\n");
        }
        let Delta {
            new_signals,
            new_preferences,
            confirmed,
            quarantined,
            retired,
            applied,
            violated,
        } = self.vault_delta;
        let counts = [
            format!("Signals: {new_signals} new"),
            format!(
                "Rules: {new_preferences} new, {confirmed} confirmed, {quarantined} quarantined, {retired} retired"
            ),
            format!("Evidence: {applied} applied, {violated} violated"),
        ];
        let changes = self.status_transitions.iter().map(|change| {
            let Change { at, preference: id, to, principle, .. } = change;
            format!("{} `{id}` became {to} — {principle}", at.day())
        });
        [
            format!("# {title}, {period}\n"),
            section("Counts", counts),
            section("Rules", changes),
            section("Notes", &self.notes),
            section("Work", &self.source_pointers),
        ]
        .concat()
    }
}

fn tally<'a>(names: impl Iterator<Item = &'a str>) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    names.for_each(|name| *counts.entry(name.to_owned()).or_default() += 1);
    counts
}

/// The last [`MAX_LISTED`] rows.
fn latest<T>(mut rows: Vec<T>) -> Vec<T> {
    rows.split_off(rows.len().saturating_sub(MAX_LISTED))
}
