//! One rule, live or retired, and the file that holds it.
//!
//! A [`Rule`] is parsed from the frontmatter of `pref-<slug>.md` or `ret-<slug>.md`, and keeps that
//! file's text. A [`NewRule`] is rendered as such a text first. `edits` has every change to one,
//! such as a new [`Standing`] after a dream, or a [`Retirement`].

mod edits;
mod source;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::check::{self, Check};
use super::records::{self, HAND_TYPED_KEYS, Record, Stored};
use super::topic::Topic;
use super::{Audience, Echoes, layout, lenient, link};
use crate::env::time::{Deadline, Timestamp};
use crate::text::{self, Flaw, frontmatter, line};
use edits::ORIGIN;
pub use edits::differ_only_in_counts;
pub(super) use edits::is_generated_row;
pub use source::Source;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum Kind {
    #[serde(rename = "brain-preference")]
    Live,
    #[serde(rename = "brain-retired")]
    Retired,
}

/// One thing that the user wants done. It serialises with the underscores dropped from its keys, as
/// queries report it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Rule {
    kind: Kind,
    #[serde(deserialize_with = "lenient::id")]
    pub id: String,
    pub created_at: Timestamp,
    #[serde(default, deserialize_with = "lenient::optional")]
    #[serde(rename(deserialize = "_confirmed_at"))]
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
    #[serde(default, deserialize_with = "lenient::audience")]
    #[serde(rename(deserialize = "o2b_project", serialize = "project"))]
    pub audience: Audience,
    #[serde(default, rename(deserialize = "_evidenced_by"), deserialize_with = "lenient::links")]
    pub evidenced_by: Vec<String>,
    #[serde(default, rename(deserialize = "_applied_count"), deserialize_with = "lenient::count")]
    pub applied_count: u32,
    #[serde(default, rename(deserialize = "_violated_count"), deserialize_with = "lenient::count")]
    pub violated_count: u32,
    #[serde(default, deserialize_with = "lenient::optional")]
    #[serde(rename(deserialize = "_last_evidence_at"))]
    pub last_evidence_at: Option<Timestamp>,
    #[serde(default, rename(deserialize = "_confidence"), deserialize_with = "lenient::choice")]
    pub confidence: Band,
    #[serde(default, deserialize_with = "lenient::optional")]
    #[serde(rename(deserialize = "_confidence_value"))]
    pub confidence_value: Option<f64>,
    #[serde(default, deserialize_with = "lenient::flag")]
    pub pinned: bool,
    #[serde(default, rename(deserialize = "_revision"), deserialize_with = "lenient::count")]
    pub revision: u32,
    #[serde(default, deserialize_with = "lenient::optional")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub freshness_trend: Option<String>,
    #[serde(default, deserialize_with = "lenient::links", skip_serializing_if = "Vec::is_empty")]
    pub supersedes: Vec<String>,
    #[serde(default, deserialize_with = "lenient::links", skip_serializing_if = "Vec::is_empty")]
    pub superseded_by: Vec<String>,
    #[serde(default, deserialize_with = "lenient::optional")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expiration_date: Option<Deadline>,
    #[serde(default, deserialize_with = "lenient::optional")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retired_at: Option<Timestamp>,
    #[serde(default, deserialize_with = "lenient::optional_words")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retired_reason: Option<String>,
    #[serde(default, deserialize_with = "lenient::optional_words")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user_rejected_reason: Option<String>,
    /// How often it has been said again.
    #[serde(default, rename(deserialize = "o2b_restated"), deserialize_with = "lenient::count")]
    pub restated_count: u32,
    #[serde(default, deserialize_with = "lenient::optional")]
    #[serde(rename = "o2b_stated_at", skip_serializing)]
    stated_at: Option<Timestamp>,
    /// Whether the user gave it outright, and not through an agent.
    #[serde(default, rename(deserialize = "o2b_own_words"), deserialize_with = "lenient::flag")]
    pub own_words: bool,
    /// Whether its project's agent took it to hold in every project.
    #[serde(default, rename(deserialize = "o2b_everywhere"), deserialize_with = "lenient::flag")]
    pub everywhere: bool,
    /// The rules that it stands in place of. Without the key, its topic says which they are.
    #[serde(default, deserialize_with = "lenient::given_links")]
    #[serde(rename = "o2b_replaces", skip_serializing)]
    pub replaces: Option<Vec<String>>,
    /// The rules that it would replace, if the operator agreed.
    #[serde(default, deserialize_with = "lenient::links")]
    #[serde(rename(deserialize = "o2b_challenges"), skip_serializing_if = "Vec::is_empty")]
    pub challenges: Vec<String>,
    /// The TypeScript o2b has no such status, so the file says it by a key of ours.
    #[serde(default, rename = "o2b_resting", deserialize_with = "lenient::flag", skip_serializing)]
    is_marked_resting: bool,
    #[serde(skip_deserializing, skip_serializing_if = "Check::is_empty")]
    pub check: Check,
    #[serde(skip_deserializing, skip_serializing_if = "Source::is_empty")]
    pub source: Source,
    /// What the operator has answered in a review: kinds of item, and the ids of rules that are not the same.
    #[serde(default, deserialize_with = "lenient::links")]
    #[serde(rename = "o2b_reviewed", skip_serializing)]
    pub reviewed: Vec<String>,
    #[serde(skip)]
    pub topic: Topic,
    /// The audience that it would have if it were not private.
    #[serde(skip)]
    pub home: Audience,
    #[serde(skip)]
    pub(super) text: String,
    /// `None` until the rule has been written.
    #[serde(skip)]
    pub(super) stored: Option<Stored>,
}

