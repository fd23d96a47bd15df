//! A signal: one piece of feedback as it was recorded, and what its teller made of it.
//!
//! The inbox renders a [`NewSignal`] as Markdown, and parses that text into a [`Signal`] just as it
//! parses a file. So a signal in memory always says what its file will.

use std::cmp::Ordering;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::check::Check;
use super::headlines::Headlined;
use super::records::{self, Record, Stored};
use super::topic::Topic;
use super::{Audience, Echoes, layout, lenient, link};
use crate::env::Actor;
use crate::env::time::{Deadline, Timestamp};
use crate::text::{self, Flaw, frontmatter, line, words};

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
pub enum Sign {
    #[default]
    Positive,
    Negative,
}

impl Sign {
    pub fn opposite(self) -> Self {
        match self {
            Self::Positive => Self::Negative,
            Self::Negative => Self::Positive,
        }
    }

    /// The more frequent sign; positive in a tie, and `None` if there are no signs.
    pub fn majority(signs: impl IntoIterator<Item = Self>) -> Option<Self> {
        let lead = signs
            .into_iter()
            .map(|sign| if sign == Self::Positive { 1 } else { -1 })
            .reduce(|a: i64, b| a + b)?;
        Some(if lead >= 0 { Self::Positive } else { Self::Negative })
    }
}

/// How a rule was asked for outright.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[derive(Serialize, Deserialize, JsonSchema, strum::Display, strum::EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verb {
    /// Feedback with `force_confirmed`.
    #[default]
    Feedback,
    /// `o2b brain teach`.
    Teach,
    /// A prompt that starts with `remember:`, or a nomination that the user has kept.
    Prompt,
    /// A line of an instruction file, by `o2b import`.
    Import,
    /// A line of a host's own memory, likewise.
    Memory,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum Kind {
    #[serde(rename = "brain-signal")]
    Signal,
}

/// One signal, parsed from its file's frontmatter.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Signal {
    kind: Kind,
    #[serde(deserialize_with = "lenient::id")]
    pub id: String,
    pub created_at: Timestamp,
    /// The topic as the file spells it.
    #[serde(rename = "topic", deserialize_with = "lenient::words")]
    pub topic_text: String,
    #[serde(rename = "signal", deserialize_with = "lenient::choice")]
    pub sign: Sign,
    #[serde(deserialize_with = "lenient::words")]
    pub agent: String,
    #[serde(deserialize_with = "lenient::words")]
    pub principle: String,
    #[serde(default, deserialize_with = "lenient::optional_words")]
    pub scope: Option<String>,
    #[serde(default, deserialize_with = "lenient::audience")]
    #[serde(rename(deserialize = "o2b_project", serialize = "project"))]
    pub audience: Audience,
    #[serde(default, deserialize_with = "lenient::links")]
    pub source: Vec<String>,
    #[serde(default, deserialize_with = "lenient::optional")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dedup_hash: Option<String>,
    #[serde(default, deserialize_with = "lenient::optional_words", skip_serializing)]
    pub session_ref: Option<String>,
    #[serde(default, deserialize_with = "lenient::optional")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub valid_from: Option<Timestamp>,
    #[serde(default, deserialize_with = "lenient::optional")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub valid_until: Option<Timestamp>,
    #[serde(default, deserialize_with = "lenient::optional")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expiration_date: Option<Deadline>,
    #[serde(default, deserialize_with = "lenient::optional_words", skip_serializing)]
    pub origin_channel: Option<String>,
    /// The rule that its teller took it to repeat.
    #[serde(default, deserialize_with = "lenient::links")]
    #[serde(rename = "o2b_same_as", skip_serializing)]
    pub same_as: Vec<String>,
    /// The rule that its teller took it to reverse.
    #[serde(default, deserialize_with = "lenient::links")]
    #[serde(rename = "o2b_replaces", skip_serializing)]
    pub replaces: Vec<String>,
    #[serde(default, deserialize_with = "lenient::flag")]
    #[serde(rename = "o2b_everywhere", skip_serializing)]
    pub everywhere: bool,
    #[serde(default, deserialize_with = "lenient::optional")]
    #[serde(rename = "o2b_verb", skip_serializing)]
    pub verb: Option<Verb>,
    #[serde(skip)]
    pub check: Check,
    #[serde(skip)]
    pub topic: Topic,
    /// The audience that it would have if it were not private.
    #[serde(skip)]
    pub home: Audience,
    #[serde(skip)]
    pub(super) text: String,
    /// `None` until the signal has been written.
    #[serde(skip)]
    pub(super) stored: Option<Stored>,
}

impl Signal {
    /// Parses a signal's file. Pass the result through [`Self::among`] before giving it out.
    pub(super) fn from_text(text: String, stored: Option<Stored>) -> Result<Self, Flaw> {
        let signal: Self = frontmatter::read(&text)?;
        let topic = Topic::new(&signal.topic_text);
        if topic.as_str().is_empty() {
            return Err(Flaw::whole("the topic needs a letter or a digit"));
        }
        let home = signal.audience.clone();
        let audience = home.unless_private(&text);
        Ok(Self { check: Check::read(&text)?, topic, audience, home, text, stored, ..signal })
    }

    /// The signal, made private if it repeats a private rule. No agent then sees it, and it makes
    /// no rule that an agent could see.
    pub(super) fn among(mut self, echoes: &Echoes) -> Self {
        if echoes.has_record(&self.id, &self.principle, &self.same_as) {
            self.audience = Audience::Private;
        }
        self
    }

