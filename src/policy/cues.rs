//! Cue words as policy data: named lists of phrases, and finding them in a sentence.
//!
//! A policy with a table of [`Cue`] rows loads them into [`Cues`]. The ids of those that a sentence has
//! become facts, and the policy's rules say what they mean. Hooks do this at every prompt, which is why
//! a phrase is a row of words and no regular expression: it takes no time to compile.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Policy, Problem, ProblemCode, Row, RowProblem};
use crate::text::sentences::BREAK;
use crate::text::{terms, words};

/// How deep cues may name one another. This limit is what ends a cycle.
const MAX_DEPTH: usize = 4;
/// The most words that `...` stands for.
const MAX_GAP: usize = 8;

/// Words that tell what kind of sentence it is. Policy rules know it by its id.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cue {
    /// A sentence has the cue if it has any of these [phrases](learning-unasked.md#cue-words).
    pub phrases: Vec<String>,
}

impl Row for Cue {
    const TABLE: &'static str = "cues";

    fn problems(&self) -> Vec<RowProblem> {
        let unfit = self.phrases.iter().positions(|phrase| {
            phrase.trim().is_empty()
                || words::fold(phrase).replace("...", "")
                    != phrase.replace("...", "").replace(['\'', '’', '.'], "")
        });
        let problems = unfit.map(|index| RowProblem {
            path: vec!["phrases".to_owned(), index.to_string()],
            message: "no sentence has this phrase".to_owned(),
            help: "write its words in lower case, without apostrophes or full stops".to_owned(),
        });
        problems.collect()
    }
}

/// A problem for each `@name` in a phrase that is no cue's id.
pub fn unknown_names(policy: &Policy) -> Vec<Problem> {
    let rows = policy.rows::<Cue>();
    let ids = || rows.iter().map(|(id, _)| id.as_str());
    let mut problems = Vec::new();
    for (entry, (_, cue)) in policy.table(Cue::TABLE).zip(&rows) {
        let choices = cue.phrases.iter().flat_map(|phrase| phrase.split([' ', '|', '?']));
        let names = choices.filter_map(|choice| choice.strip_prefix('@'));
        problems.extend(names.filter(|name| !ids().contains(name)).map(|name| {
            let message = format!("there is no cue `{name}`");
            Problem::new(ProblemCode::BadRow, &entry.place, message, words::suggest(name, ids()))
                .spanning(entry.place.key_span())
        }));
    }
    problems
}

/// The cues of one policy, each with its phrases.
#[derive(Debug)]
pub struct Cues(Vec<(String, Vec<Vec<Part>>)>);

/// What stands between two spaces of a phrase.
#[derive(Debug)]
enum Part {
    ClauseStart,
    ClauseEnd,
    Gap,
    Word {
        /// Most choices are plain words. They stay as written, such as `use|prefer`, since a hook would
        /// take longer to set them apart than to search them.
        written: String,
        choices: Vec<Choice>,
        is_optional: bool,
    },
}

/// A choice that is more than a plain word.
#[derive(Debug)]
enum Choice {
    Any,
    Prefix(String),
    Suffix(String),
    /// In a script without spaces, a "word" is a whole run of letters.
    Within(String),
    /// The cue at this index.
    Cue(usize),
}

impl Cues {
    pub fn load(policy: &Policy) -> Self {
        let rows = policy.rows::<Cue>();
        let index_of = |name: &str| rows.iter().position(|(id, _)| id == name);
        let parse = |phrase: &String| {
            phrase.split_whitespace().map(|part| Part::parse(part, &index_of)).collect()
        };
        let cues =
            rows.iter().map(|(id, cue)| (id.clone(), cue.phrases.iter().map(parse).collect()));
        Self(cues.collect())
    }

    /// The ids of the cues that stand anywhere among `words`.
    pub fn anywhere(&self, words: &[String]) -> Vec<String> {
        self.starting_at(words, &(0..words.len()).collect_vec())
    }

