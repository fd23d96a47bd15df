//! The changes to a rule's file.
//!
//! Each returns a new [`Rule`]. It splices the text and parses it again, so the fields always say
//! what the file will, and whatever the user added stays. In the body, only the rows on the rule's
//! origin, its recent evidence and its retirement are ours.

use std::collections::HashSet;

use itertools::Itertools;
use serde_json::{Value, json};

use super::{Retirement, Rule, Source, Standing, Status, Trend, content_hash};
use crate::brain::check::Check;
use crate::brain::log::{Evidence, EvidenceResult};
use crate::brain::{layout, link, records};
use crate::env::time::Timestamp;
use crate::text::frontmatter::{self, Edit};
use crate::text::markdown::Section;
use crate::text::{self, Flaw, line};

/// The keys that only a retired rule has.
const RETIREMENT_KEYS: [&str; 5] =
    ["retired_at", "retired_reason", "retired_by", "superseded_by", "user_rejected_reason"];
/// The keys whose values are counted from the log, or taken from the clock.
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

pub(super) const ORIGIN: Section<'_> = Section {
    heading: "## Origin",
    owns: |row| row.starts_with("- [[sig-") && row.trim_end().ends_with("]]"),
};
const APPLICATIONS: Section<'_> =
    Section { heading: "## Recent applications", owns: is_evidence_row };
const VIOLATIONS: Section<'_> = Section { heading: "## Recent violations", owns: is_evidence_row };
const RETIREMENT: Section<'_> = Section {
    heading: "## Retired",
    owns: |row| {
        ["Reason: `", "Retired at: ", "Retired by: ", "User reason: "]
            .iter()
            .any(|label| row.starts_with(label))
    },
};

impl Rule {
    /// The rule's next revision, with a new standing, and with `trend` and `evidence` if they are
    /// given. If the file says all of that already, the rule is returned as it is.
    pub fn revised(
        &self,
        standing: &Standing,
        trend: Option<Trend>,
        evidence: Option<&[&Evidence]>,
    ) -> Result<Self, Flaw> {
        let saved = self.standing();
        let confidence =
            if standing.confidence == 0.0 { json!(0) } else { json!(standing.confidence) };
        let is_resting = standing.status == Status::Resting;
        // The TypeScript o2b has no resting status, so `o2b_resting` says it.
        let written_status = if is_resting { Status::Unconfirmed } else { standing.status };
        let changes = [
            (saved.status != standing.status, "_status", json!(written_status)),
            (saved.restated != standing.restated, "o2b_restated", json!(standing.restated)),
            (
                saved.confirmed_at != standing.confirmed_at,
                "_confirmed_at",
                json!(standing.confirmed_at),
            ),
            (saved.applied != standing.applied, "_applied_count", json!(standing.applied)),
            (saved.violated != standing.violated, "_violated_count", json!(standing.violated)),
            (
                saved.last_evidence_at != standing.last_evidence_at,
                "_last_evidence_at",
                json!(standing.last_evidence_at),
            ),
            (saved.band != standing.band, "_confidence", json!(standing.band)),
            (saved.confidence != standing.confidence, "_confidence_value", confidence),
            (
                trend.is_some_and(|trend| self.freshness_trend != Some(trend.to_string())),
                "freshness_trend",
                json!(trend),
            ),
        ];
        let mut edits: Vec<_> = changes
            .into_iter()
            .filter(|(differs, ..)| *differs)
            .map(|(_, key, value)| Edit::Set(key, value))
            .collect();

        let text = evidence.map_or_else(|| self.text.clone(), |evidence| self.text_with(evidence));
        if edits.is_empty() && text == self.text {
            return Ok(self.clone());
        }

        edits.push(Edit::Set("_revision", self.revision.saturating_add(1).into()));
        edits.push(flag("o2b_resting", is_resting));
        edits.push(match standing.status {
            Status::Confirmed => Edit::Set("_content_hash", self.content_hash().into()),
            _ => Edit::Remove("_content_hash"),
        });
        self.edited(&text, &edits)
    }

    /// The rule, pinned or unpinned.
    pub fn with_pin(&self, pinned: bool) -> Result<Self, Flaw> {
        self.edited(&self.text, &[Edit::Set("pinned", pinned.into())])
    }

    /// The rule with `check` in place of its own. Only the keys that differ are touched.
    pub fn with_check(&self, check: &Check) -> Result<Self, Flaw> {
        self.with_entries(check.entries(), self.check.entries())
    }

