//! What a rule forbids, and which files it is about.
//!
//! A [`Check`] comes with `teach`, feedback or `enforce`, and is kept in the frontmatter of the signal
//! and of the rule. The guard holds each tool call against it.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::lenient;
use crate::error::{Error, Result};
use crate::text::pattern::{self, command, path};
use crate::text::{self, Flaw, frontmatter, line};

/// How many patterns of one kind a rule may have, and how long one may be.
const MAX_PATTERNS: usize = 32;
const MAX_CHARS: usize = 512;
/// The frontmatter keys, in the order of the fields.
pub(super) const KEYS: [&str; 5] = [
    "o2b_forbid_command",
    "o2b_forbid_path",
    "o2b_forbid_text",
    "o2b_applies_to",
    "o2b_check_mode",
];

// The patterns of one rule. A doc comment here would become the help of the verbs that take them.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::Args)]
#[serde(default)]
pub struct Check {
    /// A command that breaks the rule, such as "git push --force"
    #[arg(long, value_name = "PATTERN", allow_hyphen_values = true)]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub forbid_command: Vec<String>,
    /// Files that must not be written, as in a .gitignore
    #[arg(long, value_name = "GLOB")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub forbid_path: Vec<String>,
    /// Text that no edit may add
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub forbid_text: Vec<String>,
    /// The files that the rule is about: it is shown when one is touched, and its text is forbidden only there
    #[arg(long, value_name = "GLOB")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub applies_to: Vec<String>,
    /// What a match leads to; by default, remind
    #[arg(skip)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<Mode>,
}

// What becomes of a call that a check matches, mildest first.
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
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Mode {
    /// It only counts as evidence.
    Observe,
    /// The call is stopped once, with the rule's words.
    #[default]
    Remind,
    /// The user is asked.
    Ask,
    /// The call is refused.
    Deny,
}

impl Mode {
    /// Whether it could lock an agent out, and so holds only where the operator has approved it.
    pub fn needs_approval(self) -> bool {
        self >= Self::Ask
    }
}

/// A pattern that can never match: the field that it is in, its place there, and why.
#[derive(Debug)]
pub struct BadPattern {
    pub field: &'static str,
    pub index: usize,
    pub message: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Keys {
    #[serde(deserialize_with = "lenient::links")]
    o2b_forbid_command: Vec<String>,
    #[serde(deserialize_with = "lenient::links")]
    o2b_forbid_path: Vec<String>,
    #[serde(deserialize_with = "lenient::links")]
    o2b_forbid_text: Vec<String>,
    #[serde(deserialize_with = "lenient::links")]
    o2b_applies_to: Vec<String>,
    #[serde(deserialize_with = "lenient::optional")]
    o2b_check_mode: Option<Mode>,
}

impl Check {
    /// The check in the frontmatter of a record.
    pub(super) fn read(record: &str) -> Result<Self, Flaw> {
        // Most have none, and are spared a second parse.
        if !KEYS.iter().any(|key| record.contains(key)) {
            return Ok(Self::default());
        }
        let keys: Keys = frontmatter::read(record)?;
        Ok(Self {
            forbid_command: keys.o2b_forbid_command,
            forbid_path: keys.o2b_forbid_path,
            forbid_text: keys.o2b_forbid_text,
            applies_to: keys.o2b_applies_to,
            mode: keys.o2b_check_mode,
        })
    }

    /// Its frontmatter, with null for each key that it does not need.
    pub(super) fn entries(&self) -> impl Iterator<Item = (&'static str, Value)> + use<> {
        let lists = self.lists().map(|(_, list)| json!(Some(list).filter(|list| !list.is_empty())));
        KEYS.into_iter().zip(lists.into_iter().chain([json!(self.mode)]))
    }

