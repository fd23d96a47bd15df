//! The rows of a rule's body that are ours: its origin, its recent evidence and its retirement.

use super::Preference;
use crate::text::markdown::Section;
use crate::text::{self, frontmatter, line};
use crate::time::Timestamp;
use crate::vault::log::{Evidence, Verdict};

/// What a dream counts, or takes from the time at which it runs.
const DREAMT_KEYS: [&str; 12] = [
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

/// Whether two versions of a rule's file differ only in what a dream works out, as they do when two
/// devices have each dreamed.
pub fn are_dreams_of_one_rule(texts: [&str; 2]) -> bool {
    let [left, right] = texts.map(|text| {
        let rule: Preference = frontmatter::read(text).ok()?;
        let trial = rule.unconfirmed_until.map(|until| until.unix() - rule.created_at.unix());
        // Evidence confirms a rule again, but any other status may be somebody's word.
        let is_dreamt = |row: &str| {
            ["_status: unconfirmed", "_status: confirmed"].contains(&row)
                || row
                    .split_once(':')
                    .is_some_and(|(key, _)| DREAMT_KEYS.contains(&key) && !row.contains(" #"))
        };
        let own = [ORIGIN, APPLICATIONS, VIOLATIONS]
            .iter()
            .fold(text.to_owned(), |text, section| section.set(&text, &[]));
        Some((
            trial,
            Vec::from_iter(
                own.lines().filter(|row| !row.is_empty() && !is_dreamt(row)).map(str::to_owned),
            ),
        ))
    });
    left.is_some() && left == right
}
