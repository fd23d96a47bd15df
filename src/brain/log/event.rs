//! One event, and its row in the JSONL file.
//!
//! An [`Event`] is a time, a kind and a [`Payload`] of texts. `Brain::event` starts one, and a
//! feature adds its keys with [`Event::with`].

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use serde_with::{As, Map, Same};

use crate::brain::stream::Place;
use crate::brain::{Audience, Echoes, Owned, layout, link};
use crate::env::Actor;
use crate::env::time::Timestamp;
use crate::text::redact_strings;

/// The kinds of event that we write or act on. Other programs may log others.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[derive(strum::IntoStaticStr, strum::EnumString, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    ApplyEvidence,
    DecisionOutcome,
    DecisionRating,
    DecisionRecord,
    Dream,
    Feedback,
    ForceConfirmed,
    ImportSession,
    LessonsApproved,
    LessonsDenied,
    LessonsPromoted,
    Merge,
    Note,
    NotedRedundant,
    Pin,
    Promote,
    Reject,
    Retire,
    Rollback,
    ScanInline,
    SignalSuppressed,
    SkillAccepted,
    SkillFrozen,
    SkillRejected,
    SkillScored,
    Undo,
    Unpin,
    Upgrade,
}

/// How records say which door they came through.
pub fn origin_channel(actor: Actor) -> &'static str {
    match actor {
        Actor::Operator => "cli",
        Actor::Agent => "mcp-tool",
    }
}

/// Keys in their written order. Each value is a string or a list of strings. It is a list rather than
/// a map: a dream reads every row, and hashing their keys would be most of its work.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Payload(#[serde(with = "As::<Map<Same, Same>>")] pub Vec<(String, Value)>);

/// One row of the log.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    pub ts: Timestamp,
    pub kind: String,
    pub payload: Payload,
    /// The device whose file holds it, and its number there. Set when it is read.
    #[serde(skip)]
    pub place: Place,
}

impl Event {
    pub(in crate::brain) fn new(ts: Timestamp, kind: Kind) -> Self {
        Self {
            ts,
            kind: <&str>::from(kind).to_owned(),
            payload: Payload::default(),
            place: Place::default(),
        }
    }

    /// Adds a value, unless it is absent or an empty list.
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        match value.into() {
            Value::Null => {}
            Value::Array(items) if items.is_empty() => {}
            value @ (Value::String(_) | Value::Array(_)) => {
                self.payload.0.push((key.to_owned(), value))
            }
            other => self.payload.0.push((key.to_owned(), other.to_string().into())),
        }
        self
    }

    /// Gives `key` another text, in its place.
    pub fn replacing(mut self, key: &str, text: &str) -> Self {
        self.payload
            .0
            .iter_mut()
            .filter(|(name, _)| name == key)
            .for_each(|(_, value)| *value = text.into());
        self
    }

    /// Its kind, unless that is one which only another program writes.
    pub fn known_kind(&self) -> Option<Kind> {
        self.kind.parse().ok()
    }

    /// Whether its kind is `name`, as that may be typed: `Apply_Evidence` is `apply-evidence`.
    pub fn is_of_kind(&self, name: &str) -> bool {
        self.kind.eq_ignore_ascii_case(&name.trim().replace('_', "-"))
    }

    /// The text under `key`. `None` if there is none, or it is a list.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.payload.0.iter().find(|(name, _)| name == key)?.1.as_str()
    }

    /// A sort key that orders it among all events, and never changes.
    pub fn key(&self) -> (Timestamp, Place) {
        (self.ts, self.place.clone())
    }

    /// The Markdown file that shows it, relative to the vault.
    pub fn path(&self) -> String {
        let stem = format!("{}.{}", self.ts.utc_date(), self.place.0);
        format!("{}/{}.md", layout::LOG, stem.trim_end_matches('.'))
    }

    /// Each text of the payload, with its key.
    pub fn texts(&self) -> impl Iterator<Item = (&str, &str)> {
        self.payload.0.iter().flat_map(|(key, value)| {
            let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            items.iter().filter_map(move |item| Some((key.as_str(), item.as_str()?)))
        })
    }

    /// The first key of the payload that links to the record `id`, under its live or retired name.
    pub fn link_to(&self, id: &str) -> Option<&str> {
        let links =
            |text: &str| link::targets_in(text).any(|target| link::slug(target) == link::slug(id));
        self.texts().find(|(_, text)| links(text)).map(|(key, _)| key)
    }

    /// The event without secrets. Other programs write to the log too, and may not have redacted
    /// it.
    pub fn redacted(mut self) -> Self {
        self.payload.0.iter_mut().for_each(|(_, value)| redact_strings(value));
        self
    }

    /// The JSONL row that follows a row with hash `prev`, and its own hash.
    pub(super) fn chained(&self, prev: Option<&str>) -> (String, String) {
        let mut row = json!(self);
        let hash = super::append::link(&mut row, prev);
        (row.to_string(), hash)
    }
}

impl Owned for Event {
    fn audience(&self) -> Audience {
        Audience::from_key(self.get("project"))
    }

    fn without(self, echoes: &Echoes) -> Option<Self> {
        echoes.struck_from(self)
    }
}
