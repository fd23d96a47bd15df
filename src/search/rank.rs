//! From the candidates of a search to its results.
//!
//! [`Search::answer`] scores the candidates in parallel, by what the index keeps of them. Only the
//! best are then read from the vault, for their snippets, and become [`Hit`]s.

use itertools::Itertools;
use rayon::prelude::*;
use tracing::debug_span;

use super::candidates::{Candidate, FoundBy, Gathered, Sieve, Standing};
use super::expand::ChunkId;
use super::find::{Hit, Request, Response};
use super::nearness::Nearness;
use super::policy::Params;
use super::query::Query;
use super::score::{Score, Scorer, Subject};
use crate::brain::Brain;
use crate::brain::index::{Document, Index, Landmarks, Reader, Terms};
use crate::brain::page::{Kind, Page};
use crate::brain::scope::without_extension;
use crate::env::time;
use crate::error::Result;
use crate::policy::Policy;
use crate::text::snippet::Snippet;
use crate::text::structure::Structure;
use crate::text::terms::Cutter;
use crate::text::{Position, frontmatter};

const NO_PHRASE: &str = "no page has the quoted words in a row, so they were looked for apart";

/// One search, once its query has been parsed.
pub struct Search<'a> {
    pub brain: &'a Brain<'a>,
    pub policy: &'a Policy,
    pub params: &'a Params,
    pub request: &'a Request,
    pub query: &'a Query,
    /// The query in the index's syntax.
    pub expression: &'a str,
    pub limit: usize,
    /// The pages that no index has.
    pub hand_offs: &'a [Page],
}

/// The part of a search that works on any thread.
struct Ranker<'a> {
    request: &'a Request,
    params: &'a Params,
    scorer: Scorer<'a>,
    reader: &'a Reader,
}

#[derive(Clone, Copy)]
enum Source<'a> {
    Indexed(&'a Document, &'a Landmarks),
    HandOff(&'a Page),
}

/// A page that may become a result.
struct Scored<'a> {
    source: Source<'a>,
    standing: Standing<'a>,
    score: Score,
    /// Whether it is among the index's matches.
    is_match: bool,
}

impl Search<'_> {
    pub fn answer<'n>(
        &self,
        index: &Index,
        nearness: impl Fn() -> Option<&'n Nearness<'n>>,
    ) -> Result<Response> {
        let Self { brain, policy, params, request, query, limit, .. } = *self;
        let mut scorer =
            debug_span!("count_words").in_scope(|| Scorer::new(query, params, index))?;
        let telling = scorer.telling_expression();
        let mut sieve = Sieve::new(brain, policy, params, request, query);
        let mut gathered = debug_span!("gather").in_scope(|| {
            sieve.gather(index, self.expression, telling.as_deref(), limit, &nearness)
        })?;
        if gathered.lacks_phrase
            && self.hand_offs.iter().any(|page| query.has_its_phrases(&page.text))
        {
            gathered = Gathered::default();
        }
        scorer.add_meaning(nearness());
        let ranker = Ranker { request, params, scorer, reader: &index.reader };

        let scoring = debug_span!("score").entered();
        let candidates = &gathered.candidates;
        let texts: Vec<_> =
            candidates.iter().map(|candidate| index.text(&candidate.document)).try_collect()?;
        let scored = candidates.par_iter().zip(&texts).map_init(
            Cutter::default,
            |cutter, (candidate, (terms, landmarks))| {
                ranker.score_candidate(candidate, terms, landmarks, cutter)
            },
        );
        let mut scored: Vec<_> = scored.flatten().collect();
        for page in self
            .hand_offs
            .iter()
            .filter(|page| gathered.lacks_phrase || query.has_its_phrases(&page.text))
        {
            scored.extend(
                sieve.admit_page(page)?.and_then(|standing| ranker.score_hand_off(page, standing)),
            );
        }

        drop(scoring);

        let _step = debug_span!("read_results").entered();
        // Without `.md`, a note sorts ahead of its copies, such as "Plan 2".
        scored.sort_by(|a, b| b.total().total_cmp(&a.total()).then_with(|| a.name().cmp(b.name())));
        let hits = scored.chunks(limit).flat_map(|best| {
            best.par_iter().filter_map(|scored| ranker.hit(scored)).collect::<Vec<_>>()
        });
        let results = hits.take(limit).collect();
        Ok(Response {
            results,
            total: gathered.total + scored.iter().filter(|scored| !scored.is_match).count(),
            warnings: gathered.lacks_phrase.then(|| NO_PHRASE.to_owned()).into_iter().collect(),
            ..Response::default()
        })
    }
}

