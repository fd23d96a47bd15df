//! Choosing the few pages that a search scores in full.
//!
//! A [`Sieve`] lets through what passes the request's filters and has a weight, and says how each page
//! [stands](Standing). [`Sieve::gather`] takes the index's best matches by words, then the pages that
//! have the query in a name, that are of its date, and that are nearest to it in meaning.

use itertools::Itertools;
use serde_json::{Map, Value};

use super::find::Request;
use super::nearness::Nearness;
use super::policy::{Params, Scales};
use super::query::Query;
use crate::brain::index::{Document, Index};
use crate::brain::page::{Kind, Page};
use crate::brain::{Brain, properties};
use crate::env::time::{self, When};
use crate::error::Result;
use crate::policy::Policy;
use crate::text::words;

/// How many pages are scored because the query is in their names.
const MAX_NAMESAKES: u32 = 8;

/// What is known of a page before it is scored.
#[derive(Debug, Clone, Copy)]
pub struct Standing<'p> {
    pub weight: f64,
    /// The id of the policy rule that gave the weight.
    pub policy_rule: &'p str,
    /// How well its date agrees with one in the query, from 0 to 1.
    pub date_fit: f64,
}

/// A page to be scored.
pub struct Candidate<'p> {
    pub document: Document,
    pub standing: Standing<'p>,
    pub found_by: FoundBy,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FoundBy {
    Words,
    Date,
    Meaning,
}

/// The pages to be scored, out of all that match.
#[derive(Default)]
pub struct Gathered<'p> {
    pub candidates: Vec<Candidate<'p>>,
    /// How many notes, logs and sessions match by words.
    pub total: usize,
    /// Whether the query has a phrase in quotes that no page has.
    pub lacks_phrase: bool,
}

/// Decides which pages one search may give.
pub struct Sieve<'a> {
    brain: &'a Brain<'a>,
    request: &'a Request,
    query: &'a Query,
    params: &'a Params,
    scales: Scales<'a>,
}

impl<'a> Sieve<'a> {
    pub fn new(
        brain: &'a Brain<'a>,
        policy: &'a Policy,
        params: &'a Params,
        request: &'a Request,
        query: &'a Query,
    ) -> Self {
        Self { brain, request, query, params, scales: Scales::new(policy) }
    }

