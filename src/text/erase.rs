//! Taking words and ids out of a text for good, in whatever shape the text holds them.
//!
//! Stored words get quoted, escaped, wrapped, shortened and made into ids. So an [`Eraser`] compares
//! only their letters and digits, and leaves [`FORGOTTEN`] in their place. [`recover`] goes the other
//! way, for whoever holds both an erased text and a stale copy of it.

use std::collections::HashMap;
use std::ops::Range;

use itertools::Itertools;
use unicode_normalization::UnicodeNormalization;

use super::terms::is_unspaced;
use super::{MASK, Splices, secrets};

/// What stands where words were erased. Unlike [`MASK`], it is plain text to YAML and in a link.
pub const FORGOTTEN: &str = "(forgotten)";
/// Fewer letters and digits than this occur everywhere.
pub const LEAST_LETTERS: usize = 4;
/// One word of this length is erased even inside a longer one, as in `-psecret123`.
const LEAST_INSIDE_A_WORD: usize = 8;
/// How the ids of records start, and the tags that are made of topics.
const ID_OPENINGS: [&str; 6] =
    ["pref-", "ret-", "sig-", "decision-", "brain/topic/", "brain/scope/"];

/// What is to be erased.
#[derive(Debug, Clone, Default)]
pub struct Eraser {
    words: Vec<Words>,
    /// Slugs, which count only where they stand as they are, each with its number.
    slugs: HashMap<String, usize>,
    /// Whether any credential goes too.
    takes_credentials: bool,
    /// An id has `forgotten` and a number in place of erased words, so that two ids stay two.
    next_number: usize,
}

#[derive(Debug, Clone)]
struct Words {
    given: String,
    letters: String,
    number: usize,
}

/// The letters and digits of a text in lower case, and where each byte of them came from.
struct Letters {
    text: String,
    offsets: Vec<u32>,
}

impl Letters {
    fn new(source: &str) -> Self {
        let mut letters = Self { text: String::new(), offsets: Vec::new() };
        let mut skip_to = 0;
        for (offset, c) in source.char_indices() {
            if c == '&'
                && ["&lt;", "&gt;"].iter().any(|entity| source[offset..].starts_with(entity))
            {
                skip_to = offset + "&lt;".len();
            } else if c.is_alphanumeric() && offset >= skip_to {
                if c.is_ascii() {
                    letters.text.push(c.to_ascii_lowercase());
                } else {
                    // Without accents, which one text may have joined to the letter and another apart.
                    letters
                        .text
                        .extend(c.to_lowercase().nfd().filter(|part| part.is_alphanumeric()));
                }
                letters.offsets.resize(letters.text.len(), offset as u32);
            }
        }
        letters
    }

    /// The part of `source` that a part of the letters came from.
    fn span(&self, source: &str, part: Range<usize>) -> Range<usize> {
        self.offsets[part.start] as usize
            ..source.ceil_char_boundary(self.offsets[part.end - 1] as usize + 1)
    }
}

/// The letters and digits of `text`, in lower case.
pub fn letters(text: &str) -> String {
    Letters::new(text).text
}

impl Eraser {
    /// An eraser of nothing yet, whose numbers start at `first_number`.
    pub fn numbering_from(first_number: usize) -> Self {
        Self { next_number: first_number, ..Self::default() }
    }

    pub fn for_words(words: impl Iterator<Item = String>) -> Self {
        let mut eraser = Self::default();
        words.for_each(|words| eraser.add_words(&words));
        eraser
    }

    /// Adds `given`, unless it has too few letters.
    pub fn add_words(&mut self, given: &str) {
        let letters = letters(given);
        let is_enough = given.chars().filter(|c| c.is_alphanumeric()).count() >= LEAST_LETTERS
            || (given.trim().chars().count() > 1 && given.contains(is_unspaced));
        if is_enough && self.words.iter().all(|known| known.letters != letters) {
            self.words.push(Words {
                given: given.trim().to_owned(),
                letters,
                number: self.next_number,
            });
            self.next_number += 1;
        }
    }

    /// Adds a slug. It is erased inside an id, and elsewhere if it has several words or is a whole text.
    pub fn add_slug(&mut self, slug: &str) {
        self.slugs.entry(slug.to_owned()).or_insert(self.next_number);
        self.next_number += 1;
    }

    /// The same, and every credential too if `takes_credentials`.
    pub fn taking_credentials(&self, takes_credentials: bool) -> Self {
        Self { takes_credentials, ..self.clone() }
    }

    pub fn next_number(&self) -> usize {
        self.next_number
    }

    pub fn finds(&self, text: &str) -> bool {
        !self.matches(text).is_empty()
    }

    pub fn erase(&self, text: &str) -> String {
        self.erase_outside(text, &[])
    }

    /// Erases whatever does not touch one of the `kept` spans, which are in order.
    pub fn erase_outside(&self, text: &str, kept: &[Range<usize>]) -> String {
        let is_kept = |span: &Range<usize>| {
            kept.get(kept.partition_point(|kept| kept.end <= span.start))
                .is_some_and(|kept| kept.start < span.end)
        };
        let mut matches = self.matches(text);
        matches.retain(|(span, _)| !is_kept(span));
        matches.sort_unstable_by_key(|(span, _)| (span.start, usize::MAX - span.end));
        let joined = matches.into_iter().coalesce(|(first, number), next| {
            if next.0.start < first.end {
                Ok((first.start..first.end.max(next.0.end), number))
            } else {
                Err(((first, number), next))
            }
        });
        let mut splices = Splices::default();
        for (span, number) in joined {
            let mark = if is_in_id(text, span.start) {
                format!("forgotten{number}")
            } else {
                FORGOTTEN.to_owned()
            };
            splices.replace(span, mark);
        }
        splices.apply(text)
    }

