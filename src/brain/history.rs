//! What has been tried before: the edit history of each rule, and the approaches that failed.
//!
//! A [`Row`] says what changed in a rule, when, and by which policy rule. Each device appends to
//! its own `pref-<slug>.history.<device>.jsonl`, and [`Brain::histories`] reads them all back. A
//! [`DeadEnd`] is a file that the TypeScript o2b writes, and that we only read.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::records::{Record, Stored};
use super::stream::{Place, Stream};
use super::{Audience, Brain, layout, lenient};
use crate::change::Plan;
use crate::env::time::Timestamp;
use crate::error::Result;
use crate::policy::Reason;
use crate::text::{Flaw, frontmatter};

/// The part of a rule that changed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Field {
    Principle,
    Scope,
    Status,
    Project,
}

/// One change to one field of a rule.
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

/// Rows, by the slug of their rule.
pub type BySlug = BTreeMap<String, Vec<Row>>;

/// An approach that was tried and failed.
#[derive(Debug, Clone, Deserialize)]
pub struct DeadEnd {
    #[serde(deserialize_with = "lenient::id")]
    pub id: String,
    pub created_at: Timestamp,
    #[serde(deserialize_with = "lenient::words")]
    pub approach: String,
    #[serde(skip)]
    audience: Audience,
}

impl Record for DeadEnd {
    fn parse(text: String, _: Stored) -> Result<Self, Flaw> {
        Ok(Self { audience: Audience::from_frontmatter(&text), ..frontmatter::read(&text)? })
    }

    fn id(&self) -> &str {
        &self.id
    }
}

impl Brain<'_> {
    /// The history of each rule, from all devices and oldest first. A row that does not read is
    /// skipped. An agent gets no `before`, and none of the facts behind a change.
    pub fn histories(&self) -> Result<BySlug> {
        let mut rows =
            Stream { folder: layout::PREFERENCES, base: "pref-" }.read::<Row>(&self.records)?;
        let rules = self.rules()?;
        rows.sort_by_key(|(_, row)| row.ts);
        let mut histories = BySlug::new();
        for (Place(file, _), mut row) in rows {
            if !self.sight.is_everything() {
                // The facts behind a change may tell of other projects, as may the project that a rule has left.
                row.reason.iter_mut().for_each(|reason| reason.facts.clear());
                row.before = None;
            }
            if let Some((slug, _)) =
                file.rsplit_once(".history").filter(|(slug, _)| rules.get(slug).is_some())
            {
                histories.entry(slug.to_owned()).or_default().push(row);
            }
        }
        Ok(histories)
    }

    /// Plans to append `additions` to this device's history files.
    pub fn plan_history(&self, plan: &mut Plan, additions: &BySlug) -> Result<()> {
        for (slug, rows) in additions {
            Stream { folder: layout::PREFERENCES, base: &format!("pref-{slug}.history") }
                .append(plan, self, rows)?;
        }
        Ok(())
    }

    /// The dead ends that are for everyone.
    pub fn dead_ends(&self) -> Result<Vec<DeadEnd>> {
        let mut dead_ends = self.records.read_folder::<DeadEnd>(layout::DEAD_ENDS)?.records;
        // They stand among the global lessons, which every project reads.
        dead_ends.retain(|dead_end| dead_end.audience.is_global());
        Ok(dead_ends)
    }
}