    /// The rule as one that came from these lines, or from none.
    pub fn with_source(&self, source: &Source) -> Result<Self, Flaw> {
        self.with_entries(source.entries().into_iter(), self.source.entries().into_iter())
    }

    /// The rule with one more thing that a review need not ask again.
    pub fn as_reviewed(&self, mark: &str) -> Result<Self, Flaw> {
        self.edited(&self.text, &[Edit::Prepend("o2b_reviewed", mark.to_owned())])
    }

    /// Sets the keys whose value in `new` differs from that in `old`. Null removes one.
    fn with_entries<E: Iterator<Item = (&'static str, Value)>>(
        &self,
        new: E,
        old: E,
    ) -> Result<Self, Flaw> {
        let changed = new.zip(old).filter(|(new, old)| new != old);
        let edits =
            changed.map(
                |((key, value), _)| {
                    if value.is_null() { Edit::Remove(key) } else { Edit::Set(key, value) }
                },
            );
        self.edited(&self.text, &edits.collect_vec())
    }

    /// The rule as it is once it has been said at `at`.
    pub fn stated(&self, at: Timestamp) -> Result<Self, Flaw> {
        self.edited(&self.text, &[Edit::Set("o2b_stated_at", at.max(self.stated_at()).into())])
    }

    /// The rule, marked as given by the user outright.
    pub fn as_own_words(&self) -> Result<Self, Flaw> {
        self.edited(&self.text, &[flag("o2b_own_words", true)])
    }

    /// The rule with or without the mark that offers it to other projects.
    pub fn marked_everywhere(&self, everywhere: bool) -> Result<Self, Flaw> {
        self.edited(&self.text, &[flag("o2b_everywhere", everywhere)])
    }

    /// The rule in place of exactly the rules with these slugs.
    pub fn replacing(&self, slugs: &[&str]) -> Result<Self, Flaw> {
        let links = links_to(slugs);
        // The TypeScript o2b reads one link, under its own key.
        let first = links
            .get(0)
            .map_or(Edit::Remove("supersedes"), |link| Edit::Set("supersedes", link.clone()));
        self.edited(&self.text, &[first, Edit::Set("o2b_replaces", links)])
    }

    /// The rule as one that waits to replace the rules with these slugs.
    pub fn challenging(&self, slugs: &[&str]) -> Result<Self, Flaw> {
        let key = "o2b_challenges";
        let edit =
            if slugs.is_empty() { Edit::Remove(key) } else { Edit::Set(key, links_to(slugs)) };
        self.edited(&self.text, &[edit])
    }

    /// The rule in other words, or for another kind of work, as its next revision.
    pub fn reworded(&self, principle: &str, scope: Option<&str>) -> Result<Self, Flaw> {
        let mut edits = vec![
            Edit::Set("principle", principle.into()),
            Edit::Set("_revision", self.revision.saturating_add(1).into()),
        ];
        match scope {
            Some(scope) => edits.extend([
                Edit::Set("scope", scope.into()),
                Edit::Prepend("tags", records::scope_tag(scope)),
            ]),
            None => edits.push(Edit::Remove("scope")),
        }
        if self.status == Status::Confirmed {
            edits.push(Edit::Set("_content_hash", content_hash(principle, scope).into()));
        }
        self.edited(&self.text, &edits)
    }

    /// The rule in another project, or with `None` in all of them.
    pub fn in_project(&self, project: Option<&str>) -> Result<Self, Flaw> {
        let edit = project.map_or(Edit::Remove(layout::PROJECT_KEY), |project| {
            Edit::Set(layout::PROJECT_KEY, project.into())
        });
        self.edited(&self.text, &[edit])
    }

    /// The rule as a retired record, under the id `ret-<slug>`.
    pub fn retired(&self, retirement: &Retirement) -> Result<Self, Flaw> {
        let Retirement { reason, at, by, superseded_by, user_reason } = retirement;
        let mut edits = vec![
            Edit::Set("kind", "brain-retired".into()),
            Edit::Set("id", format!("ret-{}", self.slug()).into()),
            Edit::Set("_status", json!(Status::Retired)),
            Edit::Remove("_confirmed_at"),
            Edit::Remove("unconfirmed_until"),
            Edit::Remove("o2b_resting"),
            Edit::Swap { key: "tags", old: "brain/preference", new: "brain/retired" },
            Edit::Set("retired_at", at.with_millis().into()),
            Edit::Set("retired_reason", json!(reason)),
            Edit::Set("retired_by", by.as_str().into()),
            // Links to the old id keep working in Obsidian.
            Edit::Prepend("aliases", self.id.clone()),
        ];
        edits.extend(superseded_by.as_deref().map(|link| Edit::Set("superseded_by", link.into())));
        edits.extend(
            user_reason.as_deref().map(|reason| Edit::Set("user_rejected_reason", reason.into())),
        );

        let mut rows = vec![
            format!("Reason: `{reason}`"),
            format!("Retired at: {}", at.with_millis()),
            format!("Retired by: {by}"),
        ];
        rows.extend(
            user_reason.as_deref().map(|reason| format!("User reason: {}", line::inert(reason))),
        );
        self.edited(&RETIREMENT.set(&ORIGIN.set(&self.text, &[]), &rows), &edits)
    }