/// A rule that is yet to be written. It starts on trial, with no evidence.
#[derive(Debug, Clone)]
pub struct NewRule {
    pub topic: String,
    pub principle: String,
    pub scope: Option<String>,
    pub audience: Audience,
    pub signal_ids: Vec<String>,
    pub created_at: Timestamp,
    pub unconfirmed_until: Timestamp,
    pub supersedes: Option<String>,
    pub valid_from: Option<Timestamp>,
    pub valid_until: Option<Timestamp>,
    pub stated_at: Timestamp,
    pub everywhere: bool,
    /// Whether it stands in place of the rules on its topic, and not only of those that it names.
    pub claims_its_topic: bool,
    pub check: Check,
}

impl Rule {
    /// A rule on trial with the id `pref-<slug>`, and no file yet.
    pub(super) fn new(slug: &str, new: NewRule) -> Result<Self, Flaw> {
        let signals: Vec<_> = new.signal_ids.iter().map(|id| link::to(id)).collect();
        let origin: Vec<_> = signals.iter().map(|signal| format!("- {signal}")).collect();
        let always: [(&str, Value); 17] = [
            ("kind", "brain-preference".into()),
            ("id", format!("pref-{slug}").into()),
            ("created_at", new.created_at.into()),
            ("_confirmed_at", Value::Null),
            ("unconfirmed_until", new.unconfirmed_until.into()),
            ("tags", records::tags("preference", &new.topic, new.scope.as_deref()).into()),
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
        let when_set: [(&str, Value); 8] = [
            ("scope", new.scope.into()),
            (layout::PROJECT_KEY, new.audience.key().into()),
            ("supersedes", new.supersedes.into()),
            ("valid_from", new.valid_from.into()),
            ("valid_until", new.valid_until.into()),
            ("o2b_stated_at", new.stated_at.into()),
            ("o2b_everywhere", new.everywhere.then_some(true).into()),
            ("o2b_replaces", (!new.claims_its_topic).then(|| json!([])).into()),
        ];
        let entries = always.into_iter().chain(
            when_set.into_iter().chain(new.check.entries()).filter(|(_, value)| !value.is_null()),
        );
        Self::from_text(frontmatter::render(entries, &ORIGIN.set("", &origin)), None)
    }

    fn from_text(text: String, stored: Option<Stored>) -> Result<Self, Flaw> {
        let rule: Self = frontmatter::read(&text)?;
        let prefix = if rule.is_live() { "pref-" } else { "ret-" };
        if (rule.kind == Kind::Live) != rule.is_live() || !rule.id.starts_with(prefix) {
            let message = format!(
                "`kind`, `id` and `_status` disagree on whether this rule is retired; its id must start with `{prefix}`"
            );
            return Err(Flaw::at(&text, text.find("_status").unwrap_or(0), message));
        }
        let home = rule.audience.clone();
        let audience = home.unless_private(&text);
        let status = match rule.status {
            Status::Unconfirmed if rule.is_marked_resting => Status::Resting,
            status => status,
        };
        let topic = Topic::new(&rule.topic_text);
        Ok(Self {
            check: Check::read(&text)?,
            source: Source::read(&text)?,
            status,
            topic,
            audience,
            home,
            text,
            stored,
            ..rule
        })
    }

    /// The rule as it is to be shown. A retired copy of a private rule is private, and a link to a
    /// private rule loses its title.
    pub(super) fn without(&self, echoes: &Echoes) -> Self {
        let mut shown = self.clone();
        if !self.is_live() && echoes.has_id(&self.id) {
            shown.audience = Audience::Private;
        }
        for named in shown.supersedes.iter_mut().chain(&mut shown.superseded_by) {
            if echoes.is_linked_in(named) {
                *named = link::to(link::target(named));
            }
        }
        shown
    }

    /// Whether this rule, under whatever id and live or not, says all that the file `copy` does.
    pub(super) fn holds_all_of(&self, copy: &str) -> bool {
        edits::holds_all_of(&self.text, copy)
    }

    /// Whether its topic says what it replaces, as for a rule that was not learned by its words.
    pub fn claims_its_topic(&self) -> bool {
        self.replaces.is_none()
    }

    /// Whether the user has pinned it, or gave it in their own words or files.
    pub fn is_the_users_word(&self) -> bool {
        self.pinned
            || self.own_words
            || (!self.source.is_empty() && self.status == Status::Confirmed)
    }

    pub fn is_live(&self) -> bool {
        self.status != Status::Retired
    }

    /// Its status for people to read, such as "on trial, pinned".
    pub fn status_in_words(&self) -> String {
        let status = match (self.status, &self.retired_reason) {
            (Status::Unconfirmed, _) => "on trial".to_owned(),
            (Status::Retired, Some(reason)) => return format!("retired: {reason}"),
            (status, _) => status.to_string(),
        };
        let marks = [(self.pinned, ", pinned"), (self.everywhere, ", offered everywhere")];
        marks
            .into_iter()
            .filter(|(is_set, _)| *is_set)
            .fold(status, |status, (_, mark)| status + mark)
    }

    /// Its confidence for people to read, such as "0.72 high". A rule that the user has only just stated is not weak.
    pub fn confidence_in_words(&self) -> String {
        let value = self.standing().confidence;
        if value == 0.0 && self.applied_count == 0 && self.violated_count == 0 {
            "no evidence".to_owned()
        } else {
            format!("{value:.2} {}", self.confidence)
        }
    }

    /// Each key of its file that is nearly one of those that people type, with the key that is meant.
    pub fn misspelt_keys(&self) -> impl Iterator<Item = (&str, &'static str)> {
        let rows =
            frontmatter::split(&self.text).0.lines().filter(|row| !row.starts_with([' ', '#']));
        rows.filter_map(|row| {
            let (typed, _) = row.split_once(':')?;
            let lower = typed.trim().to_lowercase();
            let near = HAND_TYPED_KEYS.into_iter().chain(check::KEYS).filter_map(|meant| {
                let most = meant.len().div_ceil(7);
                // Most keys are ruled out by their length, which is quicker to compare.
                let is_as_long = lower.chars().count().abs_diff(meant.len()) <= most;
                let slips = is_as_long.then(|| strsim::osa_distance(&lower, meant))?;
                (slips <= most).then_some((slips, meant))
            });
            let (_, meant) = near.min_by_key(|(slips, _)| *slips)?;
            (typed.trim() != meant).then_some((typed, meant))
        })
    }

    /// Whether its `expiration_date` has passed.
    pub fn is_expired(&self, now: Timestamp) -> bool {
        self.expiration_date.is_some_and(|deadline| deadline.0.end() < now)
    }

    /// Whether it is live, and nobody has confirmed or pinned it.
    pub fn is_untried(&self) -> bool {
        matches!(self.status, Status::Unconfirmed | Status::Resting) && !self.pinned
    }

    /// Whether it has retired because the user rejected it.
    pub fn is_rejected(&self) -> bool {
        !self.is_live() && self.user_rejected_reason.is_some()
    }

    pub fn has_retired_as(&self, reason: RetiredReason) -> bool {
        !self.is_live() && self.retired_reason == Some(reason.to_string())
    }

    /// The slug of the rule that it has become part of.
    pub fn merged_into(&self) -> Option<&str> {
        let kept = self
            .superseded_by
            .first()
            .filter(|_| self.has_retired_as(RetiredReason::MergedInto))?;
        Some(link::slug(link::target(kept)))
    }

    /// When the user last said it.
    pub fn stated_at(&self) -> Timestamp {
        self.stated_at.unwrap_or(self.created_at)
    }

    /// Whether that signal is among those that made it.
    pub fn cites(&self, signal_id: &str) -> bool {
        self.evidenced_by.iter().any(|origin| link::target(origin) == signal_id)
    }

    /// The id that it has while it is live.
    pub fn live_id(&self) -> String {
        format!("pref-{}", self.slug())
    }

    /// The command with which the operator brings it back.
    pub fn restore_command(&self) -> String {
        format!("o2b brain restore {}", line::shell_word(&self.live_id()))
    }

    /// The command with which the operator rejects it.
    pub fn reject_command(&self) -> String {
        let yes = if self.pinned { " --yes" } else { "" };
        format!("o2b brain reject {}{yes}", line::shell_word(&self.id))
    }

    /// Its id without `pref-` or `ret-`, which stays the same when it retires.
    pub fn slug(&self) -> &str {
        link::slug(&self.id)
    }

    /// Orders rules from older to newer. Within one second, a successor has the longer id.
    pub fn seniority(&self) -> (Timestamp, usize) {
        (self.created_at, self.slug().len())
    }

    /// A wikilink to it, with its wording as the title.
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
            restated: self.restated_count,
            last_evidence_at: self.last_evidence_at,
            band: self.confidence,
            confidence: self.confidence_value.unwrap_or(0.0),
        }
    }

    /// A hash of its words and its scope, which are what an approval is for.
    pub fn content_hash(&self) -> String {
        content_hash(&self.principle, self.scope.as_deref())
    }
}

