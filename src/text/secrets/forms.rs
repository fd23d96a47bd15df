//! The `secrets` policy as types, and the search for all of its forms.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::OnceLock;

use regex::bytes::{Captures, Match, Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::name::{Name, Tails};
use super::{named, tokens, value};

#[derive(Debug, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Params {
    /// The endings of names whose value is a password, and so may be a plain word. Case and
    /// separators do not count, but an ending that starts with `_` must be a word of its own.
    pub passwords: Vec<String>,
    /// The endings of the other names of secrets.
    pub names: Vec<String>,
    /// The endings of names whose value is a secret only if it looks random.
    pub weak_names: Vec<String>,
    /// Words that may follow such an ending, as in `SECRET_KEY_BASE`.
    pub trailers: Vec<String>,
    /// Words that make the ending behind them harmless, as in `public_key`.
    pub harmless_leads: Vec<String>,
    /// Values that are no secret, as in `password: required`.
    pub plain_words: Vec<String>,
    /// The first or last word of a value that is a variable or a type, as in `cfg.pw`.
    pub code_words: Vec<String>,
    /// How vendors' tokens start. A long run of letters and digits must follow.
    pub prefixes: Vec<String>,
    #[serde(skip)]
    pub(super) tails: Tails,
}

/// A form of secret that takes a regular expression.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Pattern {
    /// Its groups whose names start with `secret` are masked, or else its whole match. If it has a
    /// group `name`, that must be the name of a secret. `\w` and the like are ASCII, unless it starts
    /// with `(?u)`.
    pub regex: String,
    /// The regex is tried only on a text that holds one of these, in any letter case. Compiling it
    /// takes longer than most commands do.
    #[serde(default)]
    pub hints: Vec<String>,
    /// It is tried only on a text that has a word of at least this many bytes.
    #[serde(default)]
    pub least_word: usize,
    /// Whether a match must also mix letters and digits.
    #[serde(default)]
    pub is_random: bool,
    #[serde(skip)]
    compiled: OnceLock<Option<Regex>>,
}

impl Pattern {
    /// Without Unicode's classes, a regex compiles some ten times as fast.
    pub fn compile(&self) -> Result<Regex, regex::Error> {
        RegexBuilder::new(&self.regex).unicode(false).build()
    }
}

/// One set of forms: the built-in ones, or those under a machine's overrides.
#[derive(Debug)]
pub struct Forms {
    params: Params,
    patterns: Vec<Pattern>,
}

impl Hash for Forms {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.params.hash(hasher);
        for Pattern { regex, hints, least_word, is_random, .. } in &self.patterns {
            (regex, hints, least_word, is_random).hash(hasher);
        }
    }
}

impl Forms {
    pub fn new(mut params: Params, mut patterns: Vec<Pattern>) -> Self {
        params.prefixes.retain(|prefix| !prefix.is_empty());
        params.prefixes.sort_unstable();
        for endings in [&mut params.passwords, &mut params.names, &mut params.weak_names] {
            endings.iter_mut().for_each(|ending| *ending = Name::ending(ending));
        }
        params.tails = Tails::new(&params);
        let hints = patterns.iter_mut().flat_map(|pattern| &mut pattern.hints);
        hints.for_each(|hint| hint.make_ascii_lowercase());
        Self { params, patterns }
    }

    pub(super) fn built_in() -> Self {
        #[derive(Deserialize)]
        struct File {
            params: Params,
            tables: Tables,
        }
        #[derive(Deserialize)]
        struct Tables {
            patterns: BTreeMap<String, Pattern>,
        }
        let json = include_str!(concat!(env!("OUT_DIR"), "/secrets.json"));
        let File { params, tables } = serde_json::from_str(json).expect("a tested policy");
        Self::new(params, tables.patterns.into_values().collect())
    }

    pub(super) fn find(&self, text: &str) -> Vec<Range<usize>> {
        let params = &self.params;
        let named::Found { mut spans, has_name } = named::find(params, text);
        spans.extend(tokens::find(params, text));

        let lower = text.to_ascii_lowercase();
        let longest = text.split_ascii_whitespace().map(str::len).max().unwrap_or(0);
        let may_match = |pattern: &&Pattern| {
            pattern.least_word <= longest
                && (pattern.hints.is_empty()
                    || pattern.hints.iter().any(|hint| lower.contains(hint)))
                && (has_name || !pattern.regex.contains("(?<name>"))
        };
        for pattern in self.patterns.iter().filter(may_match) {
            let Some(regex) = pattern.compiled.get_or_init(|| pattern.compile().ok()) else {
                continue;
            };
            let mut from = 0;
            while from < text.len()
                && let Some(found) = regex.captures_at(text.as_bytes(), from)
            {
                let secret = self.secret_in(text, regex, &found);
                let secret =
                    secret.filter(|span| !pattern.is_random || value::mixes(&text[span.clone()]));
                // What was taken for a value may be the next name, as in a row of a table.
                let read =
                    found.name("name").filter(|_| secret.is_none()).unwrap_or(found.get_match());
                from = read.end().max(from + 1);
                spans.extend(secret);
            }
        }
        spans
    }

    /// The part of a match to mask. A variable or a placeholder in a secret's place stays.
    fn secret_in(&self, text: &str, regex: &Regex, found: &Captures<'_>) -> Option<Range<usize>> {
        let span = |part: Match<'_>| {
            text.floor_char_boundary(part.start())..text.ceil_char_boundary(part.end())
        };
        if let Some(name) = found.name("name") {
            Name::new(&self.params, &text[span(name)]).filter(|name| name.is_sure())?;
        }
        let mut groups = regex.capture_names().flatten().filter(|name| name.starts_with("secret"));
        match groups.find_map(|name| found.name(name)).map(span) {
            Some(secret) => {
                (!value::is_harmless(&self.params, &text[secret.clone()])).then_some(secret)
            }
            None => Some(span(found.get_match())).filter(|whole| !whole.is_empty()),
        }
    }
}
