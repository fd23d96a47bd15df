//! Adding events to this device's log.

use std::collections::BTreeMap;

use chrono::NaiveDate;
use serde::Deserialize;
use serde_json::Value;

use super::Event;
use crate::change::{Device, Plan};
use crate::error::Result;
use crate::text::line;
use crate::vault::{Vault, layout};

impl Device {
    /// This device's log for a day, relative to the vault and without an extension.
    pub fn log_stem(&self, date: NaiveDate) -> String {
        self.tag(&format!("{}/{date}", layout::LOG), '.')
    }
}

impl Vault {
    pub fn plan_events(&self, plan: &mut Plan, device: &Device, events: &[Event]) -> Result<()> {
        let mut days: BTreeMap<NaiveDate, Vec<&Event>> = BTreeMap::new();
        for event in events {
            days.entry(event.ts.date()).or_default().push(event);
        }
        for (date, events) in days {
            let stem = device.log_stem(date);
            let (jsonl, markdown) = (format!("{stem}.jsonl"), format!("{stem}.md"));
            // A JSONL file hides its twin, so a day that has only the twin takes its events along.
            let mut earlier = Vec::new();
            if !self.path(&jsonl).exists() {
                self.read_shard(&markdown, date, &mut |event| earlier.push(event))?;
            }
            plan.append(self.path(&jsonl), |present| {
                rows(present, earlier.iter().chain(events.iter().copied()))
            })?;
            plan.append(self.path(&markdown), |present| {
                let title = format!("---\nkind: brain-log\ndate: {date}\ntags: [brain, brain/log]\n---\n\n# Brain log — {date}\n");
                let sections = events.iter().map(|event| format!("\n{}", event.section()));
                present.is_empty().then_some(title).into_iter().chain(sections).collect()
            })?;
        }
        Ok(())
    }
}

/// Each file is its own hash chain, which goes on from its last chained row.
fn rows<'a>(present: &str, events: impl Iterator<Item = &'a Event>) -> String {
    #[derive(Deserialize)]
    struct Chained {
        h: String,
    }
    let mut prev = present
        .lines()
        .rev()
        .find_map(|row| serde_json::from_str::<Chained>(row).ok())
        .map(|row| row.h);
    let rows = events.map(|event| {
        let (row, hash) = event.chained(prev.as_deref());
        prev = Some(hash);
        format!("{row}\n")
    });
    rows.collect()
}

impl Event {
    /// The event as the Markdown twin shows it.
    pub fn section(&self) -> String {
        let inert = |value: &Value| line::inert(value.as_str().unwrap_or_default());
        let bullets = self.payload.0.iter().map(|(key, value)| match value {
            Value::Array(items) => format!(
                "- {key}:\n{}",
                String::from_iter(items.iter().map(|item| format!("  - {}\n", inert(item))))
            ),
            text => format!("- {key}: {}\n", inert(text)),
        });
        format!(
            "## {}Z — {}\n{}",
            self.ts.format("%H:%M:%S"),
            self.kind,
            String::from_iter(bullets)
        )
    }
}