impl Record for Rule {
    fn parse(text: String, stored: Stored) -> Result<Self, Flaw> {
        Self::from_text(text, Some(stored))
    }

    fn id(&self) -> &str {
        &self.id
    }
}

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
#[strum(serialize_all = "lowercase")]
pub enum Status {
    /// On trial: shown to agents, and not yet applied.
    #[default]
    Unconfirmed,
    /// In force.
    Confirmed,
    /// Still shown, but violated as often as it is applied.
    Quarantine,
    /// It went unused through its trial. It is not shown until it is said again.
    Resting,
    /// No longer shown.
    Retired,
}

// How far a rule's evidence can be trusted, in three steps.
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
pub enum Band {
    #[default]
    Low,
    Medium,
    High,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Trend {
    New,
    Strengthening,
    Stable,
    Weakening,
    Stale,
}

/// The reasons that the TypeScript o2b accepts in a retired record.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[derive(Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum RetiredReason {
    #[default]
    ExpiredUnconfirmed,
    StaleNoEvidence,
    Rebutted,
    QuarantineViolated,
    SupersededByContext,
    UserRejected,
    MergedInto,
}

/// What a dream works out about a rule from its evidence.
#[derive(Debug, Clone, PartialEq)]
pub struct Standing {
    pub status: Status,
    pub confirmed_at: Option<Timestamp>,
    pub applied: u32,
    pub violated: u32,
    pub restated: u32,
    pub last_evidence_at: Option<Timestamp>,
    pub band: Band,
    pub confidence: f64,
}

/// Why and when a rule retires, and what takes its place.
#[derive(Debug, Clone)]
pub struct Retirement {
    pub reason: RetiredReason,
    pub at: Timestamp,
    /// A link to the log that tells of it.
    pub by: String,
    pub superseded_by: Option<String>,
    pub user_reason: Option<String>,
}

fn content_hash(principle: &str, scope: Option<&str>) -> String {
    text::sha256(format!("{principle}\n{}", scope.unwrap_or("")))
}
