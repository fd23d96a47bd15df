//! The event log: one JSONL file for each day and device, and a Markdown twin for people.
//!
//! The log only grows. This file reads the [`Event`]s of all devices in order, `event` defines one,
//! and [`append`] writes them. Evidence, restatements and merges feed the state of rules, through
//! the [`Ledger`] in `ledger`. The other events are history.

pub mod append;
mod event;
mod ledger;

use std::collections::{BTreeMap, HashSet};
use std::ops::RangeInclusive;

use chrono::NaiveDate;
use serde_json::Value;
use tracing::debug_span;

use super::records::Records;
use super::stream::Place;
use super::{Damage, layout};
use crate::change::Device;
use crate::env::files;
use crate::error::Result;
pub use event::{Event, Kind, Payload, origin_channel};
pub use ledger::{Evidence, EvidenceResult, Ledger, Origin, Outcome};

/// The largest log file, one day of one device, that we read.
const MAX_SHARD_BYTES: usize = 64 * 1024 * 1024;

impl Records {
    /// Hands over each event of these days, by time, then device, then line. Only one day is in
    /// memory at once. Returns what had to be skipped.
    pub(in crate::brain) fn read_log(
        &self,
        days: RangeInclusive<NaiveDate>,
        visit: &mut dyn FnMut(Event),
    ) -> Result<Vec<Damage>> {
        let _step = debug_span!("read_log").entered();
        let mut damage = Vec::new();
        let mut shards: BTreeMap<NaiveDate, BTreeMap<String, String>> = BTreeMap::new();
        for name in files::list(&self.path(layout::LOG))?.files {
            let relative = format!("{}/{name}", layout::LOG);
            if files::is_copy(&self.path(&relative)) {
                damage.push(Damage::conflict_copy(relative));
            } else if let Some((date, device)) =
                shard_of(&name).filter(|(date, _)| days.contains(date))
            {
                // `.jsonl` sorts before `.md`, so the twin is read only where it stands alone.
                shards.entry(date).or_default().entry(device.to_owned()).or_insert(relative);
            }
        }
        for (date, files) in shards {
            let mut events = Vec::new();
            for (device, relative) in files {
                let mut places = Place::each_of(&device);
                let mut add =
                    |event| events.extend(places.next().map(|place| Event { place, ..event }));
                damage.extend(self.read_shard(&relative, date, &mut add)?);
            }
            events.sort_by_key(|event| event.ts);
            events.into_iter().for_each(&mut *visit);
        }
        Ok(damage)
    }

    /// Hands over each event of one file, JSONL or Markdown. Returns what had to be skipped.
    fn read_shard(
        &self,
        relative: &str,
        date: NaiveDate,
        visit: &mut impl FnMut(Event),
    ) -> Result<Vec<Damage>> {
        let damaged = |line, cause: &str| Damage::unreadable(relative.to_owned(), line, cause);
        let bytes = match self.read(relative, MAX_SHARD_BYTES) {
            Err(_) if files::is_evicted(&self.path(relative)) => {
                return Ok(vec![damaged(1, files::NOT_DOWNLOADED)]);
            }
            read => read?.unwrap_or_default(),
        };
        let mut damage = Vec::new();
        let text = match files::decode(&bytes, MAX_SHARD_BYTES) {
            Ok(text) => text,
            // Without a whole day, a dream would retire rules for want of evidence that exists.
            Err(flaw) if bytes.len() > MAX_SHARD_BYTES => {
                return Err(damaged(flaw.line, &flaw.message).into());
            }
            Err(flaw) => {
                damage.push(damaged(flaw.line, &flaw.message));
                crate::text::decode_lossy(&bytes).into_owned()
            }
        };
        if relative.ends_with(".md") {
            markdown_events(&text, date).into_iter().for_each(visit);
            return Ok(damage);
        }
        // A chained row holds the hash of the one before it, so one that repeats is a merge's copy.
        let mut chained = HashSet::new();
        for (index, row) in text.lines().enumerate().filter(|(_, row)| !row.trim().is_empty()) {
            if row.contains("\"h\":") && !chained.insert(row) {
                continue;
            }
            match serde_json::from_str(row) {
                Ok(event) => visit(event),
                Err(error) => {
                    let cause = error.to_string();
                    let cause = cause.split(" at line ").next().unwrap_or_default();
                    damage.push(damaged(index + 1, &format!("not a log row: {cause}")));
                }
            }
        }
        Ok(damage)
    }
}

/// The day and device of `2026-06-15.a1b2c3d4.jsonl`. Older vaults have no device part.
fn shard_of(name: &str) -> Option<(NaiveDate, &str)> {
    let stem = name.strip_suffix(".jsonl").or(name.strip_suffix(".md"))?;
    let (date, device) = stem.split_once('.').unwrap_or((stem, ""));
    (device.is_empty() || Device::is_shard(device)).then_some((date.parse().ok()?, device))
}

/// The events of a Markdown twin: a `## <time> — <kind>` heading each, with a bullet for each key.
fn markdown_events(text: &str, date: NaiveDate) -> Vec<Event> {
    let mut events: Vec<Event> = Vec::new();
    let mut is_open = false;
    for line in text.lines() {
        if let Some(heading) = line.strip_prefix("## ") {
            let event = heading.split_once(" — ").and_then(|(time, kind)| {
                Some(Event {
                    ts: format!("{date}T{time}").parse().ok()?,
                    kind: kind.trim().to_owned(),
                    payload: Payload::default(),
                    place: Place::default(),
                })
            });
            is_open = event.is_some();
            events.extend(event);
        } else if let Some(Event { payload: Payload(entries), .. }) =
            events.last_mut().filter(|_| is_open)
        {
            if let Some((key, value)) =
                line.strip_prefix("- ").and_then(|bullet| bullet.split_once(':'))
            {
                let value = if value.trim().is_empty() {
                    Value::Array(Vec::new())
                } else {
                    value.trim().into()
                };
                entries.push((key.to_owned(), value));
            } else if let (Some(item), Some((_, Value::Array(items)))) =
                (line.trim_start().strip_prefix("- "), entries.last_mut())
            {
                items.push(item.trim().into());
            }
        }
    }
    events
}
