//! The edit history beside each preference: what changed, when, and by which policy rule.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Vault, layout};
use crate::change::{Device, Plan};
use crate::context::files;
use crate::error::Result;
use crate::policy::Reason;
use crate::text;
use crate::time::Timestamp;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Field {
    Principle,
    Scope,
    Status,
    Project,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Row {
    pub ts: Timestamp,
    pub agent: String,
    pub revision: u32,
    pub field: Field,
    pub before: Option<String>,
    pub after: Option<String>,
    /// The dream that made the change, which may since have been rolled back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run_id: Option<String>,
    /// Absent when the operator decided, and in rows of the TypeScript o2b.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
}

/// Rows to add, by the slug of their preference.
pub type Additions = BTreeMap<String, Vec<Row>>;

impl Vault {
    /// The rows of all devices, oldest first. Rows that we cannot read tell us nothing.
    pub fn history(&self, slug: &str) -> Result<Vec<Row>> {
        let folder = self.path(layout::PREFERENCES);
        let prefix = format!("pref-{slug}.history.");
        let mut rows = Vec::new();
        for name in files::list(&folder)?.files {
            if name.starts_with(&prefix)
                && name.ends_with(".jsonl")
                && !files::is_conflict_copy(&name)
            {
                let text =
                    text::decode(&files::read_whole(&folder.join(name))?.unwrap_or_default())
                        .unwrap_or_default();
                rows.extend(text.lines().filter_map(|line| serde_json::from_str::<Row>(line).ok()));
            }
        }
        rows.sort_by_key(|row| row.ts);
        Ok(rows)
    }

    pub fn plan_history(
        &self,
        plan: &mut Plan,
        device: &Device,
        additions: &Additions,
    ) -> Result<()> {
        for (slug, rows) in additions {
            let name = format!("{}.jsonl", device.tag(&format!("pref-{slug}.history"), '.'));
            let lines = rows.iter().map(|row| format!("{}\n", serde_json::json!(row)));
            plan.append(self.path(layout::PREFERENCES).join(name), |_| lines.collect())?;
        }
        Ok(())
    }
}
