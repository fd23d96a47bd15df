//! The rows of a rule's body that are ours: its origin, its recent evidence and its retirement.

use std::collections::HashSet;

use super::Preference;
use crate::text::markdown::Section;
use crate::text::{self, line};
use crate::time::Timestamp;
use crate::vault::log::{Evidence, Verdict};

/// What is counted from the log, or taken from the clock.
const COUNTED_KEYS: [&str; 15] = [
    "o2b_restated",
    "o2b_stated_at",
    "o2b_resting",
    "created_at",
    "unconfirmed_until",
    "freshness_trend",
    "_confirmed_at",
    "_evidenced_by",
    "_applied_count",
    "_violated_count",
    "_last_evidence_at",
    "_confidence",
    "_confidence_value",
    "_revision",
    "_content_hash",
];
const RECENT_APPLICATIONS: usize = 5;
const RECENT_VIOLATIONS: usize = 3;

pub const ORIGIN: Section<'_> = Section {
    heading: "## Origin",
    owns: |row| row.starts_with("- [[sig-") && row.trim_end().ends_with("]]"),
};
const APPLICATIONS: Section<'_> =
    Section { heading: "## Recent applications", owns: is_evidence_row };
const VIOLATIONS: Section<'_> = Section { heading: "## Recent violations", owns: is_evidence_row };
pub const RETIREMENT: Section<'_> = Section {
    heading: "## Retired",
    owns: |row| {
        ["Reason: `", "Retired at: ", "Retired by: ", "User reason: "]
            .iter()
            .any(|label| row.starts_with(label))
    },
};

impl Preference {
    /// The text with `evidence` as its recent applications and violations.
    pub fn text_with(&self, evidence: &[&Evidence]) -> String {
        let recent = || evidence.iter().copied().rev().filter(|event| event.at >= self.created_at);
        let applied =
            recent().filter(|event| event.verdict == Verdict::Applied).take(RECENT_APPLICATIONS);
        let violated =
            recent().filter(|event| event.verdict != Verdict::Applied).take(RECENT_VIOLATIONS);
        let text = APPLICATIONS.set(&self.text, &Vec::from_iter(applied.map(evidence_row)));
        VIOLATIONS.set(&text, &Vec::from_iter(violated.map(evidence_row)))
    }
}

fn evidence_row(event: &Evidence) -> String {
    let mut row = format!("- {} — {} ({})", event.artifact, event.at, event.agent);
    if event.verdict != Verdict::Applied {
        row.push_str(&format!(" [{}]", event.verdict));
    }
    if let Some(note) = &event.note {
        row.push_str(&format!(" — {note}"));
    }
    line::inert(&text::redact(&row))
}

/// Whether a row of a rule's body is one that a dream writes from other records.
pub fn is_generated_row(row: &str) -> bool {
    [ORIGIN, APPLICATIONS, VIOLATIONS]
        .iter()
        .any(|section| row == section.heading || (section.owns)(row))
}

/// A bullet with a dash, a full timestamp and then an agent in parentheses, or nothing.
fn is_evidence_row(row: &str) -> bool {
    let is_time = |part: &str| {
        let (time, rest) = part.split_once(' ').unwrap_or((part, "("));
        time.ends_with('Z') && time.parse::<Timestamp>().is_ok() && rest.starts_with(['(', '['])
    };
    row.starts_with("- ") && row.split(" — ").skip(1).any(is_time)
}

/// Whether two versions of a rule's file differ only in what is counted from the log, as they do
/// when two devices have each dreamed, or each heard the rule again.
pub fn differ_only_in_counts(left: &str, right: &str) -> bool {
    uncounted_rows(left) == uncounted_rows(right)
}

pub(super) fn holds_all_of(holder: &str, copy: &str) -> bool {
    let rows = |text: &str| uncounted_rows(&text.replace("brain/retired", "brain/preference"));
    let held: HashSet<_> = rows(holder).into_iter().collect();
    let is_identity = |row: &str| row.starts_with("id: ") || row.starts_with("kind: ");
    rows(copy).iter().all(|row| held.contains(row) || is_identity(row))
}

fn uncounted_rows(text: &str) -> Vec<String> {
    // Evidence confirms a rule again, but any other status may be somebody's word.
    let is_counted = |row: &str| {
        let has_counted_key =
            row.split_once(':').is_some_and(|(key, _)| COUNTED_KEYS.contains(&key));
        ["_status: unconfirmed", "_status: confirmed"].contains(&row)
            || (has_counted_key && !row.contains(" #"))
    };
    let own = [ORIGIN, APPLICATIONS, VIOLATIONS]
        .iter()
        .fold(text.to_owned(), |text, section| section.set(&text, &[]));
    own.lines().filter(|row| !row.is_empty() && !is_counted(row)).map(str::to_owned).collect()
}