impl Ranker<'_> {
    /// `None` if it turns out to have nothing of the query.
    fn score_candidate<'c>(
        &self,
        candidate: &'c Candidate<'c>,
        terms: &Terms,
        landmarks: &'c Landmarks,
        cutter: &mut Cutter,
    ) -> Option<Scored<'c>> {
        let Candidate { ref document, standing, found_by } = *candidate;
        let near = self.scorer.near(document);
        if found_by == FoundBy::Meaning && near.as_ref()?.likeness < self.params.meaning_floor {
            return None;
        }
        let source = Source::Indexed(document, landmarks);
        let is_cut = self.cuts(document.kind);
        let terms = if is_cut { &terms_of(&self.read(source)?, cutter) } else { terms };
        let subject = Subject { terms, kind: document.kind, date_fit: standing.date_fit, near };
        let score = self.scorer.score(&subject, || self.read(source), cutter);
        (!is_cut || score.has_words()).then_some(Scored {
            source,
            standing,
            score,
            is_match: found_by == FoundBy::Words,
        })
    }

    fn score_hand_off<'p>(&self, page: &'p Page, standing: Standing<'p>) -> Option<Scored<'p>> {
        let mut cutter = Cutter::default();
        let source = Source::HandOff(page);
        let subject = Subject {
            terms: &terms_of(page, &mut cutter),
            kind: page.kind,
            date_fit: standing.date_fit,
            near: None,
        };
        let score = self.scorer.score(&subject, || self.read(source), &mut cutter);
        (score.has_words() || standing.date_fit == 1.0).then_some(Scored {
            source,
            standing,
            score,
            is_match: false,
        })
    }

    /// Whether a page of this kind is cut down to the events of the request's time.
    fn cuts(&self, kind: Kind) -> bool {
        kind == Kind::Log && self.request.since.or(self.request.until).is_some()
    }

    fn read(&self, source: Source<'_>) -> Option<Page> {
        let Request { since, until, .. } = *self.request;
        let page = match source {
            Source::Indexed(document, landmarks) => self.reader.page(document, Some(landmarks))?,
            Source::HandOff(page) => page.clone(),
        };
        Some(if self.cuts(page.kind) {
            page.with_events(|at| time::is_within(at, since, until))
        } else {
            page
        })
    }

    /// `None` if the page has gone, or has become private.
    fn hit(&self, scored: &Scored<'_>) -> Option<Hit> {
        let page = self.read(scored.source)?;
        let text = &page.text;
        let body = frontmatter::split(text).0.len();
        let focus = self.scorer.focus(&scored.score, text).unwrap_or(body..body);
        // A snippet stays on one side of the frontmatter's end, and shows none of its `---` lines.
        let within = if focus.start < body {
            text.find('\n').unwrap_or(0)..text[..body].trim_end().trim_end_matches('-').len()
        } else {
            body..text.len()
        };
        let line = Position::at(text, focus.start).line;
        let chunk = match scored.source {
            Source::Indexed(_, landmarks) => landmarks.chunk_at(line),
            Source::HandOff(_) => {
                Landmarks::new(text, &Structure::parse(text), None).chunk_at(line)
            }
        };
        let snippet = Snippet::around(text, within, focus, self.params.snippet_chars);
        let session_id = page.values("session_id").next().filter(|_| page.kind == Kind::Session);
        Some(Hit {
            title: page.title(),
            kind: page.kind,
            session_id,
            content: snippet.text,
            lead: snippet.lead,
            score: scored.total(),
            start_line: snippet.first_line,
            end_line: snippet.last_line,
            chunk_id: ChunkId::new(&page.path, &page.audience, chunk),
            reasons: if self.request.explain { scored.reasons() } else { Vec::new() },
            bearing: scored.score.bearing,
            audience: page.audience,
            path: page.path,
        })
    }
}

impl Scored<'_> {
    /// Its score with its weight, to four places.
    fn total(&self) -> f64 {
        let total =
            self.standing.weight * self.score.parts.iter().map(|(_, value)| value).sum::<f64>();
        (total * 1e4).round() / 1e4
    }

    fn name(&self) -> &str {
        without_extension(match self.source {
            Source::Indexed(document, _) => &document.path,
            Source::HandOff(page) => &page.path,
        })
    }

    /// The parts of its score in words, for `explain`.
    fn reasons(&self) -> Vec<String> {
        let Standing { weight, policy_rule, .. } = self.standing;
        let parts = self.score.parts.iter().filter(|(_, value)| *value > 0.0);
        let weight = format!("weight: {weight} by search.weigh rule {policy_rule}");
        parts.map(|(part, value)| format!("{part}: {value:.3}")).chain([weight]).collect()
    }
}

fn terms_of(page: &Page, cutter: &mut Cutter) -> Terms {
    Terms::cut(page, &Structure::parse(&page.text), cutter)
}