    /// The ids of the cues that begin at one of `starts`.
    pub fn starting_at(&self, words: &[String], starts: &[usize]) -> Vec<String> {
        let search = Search { cues: self, words };
        let found = self.0.iter().filter(|(_, phrases)| {
            let mut tries = phrases.iter().cartesian_product(starts);
            tries.any(|(phrase, &start)| search.matches(phrase, start, 0, &|_| true))
        });
        found.map(|(id, _)| id.clone()).collect()
    }
}

impl Part {
    fn parse(part: &str, index_of: &dyn Fn(&str) -> Option<usize>) -> Self {
        let choice = |written: &str| {
            Some(match written {
                "_" => Choice::Any,
                _ if written.starts_with('@') => Choice::Cue(index_of(&written[1..])?),
                _ if written.starts_with('*') => Choice::Suffix(written[1..].to_owned()),
                _ if written.ends_with('*') => {
                    Choice::Prefix(written.trim_end_matches('*').to_owned())
                }
                _ if !written.is_ascii() && written.contains(terms::is_unspaced) => {
                    Choice::Within(written.to_owned())
                }
                _ => return None,
            })
        };
        match part {
            "^" => Self::ClauseStart,
            "$" => Self::ClauseEnd,
            "..." => Self::Gap,
            _ => {
                let written = part.trim_end_matches('?');
                let is_plain =
                    written.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'|');
                Self::Word {
                    written: written.to_owned(),
                    choices: if is_plain {
                        Vec::new()
                    } else {
                        written.split('|').filter_map(choice).collect()
                    },
                    is_optional: part.ends_with('?'),
                }
            }
        }
    }
}

/// The matching of phrases against one sentence.
struct Search<'s> {
    cues: &'s Cues,
    words: &'s [String],
}

impl Search<'_> {
    /// Whether `parts` match from the word `at` to some end that `goes_on` accepts.
    fn matches(
        &self,
        parts: &[Part],
        at: usize,
        depth: usize,
        goes_on: &dyn Fn(usize) -> bool,
    ) -> bool {
        let Some((part, rest)) = parts.split_first() else { return goes_on(at) };
        let rest_from = |next| self.matches(rest, next, depth, goes_on);
        let word = self.words.get(at).map(String::as_str);
        match part {
            Part::ClauseStart => (at == 0 || self.words[at - 1] == BREAK) && rest_from(at),
            Part::ClauseEnd => word.is_none_or(|word| word == BREAK) && rest_from(at),
            Part::Gap => {
                let clause =
                    self.words[at..].iter().take(MAX_GAP).take_while(|word| *word != BREAK);
                (at..=at + clause.count()).any(rest_from)
            }
            Part::Word { written, choices, is_optional } => {
                let is_plain_choice = |word: &str| {
                    written
                        .as_bytes()
                        .split(|byte| *byte == b'|')
                        .any(|choice| choice == word.as_bytes())
                };
                let fits = |choice: &Choice, word: &str| match choice {
                    Choice::Any => word != BREAK && rest_from(at + 1),
                    Choice::Prefix(start) => word.starts_with(start) && rest_from(at + 1),
                    Choice::Suffix(end) => {
                        word.len() > end.len() + 1 && word.ends_with(end) && rest_from(at + 1)
                    }
                    Choice::Within(letters) => word.contains(letters) && rest_from(at + 1),
                    Choice::Cue(index) => {
                        let mut phrases = self.cues.0[*index].1.iter();
                        depth < MAX_DEPTH
                            && phrases.any(|phrase| self.matches(phrase, at, depth + 1, &rest_from))
                    }
                };
                word.is_some_and(|word| {
                    (is_plain_choice(word) && rest_from(at + 1))
                        || choices.iter().any(|choice| fits(choice, word))
                }) || (*is_optional && rest_from(at))
            }
        }
    }
}
