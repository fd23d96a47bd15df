//! The few words that name the subject of a signal or a rule.
//!
//! Every spelling is brought to one normal form, a [`Topic`], so that topics compare with `==`.
//! [`Topic::parse`] checks new input, and [`Topic::new`] accepts whatever a file holds.

use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use unicode_normalization::char::is_combining_mark;

use crate::text::{self, words};

/// A topic in its one normal form: `Small Commits` and `small_commits` are `small-commits`.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Topic(String);

impl Topic {
    pub const MAX_CHARS: usize = 80;
    /// A topic is part of file names, which end at 255 bytes.
    const MAX_BYTES: usize = 160;

    /// Checks a topic that is about to be recorded.
    pub fn parse(text: &str) -> Result<Self, String> {
        let too_long = format!(
            "a topic has at most {} characters and {} bytes",
            Self::MAX_CHARS,
            Self::MAX_BYTES
        );
        if text.trim().chars().count() > Self::MAX_CHARS {
            return Err(too_long);
        }
        if text.contains(['/', '\\', ':', '*', '?', '"', '<', '>', '|']) || text.contains("..") {
            return Err(r#"a topic cannot hold `..` or any of / \ : * ? " < > |"#.to_owned());
        }
        if text::redact(text) != text {
            return Err("a topic cannot hold a secret".to_owned());
        }
        match Self::new(text) {
            topic if topic.0.is_empty() => Err("a topic needs a letter or a digit".to_owned()),
            topic if topic.0.len() > Self::MAX_BYTES => Err(too_long),
            topic => Ok(topic),
        }
    }

    /// The normal form of `text`, unchecked. It is empty if `text` has no letter or digit.
    pub fn new(text: &str) -> Self {
        // `c`, `c++` and `c#` are three topics.
        let folded = words::fold(text).replace("++", "pp");
        let mut named = folded.split_whitespace().map(|word| {
            word.strip_suffix('#').map_or_else(|| word.to_owned(), |name| format!("{name}sharp"))
        });
        let spaced = named.join(" ").replace("#-", "sharp-").replace(['\'', '’'], "");
        let parts = spaced.split(|c: char| !c.is_alphanumeric() && !is_combining_mark(c));
        Self(parts.filter(|part| !part.is_empty()).join("-"))
    }

    /// A topic of the first `words` words of `text`, cut to fit a file name.
    pub fn opening_of(text: &str, words: usize) -> Self {
        let opening = Self::new(text).words().take(words).join("-");
        let kept: String = opening.chars().take(Self::MAX_BYTES / 4).collect();
        Self(kept.trim_end_matches('-').to_owned())
    }

    /// The part of a new id that names the topic. A spelling that is fit for a file name is kept,
    /// so that the TypeScript o2b and we give one rule the same id.
    pub fn slug(stored: &str) -> String {
        let is_fit = stored.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
            && Self::parse(stored).is_ok();
        if is_fit && !stored.ends_with('.') {
            stored.to_owned()
        } else {
            Self::opening_of(stored, usize::MAX).0
        }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.0.split('-')
    }
}

impl fmt::Display for Topic {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}
