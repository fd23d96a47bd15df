//! The full score of one page.
//!
//! A [`Scorer`] is made once for a query. For each page it adds up BM25 over the whole text, BM25
//! over the best passage, nearness in meaning, and bonuses for names, headings, phrases, dates and
//! literals. It works on the terms that the index keeps, and reads a page only for a literal or a snippet.

use std::cell::LazyCell;
use std::f64::consts::LN_2;
use std::ops::{Range, RangeInclusive};

use itertools::Itertools;

use super::nearness::{Near, Nearness};
use super::policy::Params;
use super::query::{Literal, Needle, Query};
use crate::brain::index::{Document, Index, Terms};
use crate::brain::page::{Kind, Page};
use crate::error::Result;

use crate::text::terms::Cutter;
use crate::text::{markdown, words};

/// A list or a table is cut into paragraphs of about this many terms.
const PARAGRAPH_TERMS: usize = 60;
/// The length of two paragraphs that is neither long nor short.
const PASSAGE_TERMS: f64 = 60.0;
/// How many terms may stand between two words of a phrase, since stop words are not asked for.
const PHRASE_GAP: usize = 2;
/// The most that the words of a date count for as words, beside the rest of the query.
const DATE_WORDS_SHARE: f64 = 0.1;
/// The likeness of a passage to a query on another subject, and to one whose words it all has.
const LIKENESS_BY_CHANCE: f64 = 0.3;
const LIKENESS_BY_WORDS: f64 = 0.7;
/// In a vault of fewer pages than this, that all have a word does not show it to be common.
const FEW_PAGES: f64 = 20.0;

/// Scores pages against one query.
pub struct Scorer<'a> {
    query: &'a Query,
    params: &'a Params,
    /// How rare each of the query's needles is in the vault, in the query's order.
    needle_rarities: Vec<f64>,
    /// The same from 0 to 1, where 1 is a word of one page.
    needle_rarenesses: Vec<f64>,
    literal_rarities: Vec<f64>,
    mean_length: f64,
    /// With what each of the query's tokens counts for.
    meaning: Option<(&'a Nearness<'a>, Vec<f64>)>,
}

/// What a page is scored by.
pub struct Subject<'t> {
    pub terms: &'t Terms,
    pub kind: Kind,
    /// How well its date agrees with one in the query, from 0 to 1.
    pub date_fit: f64,
    pub near: Option<Near>,
}

