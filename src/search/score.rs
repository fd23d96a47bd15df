//! The full score of one page, and the snippet that shows why it matched.
//!
//! A [`Scorer`] is made once for a query. For each page it adds up BM25 over the whole text, BM25
//! over the best passage, and bonuses for names, headings, phrases and literals. The [`Score`] also
//! points at the best words, and [`Snippet::around`] cuts out the text around them.

use std::ops::Range;

use super::policy::Params;
use super::query::Query;
use crate::brain::index::Index;
use crate::brain::page::Kind;
use crate::brain::page::Page;
use crate::error::Result;
use crate::text::structure::Structure;
use crate::text::terms::Cutter;
use crate::text::{LineNumbers, line, markdown, words};

/// A list or a table is cut into paragraphs of about this many terms.
const PARAGRAPH_TERMS: usize = 60;
/// The length of two paragraphs that is neither long nor short.
const PASSAGE_TERMS: f64 = 60.0;
/// How many terms may stand between two words of a phrase, since stop words are not asked for.
const PHRASE_GAP: usize = 2;

/// Scores pages against one query.
pub struct Scorer<'a> {
    query: &'a Query,
    params: &'a Params,
    /// How rare each of the query's needles is in the vault, in the query's order.
    needle_rarities: Vec<f64>,
    literal_rarities: Vec<f64>,
    mean_length: f64,
}

/// How well one page answers the query, before the policy's weight.
#[derive(Debug)]
pub struct Score {
    /// The named parts, which add up to the score.
    pub parts: [(&'static str, f64); 7],
    /// The words to centre a snippet on, unless only a name matched.
    pub focus: Option<Range<usize>>,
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
        let rarity = |expression: &str| {
            let holders = f64::from(index.count(expression)?);
            Ok(((f64::from(summary.pages) + 1.0) / (holders + 0.5)).ln())
        };
        let needles = query.needles.iter().map(|needle| rarity(&needle.expression()));
        let literals = query.literals.iter().map(|literal| rarity(&literal.expression));
        Ok(Self {
            query,
            params,
            needle_rarities: needles.collect::<Result<_>>()?,
            literal_rarities: literals.collect::<Result<_>>()?,
            mean_length: summary.mean_length.max(1.0),
        })
    }

    /// Scores one page. Of two passages that are equally good, the earlier is the focus.
    pub fn score(&self, page: &Page, structure: &Structure, cutter: &mut Cutter) -> Score {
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
        let mut best_of = |labels: &[String]| {
            labels.iter().map(|label| self.label(label, cutter)).fold(0.0, f64::max)
        };
        Score {
            parts: [
                ("text", self.bm25(&hits, length as f64 / self.mean_length)),
                ("passage", params.passage_weight * passage),
                ("name", params.name_weight * best_of(&names)),
                ("heading", params.heading_weight * best_of(&page.signposts(structure))),
                ("phrase", params.phrase_weight * self.phrases(&hits)),
                ("literal", params.literal_weight * literal),
                ("exact", if is_named { params.exact_weight * self.ceiling() } else { 0.0 }),
            ],
            focus: literal_span.or_else(|| self.densest(passage_hits)),
        }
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

    /// The score of a name or a heading: the needles in it count, and more so the less else it
    /// says.
    fn label(&self, label: &str, cutter: &mut Cutter) -> f64 {
        let mut found = Vec::new();
        let mut length = 0_u32;
        cutter.cut(label, |term| {
            length += 1;
            found.extend(self.needle_of(term.text).filter(|needle| !found.contains(needle)));
        });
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
        let Params {
            saturation, passage_weight, name_weight, heading_weight, phrase_weight, ..
        } = *self.params;
        let per_needle = (saturation + 1.0) * (1.0 + passage_weight)
            + 1.5 * (name_weight + heading_weight)
            + 2.0 * phrase_weight;
        per_needle * self.needle_rarities.iter().sum::<f64>()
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

/// A short piece of a text, for a list of results.
#[derive(Debug)]
pub struct Snippet {
    /// On one line, with `…` where a line of the text was cut.
    pub text: String,
    /// The start of the first line, up to where the snippet begins.
    pub lead: String,
    pub first_line: usize,
    pub last_line: usize,
}

impl Snippet {
    /// About `chars` characters of `text[within]`, with `focus` in their middle.
    pub fn around(text: &str, within: Range<usize>, focus: Range<usize>, chars: usize) -> Self {
        let focus = focus.start
            ..text[focus.clone()]
                .char_indices()
                .nth(chars)
                .map_or(focus.end, |(at, _)| focus.start + at);
        let before = &text[within.start.min(focus.start)..focus.start];
        let after = &text[focus.end..within.end.max(focus.end)];
        let spare = chars.saturating_sub(text[focus.clone()].chars().count());
        let ahead = after.chars().take(spare).count();
        let lead = before.chars().rev().take((spare / 2).max(spare - ahead));
        let (lead_chars, lead_bytes) =
            lead.fold((0, 0), |(chars, bytes), c| (chars + 1, bytes + c.len_utf8()));
        let trail_bytes: usize = after.chars().take(spare - lead_chars).map(char::len_utf8).sum();

        // Where the text is cut, drop the broken word.
        let mut start = focus.start - lead_bytes;
        let mut end = focus.end + trail_bytes;
        if lead_bytes < before.len() {
            start += text[start..focus.start].find(char::is_whitespace).unwrap_or(0);
        }
        if trail_bytes < after.len() {
            end = text[focus.end..end].rfind(char::is_whitespace).map_or(end, |at| focus.end + at);
        }
        let kept = text[start..end].trim_end();
        let end = start + kept.len();
        let start = end - kept.trim_start().len();
        let ellipsis = |rest_of_line: Option<&str>| {
            if rest_of_line.is_none_or(|rest| rest.trim().is_empty()) { "" } else { "…" }
        };
        let opening = ellipsis(text[..start].rsplit('\n').next());
        let closing = ellipsis(text[end..].lines().next());
        let lines = LineNumbers::new(&text[..end]);
        Self {
            text: format!("{opening}{}{closing}", line::single(&text[start..end])),
            lead: text[..start].rsplit('\n').next().unwrap_or_default().to_owned(),
            first_line: lines.at(start),
            last_line: lines.at(end),
        }
    }
}