    fn lists(&self) -> [(&'static str, &Vec<String>); 4] {
        [
            ("forbid_command", &self.forbid_command),
            ("forbid_path", &self.forbid_path),
            ("forbid_text", &self.forbid_text),
            ("applies_to", &self.applies_to),
        ]
    }

    /// A check with what `merge` makes of each pair of lists.
    fn merged(&self, other: &Self, merge: impl Fn(&[String], &[String]) -> Vec<String>) -> Self {
        Self {
            forbid_command: merge(&self.forbid_command, &other.forbid_command),
            forbid_path: merge(&self.forbid_path, &other.forbid_path),
            forbid_text: merge(&self.forbid_text, &other.forbid_text),
            applies_to: merge(&self.applies_to, &other.applies_to),
            mode: other.mode.or(self.mode),
        }
    }

    /// With the patterns of `other` added. A list with an exception goes in front, where that lifts nothing.
    pub fn and(&self, other: &Self) -> Self {
        let both = self.merged(other, |own, others| {
            let mut all =
                own.iter().chain(others).unique().take(MAX_PATTERNS).cloned().collect_vec();
            if others.iter().any(|pattern| pattern.starts_with('!')) {
                all.rotate_left(own.iter().unique().take(MAX_PATTERNS).count());
            }
            all
        });
        Self { mode: self.mode, ..both }
    }

    /// With each kind of pattern that `other` has in place of its own.
    pub fn overlaid(&self, other: &Self) -> Self {
        self.merged(other, |own, others| if others.is_empty() { own } else { others }.to_vec())
    }

    /// Only its files, and nothing that it forbids.
    pub fn switched_off(&self) -> Self {
        Self { applies_to: self.applies_to.clone(), ..Self::default() }
    }

    /// The check as it may be stored. Refuses a pattern that could never match.
    pub fn accepted(&self) -> Result<Self> {
        let check = self.merged(self, |given, _| {
            given.iter().filter(|pattern| !pattern.trim().is_empty()).unique().cloned().collect()
        });
        match check.bad_patterns().next() {
            Some(bad) => Err(Error::invalid(format!("{}: {}", bad.field, bad.message))
                .help("mend the pattern; nothing was written")),
            None => Ok(check),
        }
    }

    pub fn bad_patterns(&self) -> impl Iterator<Item = BadPattern> + use<> {
        let checks = [command::check, path::check, pattern::text::check, path::check];
        let found = self.lists().into_iter().zip(checks).flat_map(|((field, list), check)| {
            list.iter().enumerate().filter_map(move |(index, pattern)| {
                let is_lone_exception =
                    field != "forbid_text" && list.iter().all(|other| other.starts_with('!'));
                let message = if is_lone_exception {
                    format!(
                        "`{}` is an exception, and must follow a pattern",
                        line::single(pattern)
                    )
                } else {
                    fault(pattern, index, check)?
                };
                Some(BadPattern { field, index, message })
            })
        });
        found.collect_vec().into_iter()
    }

    pub fn mode(&self) -> Mode {
        self.mode.unwrap_or_default()
    }

    pub fn forbids_anything(&self) -> bool {
        !(self.forbid_command.is_empty()
            && self.forbid_path.is_empty()
            && self.forbid_text.is_empty())
    }

    pub fn is_scoped(&self) -> bool {
        !self.applies_to.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        !self.forbids_anything() && !self.is_scoped()
    }

    /// What it forbids, such as "running `npm`; writing `dist/`".
    pub fn in_words(&self) -> String {
        let place = if self.is_scoped() {
            format!(" in {}", listed(&self.applies_to))
        } else {
            String::new()
        };
        let kinds = [
            ("running", &self.forbid_command, ""),
            ("writing", &self.forbid_path, ""),
            ("adding", &self.forbid_text, &place),
        ];
        let given = kinds.into_iter().filter(|(_, patterns, _)| !patterns.is_empty());
        given
            .map(|(verb, patterns, place)| format!("{verb} {}{place}", listed(patterns)))
            .join("; ")
    }

    /// The options that would set it on a command line.
    pub fn as_options(&self) -> String {
        let options = self.lists().into_iter().flat_map(|(field, patterns)| {
            patterns.iter().map(move |pattern| {
                format!("--{} {}", field.replace('_', "-"), line::shell_word(pattern))
            })
        });
        options.collect_vec().join(" ")
    }
}

/// Such as "`a`, `b`".
pub fn listed(patterns: &[String]) -> String {
    patterns.iter().map(|pattern| format!("`{pattern}`")).join(", ")
}

/// Why the pattern at `index` of its list cannot be used, if it cannot.
fn fault(pattern: &str, index: usize, check: fn(&str) -> Result<(), Flaw>) -> Option<String> {
    let shown = line::brief(&text::redact(pattern), 80);
    if index >= MAX_PATTERNS || pattern.chars().count() > MAX_CHARS {
        Some(format!("a rule takes {MAX_PATTERNS} such patterns, of {MAX_CHARS} characters each"))
    } else if text::redact(pattern).contains(text::MASK) {
        Some(format!(
            "`{shown}` holds what looks like a secret, which is never stored; describe its shape"
        ))
    } else if pattern.contains('\n') || line::visible(pattern) != pattern {
        Some(format!("`{shown}` holds a line break or a hidden character"))
    } else {
        let flaw = check(pattern).err()?;
        Some(format!("`{shown}`, at column {}: {}", flaw.column, flaw.message))
    }
}
