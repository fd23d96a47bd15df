//! The full score of one page.
//!
//! A [`Scorer`] is made once for a query. For each page it adds up BM25 over the whole text, BM25
//! over the best passage, nearness in meaning, and bonuses for names, headings, phrases, dates and
//! literals. The [`Score`] also points at the best words, for a snippet.

use std::ops::Range;

use itertools::Itertools;

use super::nearness::{Near, Nearness};
use super::policy::Params;
use super::query::{Needle, Query};
use crate::brain::index::{Document, Index};
use crate::brain::page::{Kind, Page};
use crate::error::Result;
use crate::text::structure::Structure;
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

/// How well one page answers the query, before the policy's weight.
#[derive(Debug)]
pub struct Score {
    /// The named parts, which add up to the score.
    pub parts: [(&'static str, f64); 9],
    /// The words to centre a snippet on, unless only a name matched.
    pub focus: Option<Range<usize>>,
    pub bearing: Bearing,
}

/// How much of the query a page has in its best passage and in its names.
#[derive(Debug)]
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
    span: Range<usize>,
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

    /// Makes meaning count from here on.
    pub fn add_meaning(&mut self, nearness: Option<&'a Nearness<'a>>) {
        let mut cutter = Cutter::default();
        let rarity = |word: &str| {
            let needles = self.needles_in(word, &mut cutter).0;
            needles.into_iter().map(|needle| self.needle_rarities[needle]).fold(0.0, f64::max)
        };
        self.meaning = nearness.map(|nearness| (nearness, nearness.shares(rarity)));
    }

    /// The page's nearest passage, if it has vectors.
    pub fn near(&self, document: &Document) -> Option<Near> {
        let (nearness, shares) = self.meaning.as_ref()?;
        nearness.best_of(document.text_hash?, shares)
    }

    /// Scores one page. Of two passages that are equally good, the earlier is the focus.
    pub fn score(
        &self,
        page: &Page,
        structure: &Structure,
        date_fit: f64,
        near: Option<Near>,
        cutter: &mut Cutter,
    ) -> Score {
        let params = self.params;
        let (hits, paragraphs) = self.read(&page.text, cutter);
        let length = paragraphs.iter().map(|paragraph| paragraph.length).sum::<usize>();
        let passages = paragraphs.windows(paragraphs.len().clamp(1, 2)).map(|pair| {
            let hits = &hits[pair[0].hits.start..pair[pair.len() - 1].hits.end];
            let length = pair.iter().map(|paragraph| paragraph.length).sum::<usize>();
            (self.bm25(hits, length as f64 / PASSAGE_TERMS), hits)
        });
        let (passage, passage_hits) =
            passages.rev().max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
        let names = page.names();
        let is_named = page.kind == Kind::Note && names.iter().any(|name| self.query.is(name));
        let (literal, literal_span) = self.literal(&page.text, &names);
        let held = Held {
            in_passage: passage_hits.iter().map(|hit| hit.needle).unique().collect(),
            in_names: self.needles_in(&names.join(" "), cutter).0,
        };
        let mut best_of = |labels: &[String]| {
            labels.iter().map(|label| self.label(label, cutter)).fold(0.0, f64::max)
        };
        let (closeness, near_span) = self.closeness(near, &held);
        let mut parts = [
            ("text", self.bm25(&hits, length as f64 / self.mean_length)),
            ("passage", params.passage_weight * passage),
            ("name", params.name_weight * best_of(&names)),
            ("heading", params.heading_weight * best_of(&page.signposts(structure))),
            ("phrase", params.phrase_weight * self.phrases(&hits)),
            ("meaning", self.meaning_weight() * self.rarity(|_| true) * closeness),
            ("date", 0.0),
            ("literal", params.literal_weight * literal),
            ("exact", if is_named { params.exact_weight * self.ceiling() } else { 0.0 }),
        ];
        let [earned @ .., (_, date), _, _] = &mut parts;
        let fit = if self.names_the_date(&held) { 1.0 } else { date_fit };
        *date = fit * self.date_bonus(earned.iter().map(|(_, value)| value).sum());
        let focus = literal_span.or(near_span).or_else(|| self.densest(passage_hits));
        Score { parts, focus, bearing: self.bearing(&held) }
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
        self.query.dates.are_of_the_calendar()
            && dated.all(|needle| held.in_names.contains(&needle))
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

    /// Finds every needle in `text`, and cuts it into paragraphs, in one pass.
    fn read(&self, text: &str, cutter: &mut Cutter) -> (Vec<Occurrence>, Vec<Paragraph>) {
        let mut hits = Vec::new();
        let mut paragraphs = Vec::new();
        let mut position = 0;
        let mut open = Paragraph::default();
        for line in markdown::lines(text) {
            cutter.cut(line.text, |term| {
                let span = line.span.start + term.span.start..line.span.start + term.span.end;
                hits.extend(self.needle_of(term.text).map(|needle| Occurrence {
                    needle,
                    position,
                    span,
                }));
                position += 1;
                open.length += 1;
                open.hits.end = hits.len();
            });
            let is_last = line.span.end == text.len();
            if open.length > 0
                && (is_last || line.text.trim().is_empty() || open.length >= PARAGRAPH_TERMS)
            {
                paragraphs.push(std::mem::replace(
                    &mut open,
                    Paragraph { length: 0, hits: hits.len()..hits.len() },
                ));
            }
        }
        (hits, paragraphs)
    }

    fn needle_of(&self, term: &str) -> Option<usize> {
        self.query.needles.iter().position(|needle| needle.matches(term))
    }

    /// The BM25 score of a text with these hits. `length` is relative: 1 is the usual length.
    fn bm25(&self, hits: &[Occurrence], length: f64) -> f64 {
        let Params { saturation, length_penalty, .. } = *self.params;
        let damping = saturation * (1.0 - length_penalty + length_penalty * length);
        let for_needle = |(needle, rarity): (usize, &f64)| {
            let count = hits.iter().filter(|hit| hit.needle == needle).count() as f64;
            if count == 0.0 { 0.0 } else { rarity * count * (saturation + 1.0) / (count + damping) }
        };
        self.needle_rarities.iter().enumerate().map(for_needle).sum()
    }

    /// The needles in a short text, and its length in terms.
    fn needles_in(&self, text: &str, cutter: &mut Cutter) -> (Vec<usize>, u32) {
        let mut found = Vec::new();
        let mut length = 0;
        cutter.cut(text, |term| {
            length += 1;
            found.extend(self.needle_of(term.text).filter(|needle| !found.contains(needle)));
        });
        (found, length)
    }

    /// The score of a name or a heading: the needles in it count, and more so the less else it
    /// says.
    fn label(&self, label: &str, cutter: &mut Cutter) -> f64 {
        let (found, length) = self.needles_in(label, cutter);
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

    /// The score for the literals in the page, and where the first one stands. A literal that is
    /// the whole query outweighs the rest of a score, so that its page comes first. In a longer
    /// query it counts for much less.
    fn literal(&self, text: &str, names: &[String]) -> (f64, Option<Range<usize>>) {
        if self.literal_rarities.is_empty() {
            return (0.0, None);
        }
        // Folding more than ASCII would move the offsets.
        let lower = text.to_ascii_lowercase();
        let folded = words::fold(&format!("{text}\n{}", names.join("\n")));
        let mut sum = 0.0;
        let mut first = None;
        for (literal, rarity) in self.query.literals.iter().zip(&self.literal_rarities) {
            let [placed, anywhere] =
                if literal.is_case_sensitive { [text; 2] } else { [lower.as_str(), &folded] };
            if words::occurrences(anywhere, &literal.text).next().is_some() {
                let share = literal.text.len() as f64 / self.query.length as f64;
                sum += rarity + share.powi(4) * self.ceiling();
                first = first.or(words::occurrences(placed, &literal.text).next());
            }
        }
        (sum, first)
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

    /// The run of hits that fits a snippet and holds the most of the query.
    fn densest(&self, hits: &[Occurrence]) -> Option<Range<usize>> {
        let runs = (0..hits.len()).map(|first| {
            let reach = hits[first].span.start + self.params.snippet_chars / 2;
            &hits[first..first + 1 + hits[first + 1..].partition_point(|hit| hit.span.end <= reach)]
        });
        let (_, run) =
            runs.map(|run| (self.bm25(run, 0.0), run)).rev().max_by(|a, b| a.0.total_cmp(&b.0))?;
        Some(run[0].span.start..run[run.len() - 1].span.end)
    }
}
