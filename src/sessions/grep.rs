//! Finding the turns that hold some words.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use regex::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use super::turn::{self, Shown};
use crate::brain::Brain;
use crate::context::Context;
use crate::cursor::{Rest, Walk};
use crate::error::{Error, Result};
use crate::search::snippet::Snippet;
use crate::text::line;
use crate::time::Timestamp;
use crate::vault::stream::Place;

const MAX_QUERY_BYTES: usize = 1000;
/// A word adds nothing more once it has stood in a turn this often.
const MAX_REPEATS: usize = 3;

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Request {
    /// Words that must all be in the turn.
    pub query: String,
    pub session_id: Option<String>,
    pub since: Option<Timestamp>,
    pub before: Option<Timestamp>,
    pub snippet_chars: Option<usize>,
    /// Give each turn's text too.
    #[serde(default)]
    pub include_raw: bool,
    /// Cut each such text to this length.
    pub raw_budget_chars: Option<usize>,
    pub limit: Option<usize>,
    pub cursor: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Response {
    pub hits: Vec<Hit>,
    #[serde(flatten)]
    pub rest: Rest,
}

#[derive(Debug, Serialize)]
pub struct Hit {
    pub id: String,
    pub session_id: String,
    pub turn_id: String,
    pub role: String,
    pub timestamp: Timestamp,
    pub score: usize,
    pub snippet: String,
    pub line_start: usize,
    pub line_end: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub raw: Option<String>,
}

/// The last row of each file when the first page was cut. Later rows are not part of the walk.
type Horizon = Arc<BTreeMap<Arc<str>, usize>>;

/// By score, then id. A score depends on its turn alone, so an import does not reorder a walk.
pub fn grep(context: &Context, request: &Request) -> Result<Response> {
    let walk = Walk::<(Reverse<usize>, String, Horizon)>::of("session grep", request, 10)?;
    let (whole, words) = (pattern(&request.query)?, request.query.split_whitespace().map(pattern));
    let words = words.collect::<Result<Vec<_>>>()?;
    let turns = turn::visible(&Brain::read(context)?)?;
    let horizon = match &walk.after {
        Some((.., horizon)) => horizon.clone(),
        None => Arc::new(turns.iter().map(|(Place(file, row), _)| (file.clone(), *row)).collect()),
    };
    let wanted = turns.into_iter().filter(|(Place(file, row), record)| {
        let turn = &record.payload;
        horizon.get(file).is_some_and(|last| row <= last)
            && request.session_id.as_ref().is_none_or(|id| *id == turn.session_id)
            && request.since.is_none_or(|since| turn.timestamp >= since)
            && request.before.is_none_or(|before| turn.timestamp < before)
            && words.iter().all(|word| word.is_match(&turn.text))
    });
    let hits = wanted.filter_map(|(_, record)| Hit::of(record.into(), &whole, &words, request));
    let (hits, rest) = walk.page(
        hits.map(|hit| ((Reverse(hit.score), hit.id.clone(), horizon.clone()), hit)).collect(),
    );
    Ok(Response { hits, rest })
}

fn pattern(text: &str) -> Result<Regex> {
    let escaped = regex::escape(&line::single(text).nfc().collect::<String>());
    let is_fit = !escaped.is_empty() && text.len() <= MAX_QUERY_BYTES;
    let built =
        is_fit.then(|| RegexBuilder::new(&escaped).case_insensitive(true).build().ok()).flatten();
    built.ok_or_else(|| Error::invalid(format!("a query has from 1 to {MAX_QUERY_BYTES} bytes")))
}

impl Hit {
    /// `None` if a word stood only in what is withheld.
    fn of(
        Shown { id, turn }: Shown,
        whole: &Regex,
        words: &[Regex],
        request: &Request,
    ) -> Option<Self> {
        let text = &turn.text;
        let firsts = words.iter().map(|word| word.find(text)).collect::<Option<Vec<_>>>()?;
        let in_a_row = whole.find(text);
        let repeats: usize =
            words.iter().map(|word| word.find_iter(text).take(MAX_REPEATS).count()).sum();
        let chars = request.snippet_chars.unwrap_or(160).max(1);
        let snippet = Snippet::around(
            text,
            0..text.len(),
            in_a_row.or(firsts.first().copied())?.range(),
            chars,
        );
        Some(Self {
            score: repeats + in_a_row.map_or(0, |_| MAX_REPEATS * words.len()),
            snippet: snippet.text,
            line_start: snippet.first_line,
            line_end: snippet.last_line,
            raw: request
                .include_raw
                .then(|| line::shorten(text, request.raw_budget_chars.unwrap_or(usize::MAX))),
            id,
            session_id: turn.session_id,
            turn_id: turn.turn_id,
            role: turn.role,
            timestamp: turn.timestamp,
        })
    }
}