/// How well one page answers the query, before the policy's weight.
#[derive(Debug)]
pub struct Score {
    /// The named parts, which add up to the score.
    pub parts: [(&'static str, f64); 9],
    pub bearing: Bearing,
    /// The lines of its best passage that have words of the query.
    lines: Option<RangeInclusive<usize>>,
    /// The passage to show, if its words are a poor guide.
    near: Option<Range<usize>>,
}

impl Score {
    /// Whether its text has any word of the query.
    pub fn has_words(&self) -> bool {
        self.lines.is_some()
    }
}

/// How much of the query a page has in its best passage and in its names.
#[derive(Debug, Clone, Copy)]
pub struct Bearing {
    pub words: usize,
    /// Each of those words counts from 0 to 1, by how few pages have it, and half as much again in a name.
    pub rare_words: f64,
}

/// The needles that a page has, by their places in the query.
struct Held {
    in_passage: Vec<usize>,
    in_names: Vec<usize>,
}

/// One place in the page where a needle stands.
struct Occurrence {
    needle: usize,
    /// How many terms of the page come before this one.
    position: usize,
    line: usize,
}

#[derive(Default)]
struct Paragraph {
    length: usize,
    /// Which of the page's hits are in this paragraph.
    hits: Range<usize>,
}

impl<'a> Scorer<'a> {
    /// Asks the index how rare each term is, so that scoring a page needs no index.
    pub fn new(query: &'a Query, params: &'a Params, index: &Index) -> Result<Self> {
        let summary = index.summary()?;
        let pages = f64::from(summary.pages);
        let rarity = |holders: &u32| ((pages + 1.0) / (f64::from(*holders) + 0.5)).ln();
        let rareness = |holders: &u32| 1.0 - f64::from(*holders).max(1.0).log(pages + FEW_PAGES);
        let needles: Vec<_> =
            query.needles.iter().map(|needle| index.count(&needle.expression())).try_collect()?;
        let literals: Vec<_> =
            query.literals.iter().map(|literal| index.count(&literal.expression)).try_collect()?;

        let mut needle_rarities = needles.iter().map(rarity).collect_vec();
        // A note of the day asked for need not say so, and one that says "May" need not be of May.
        let (dated, others): (Vec<_>, Vec<_>) = needle_rarities
            .iter_mut()
            .zip(&query.needles)
            .partition(|(_, needle)| needle.is_of_date);
        let most = DATE_WORDS_SHARE * others.iter().map(|(rarity, _)| **rarity).sum::<f64>()
            / dated.len() as f64;
        for (rarity, _) in dated.into_iter().filter(|_| !others.is_empty()) {
            *rarity = rarity.min(most);
        }
        Ok(Self {
            query,
            params,
            needle_rarities,
            meaning: None,
            needle_rarenesses: needles.iter().map(rareness).collect(),
            literal_rarities: literals.iter().map(rarity).collect(),
            mean_length: summary.mean_length.max(1.0),
        })
    }

    /// The query's expression without the words that most pages have, which count for nothing in the index's
    /// rough score. If all are such, those stay that count for over half as much as the rarest. `None` if
    /// that leaves out no word.
    pub fn telling_expression(&self) -> Option<String> {
        let rarest = self.needle_rarities.iter().copied().fold(0.0, f64::max);
        let least = if rarest > LN_2 { LN_2 } else { rarest / 2.0 };
        let is_telling = |needle: usize| {
            self.needle_rarities[needle] > least || self.query.needles[needle].is_of_date
        };
        let mut needles = 0..self.needle_rarities.len();
        (!needles.all(is_telling)).then(|| self.query.expression_of(is_telling)).flatten()
    }

    /// Makes meaning count from here on.
    pub fn add_meaning(&mut self, nearness: Option<&'a Nearness<'a>>) {
        let mut cutter = Cutter::default();
        let rarity = |word: &str| {
            let mut needles = Vec::new();
            cutter.cut(word, |term| needles.extend(self.needle_of(term.text)));
            needles.into_iter().map(|needle| self.needle_rarities[needle]).fold(0.0, f64::max)
        };
        self.meaning = nearness.map(|nearness| (nearness, nearness.shares(rarity)));
    }

    /// The page's nearest passage, if it has vectors.
    pub fn near(&self, document: &Document) -> Option<Near> {
        let (nearness, shares) = self.meaning.as_ref()?;
        nearness.best_of(document.text_hash?, shares)
    }

    /// Scores one page. Of two passages that are equally good, the earlier is the best. The page is
    /// `read` only if it may hold a literal.
    pub fn score(
        &self,
        subject: &Subject<'_>,
        read: impl FnOnce() -> Option<Page>,
        cutter: &mut Cutter,
    ) -> Score {
        let Subject { terms, kind, date_fit, near } = subject;
        let params = self.params;
        let (hits, paragraphs) = self.find_needles(&terms.body);
        let length = paragraphs.iter().map(|paragraph| paragraph.length).sum::<usize>();
        let passages = paragraphs.windows(paragraphs.len().clamp(1, 2)).map(|pair| {
            let hits = &hits[pair[0].hits.start..pair[pair.len() - 1].hits.end];
            let length = pair.iter().map(|paragraph| paragraph.length).sum::<usize>();
            (self.bm25(hits, length as f64 / PASSAGE_TERMS), hits)
        });
        let (passage, passage_hits) =
            passages.rev().max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
        let names = terms.cut_names(cutter);
        let is_named = *kind == Kind::Note && terms.names.iter().any(|name| self.query.is(name));
        let may_be_held = |literal: &Literal| {
            terms.body.contains(&literal.terms) || names.contains(&literal.terms)
        };
        let page = self.query.literals.iter().any(may_be_held).then(read).flatten();
        let literal = page.map_or(0.0, |page| self.literals(&page));
        let held = Held {
            in_passage: passage_hits.iter().map(|hit| hit.needle).unique().collect(),
            in_names: self.needles_in(&names.replace('\n', "")).0,
        };
        let best_of =
            |labels: &str| labels.lines().map(|label| self.label(label)).fold(0.0, f64::max);
        let (closeness, near) = self.closeness(near.clone(), &held);
        let mut parts = [
            ("text", self.bm25(&hits, length as f64 / self.mean_length)),
            ("passage", params.passage_weight * passage),
            ("name", params.name_weight * best_of(&names)),
            ("heading", params.heading_weight * best_of(&terms.signposts)),
            ("phrase", params.phrase_weight * self.phrases(&hits)),
            ("meaning", self.meaning_weight() * self.rarity(|_| true) * closeness),
            ("date", 0.0),
            ("literal", params.literal_weight * literal),
            ("exact", if is_named { params.exact_weight * self.ceiling() } else { 0.0 }),
        ];
        let [earned @ .., (_, date), _, _] = &mut parts;
        let fit = if self.names_the_date(&held) { 1.0 } else { *date_fit };
        *date = fit * self.date_bonus(earned.iter().map(|(_, value)| value).sum());
        let lines = passage_hits
            .first()
            .zip(passage_hits.last())
            .map(|(first, last)| first.line..=last.line);
        Score { parts, bearing: self.bearing(&held), lines, near }
    }

    /// The words of `text` to centre a snippet on, unless only a name matched.
    pub fn focus(&self, score: &Score, text: &str) -> Option<Range<usize>> {
        // The page may have changed since it was scored.
        let near = || score.near.clone().filter(|span| text.get(span.clone()).is_some());
        self.first_literal(text).or_else(near).or_else(|| self.densest(text, score.lines.clone()?))
    }

    fn bearing(&self, held: &Held) -> Bearing {
        let anywhere = held.in_passage.iter().chain(&held.in_names).unique().copied().collect_vec();
        let sum = |needles: &[usize]| {
            needles.iter().map(|&needle| self.needle_rarenesses[needle]).sum::<f64>()
        };
        Bearing { words: anywhere.len(), rare_words: sum(&anywhere) + sum(&held.in_names) / 2.0 }
    }

    /// How close the page is in meaning, from 0 to 1, and the passage to show if its words are a poor guide.
    /// For a page without vectors it is guessed from the words.
    fn closeness(&self, near: Option<Near>, held: &Held) -> (f64, Option<Range<usize>>) {
        let scaled =
            |likeness: f64| (likeness - LIKENESS_BY_CHANCE).max(0.0) / (1.0 - LIKENESS_BY_CHANCE);
        let rarity: f64 = held.in_passage.iter().map(|&needle| self.needle_rarities[needle]).sum();
        let by_words =
            scaled(LIKENESS_BY_WORDS) * rarity / self.rarity(|_| true).max(f64::MIN_POSITIVE);
        let Some(Near { likeness, span }) = near else { return (by_words, None) };
        let by_model = scaled(likeness);
        // The model reads no block of code, and a page that has every word there must not fall behind for that.
        let has_all = held.in_passage.len() == self.query.needles.len();
        (
            if has_all { by_model.max(by_words) } else { by_model },
            (by_model > 2.0 * by_words).then_some(span),
        )
    }

    fn meaning_weight(&self) -> f64 {
        if self.meaning.is_some() { self.params.meaning_weight } else { 0.0 }
    }

    /// Whether the page's name gives the query's date, as "Plan for May" does.
    fn names_the_date(&self, held: &Held) -> bool {
        let mut dated = self.query.needles.iter().positions(|needle| needle.is_of_date);
        self.query.dates.can_be_in_a_name() && dated.all(|needle| held.in_names.contains(&needle))
    }

    /// What a page of the query's date gets: a share of what it has `earned`, and the most that saying the date could give.
    fn date_bonus(&self, earned: f64) -> f64 {
        if self.query.dates.is_empty() {
            return 0.0;
        }
        self.params.date_weight
            * (earned + self.most_for_a_needle() * self.rarity(|needle| needle.is_of_date))
    }

    /// The sum of the rarities of some needles.
    fn rarity(&self, is_counted: impl Fn(&Needle) -> bool) -> f64 {
        let needles = self.query.needles.iter().zip(&self.needle_rarities);
        needles.filter(|(needle, _)| is_counted(needle)).map(|(_, rarity)| rarity).sum()
    }

    /// Finds every needle among the terms of a page, and cuts those into paragraphs.
    fn find_needles(&self, body: &str) -> (Vec<Occurrence>, Vec<Paragraph>) {
        let each_needle = self.query.needles.iter().enumerate();
        let found =
            each_needle.map(|(index, needle)| needle.starts_in(body).map(move |at| (at, index)));
        // A term that two needles match counts for the first.
        let mut found = found.kmerge().dedup_by(|(a, _), (b, _)| a == b).peekable();
        let mut hits = Vec::new();
        let mut paragraphs = Vec::new();
        let mut open = Paragraph::default();
        // The terms are counted up to this byte, and `position` is their number.
        let mut counted = 0;
        let mut position = 0;
        for (line, end) in
            memchr::memchr_iter(b'\n', body.as_bytes()).chain([body.len()]).enumerate()
        {
            let is_blank = counted == end;
            let first = position;
            while let Some((start, needle)) = found.next_if(|(start, _)| *start < end) {
                position += Terms::count(&body[counted..start]);
                counted = start;
                hits.push(Occurrence { needle, position, line });
            }
            position += Terms::count(&body[counted..end]);
            counted = end + 1;
            open.length += position - first;
            if open.length > 0 && (is_blank || open.length >= PARAGRAPH_TERMS) {
                paragraphs
                    .push(Paragraph { length: open.length, hits: open.hits.start..hits.len() });
                open = Paragraph { length: 0, hits: hits.len()..hits.len() };
            }
        }
        (hits, paragraphs)
    }

    fn needle_of(&self, term: &str) -> Option<usize> {
        self.query.needles.iter().position(|needle| needle.matches(term))
    }

    /// The BM25 score of a text with these hits. `length` is relative: 1 is the usual length.
    fn bm25(&self, hits: &[Occurrence], length: f64) -> f64 {
        if hits.is_empty() {
            return 0.0;
        }
        let Params { saturation, length_penalty, .. } = *self.params;
        let damping = saturation * (1.0 - length_penalty + length_penalty * length);
        let for_needle = |(needle, rarity): (usize, &f64)| {
            let count = hits.iter().filter(|hit| hit.needle == needle).count() as f64;
            if count == 0.0 { 0.0 } else { rarity * count * (saturation + 1.0) / (count + damping) }
        };
        self.needle_rarities.iter().enumerate().map(for_needle).sum()
    }

    /// The needles in one line of terms, and how many terms it has.
    fn needles_in(&self, line: &str) -> (Vec<usize>, u32) {
        let mut found = Vec::new();
        let mut length = 0;
        for term in Terms::in_line(line) {
            length += 1;
            found.extend(self.needle_of(term).filter(|needle| !found.contains(needle)));
        }
        (found, length)
    }

    /// The score of a name or a heading: the needles in it count, and more so the less else it
    /// says.
    fn label(&self, label: &str) -> f64 {
        let (found, length) = self.needles_in(label);
        let share = found.len() as f64 / f64::from(length.max(1));
        found.iter().map(|&needle| self.needle_rarities[needle]).sum::<f64>() * (0.5 + share)
    }

    /// The score for neighbours in the query that are neighbours in the page too. A pair counts
    /// once.
    fn phrases(&self, hits: &[Occurrence]) -> f64 {
        let is_pair = |first: usize, pair: &[Occurrence]| {
            (pair[0].needle, pair[1].needle) == (first, first + 1)
                && pair[1].position - pair[0].position <= PHRASE_GAP + 1
        };
        let pairs = self.needle_rarities.windows(2).enumerate();
        let found = pairs.filter(|(first, _)| hits.windows(2).any(|pair| is_pair(*first, pair)));
        found.map(|(_, rarities)| rarities[0].min(rarities[1]) * 2.0).sum()
    }

    /// The score for the literals in the page. A literal that is the whole query outweighs the rest of
    /// a score, so that its page comes first. In a longer query it counts for much less.
    fn literals(&self, page: &Page) -> f64 {
        let folded = words::fold(&format!("{}\n{}", page.text, page.names().join("\n")));
        let held = self.query.literals.iter().zip(&self.literal_rarities).filter(|(literal, _)| {
            let text = if literal.is_case_sensitive { &page.text } else { &folded };
            words::occurrences(text, &literal.text).next().is_some()
        });
        let share = |literal: &Literal| literal.text.len() as f64 / self.query.length as f64;
        held.map(|(literal, rarity)| rarity + share(literal).powi(4) * self.ceiling()).sum()
    }

    fn first_literal(&self, text: &str) -> Option<Range<usize>> {
        // Folding more than ASCII would move the offsets.
        let lower = LazyCell::new(|| text.to_ascii_lowercase());
        self.query.literals.iter().find_map(|literal| {
            words::occurrences(if literal.is_case_sensitive { text } else { &lower }, &literal.text)
                .next()
        })
    }

    /// The most that a page can score without a literal or its exact name.
    fn ceiling(&self) -> f64 {
        let earned = self.most_for_a_needle() * self.rarity(|_| true);
        earned + self.date_bonus(earned)
    }

    /// The most that a needle of rarity 1 can earn.
    fn most_for_a_needle(&self) -> f64 {
        let Params {
            saturation, passage_weight, name_weight, heading_weight, phrase_weight, ..
        } = *self.params;
        (saturation + 1.0) * (1.0 + passage_weight)
            + 1.5 * (name_weight + heading_weight)
            + 2.0 * phrase_weight
            + self.meaning_weight()
    }

    /// The run of needles in some `lines` of `text` that fits a snippet and holds the most of the query.
    fn densest(&self, text: &str, lines: RangeInclusive<usize>) -> Option<Range<usize>> {
        let mut cutter = Cutter::default();
        let mut hits = Vec::new();
        let mut spans = Vec::new();
        for (number, line) in
            markdown::lines(text).enumerate().take(lines.end() + 1).skip(*lines.start())
        {
            cutter.cut(line.text, |term| {
                if let Some(needle) = self.needle_of(term.text) {
                    hits.push(Occurrence { needle, position: hits.len(), line: number });
                    spans.push(line.span.start + term.span.start..line.span.start + term.span.end);
                }
            });
        }
        let runs = (0..hits.len()).map(|first| {
            let reach = spans[first].start + self.params.snippet_chars / 2;
            first..first + 1 + spans[first + 1..].partition_point(|span| span.end <= reach)
        });
        let scored = runs.map(|run| (self.bm25(&hits[run.clone()], 0.0), run));
        let (_, run) = scored.rev().max_by(|a, b| a.0.total_cmp(&b.0))?;
        Some(spans[run.start].start..spans[run.end - 1].end)
    }
}
