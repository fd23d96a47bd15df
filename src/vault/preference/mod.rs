//! A preference, live or retired: one rule, and the file that holds it.
//!
//! Every change is a splice of the file's text, which is then read again, so the fields always
//! say what the file will.

mod body;
mod standing;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use body::are_dreams_of_one_rule;
pub(super) use body::is_generated_row;
pub use standing::{Band, RetiredReason, Retirement, Standing, Status, Trend};

use super::echoes::Echoes;
use super::log::Evidence;
use super::record::{self, Record, Stored};
use super::{Topic, layout, lenient, link, properties};
use crate::text::frontmatter::{self, Edit};
use crate::text::{self, Flaw, line};
use crate::time::{Deadline, Timestamp};
use body::{ORIGIN, RETIREMENT};

/// The project of a rule with `visibility: private`. No agent works in it, so none is shown the rule.
pub const PRIVATE: &str = "(private)";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum Kind {
    #[serde(rename = "brain-preference")]
    Live,
    #[serde(rename = "brain-retired")]
    Retired,
}

/// Serialises with the underscores dropped from its keys, as queries report it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Preference {
    kind: Kind,
    #[serde(deserialize_with = "lenient::id")]
    pub id: String,
    pub created_at: Timestamp,
    #[serde(
        default,
        rename(deserialize = "_confirmed_at"),
        deserialize_with = "lenient::optional"
    )]
    pub confirmed_at: Option<Timestamp>,
    #[serde(default, deserialize_with = "lenient::optional")]
    pub unconfirmed_until: Option<Timestamp>,
    /// The topic as the file spells it.
    #[serde(rename = "topic", deserialize_with = "lenient::words")]
    pub topic_text: String,
    #[serde(rename(deserialize = "_status"), deserialize_with = "lenient::choice")]
    pub status: Status,
    #[serde(deserialize_with = "lenient::words")]
    pub principle: String,
    #[serde(default, deserialize_with = "lenient::optional_words")]
    pub scope: Option<String>,
    #[serde(
        default,
        rename(deserialize = "o2b_project"),
        deserialize_with = "lenient::optional_words"
    )]
    pub project: Option<String>,
    #[serde(default, rename(deserialize = "_evidenced_by"), deserialize_with = "lenient::links")]
    pub evidenced_by: Vec<String>,
    #[serde(default, rename(deserialize = "_applied_count"), deserialize_with = "lenient::count")]
    pub applied_count: u32,
    #[serde(default, rename(deserialize = "_violated_count"), deserialize_with = "lenient::count")]
    pub violated_count: u32,
    #[serde(
        default,
        rename(deserialize = "_last_evidence_at"),
        deserialize_with = "lenient::optional"
    )]
    pub last_evidence_at: Option<Timestamp>,
    #[serde(default, rename(deserialize = "_confidence"), deserialize_with = "lenient::choice")]
    pub confidence: Band,
    #[serde(
        default,
        rename(deserialize = "_confidence_value"),
        deserialize_with = "lenient::optional"
    )]
    pub confidence_value: Option<f64>,
    #[serde(default, deserialize_with = "lenient::flag")]
    pub pinned: bool,
    #[serde(default, rename(deserialize = "_revision"), deserialize_with = "lenient::count")]
    pub revision: u32,
    #[serde(
        default,
        deserialize_with = "lenient::optional",
        skip_serializing_if = "Option::is_none"
    )]
    pub freshness_trend: Option<String>,
    #[serde(default, deserialize_with = "lenient::links", skip_serializing_if = "Vec::is_empty")]
    pub supersedes: Vec<String>,
    #[serde(default, deserialize_with = "lenient::links", skip_serializing_if = "Vec::is_empty")]
    pub superseded_by: Vec<String>,
    #[serde(
        default,
        deserialize_with = "lenient::optional",
        skip_serializing_if = "Option::is_none"
    )]
    pub expiration_date: Option<Deadline>,
    #[serde(
        default,
        deserialize_with = "lenient::optional",
        skip_serializing_if = "Option::is_none"
    )]
    pub retired_at: Option<Timestamp>,
    #[serde(
        default,
        deserialize_with = "lenient::optional_words",
        skip_serializing_if = "Option::is_none"
    )]
    pub retired_reason: Option<String>,
    #[serde(
        default,
        deserialize_with = "lenient::optional_words",
        skip_serializing_if = "Option::is_none"
    )]
    pub user_rejected_reason: Option<String>,
    #[serde(skip)]
    pub topic: Topic,
    /// The project that its file names, even if it is private.
    #[serde(skip)]
    pub home: Option<String>,
    #[serde(skip)]
    pub(super) text: String,
    /// `None` until the preference has been written.
    #[serde(skip)]
    pub(super) stored: Option<Stored>,
}