    /// The candidates for at least `limit` results. If the `telling` part of `expression` finds enough, the
    /// rest is not looked for. `nearness` is asked for last, since it may be a while in the making.
    pub fn gather<'n>(
        &mut self,
        index: &Index,
        expression: &str,
        telling: Option<&str>,
        limit: usize,
        nearness: impl FnOnce() -> Option<&'n Nearness<'n>>,
    ) -> Result<Gathered<'a>> {
        let narrowed = self.query.narrowed(expression);
        let holders =
            narrowed.as_ref().map(|narrowed| self.by_words(index, narrowed)).transpose()?;
        let holders = holders.filter(|holders| !holders.is_empty());
        let has_phrase = holders.is_some();
        let enough = self.params.candidates.max(limit);
        let by_telling = telling
            .filter(|_| !has_phrase)
            .map(|telling| self.by_words(index, telling))
            .transpose()?;
        let found = holders.or(by_telling.filter(|matches| matches.len() >= enough));
        let mut matches = found.map_or_else(|| self.by_words(index, expression), Ok)?;
        let matched = matches.iter().map(|(_, candidate)| candidate.document.id).collect_vec();
        // One long session must not take every place, so only the best page of each goes on.
        let is_part = |(_, candidate): &mut (f64, Candidate<'_>)| {
            matches!(candidate.document.kind, Kind::Log | Kind::Session)
        };
        let parts = matches.extract_if(.., is_part).sorted_by(|(a, _), (b, _)| b.total_cmp(a));
        matches.extend(parts.unique_by(|(_, candidate)| candidate.document.source().to_owned()));
        let total = matches.len();

        let best = enough.min(matches.len());
        if best < matches.len() {
            matches.select_nth_unstable_by(best, |(a, one), (b, other)| {
                b.total_cmp(a).then_with(|| one.document.path.cmp(&other.document.path))
            });
        }
        // A long note that says its name once ranks low in the index, so it is asked for by itself.
        let names = self.query.names_expression();
        let namesakes = names
            .map(|names| index.shortest_named(&names, MAX_NAMESAKES))
            .transpose()?
            .unwrap_or_default();
        let chosen = matches.into_iter().map(|(_, candidate)| candidate).enumerate();
        let chosen = chosen.filter(|(place, candidate)| {
            *place < best || namesakes.contains(&candidate.document.id)
        });
        let mut candidates = chosen.map(|(_, candidate)| candidate).collect_vec();

        if !has_phrase {
            candidates.extend(self.by_date(index, limit)?);
            if let Some(nearness) = nearness() {
                candidates.extend(self.by_meaning(index, nearness)?);
            }
            candidates = candidates
                .into_iter()
                .unique_by(|candidate| candidate.document.source().to_owned())
                .collect();
            let matching =
                candidates.iter_mut().filter(|candidate| matched.contains(&candidate.document.id));
            matching.for_each(|candidate| candidate.found_by = FoundBy::Words);
        }
        Ok(Gathered { candidates, total, lacks_phrase: narrowed.is_some() && !has_phrase })
    }

    /// The pages that match an FTS5 expression, each with a rough score.
    fn by_words(&mut self, index: &Index, expression: &str) -> Result<Vec<(f64, Candidate<'a>)>> {
        let Params { name_weight, heading_weight, date_weight, .. } = *self.params;
        let matches =
            index.matches(expression, [1.0 + 4.0 * name_weight, 1.0 + 4.0 * heading_weight])?;
        let mut scored = Vec::with_capacity(matches.len());
        for (document, score) in matches {
            scored.extend(self.admit(index, document, FoundBy::Words)?.map(|candidate| {
                let Standing { weight, date_fit, .. } = candidate.standing;
                (score * weight * (1.0 + date_weight * date_fit), candidate)
            }));
        }
        Ok(scored)
    }

    /// At most `limit` pages of the query's date: the weightiest, and of those the latest.
    fn by_date(&mut self, index: &Index, limit: usize) -> Result<Vec<Candidate<'a>>> {
        if self.query.dates.is_empty() {
            return Ok(Vec::new());
        }
        let mut dated = Vec::new();
        for document in index.documents()?.into_iter().chain(index.sessions()?) {
            // Without slack, so that "yesterday" does not list today's notes.
            if self.query.dates.fit(document.date.day(), 0) > 0.0 {
                dated.extend(self.admit(index, document, FoundBy::Date)?);
            }
        }
        let worth =
            |candidate: &Candidate<'_>| candidate.standing.weight * candidate.standing.date_fit;
        let dated = dated.into_iter().unique_by(|candidate| candidate.document.source().to_owned());
        let best = dated.k_largest_by(limit, |a, b| {
            worth(a)
                .total_cmp(&worth(b))
                .then(a.document.date.as_if_utc().cmp(&b.document.date.as_if_utc()))
        });
        Ok(best.collect())
    }

    fn by_meaning(&mut self, index: &Index, nearness: &Nearness<'_>) -> Result<Vec<Candidate<'a>>> {
        let mut nearest = Vec::new();
        for hash in nearness.nearest() {
            if nearest.len() >= self.params.meaning_candidates {
                break;
            }
            for document in index.with_text(hash)? {
                nearest.extend(self.admit(index, document, FoundBy::Meaning)?);
            }
        }
        nearest.truncate(self.params.meaning_candidates);
        Ok(nearest)
    }

    fn admit(
        &mut self,
        index: &Index,
        document: Document,
        found_by: FoundBy,
    ) -> Result<Option<Candidate<'a>>> {
        let Self { brain, request, .. } = *self;
        // The operator sees all projects, and in one of them is not asking for the sessions of another.
        let is_elsewhere = document.kind == Kind::Session
            && brain.project.is_some()
            && !brain.is_here(document.audience());
        let Document { path, kind, status, date, .. } = &document;
        if is_elsewhere
            || !request.admits(path, *kind, *date)
            || !(request.properties.is_empty()
                || has_all(&index.details(&document)?.properties, &request.properties))
        {
            return Ok(None);
        }
        let standing = self.weigh(path, *kind, status.as_deref(), *date)?;
        Ok(standing.map(|standing| Candidate { document, standing, found_by }))
    }

    /// How a page stands that no index has. `None` if it is not to be a result.
    pub fn admit_page(&mut self, page: &Page) -> Result<Option<Standing<'a>>> {
        let date = page.date().unwrap_or(When::At(self.brain.now));
        if self.request.admits(&page.path, page.kind, date)
            && has_all(&page.properties, &self.request.properties)
        {
            self.weigh(&page.path, page.kind, None, date)
        } else {
            Ok(None)
        }
    }

    fn weigh(
        &mut self,
        path: &str,
        kind: Kind,
        status: Option<&str>,
        date: When,
    ) -> Result<Option<Standing<'a>>> {
        let (weight, policy_rule) = self.scales.weigh(path, kind, status)?;
        let dates = &self.query.dates;
        let date_fit =
            if dates.is_empty() { 0.0 } else { dates.fit(date.day(), self.params.date_slack_days) };
        Ok((weight > 0.0).then_some(Standing { weight, policy_rule, date_fit }))
    }
}

impl Request {
    /// Whether a page passes the filters on date and path.
    fn admits(&self, path: &str, kind: Kind, date: When) -> bool {
        let is_under = |prefix: &String| {
            let prefix = words::fold(prefix).replace('\\', "/");
            words::fold(path).starts_with(prefix.trim_start_matches("./").trim_start_matches('/'))
        };
        let is_in_time = || {
            let start = date.as_if_utc();
            match kind {
                Kind::Log => {
                    self.since.is_none_or(|since| since.start() < start.plus_days(1))
                        && time::is_within(start, None, self.until)
                }
                _ => time::is_within(date.start(), self.since, self.until),
            }
        };
        (self.since.or(self.until).is_none() || is_in_time())
            && self.path_prefix.as_ref().is_none_or(is_under)
    }
}

/// Whether each wanted key has one of its wanted values. The tag `a` also matches `a/b`.
fn has_all(properties: &Map<String, Value>, wanted: &Map<String, Value>) -> bool {
    let plain = |value: &str| {
        words::fold(value.trim().trim_matches(['[', ']']).trim_start_matches('#'))
            .replace('\u{fe0f}', "")
    };
    wanted.iter().all(|(key, choices)| {
        let is_tag = ["tag", "tags"].iter().any(|name| words::same(key, name));
        let choices: Vec<_> =
            properties::scalars(choices).iter().map(|choice| plain(choice)).collect();
        properties::values_of(properties, if is_tag { "tags" } else { key }).any(|value| {
            let value = plain(&value);
            let mut rests = choices.iter().filter_map(|choice| value.strip_prefix(choice.as_str()));
            rests.any(|rest| rest.is_empty() || (is_tag && rest.starts_with('/')))
        })
    })
}
