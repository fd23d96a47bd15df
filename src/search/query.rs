//! Parsing what was typed into a [`Query`].
//!
//! Only double quotes mean anything; `AND`, `*` and `-` are text. A query has [`Needle`]s, which
//! are its terms, and [`Literal`]s such as `src/lib.rs`, which count extra where they stand as
//! typed. It gives the index an FTS5 expression, and the scorer both lists.

use chrono::NaiveDate;
use itertools::Itertools;

use super::dates::Dates;
use super::policy::DateWords;
use crate::brain::index;
use crate::brain::scope;
use crate::error::{Error, Result};
use crate::text::terms::{Cutter, Shape, is_unspaced};
use crate::text::words;

/// The longest query that is accepted.
pub const MAX_CHARS: usize = 2000;
/// Terms past this many are dropped, as when a whole prompt is the query.
const MAX_TERMS: usize = 64;

/// One term to look for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Needle {
    pub text: String,
    /// Set for a lone character of a script without spaces, such as Chinese. Such text is indexed
    /// in pairs of characters, so the needle must match the pairs that it starts.
    is_prefix: bool,
    /// Whether it is part of a date, as "May" is in "the trip in May".
    pub is_of_date: bool,
}

impl Needle {
    pub fn matches(&self, term: &str) -> bool {
        if self.is_prefix { term.starts_with(&self.text) } else { term == self.text }
    }

    /// Where each term that it matches starts in `terms`, which are as [`index::Terms`] has them.
    pub fn starts_in(&self, terms: &str) -> impl Iterator<Item = usize> {
        // By bytes, since a word of marks alone makes an empty needle, which is found inside characters too.
        let terms = terms.as_bytes();
        memchr::memmem::find_iter(terms, &self.text).filter(|&start| {
            matches!(terms[..start].last(), None | Some(b' ' | b'\n'))
                && (self.is_prefix || terms[start + self.text.len()..].starts_with(b" "))
        })
    }

    /// The needle in FTS5's syntax.
    pub fn expression(&self) -> String {
        format!("\"{}\"{}", self.text, if self.is_prefix { "*" } else { "" })
    }
}

/// A word with punctuation in it, or in capitals, which counts most where it stands as typed.
#[derive(Debug)]
pub struct Literal {
    pub text: String,
    pub is_case_sensitive: bool,
    pub expression: String,
    /// Its terms, with a space between them.
    pub terms: String,
}

/// What a search looks for.
#[derive(Debug, Default)]
pub struct Query {
    /// Each term once, in the order typed.
    pub needles: Vec<Needle>,
    pub literals: Vec<Literal>,
    pub dates: Dates,
    /// The expressions of the phrases in quotes, which a page must hold.
    required: Vec<String>,
    /// The length of what was typed, in bytes.
    pub length: usize,
    /// What was typed, as it is compared with a name.
    as_name: String,
    /// The FTS5 phrase of all that was typed.
    whole: Option<String>,
}

impl Query {
    /// Fails if `typed` is blank or too long. Stop words are dropped, unless there are no others.
    pub fn parse(typed: &str, stop_words: &[String], cutter: &mut Cutter) -> Result<Self> {
        if typed.trim().is_empty() || typed.chars().count() > MAX_CHARS {
            return Err(Error::invalid(format!("a query has from 1 to {MAX_CHARS} characters")));
        }
        let required = quoted(typed).filter_map(|text| phrase(text, cutter)).collect();
        let mut query = Self {
            required,
            length: words::fold(bare(typed.trim())).len().max(1),
            as_name: as_name(typed),
            whole: phrase(typed, cutter),
            ..Self::default()
        };
        let mut stopped = Vec::new();
        let mut follows_pair = false;
        // `IT` among lower-case words is a name and not a stop word. In a sentence that is all
        // capitals, they tell nothing.
        let has_lower_case = typed.contains(char::is_lowercase) || !typed.trim().contains(' ');
        cutter.cut(typed, |term| {
            let word = &typed[term.span];
            let is_stop = stop_words.iter().any(|stop| words::same(word, stop));
            let capitals = index::capitals(word).filter(|_| is_stop && has_lower_case);
            let list =
                if is_stop && capitals.is_none() { &mut stopped } else { &mut query.needles };
            let needle = Needle {
                text: term.text.to_owned(),
                is_prefix: term.shape == Shape::Tail,
                is_of_date: false,
            };
            // The last character of an unspaced run is in the pair before it already.
            let is_covered = follows_pair && needle.is_prefix;
            if !is_covered && !list.contains(&needle) && list.len() < MAX_TERMS {
                list.push(needle);
                query.literals.extend(capitals.map(|extra| Literal {
                    text: word.to_owned(),
                    is_case_sensitive: true,
                    expression: format!("\"{extra}\""),
                    terms: term.text.to_owned(),
                }));
            }
            follows_pair = term.shape == Shape::Pair;
        });
        if query.needles.is_empty() {
            query.needles = stopped;
        }
        let compounds = typed.split_whitespace().filter_map(compound).take(MAX_TERMS);
        query.literals.extend(compounds.filter_map(|word| {
            let mut terms = Vec::new();
            cutter.cut(word, |term| terms.push(term.text.to_owned()));
            Some(Literal {
                text: words::fold(word),
                terms: terms.join(" "),
                is_case_sensitive: false,
                expression: phrase(word, cutter)?,
            })
        }));
        Ok(query)
    }