/// A preference that is yet to be written. It starts on trial, with no evidence.
#[derive(Debug, Clone)]
pub struct NewPreference {
    pub topic: String,
    pub principle: String,
    pub scope: Option<String>,
    pub project: Option<String>,
    pub signal_ids: Vec<String>,
    pub created_at: Timestamp,
    pub unconfirmed_until: Timestamp,
    pub supersedes: Option<String>,
    pub valid_from: Option<Timestamp>,
    pub valid_until: Option<Timestamp>,
}

impl Preference {
    pub(super) fn new(slug: &str, new: NewPreference) -> Result<Self, Flaw> {
        let signals: Vec<_> = new.signal_ids.iter().map(|id| link::to(id)).collect();
        let origin: Vec<_> = signals.iter().map(|signal| format!("- {signal}")).collect();
        let always: [(&str, Value); 17] = [
            ("kind", "brain-preference".into()),
            ("id", format!("pref-{slug}").into()),
            ("created_at", new.created_at.into()),
            ("_confirmed_at", Value::Null),
            ("unconfirmed_until", new.unconfirmed_until.into()),
            ("tags", record::tags("preference", &new.topic, new.scope.as_deref()).into()),
            ("topic", new.topic.into()),
            ("_status", json!(Status::Unconfirmed)),
            ("principle", new.principle.into()),
            ("_evidenced_by", signals.into()),
            ("_applied_count", 0.into()),
            ("_violated_count", 0.into()),
            ("_last_evidence_at", Value::Null),
            ("_confidence", json!(Band::Low)),
            ("_confidence_value", 0.into()),
            ("pinned", false.into()),
            ("_revision", 1.into()),
        ];
        let when_set: [(&str, Value); 5] = [
            ("scope", new.scope.into()),
            (layout::PROJECT_KEY, new.project.into()),
            ("supersedes", new.supersedes.into()),
            ("valid_from", new.valid_from.into()),
            ("valid_until", new.valid_until.into()),
        ];
        let entries =
            always.into_iter().chain(when_set.into_iter().filter(|(_, value)| !value.is_null()));
        Self::from_text(frontmatter::render(entries, &ORIGIN.set("", &origin)), None)
    }

    fn from_text(text: String, stored: Option<Stored>) -> Result<Self, Flaw> {
        let preference: Self = frontmatter::read(&text)?;
        let prefix = if preference.is_live() { "pref-" } else { "ret-" };
        if (preference.kind == Kind::Live) != preference.is_live()
            || !preference.id.starts_with(prefix)
        {
            let message = format!(
                "`kind`, `id` and `_status` disagree on whether this rule is retired; its id must start with `{prefix}`"
            );
            return Err(Flaw::at(&text, text.find("_status").unwrap_or(0), message));
        }
        let project = if properties::is_private(&text) {
            Some(PRIVATE.to_owned())
        } else {
            preference.project.clone()
        };
        let (topic, home) = (Topic::of(&preference.topic_text), preference.project.clone());
        Ok(Self { topic, project, home, text, stored, ..preference })
    }

    /// As it is to be shown. A retired copy of a private rule is private, and a link to one has no title.
    pub(super) fn without(&self, echoes: &Echoes) -> Self {
        let mut shown = self.clone();
        if !self.is_live() && echoes.has_id(&self.id) {
            shown.project = Some(PRIVATE.to_owned());
        }
        for named in shown.supersedes.iter_mut().chain(&mut shown.superseded_by) {
            if echoes.is_linked_in(named) {
                *named = link::to(link::target(named));
            }
        }
        shown
    }

    pub fn is_live(&self) -> bool {
        self.status != Status::Retired
    }

