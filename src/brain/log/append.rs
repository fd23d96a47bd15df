//! Adding events to this device's log, and checking the hash chain of every log file.
//!
//! [`Brain::plan_events`] appends each event to the day's JSONL file and to its Markdown twin. Each
//! JSONL row holds the hash of the one before, so a row that was changed or lost shows.
//! [`Brain::chain_breaks`] finds such files, and a [`Break`] can chain one anew.

use std::collections::{BTreeMap, HashMap, HashSet};

use chrono::NaiveDate;
use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Event, MAX_SHARD_BYTES, shard_of};
use crate::brain::{Brain, layout};
use crate::change::{Device, Plan};
use crate::env::VaultDirs;
use crate::env::files::{self, End};
use crate::error::Result;
use crate::text::{self, Splices, line, markdown, sha256};

impl Brain<'_> {
    /// Plans to add `events` to this device's log, each under its own day.
    pub fn plan_events(&self, plan: &mut Plan, events: &[Event]) -> Result<()> {
        let mut days: BTreeMap<NaiveDate, Vec<&Event>> = BTreeMap::new();
        for event in events {
            days.entry(event.ts.utc_date()).or_default().push(event);
        }
        for (date, events) in days {
            let stem = self.device.log_stem(date);
            let jsonl = format!("{stem}.jsonl");
            let markdown = format!("{stem}.md");
            // A JSONL file hides its twin, so a day that has only the twin takes its events along.
            let mut earlier = Vec::new();
            if !self.vault.path(&jsonl).exists() {
                self.records.read_shard(&markdown, date, &mut |event| earlier.push(event))?;
            }
            let jsonl = End::read(self.vault.path(&jsonl))?;
            let rows = rows(last_hash(&jsonl)?, earlier.iter().chain(events.iter().copied()));
            plan.append(jsonl, &rows)?;

            let markdown = End::read(self.vault.path(&markdown))?;
            let title = format!(
                "---\nkind: brain-log\ndate: {date}\ntags: [brain, brain/log]\n---\n\n# Brain log — {date}\n"
            );
            let is_new = text::decode_lossy(&markdown.bytes).is_empty();
            let sections = events.iter().map(|event| format!("\n{}", event.section()));
            let sections: String = is_new.then_some(title).into_iter().chain(sections).collect();
            plan.append(markdown, &sections)?;
        }
        Ok(())
    }

    /// The log files whose chain does not hold.
    pub fn chain_breaks(&self) -> Result<Vec<Break>> {
        let mut breaks = Vec::new();
        let names = files::list(&self.vault.path(layout::LOG))?.files;
        for name in names.iter().filter(|name| {
            name.ends_with(".jsonl") && self.vault.path(layout::LOG).join(name).exists()
        }) {
            let Some((date, device)) = shard_of(name) else { continue };
            let path = format!("{}/{name}", layout::LOG);
            let found = self.records.read(&path, MAX_SHARD_BYTES)?.unwrap_or_default();
            // A file that is not text is reported by whoever reads the log.
            if let Some((line, mended)) =
                files::decode(&found, MAX_SHARD_BYTES).ok().and_then(|text| mend(&text))
            {
                let mended = text::encode_like(&found, &mended);
                breaks.push(Break {
                    path,
                    date,
                    device: device.to_owned(),
                    line,
                    found: found.to_vec(),
                    mended,
                });
            }
        }
        Ok(breaks)
    }
}

/// A file whose chain does not hold.
#[derive(Debug)]
pub struct Break {
    pub path: String,
    pub date: NaiveDate,
    pub device: String,
    /// The number of the first row that does not fit.
    pub line: usize,
    found: Vec<u8>,
    /// The file with its chain made anew from there on. No event is changed.
    mended: Vec<u8>,
}

impl Break {
    /// Plans to chain the file anew.
    pub fn plan(self, vault: &VaultDirs, plan: &mut Plan) {
        plan.write(vault.path(&self.path), Some(self.found), self.mended);
    }
}

impl Device {
    /// This device's log for a day, relative to the vault and without an extension.
    pub fn log_stem(&self, date: NaiveDate) -> String {
        self.tag(&format!("{}/{date}", layout::LOG), '.')
    }
}

impl Event {
    /// The event as the Markdown twin shows it.
    pub fn section(&self) -> String {
        let inert = |value: &Value| line::inert(value.as_str().unwrap_or_default());
        let mut bullets = self.payload.0.iter().map(|(key, value)| match value {
            Value::Array(items) => format!(
                "- {key}:\n{}",
                items.iter().map(|item| format!("  - {}\n", inert(item))).collect::<String>()
            ),
            text => format!("- {key}: {}\n", inert(text)),
        });
        format!("## {}Z — {}\n{}", self.ts.format("%H:%M:%S"), self.kind, bullets.join(""))
    }
}

/// The hash of the last chained row in a log file.
fn last_hash(end: &End) -> Result<Option<String>> {
    #[derive(Deserialize)]
    struct Chained {
        h: String,
    }
    let find = |bytes: &[u8]| {
        let text = text::decode_lossy(bytes);
        text.lines()
            .rev()
            .find_map(|row| serde_json::from_str::<Chained>(row).ok())
            .map(|row| row.h)
    };
    // The row is further up if it is long, or if another program has added rows without a hash.
    match find(&end.bytes) {
        None => Ok(files::read_whole(&end.path)?.as_deref().and_then(find)),
        found => Ok(found),
    }
}

/// The JSONL rows of `events`, chained to the row whose hash is `prev`.
fn rows<'a>(mut prev: Option<String>, events: impl Iterator<Item = &'a Event>) -> String {
    let rows = events.map(|event| {
        let (row, hash) = event.chained(prev.as_deref());
        prev = Some(hash);
        format!("{row}\n")
    });
    rows.collect()
}

/// Gives `row` its `prev` and `h`. The hash is that of the compact JSON of its other keys, sorted.
pub(super) fn link(row: &mut Value, prev: Option<&str>) -> String {
    let mut hashed =
        json!({ "kind": row["kind"], "payload": row["payload"], "prev": prev, "ts": row["ts"] });
    hashed.sort_all_objects();
    let hash = sha256(hashed.to_string());
    row["prev"] = prev.into();
    row["h"] = hash.as_str().into();
    hash
}

/// The text of a log file, with a chain that holds.
pub fn chained_anew(text: String) -> String {
    mend(&text).map_or(text, |(_, mended)| mended)
}

/// The first line at which the chain breaks, and the text chained anew. `None` if it holds. Rows
/// without a hash may come before the first with one, and a merge may have repeated a row.
fn mend(text: &str) -> Option<(usize, String)> {
    let mut prev = None::<String>;
    let mut first = None;
    let mut seen = HashSet::new();
    let mut splices = Splices::default();
    let mut relinked = HashMap::new();
    for (number, line) in (1..).zip(markdown::lines(text)) {
        let Ok(written @ Value::Object(_)) = serde_json::from_str(line.text) else { continue };
        let is_chained = !written["h"].is_null();
        let span = line.span.start..line.span.start + line.text.len();
        if is_chained && !seen.insert(line.text) {
            // It must stay a repeat, or it would be counted twice.
            if let Some(row) = relinked.get(line.text) {
                splices.replace(span, String::clone(row));
            }
        } else if is_chained || prev.is_some() {
            let mut row = written.clone();
            prev = Some(link(&mut row, prev.as_deref()));
            if row != written {
                first.get_or_insert(number);
                splices.replace(span, row.to_string());
                relinked.insert(line.text, row.to_string());
            }
        }
    }
    Some((first?, splices.apply(text)))
}