    /// The retired rule, on trial again until `unconfirmed_until`.
    pub fn restored(&self, unconfirmed_until: Timestamp) -> Result<Self, Flaw> {
        let mut edits = vec![
            Edit::Set("kind", "brain-preference".into()),
            Edit::Set("id", self.live_id().into()),
            Edit::Set("_status", json!(Status::Unconfirmed)),
            Edit::Set("_confirmed_at", Value::Null),
            Edit::Set("unconfirmed_until", unconfirmed_until.into()),
            Edit::Swap { key: "tags", old: "brain/retired", new: "brain/preference" },
        ];
        edits.extend(RETIREMENT_KEYS.map(Edit::Remove));
        let origin: Vec<_> = self
            .evidenced_by
            .iter()
            .map(|signal| format!("- {}", link::to(link::target(signal))))
            .collect();
        self.edited(&ORIGIN.set(&RETIREMENT.set(&self.text, &[]), &origin), &edits)
    }

    fn edited(&self, text: &str, edits: &[Edit]) -> Result<Self, Flaw> {
        Self::from_text(frontmatter::edit(text, edits)?, self.stored.clone())
    }

    /// The text with `evidence` as its recent applications and violations.
    pub(in crate::brain) fn text_with(&self, evidence: &[&Evidence]) -> String {
        let recent =
            || evidence.iter().copied().rev().filter(|report| report.at >= self.created_at);
        let is_applied = |report: &&Evidence| report.result == EvidenceResult::Applied;
        let applied = recent().filter(is_applied).take(RECENT_APPLICATIONS);
        let violated = recent().filter(|report| !is_applied(report)).take(RECENT_VIOLATIONS);
        let text = APPLICATIONS.set(&self.text, &applied.map(evidence_row).collect_vec());
        VIOLATIONS.set(&text, &violated.map(evidence_row).collect_vec())
    }
}

/// A switch that is written only while it is on.
fn flag(key: &'static str, is_on: bool) -> Edit<'static> {
    if is_on { Edit::Set(key, true.into()) } else { Edit::Remove(key) }
}

fn links_to(slugs: &[&str]) -> Value {
    slugs.iter().map(|slug| link::to(&format!("pref-{slug}"))).collect()
}

fn evidence_row(report: &Evidence) -> String {
    let mut row = format!("- {} — {} ({})", report.artifact, report.at, report.agent);
    if report.result != EvidenceResult::Applied {
        row.push_str(&format!(" [{}]", report.result));
    }
    if let Some(note) = &report.note {
        row.push_str(&format!(" — {note}"));
    }
    line::inert(&text::redact(&row))
}

/// Whether a row of a rule's body is one that a dream writes from other records.
pub(in crate::brain) fn is_generated_row(row: &str) -> bool {
    [ORIGIN, APPLICATIONS, VIOLATIONS]
        .iter()
        .any(|section| row == section.heading || (section.owns)(row))
}

/// Whether a row looks as [`evidence_row`] writes it: a bullet with a dash and a full timestamp,
/// and then an agent in parentheses or nothing.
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

/// Whether the file `holder` has every row of the file `copy`, apart from counts and identity.
pub(super) fn holds_all_of(holder: &str, copy: &str) -> bool {
    let rows = |text: &str| uncounted_rows(&text.replace("brain/retired", "brain/preference"));
    let held: HashSet<_> = rows(holder).into_iter().collect();
    // Two devices may each have retired it, and each names its own log and clock.
    let keys = ["id: ", "kind: ", "retired_at: ", "retired_by: ", "Retired at: ", "Retired by: "];
    let is_identity = |row: &str| keys.iter().any(|key| row.starts_with(key));
    rows(copy).iter().all(|row| held.contains(row) || is_identity(row))
}

/// The rows of a rule's file that a dream could not work out again.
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