    pub fn status_in_words(&self) -> String {
        let status = match (self.status, &self.retired_reason) {
            (Status::Unconfirmed, _) => "on trial".to_owned(),
            (Status::Retired, Some(reason)) => return format!("retired: {reason}"),
            (status, _) => status.to_string(),
        };
        if self.pinned { format!("{status}, pinned") } else { status }
    }

    pub fn is_expired(&self, now: Timestamp) -> bool {
        self.expiration_date.is_some_and(|deadline| deadline.0 < now)
    }

    pub fn slug(&self) -> &str {
        link::slug(&self.id)
    }

    /// Orders rules from older to newer. Within one second, a successor has the longer id.
    pub fn seniority(&self) -> (Timestamp, usize) {
        (self.created_at, self.slug().len())
    }

    pub fn link(&self) -> String {
        link::titled(&self.id, &self.principle)
    }

    /// The standing that the file records.
    pub fn standing(&self) -> Standing {
        Standing {
            status: self.status,
            confirmed_at: self.confirmed_at,
            applied: self.applied_count,
            violated: self.violated_count,
            last_evidence_at: self.last_evidence_at,
            band: self.confidence,
            confidence: self.confidence_value.unwrap_or(0.0),
        }
    }

    /// The preference with a new standing, and trend and evidence if given, as its next revision. If the
    /// file says all of that already, it is returned as it is.
    pub fn revised(
        &self,
        standing: &Standing,
        trend: Option<Trend>,
        evidence: Option<&[&Evidence]>,
    ) -> Result<Self, Flaw> {
        let saved = self.standing();
        let confidence =
            if standing.confidence == 0.0 { json!(0) } else { json!(standing.confidence) };
        let changes = [
            (saved.status != standing.status, "_status", json!(standing.status)),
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
        edits.push(match standing.status {
            Status::Confirmed => Edit::Set("_content_hash", self.content_hash().into()),
            _ => Edit::Remove("_content_hash"),
        });
        self.edited(&text, &edits)
    }

    pub fn with_pin(&self, pinned: bool) -> Result<Self, Flaw> {
        self.edited(&self.text, &[Edit::Set("pinned", pinned.into())])
    }

    /// The same rule for another kind of work, as its next revision.
    pub fn in_scope(&self, scope: &str) -> Result<Self, Flaw> {
        let hash = Self { scope: Some(scope.to_owned()), ..self.clone() }.content_hash();
        let mut edits = vec![
            Edit::Set("scope", scope.into()),
            Edit::Prepend("tags", record::scope_tag(scope)),
            Edit::Set("_revision", self.revision.saturating_add(1).into()),
        ];
        edits.extend(
            (self.status == Status::Confirmed).then(|| Edit::Set("_content_hash", hash.into())),
        );
        self.edited(&self.text, &edits)
    }

    /// The preference in another project, or with `None` in all of them.
    pub fn in_project(&self, project: Option<&str>) -> Result<Self, Flaw> {
        let edit = project.map_or(Edit::Remove(layout::PROJECT_KEY), |project| {
            Edit::Set(layout::PROJECT_KEY, project.into())
        });
        self.edited(&self.text, &[edit])
    }

    pub fn retired(&self, retirement: &Retirement) -> Result<Self, Flaw> {
        let Retirement { reason, at, by, superseded_by, user_reason } = retirement;
        let mut edits = vec![
            Edit::Set("kind", "brain-retired".into()),
            Edit::Set("id", format!("ret-{}", self.slug()).into()),
            Edit::Set("_status", json!(Status::Retired)),
            Edit::Remove("_confirmed_at"),
            Edit::Remove("unconfirmed_until"),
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

    fn edited(&self, text: &str, edits: &[Edit]) -> Result<Self, Flaw> {
        Self::from_text(frontmatter::edit(text, edits)?, self.stored.clone())
    }

    /// Of its words and its scope, which are what an approval is for.
    pub fn content_hash(&self) -> String {
        text::sha256(format!("{}\n{}", self.principle, self.scope.as_deref().unwrap_or("")))
    }
}

impl Record for Preference {
    fn parse(text: String, stored: Stored) -> Result<Self, Flaw> {
        Self::from_text(text, Some(stored))
    }

    fn id(&self) -> &str {
        &self.id
    }
}
