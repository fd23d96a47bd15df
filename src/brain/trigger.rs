//! A trigger: something in the memory that waits for attention, and the file that holds it.
//!
//! A scan reports a [`ScanFinding`], and [`Trigger::new`] makes a record of it. Like a rule, a
//! [`Trigger`] changes by splices of its text, which is then parsed again. [`Trigger::plan`] writes
//! it.

use std::collections::HashSet;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::records::{Record, Stored};
use super::{Audience, Brain, Damage, Echoes, Owned, layout, lenient};
use crate::change::Plan;
use crate::env::VaultDirs;
use crate::env::time::Timestamp;
use crate::error::Result;
use crate::text::frontmatter::{self, Edit};
use crate::text::markdown::Section;
use crate::text::{self, Flaw, line};

/// The key and value that mark a fingerprint as ours. The TypeScript o2b hashes its own wording, so
/// its fingerprints say nothing about ours.
pub const OUR_FINGERPRINTS: (&str, &str) = ("fingerprinted_by", "o2b");

/// How many artifacts a record names in full. It must stay small enough to be read, and a vault may
/// have thousands of loose ends, so the rest are kept as short hashes.
const MAX_NAMED: usize = 1000;
/// With the hashes of the others, that keeps a trigger within the size of a record.
const MAX_NAMED_BYTES: usize = 64 * 1024;
/// How many artifacts a record keeps at all, by name or by hash.
pub const MAX_ARTIFACTS: usize = 20_000;