    /// Each span to erase, with its number.
    fn matches(&self, text: &str) -> Vec<(Range<usize>, usize)> {
        let mut matches = self.slugs_in(text);
        if !self.words.is_empty() {
            let letters = Letters::new(text);
            matches.extend(self.words.iter().flat_map(|words| {
                words.spans_in(text, &letters).into_iter().map(|span| (span, words.number))
            }));
        }
        if self.takes_credentials {
            matches.extend(secrets::find(text).into_iter().map(|span| (span, self.next_number)));
        }
        matches.retain(|(span, _)| {
            !(text[..span.start].ends_with('(') && text[span.start - 1..].starts_with(FORGOTTEN))
        });
        matches
    }

    fn slugs_in(&self, text: &str) -> Vec<(Range<usize>, usize)> {
        let names = text
            .split(|c| !is_in_name(c))
            .filter(|name| !name.is_empty() && !self.slugs.is_empty());
        let found = names.flat_map(|name| {
            let start = name.as_ptr().addr() - text.as_ptr().addr();
            let is_id = is_in_id(text, start + name.len());
            // In `sig-2026-06-15-<topic>-<device>` a slug may start and end at any dash.
            let edges =
                name.match_indices('-').map(|(at, _)| at).take(if is_id { usize::MAX } else { 0 });
            let starts = [0].into_iter().chain(edges.clone().map(|at| at + 1));
            let parts = starts
                .cartesian_product(edges.chain([name.len()]).collect_vec())
                .filter(|(from, to)| from < to);
            parts.filter_map(move |(from, to)| {
                let number = self
                    .slugs
                    .get(&name[from..to])
                    .filter(|_| is_id || name.contains('-') || name == text)?;
                Some((start + from..start + to, *number))
            })
        });
        found.collect()
    }
}

impl Words {
    fn spans_in(&self, text: &str, letters: &Letters) -> Vec<Range<usize>> {
        let is_edge =
            |outside: Option<char>| outside.is_none_or(|c| !c.is_alphanumeric() || is_unspaced(c));
        let starts_a_word = |span: &Range<usize>| is_edge(text[..span.start].chars().next_back());
        let is_anywhere = self.letters.len() >= LEAST_INSIDE_A_WORD && !self.given.contains(' ');
        let whole = letters
            .text
            .match_indices(&self.letters)
            .map(|(at, found)| letters.span(text, at..at + found.len()));
        let whole = whole.filter(|span| {
            is_anywhere || (starts_a_word(span) && is_edge(text[span.end..].chars().next()))
        });
        // A title that was cut short ends in the first of the words.
        let cut = text.match_indices('…').filter_map(|(at, _)| {
            let end = letters.offsets.partition_point(|offset| (*offset as usize) < at);
            let mut lengths = (LEAST_LETTERS..self.letters.len().min(end + 1)).rev();
            let length = lengths.find(|length| {
                letters.text.as_bytes()[..end].ends_with(&self.letters.as_bytes()[..*length])
            })?;
            Some(letters.span(text, end - length..end)).filter(starts_a_word)
        });
        whole.map(|span| self.with_signs(text, span)).chain(cut).collect()
    }

    /// `span` with the signs that the words start and end in, where the text has them too. Quotes and
    /// brackets may be the file's own.
    fn with_signs(&self, text: &str, span: Range<usize>) -> Range<usize> {
        let is_sign = |c: char| !c.is_alphanumeric() && !"\"'[]|\n".contains(c);
        let leading =
            &self.given[..self.given.len() - self.given.trim_start_matches(is_sign).len()];
        let trailing = &self.given[self.given.trim_end_matches(is_sign).len()..];
        if is_in_id(text, span.start) {
            return span;
        }
        let start = text[..span.start].strip_suffix(leading).map_or(span.start, str::len);
        start..span.end + if text[span.end..].starts_with(trailing) { trailing.len() } else { 0 }
    }
}

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || c == '-'
}

/// Whether the name that goes on at `at` is a record's id, or a tag of ours.
fn is_in_id(text: &str, at: usize) -> bool {
    let before = &text[text.floor_char_boundary(at.saturating_sub(300))..at];
    let name = before.trim_end_matches(is_in_name).len();
    ID_OPENINGS.iter().any(|opening| {
        before[name..].starts_with(opening)
            || (opening.ends_with('/') && before[..name].ends_with(opening))
    })
}

/// The words that `stale` has where `erased` has [`FORGOTTEN`]. `None` if they are not the same text
/// but for that and for masks.
pub fn recover<'s>(erased: &str, stale: &'s str) -> Option<Vec<&'s str>> {
    let gaps = erased.match_indices(FORGOTTEN).merge(erased.match_indices(MASK)).collect_vec();
    let mut rest = stale.strip_prefix(&erased[..gaps.first()?.0])?;
    let mut words = Vec::new();
    for (index, (at, gap)) in gaps.iter().enumerate() {
        let next = gaps.get(index + 1);
        let literal = &erased[at + gap.len()..next.map_or(erased.len(), |(at, _)| *at)];
        let (filling, behind) = if next.is_some() {
            rest.split_once(literal)?
        } else {
            (rest.strip_suffix(literal)?, "")
        };
        words.extend((*gap == FORGOTTEN && filling != FORGOTTEN).then_some(filling));
        rest = behind;
    }
    Some(words)
}