    /// Reads the dates in what was `typed`. Words in quotes are only words.
    pub fn read_dates(&mut self, typed: &str, known: &DateWords, today: NaiveDate) {
        let unquoted =
            quoted(typed).fold(typed.to_owned(), |rest, phrase| rest.replacen(phrase, " ", 1));
        self.dates = Dates::read(&unquoted.split_whitespace().collect_vec(), known, today);
        // "after 2026-05-03" does not ask for the page that has that very date.
        if !self.dates.can_be_in_a_name() {
            self.literals
                .retain(|literal| !self.dates.words.iter().any(|word| bare(word) == literal.text));
        }
        Cutter::default().cut(&self.dates.words.join(" "), |term| {
            self.needles
                .iter_mut()
                .for_each(|needle| needle.is_of_date |= needle.text == term.text);
        });
    }

    /// Whether `text` holds every phrase in quotes.
    pub fn has_its_phrases(&self, text: &str) -> bool {
        let whole = || phrase(text, &mut Cutter::default()).unwrap_or_default();
        self.required.iter().all(|required| whole().contains(required))
    }

    /// The FTS5 expression for the pages that hold any of the terms. `None` if there is no term.
    pub fn expression(&self) -> Option<String> {
        self.expression_of(|_| true)
    }

    /// Like [`Self::expression`], with only the needles whose places are wanted.
    pub fn expression_of(&self, is_wanted: impl Fn(usize) -> bool) -> Option<String> {
        let needles = self.needles.iter().enumerate().filter(|(place, _)| is_wanted(*place));
        let literals = self.literals.iter().map(|literal| literal.expression.clone());
        let any: Vec<_> = needles.map(|(_, needle)| needle.expression()).chain(literals).collect();
        (!any.is_empty()).then(|| any.join(" OR "))
    }

    /// The FTS5 expression for the pages that have the whole query in a name.
    pub fn names_expression(&self) -> Option<String> {
        self.whole.as_ref().map(|whole| format!("names : ({whole})"))
    }

    /// Whether the query is `name`, but for case and the signs between words.
    pub fn is(&self, name: &str) -> bool {
        as_name(name) == self.as_name
    }

    /// `expression`, narrowed to the pages that hold every quoted phrase. `None` if nothing is
    /// quoted.
    pub fn narrowed(&self, expression: &str) -> Option<String> {
        (!self.required.is_empty())
            .then(|| format!("({expression}) AND {}", self.required.join(" AND ")))
    }
}

/// The FTS5 phrase that matches the words of `text` in a row, if it has any. A term never holds a
/// quote, so nothing needs escaping.
pub fn phrase(text: &str, cutter: &mut Cutter) -> Option<String> {
    let mut terms = Vec::new();
    cutter.cut(text, |term| {
        terms.push(
            Needle {
                text: term.text.to_owned(),
                is_prefix: term.shape == Shape::Tail,
                is_of_date: false,
            }
            .expression(),
        );
    });
    (!terms.is_empty()).then(|| terms.join(" + "))
}

/// The phrases in quotes. A quote opens one only before a word and closes one only after a word, so
/// `27"inch` is text.
fn quoted(typed: &str) -> impl Iterator<Item = &str> {
    let mut open = None;
    typed.match_indices(['"', '“', '”']).filter_map(move |(at, quote)| {
        let before = &typed[..at];
        let after = &typed[at + quote.len()..];
        match open {
            None if !before.ends_with(char::is_alphanumeric) => open = Some(at + quote.len()),
            Some(start) if !after.starts_with(char::is_alphanumeric) => {
                return open.take().map(|_| &typed[start..at]);
            }
            _ => {}
        }
        None
    })
}

fn as_name(text: &str) -> String {
    words::fold(scope::without_extension(bare(text.trim())))
        .split([' ', '-', '_'])
        .filter(|word| !word.is_empty())
        .join(" ")
}

/// `text` without the punctuation of the sentence around it.
fn bare(text: &str) -> &str {
    text.trim_start_matches(['"', '“', '\'', '('])
        .trim_end_matches(|c| "\"”'),.;:!?。？".contains(c))
}

/// The bare word, if it still has punctuation or is of an unspaced script.
fn compound(word: &str) -> Option<&str> {
    let word = bare(word);
    let is_telling = |c: char| is_unspaced(c) || !(c.is_alphanumeric() || "'’".contains(c));
    word.contains(is_telling).then_some(word)
}