const REASON: Section<'_> = Section { heading: "## Reason", owns: |row| !row.trim().is_empty() };
const ACTION: Section<'_> = Section { heading: "## Suggested action", ..REASON };
const CONTEXT: Section<'_> = Section {
    heading: "## Context",
    owns: |row| {
        let key = row.strip_prefix("- ").and_then(|row| row.split_once(": "));
        key.is_some_and(|(key, _)| key.chars().all(|c| c.is_ascii_lowercase() || c == '_'))
    },
};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[derive(
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
    strum::VariantNames
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Status {
    #[default]
    Pending,
    Delivered,
    Acknowledged,
    Acted,
    Dismissed,
    Expired,
    Suppressed,
    Snoozed,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
#[derive(
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
    strum::VariantNames
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Urgency {
    High,
    Medium,
    #[default]
    Low,
}

/// What a scan found, in words.
#[derive(Debug, Clone, Default)]
pub struct ScanFinding {
    pub key: String,
    pub kind: String,
    pub urgency: Urgency,
    pub audience: Audience,
    pub reason: String,
    pub action: String,
    pub artifacts: Vec<String>,
    /// Whether it is nothing but its artifacts, so that fewer of them are the same finding.
    pub is_set: bool,
    /// What it rests on, without any day count, age or score.
    pub grounds: Vec<(&'static str, String)>,
}

impl ScanFinding {
    /// A hash of its grounds. It stays the same while only time passes.
    pub fn fingerprint(&self) -> String {
        text::sha256(json!(self.grounds).to_string())
    }
}

/// One trigger, parsed from its file.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Trigger {
    #[serde(rename(deserialize = "trigger_id"), deserialize_with = "lenient::id")]
    pub id: String,
    #[serde(rename(deserialize = "trigger_type"), deserialize_with = "lenient::words")]
    pub kind: String,
    #[serde(deserialize_with = "lenient::choice")]
    pub status: Status,
    #[serde(deserialize_with = "lenient::choice")]
    pub urgency: Urgency,
    #[serde(skip_deserializing)]
    pub reason: String,
    #[serde(skip_deserializing)]
    pub suggested_action: String,
    #[serde(default, deserialize_with = "lenient::links")]
    pub source_artifacts: Vec<String>,
    pub cooldown_key: String,
    #[serde(default, deserialize_with = "lenient::audience")]
    #[serde(rename(deserialize = "o2b_project", serialize = "project"))]
    pub audience: Audience,
    pub created_at: Timestamp,
    pub expires_at: Timestamp,
    #[serde(default, deserialize_with = "lenient::optional")]
    pub delivered_at: Option<Timestamp>,
    #[serde(default, deserialize_with = "lenient::optional")]
    pub resolved_at: Option<Timestamp>,
    #[serde(default, deserialize_with = "lenient::optional")]
    pub suppressed_at: Option<Timestamp>,
    #[serde(default, deserialize_with = "lenient::optional")]
    pub suppressed_from: Option<Status>,
    #[serde(default, deserialize_with = "lenient::optional")]
    pub snoozed_at: Option<Timestamp>,
    #[serde(default, deserialize_with = "lenient::optional")]
    pub snoozed_until: Option<Timestamp>,
    #[serde(default, deserialize_with = "lenient::optional")]
    pub snoozed_from: Option<Status>,
    #[serde(default, deserialize_with = "lenient::optional", skip_serializing)]
    snoozed_fingerprint: Option<String>,
    #[serde(default, deserialize_with = "lenient::optional", skip_serializing)]
    dismissed_fingerprint: Option<String>,
    /// The fingerprint of the scan finding that the record last told of.
    #[serde(default, deserialize_with = "lenient::optional_words", skip_serializing)]
    pub finding_fingerprint: Option<String>,
    #[serde(default, deserialize_with = "lenient::optional", skip_serializing)]
    more_artifacts: Option<String>,
    #[serde(default, skip_serializing)]
    fingerprinted_by: Option<String>,
    #[serde(default, deserialize_with = "lenient::count")]
    pub occurrences: u32,
    #[serde(default, deserialize_with = "lenient::optional")]
    pub last_seen_at: Option<Timestamp>,
    #[serde(skip)]
    text: String,
    #[serde(skip)]
    stored: Option<Stored>,
}

impl Trigger {
    /// A pending trigger that tells of `finding`, and has no file yet.
    pub fn new(
        id: &str,
        finding: &ScanFinding,
        now: Timestamp,
        expires_at: Timestamp,
    ) -> Result<Self, Flaw> {
        let mut edits = vec![
            Edit::Set("trigger_id", id.into()),
            Edit::Set("trigger_type", finding.kind.as_str().into()),
            Edit::Set("status", json!(Status::Pending)),
            Edit::Set("urgency", json!(finding.urgency)),
            Edit::SetJson("cooldown_key", finding.key.as_str().into()),
            time("created_at", now),
            time("expires_at", expires_at),
            Edit::Set("occurrences", 1.into()),
            time("last_seen_at", now),
        ];
        edits.extend(finding.audience.key().map(|id| Edit::Set(layout::PROJECT_KEY, id.into())));
        Self::from_text(frontmatter::edit("---\n---\n", &edits)?, None)?.telling_of(finding)
    }

    fn from_text(text: String, stored: Option<Stored>) -> Result<Self, Flaw> {
        let trigger: Self = frontmatter::read(&text)?;
        let shown =
            |section| line::single(&text::redact(first_row(&text, section).unwrap_or_default()));
        Ok(Self {
            reason: shown(&REASON),
            suggested_action: shown(&ACTION),
            audience: trigger.audience.unless_private(&text),
            occurrences: trigger.occurrences.max(1),
            last_seen_at: trigger.last_seen_at.or(Some(trigger.created_at)),
            text,
            stored,
            ..trigger
        })
    }

    /// Whether it stands for a group of small things, such as unresolved links. Its key then has `*` for a subject.
    pub fn is_housekeeping(&self) -> bool {
        self.cooldown_key.split_once(':').is_some_and(|(_, subject)| subject.starts_with('*'))
    }

    /// The trigger with these edits to its frontmatter.
    pub fn edited(&self, edits: &[Edit<'_>]) -> Result<Self, Flaw> {
        Self::from_text(frontmatter::edit(&self.text, edits)?, self.stored.clone())
    }

    /// The trigger with the words, the urgency and the artifacts of `finding`.
    pub fn telling_of(&self, finding: &ScanFinding) -> Result<Self, Flaw> {
        let mut text = self.text.clone();
        // A command must stay one that runs.
        for (section, row) in
            [(&REASON, line::inert(&finding.reason)), (&ACTION, line::single(&finding.action))]
        {
            // Rows below the first are the user's.
            let mut rows = section.find(&text).map_or(Vec::new(), |found| {
                found.rows.iter().skip(1).map(|row| row.text.to_owned()).collect()
            });
            rows.insert(0, row.trim_start_matches(['#', '~', ' ']).replace("```", "`"));
            text = section.set(&text, &rows);
        }
        let grounds =
            finding.grounds.iter().map(|(name, value)| line::inert(&format!("- {name}: {value}")));
        let sizes = finding.artifacts.iter().take(MAX_NAMED).scan(0, |sum, artifact| {
            *sum += artifact.len();
            Some(*sum)
        });
        let (named, more) =
            finding.artifacts.split_at(sizes.take_while(|sum| *sum <= MAX_NAMED_BYTES).count());
        let more = more.iter().map(|artifact| short_hash(artifact)).join(" ");
        let edits = [
            Edit::SetJson("finding_fingerprint", finding.fingerprint().into()),
            if more.is_empty() {
                Edit::Remove("more_artifacts")
            } else {
                Edit::SetJson("more_artifacts", more.into())
            },
            Edit::Set("urgency", json!(finding.urgency)),
            Edit::SetJson("source_artifacts", Value::from(named)),
        ];
        Self { text: CONTEXT.set(&text, &grounds.collect_vec()), ..self.clone() }.edited(&edits)
    }

    /// How many artifacts of `finding` the record does not name, if it names any.
    pub fn new_artifacts(&self, finding: &ScanFinding) -> usize {
        let named: HashSet<_> = self.source_artifacts.iter().collect();
        let hashed: HashSet<_> =
            self.more_artifacts.iter().flat_map(|hashes| hashes.split(' ')).collect();
        let is_new = |artifact: &&String| {
            !named.contains(artifact) && !hashed.contains(&*short_hash(artifact))
        };
        if named.is_empty() { 0 } else { finding.artifacts.iter().filter(is_new).count() }
    }

    /// The frontmatter key of the fingerprint that keeps a dismissed or snoozed trigger quiet.
    pub fn fingerprint_key(status: Status) -> Option<&'static str> {
        match status {
            Status::Dismissed => Some("dismissed_fingerprint"),
            Status::Snoozed => Some("snoozed_fingerprint"),
            _ => None,
        }
    }

    /// The fingerprint of the scan finding that was dismissed or snoozed, if we took it ourselves.
    pub fn fingerprint(&self) -> Option<&str> {
        let kept = match self.status {
            Status::Dismissed => self.dismissed_fingerprint.as_deref(),
            Status::Snoozed => self.snoozed_fingerprint.as_deref(),
            _ => None,
        };
        kept.filter(|_| self.fingerprinted_by.as_deref() == Some(OUR_FINGERPRINTS.1))
    }

    /// The status that a snooze or a suppression interrupted.
    pub fn interrupted(&self) -> Option<Status> {
        match self.status {
            Status::Snoozed => self.snoozed_from,
            Status::Suppressed => self.suppressed_from,
            _ => None,
        }
    }

    /// Its file, relative to the vault.
    pub fn path(&self) -> String {
        format!("{}/{}.md", layout::TRIGGERS, self.stored.as_ref().map_or(&*self.id, Stored::stem))
    }

    /// Plans its file, if that is new or has changed.
    pub fn plan(&self, vault: &VaultDirs, plan: &mut Plan) {
        match &self.stored {
            Some(stored) => stored.plan(plan, stored.path.clone(), &self.text),
            None => plan.write(vault.path(&self.path()), None, self.text.clone()),
        }
    }
}

impl Record for Trigger {
    fn parse(text: String, stored: Stored) -> Result<Self, Flaw> {
        Self::from_text(text, Some(stored))
    }

    fn id(&self) -> &str {
        &self.id
    }
}

impl Owned for Trigger {
    fn audience(&self) -> Audience {
        self.audience.clone()
    }

    fn without(self, echoes: &Echoes) -> Option<Self> {
        (!self.source_artifacts.iter().any(|link| echoes.is_linked_in(link))).then_some(self)
    }
}

impl Brain<'_> {
    /// The triggers, in no order, and the files among them that do not read.
    pub fn triggers(&self) -> Result<(Vec<Trigger>, Vec<Damage>)> {
        let folder = self.records.read_folder(layout::TRIGGERS)?;
        Ok((self.visible(folder.records).collect(), self.sight.damage(&folder.damage)))
    }
}

/// The edit that sets `key` to a time, with milliseconds as triggers write it.
pub fn time(key: &str, at: Timestamp) -> Edit<'_> {
    Edit::Set(key, at.with_millis().into())
}

fn short_hash(artifact: &str) -> String {
    text::sha256(artifact)[..6].to_owned()
}

fn first_row<'t>(text: &'t str, section: &Section<'_>) -> Option<&'t str> {
    Some(section.find(text)?.rows.first()?.text)
}