    /// Whose word it is. A prompt is the user's and a memory an agent's, whoever comes to record it.
    pub fn teller(&self) -> Actor {
        let is_typed =
            self.origin_channel.as_deref() == Some(super::log::origin_channel(Actor::Operator));
        match self.verb {
            Some(Verb::Prompt) => Actor::Operator,
            Some(Verb::Memory) => Actor::Agent,
            _ if is_typed => Actor::Operator,
            _ => Actor::Agent,
        }
    }

    /// Whether the operator has asked for its rule outright.
    pub fn is_outright(&self) -> bool {
        self.verb.is_some() && self.teller() == Actor::Operator
    }

    /// Oldest first.
    pub fn by_age(&self, other: &Self) -> Ordering {
        age(self.created_at, &self.id).cmp(&age(other.created_at, &other.id))
    }

    /// What was said, word for word but for secrets.
    pub fn raw(&self) -> String {
        text::redact(
            frontmatter::split(&self.text).1.trim().trim_start_matches("## Raw").trim_start(),
        )
    }
}

impl Record for Signal {
    fn parse(text: String, stored: Stored) -> Result<Self, Flaw> {
        Self::from_text(text, Some(stored))
    }

    fn id(&self) -> &str {
        &self.id
    }
}

/// What is known of a signal without parsing its file. The fields mean what they do in [`Signal`].
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Headline {
    pub id: String,
    pub created_at: Timestamp,
    pub topic: Topic,
    pub principle: String,
    pub audience: Audience,
    pub path: String,
}

impl Headline {
    pub fn new(signal: &Signal, path: String) -> Self {
        Self {
            id: signal.id.clone(),
            created_at: signal.created_at,
            topic: signal.topic.clone(),
            principle: signal.principle.clone(),
            audience: signal.audience.clone(),
            path,
        }
    }

    /// Oldest first.
    pub fn by_age(&self, other: &Self) -> Ordering {
        age(self.created_at, &self.id).cmp(&age(other.created_at, &other.id))
    }
}

impl Headlined for Signal {
    type Headline = Headline;

    fn public_headline(&self, path: String) -> Option<Headline> {
        (!self.audience.is_private()).then(|| Headline::new(self, path))
    }
}

/// What signals are sorted by. Within one second, the longer id has the higher number.
fn age(created_at: Timestamp, id: &str) -> impl Ord {
    (created_at, id.len(), id)
}

/// A signal that is yet to be written. Its text has been checked and redacted.
#[derive(Debug, Clone)]
pub struct NewSignal {
    pub created_at: Timestamp,
    pub topic: Topic,
    pub sign: Sign,
    pub agent: String,
    pub principle: String,
    pub scope: Option<String>,
    pub audience: Audience,
    pub source: Vec<String>,
    pub raw: Option<String>,
    /// Absent for feedback that is given live.
    pub found_in: Option<FoundIn>,
    /// The ids of the rules that it repeats and reverses.
    pub same_as: Option<String>,
    pub replaces: Option<String>,
    pub everywhere: bool,
    pub verb: Option<Verb>,
    pub check: Check,
}

/// A text that a signal was found in, and that may be read again.
#[derive(Debug, Clone, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum FoundIn {
    /// A note.
    Inline,
    /// The transcript with this id.
    Session(String),
}

impl NewSignal {
    /// The [`dedup_hash`] of this signal.
    pub fn dedup_hash(&self) -> String {
        dedup_hash(&self.topic, self.sign, &self.principle, self.scope.as_deref())
    }

    /// The id of the transcript that it was found in, if any.
    pub fn session(&self) -> Option<&str> {
        match &self.found_in {
            Some(FoundIn::Session(id)) => Some(id),
            _ => None,
        }
    }

    /// The text of the signal's file.
    pub(super) fn render(&self, id: &str, origin_channel: &str) -> String {
        let mut tags = records::tags("signal", self.topic.as_str(), self.scope.as_deref());
        let source_type = self.found_in.as_ref().map(<&str>::from);
        tags.extend(source_type.map(|kind| format!("brain/source/{kind}")));
        let entries: [(&str, Value); 19] = [
            ("kind", "brain-signal".into()),
            ("id", id.into()),
            ("created_at", self.created_at.into()),
            ("tags", tags.into()),
            ("topic", self.topic.as_str().into()),
            ("signal", self.sign.to_string().into()),
            ("agent", self.agent.as_str().into()),
            ("principle", self.principle.as_str().into()),
            ("scope", self.scope.clone().into()),
            (layout::PROJECT_KEY, self.audience.key().into()),
            ("source", Some(self.source.clone()).filter(|source| !source.is_empty()).into()),
            ("source_type", source_type.into()),
            ("dedup_hash", source_type.map(|_| self.dedup_hash()).into()),
            ("session_ref", self.session().into()),
            ("origin_channel", origin_channel.into()),
            ("o2b_same_as", self.same_as.as_deref().map(link::to).into()),
            ("o2b_replaces", self.replaces.as_deref().map(link::to).into()),
            ("o2b_everywhere", self.everywhere.then_some(true).into()),
            ("o2b_verb", self.verb.map(|verb| verb.to_string()).into()),
        ];
        // A quoted conflict marker must not make the file look conflicted.
        let body = self
            .raw
            .as_ref()
            .map(|raw| format!("## Raw\n\n{raw}\n").replace("\n<<<<<<<", "\n <<<<<<<"));
        frontmatter::render(
            entries.into_iter().chain(self.check.entries()).filter(|(_, value)| !value.is_null()),
            &body.unwrap_or_default(),
        )
    }
}

/// A hash that is equal for two signals that say the same, whatever their letter case and spacing.
pub fn dedup_hash(topic: &Topic, sign: Sign, principle: &str, scope: Option<&str>) -> String {
    let parts = [topic.as_str(), &sign.to_string(), principle, scope.unwrap_or("")];
    text::sha256(parts.map(|part| words::fold(&line::single(part))).join("\0"))
}
