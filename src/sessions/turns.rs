//! Searching and reading the turns of imported sessions.
//!
//! A [`Turn`] is one message, stored in the continuity log. [`grep`] finds the turns that hold some
//! words, and [`expand`] reads a session in order. Both redact a turn again before they show it.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use regex::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use crate::brain::Brain;
use crate::brain::cursor::{Rest, Walk};
use crate::brain::operation::Tool;
use crate::brain::stream::{Place, Record};
use crate::brain::turn::{Turn, cleaned};
use crate::env::time::{Timestamp, When};
use crate::error::{Code, Error, Result};
use crate::text::line;
use crate::text::snippet::Snippet;

const MAX_QUERY_BYTES: usize = 1000;
/// A word adds to a turn's score only this many times.
const MAX_REPEATS: usize = 3;

/// A turn as a caller gets it: redacted, and with the id of its record.
#[derive(Debug, Serialize)]
pub struct Shown {
    pub id: String,
    #[serde(flatten)]
    pub turn: Turn,
}

impl From<Record<Turn>> for Shown {
    fn from(Record { id, payload, .. }: Record<Turn>) -> Self {
        Self { id, turn: Turn { text: cleaned(&payload.text), ..payload } }
    }
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Grep {
    /// Words that must all be in the turn.
    pub query: String,
    pub session_id: Option<String>,
    pub since: Option<When>,
    pub before: Option<When>,
    pub snippet_chars: Option<usize>,
    /// Give each turn's text too.
    #[serde(default)]
    pub include_raw: bool,
    /// Cut each such text to this length.
    pub raw_budget_chars: Option<usize>,
    pub limit: Option<usize>,
    pub cursor: Option<String>,
}

/// One page of the turns that match.
#[derive(Debug, Serialize)]
pub struct Hits {
    pub hits: Vec<Hit>,
    #[serde(flatten)]
    pub rest: Rest,
}

/// One turn that matches. The lines are those of the snippet within the turn.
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

/// The MCP tool `brain_session_grep`.
pub fn grep_tool() -> Tool {
    Tool::reading(
        "brain_session_grep",
        grep,
        "Find words in this project's imported agent sessions, best match first.",
    )
}

/// Finds the turns that hold every word, by score and then by id. A score depends on its turn
/// alone, so an import does not reorder a walk.
pub fn grep(brain: &Brain<'_>, request: &Grep) -> Result<Hits> {
    let walk = Walk::<(Reverse<usize>, String, Horizon)>::start("session grep", request, 10)?;
    let whole = pattern(&request.query)?;
    let words = request.query.split_whitespace().map(pattern);
    let words = words.collect::<Result<Vec<_>>>()?;
    let turns = brain.continuity::<Turn>()?;
    let horizon = match &walk.after {
        Some((.., horizon)) => horizon.clone(),
        None => Arc::new(turns.iter().map(|(Place(file, row), _)| (file.clone(), *row)).collect()),
    };
    let wanted = turns.into_iter().filter(|(Place(file, row), record)| {
        let turn = &record.payload;
        horizon.get(file).is_some_and(|last| row <= last)
            && request.session_id.as_ref().is_none_or(|id| *id == turn.session_id)
            && request.since.is_none_or(|since| turn.timestamp >= since.start())
            && request.before.is_none_or(|before| turn.timestamp < before.start())
            && words.iter().all(|word| word.is_match(&turn.text))
    });
    let hits = wanted.filter_map(|(_, record)| Hit::new(record.into(), &whole, &words, request));
    let (hits, rest) = walk.page(
        hits.map(|hit| ((Reverse(hit.score), hit.id.clone(), horizon.clone()), hit)).collect(),
    );
    Ok(Hits { hits, rest })
}

/// Matches `text` literally, in any letter case.
fn pattern(text: &str) -> Result<Regex> {
    let escaped = regex::escape(&line::single(text).nfc().collect::<String>());
    let is_fit = !escaped.is_empty() && text.len() <= MAX_QUERY_BYTES;
    let built =
        is_fit.then(|| RegexBuilder::new(&escaped).case_insensitive(true).build().ok()).flatten();
    built.ok_or_else(|| Error::invalid(format!("a query has from 1 to {MAX_QUERY_BYTES} bytes")))
}

impl Hit {
    /// Scores a turn. `None` if a word stood only in text that was redacted.
    fn new(
        Shown { id, turn }: Shown,
        whole: &Regex,
        words: &[Regex],
        request: &Grep,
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

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Expand {
    /// A session's id; or a hit's, to start at that turn.
    pub id: String,
    /// Turns in a page; 10 by default.
    pub raw_limit: Option<usize>,
    pub cursor: Option<String>,
}

/// One page of a session's turns.
#[derive(Debug, Serialize)]
pub struct Expanded {
    pub session_id: String,
    pub raw_content: Vec<Shown>,
    #[serde(flatten)]
    pub rest: Rest,
}

/// The MCP tool `brain_session_expand`.
pub fn expand_tool() -> Tool {
    Tool::reading("brain_session_expand", expand, "Read an imported session, turn by turn.")
}

/// Reads a session oldest turn first, from its start or from the turn that `id` names.
pub fn expand(brain: &Brain<'_>, request: &Expand) -> Result<Expanded> {
    let walk = Walk::start("session turns", request, 10)?;
    let turns = brain.continuity::<Turn>()?.into_iter();
    let mut turns: Vec<_> =
        turns.map(|(place, record)| ((record.payload.timestamp, place), record)).collect();
    let named = turns.iter().find(|(_, record)| record.id == request.id);
    let session_id = named.map_or(&request.id, |(_, record)| &record.payload.session_id).clone();
    let start = named.map(|(key, _)| key.clone());
    turns.retain(|(key, record)| {
        record.payload.session_id == session_id && start.as_ref().is_none_or(|start| key >= start)
    });
    if turns.is_empty() {
        return Err(Error::new(Code::NotFound, "no imported session or turn has that id")
            .help("brain_session_grep gives ids"));
    }
    let (turns, rest) = walk.page(turns);
    Ok(Expanded { session_id, raw_content: turns.into_iter().map(Shown::from).collect(), rest })
}
