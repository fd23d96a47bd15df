//! Where an imported rule stands in the user's instruction files.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::brain::lenient;
use crate::text::{Flaw, frontmatter, sha256, words};

/// The line that a rule came from, as it was at the last import. Empty for any other rule.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Source {
    /// Such as `CLAUDE.md:12`, and one more for each twin.
    #[serde(rename(deserialize = "o2b_source"), deserialize_with = "lenient::links")]
    pub places: Vec<String>,
    /// By these an import knows the line again, whatever the rule says by now.
    #[serde(rename(deserialize = "o2b_source_words"), deserialize_with = "lenient::words")]
    pub words: String,
    #[serde(rename(deserialize = "o2b_source_scope"), deserialize_with = "lenient::links")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub scope: Vec<String>,
    /// The branch that it was read on, or for a file of the user's, the device. Only there is another wording an edit.
    #[serde(
        rename = "o2b_source_seen_on",
        deserialize_with = "lenient::optional_words",
        skip_serializing
    )]
    pub seen_on: Option<String>,
}

impl Source {
    /// The source in the frontmatter of a rule's file.
    pub fn read(record: &str) -> Result<Self, Flaw> {
        // Most have none, and are spared a second parse.
        if record.contains("o2b_source") { frontmatter::read(record) } else { Ok(Self::default()) }
    }

    /// Its frontmatter, with null for each key that it does not need.
    pub(super) fn entries(&self) -> [(&'static str, Value); 4] {
        [
            ("o2b_source", json!(Some(&self.places).filter(|places| !places.is_empty()))),
            ("o2b_source_words", json!(Some(&self.words).filter(|words| !words.is_empty()))),
            ("o2b_source_scope", json!(Some(&self.scope).filter(|scope| !scope.is_empty()))),
            ("o2b_source_seen_on", json!(self.seen_on)),
        ]
    }

    /// Makes its scope take in `other` too. No scope is all files.
    pub fn widen(&mut self, other: &[String]) {
        let is_for_all = self.scope.is_empty() || other.is_empty();
        self.scope =
            self.scope.iter().chain(other).filter(|_| !is_for_all).unique().cloned().collect();
    }

    pub fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.places.iter().map(|place| Self::file_of(place))
    }

    /// A place without its line number.
    pub fn file_of(place: &str) -> &str {
        place.rsplit_once(':').map_or(place, |(file, _)| file)
    }

    /// What a tombstone keeps, for each file, so that no import brings a forgotten line back. One in
    /// 4,096 of all wordings has the same three digits, so they confirm no guess.
    pub fn marks(&self) -> impl Iterator<Item = String> {
        let wording: Vec<_> = words::split(&self.words, &[]).collect();
        let digits = sha256(wording.join(" "));
        self.files().map(move |file| format!("{}-{}", &sha256(file)[..3], &digits[..3]))
    }
}
