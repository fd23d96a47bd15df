//! One search: the pages that best answer a query, each with a snippet.
//!
//! [`search`] asks the index for rough matches, and keeps those that pass the request's filters and
//! that the policy gives a weight. The best [`Candidate`]s are then read and scored in parallel,
//! and become [`Hit`]s. [`file_context`] is the same search, with a query made from a file's name.

use std::path::Path;

use itertools::Itertools;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tracing::debug_span;

use super::expand::ChunkId;
use super::policy::{self, Params, Scales};
use super::query::Query;
use super::rerank;
use super::score::{Score, Scorer, Snippet};
use crate::brain::index::{Document, Index};
use crate::brain::operation::Tool;
use crate::brain::page::{Kind, Page};
use crate::brain::scope::without_extension;
use crate::brain::{Audience, Brain, cursor, properties};
use crate::env::Door;
use crate::env::time::{self, When};
use crate::error::{Error, Result};
use crate::models::policy::{Mode, Use};
use crate::models::{Consulted, Model};
use crate::policy::Policy;
use crate::text::structure::{self, Structure};
use crate::text::terms::Cutter;
use crate::text::{frontmatter, words};

const DEFAULT_LIMIT: usize = 10;
const MAX_LIMIT: usize = 50;
/// How many pages are read because the query is in their names.
const MAX_NAMESAKES: u32 = 8;
const FILE_CONTEXT_LIMIT: usize = 5;
const NO_PHRASE: &str = "no page has the quoted words in a row, so they were looked for apart";

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Request {
    /// Words, a question or a "phrase".
    pub query: String,
    /// At most 50; 10 by default.
    pub limit: Option<usize>,
    /// Only paths that start with this.
    pub path_prefix: Option<String>,
    /// From this ISO 8601 date.
    pub since: Option<When>,
    /// Up to this one.
    pub until: Option<When>,
    /// Such as {"tags": "rust"}; a list means any of them.
    #[serde(default)]
    pub properties: Map<String, Value>,
    /// Give the parts of each score.
    #[serde(default)]
    pub explain: bool,
}

/// The results of a search, best first.
#[derive(Debug, Default, Serialize)]
pub struct Response {
    pub results: Vec<Hit>,
    /// How many pages match at all.
    pub total: usize,
    pub warnings: Vec<String>,
    /// How likely it is, by an enforced decision model, that the results answer the query.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decision_answerable: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decision_model: Option<Consulted>,
}

/// One result. Its `content` is the snippet, and the lines are the snippet's.
#[derive(Debug, Serialize)]
pub struct Hit {
    pub path: String,
    pub title: String,
    pub kind: Kind,
    #[serde(rename = "project", skip_serializing_if = "Audience::is_global")]
    pub audience: Audience,
    pub content: String,
    pub score: f64,
    pub start_line: usize,
    pub end_line: usize,
    pub chunk_id: ChunkId,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reasons: Vec<String>,
    /// What the snippet leaves out of the start of its first line.
    #[serde(skip)]
    pub lead: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileContext {
    /// The file, which need not exist yet.
    pub file_path: String,
    /// At most 50; 5 by default.
    pub limit: Option<usize>,
    /// Skip a file that is smaller than this.
    pub min_bytes: Option<u64>,
}

/// What the notes say about a file, and the query that found it.
#[derive(Debug, Serialize)]
pub struct FileNotes {
    pub skipped: bool,
    pub reason: Option<&'static str>,
    pub query: String,
    pub results: Vec<Hit>,
}

/// A page that the index matched, and that has not been read yet.
struct Candidate<'p> {
    document: Document,
    rough_score: f64,
    weight: f64,
    /// The id of the policy rule that gave the weight.
    policy_rule: &'p str,
}

/// The MCP tool `brain_search`.
pub fn search_tool() -> Tool {
    Tool::reading(
        "brain_search",
        search,
        "Search the user's notes, rules and log. Gives the best pages, each with a snippet and its lines.",
    ).asking_a_model()
}

/// Finds the best pages for a query. A decision model reviews them, if one is set up.
pub fn search(brain: &Brain<'_>, request: &Request) -> Result<Response> {
    let response = reviewed(brain, request)?;
    // A snippet may be all of a note, and lead an agent to rewrite it.
    let notes = response.results.iter().filter(|hit| {
        brain.context.door == Door::Tools && Kind::from_path(&hit.path) == Kind::Note
    });
    notes.for_each(|hit| brain.note_as_glimpsed(&hit.path));
    Ok(response)
}

fn reviewed(brain: &Brain<'_>, request: &Request) -> Result<Response> {
    let policy = policy::load(brain)?;
    let model = match Model::try_for_any(brain, &rerank::USES) {
        Ok(Some(model)) => model,
        no_model => {
            let mut response = run(brain, &policy, request)?;
            response.warnings.extend(no_model.err());
            return Ok(response);
        }
    };
    // The model may lift a result from below the limit.
    let limit = cursor::limit(request.limit, DEFAULT_LIMIT, MAX_LIMIT)?;
    let wanted = if model.mode(Use::Rerank) == Mode::Off {
        limit
    } else {
        limit.max(model.params.candidates)
    };
    let mut response = run(brain, &policy, &Request { limit: Some(wanted), ..request.clone() })?;
    rerank::refine(&model, &request.query, limit, &mut response);
    response.results.truncate(limit);
    Ok(response)
}

/// The MCP tool `brain_file_context`.
pub fn file_context_tool() -> Tool {
    Tool::reading(
        "brain_file_context",
        file_context,
        "Find what the notes say about a source file, before you change it.",
    )
}

/// Searches for the notes that name a source file. A file below `min_bytes` is skipped.
pub fn file_context(brain: &Brain<'_>, request: &FileContext) -> Result<FileNotes> {
    let policy = policy::load(brain)?;
    let path = brain.context.resolve(Path::new(&request.file_path.replace('\\', "/")));
    let query =
        query_for(&path, &brain.context.cwd).filter(|_| !request.file_path.trim().is_empty());
    let query = query.ok_or_else(|| Error::invalid("file_path names no file"))?;
    let min_bytes = request.min_bytes.unwrap_or(policy.params::<Params>().file_context_min_bytes);
    if path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() < min_bytes) {
        return Ok(FileNotes {
            skipped: true,
            reason: Some("below_min_bytes"),
            query,
            results: Vec::new(),
        });
    }
    let limit = request.limit.or(Some(FILE_CONTEXT_LIMIT));
    let found =
        run(brain, &policy, &Request { query: query.clone(), limit, ..Request::default() })?;
    Ok(FileNotes { skipped: false, reason: None, query, results: found.results })
}

/// Searches without a decision model.
pub(super) fn run(brain: &Brain<'_>, policy: &Policy, request: &Request) -> Result<Response> {
    let _step = debug_span!("search").entered();
    let limit = cursor::limit(request.limit, DEFAULT_LIMIT, MAX_LIMIT)?;
    let params: Params = policy.params();
    let query = Query::parse(&request.query, &params.stop_words, &mut Cutter::default())?;
    let Some(expression) = query.expression() else {
        let warnings = vec!["the query has no letter, digit or emoji to look for".to_owned()];
        return Ok(Response { warnings, ..Response::default() });
    };
    brain.with_index(|index| {
        let matching = |expression: &str| {
            let weights = [1.0 + 4.0 * params.name_weight, 1.0 + 4.0 * params.heading_weight];
            weighed_candidates(index, policy, request, index.matches(expression, weights)?)
        };
        let (candidates, warnings) =
            match query.narrowed(&expression).as_deref().map(matching).transpose()? {
                Some(holders) if !holders.is_empty() => (holders, Vec::new()),
                Some(_) => (matching(&expression)?, vec![NO_PHRASE.to_owned()]),
                None => (matching(&expression)?, Vec::new()),
            };
        let scorer = Scorer::new(&query, &params, index)?;
        let reader = &index.reader;
        // A long note that says its name once ranks low in the index, so it is asked for by itself.
        let namesakes = query
            .names_expression()
            .map(|names| index.shortest_named(&names, MAX_NAMESAKES))
            .transpose()?
            .unwrap_or_default();
        let best = candidates.par_iter().enumerate().filter(|(place, candidate)| {
            *place < params.candidates.max(limit) || namesakes.contains(&candidate.document.id)
        });
        let hits = best.map_init(Cutter::default, |cutter, (_, candidate)| {
            let mut page = reader.page(&candidate.document)?;
            let is_cut = page.kind == Kind::Log && request.since.or(request.until).is_some();
            if is_cut {
                page = page.with_events(|at| time::is_within(at, request.since, request.until));
            }
            let structure = Structure::parse(&page.text);
            let score = scorer.score(&page, &structure, cutter);
            let reasons = if request.explain { candidate.reasons(&score) } else { Vec::new() };
            (!is_cut || score.focus.is_some()).then(|| Hit {
                reasons,
                ..Hit::new(page, &structure, &score, candidate.weight, params.snippet_chars)
            })
        });
        let mut results: Vec<_> = hits.flatten().collect();
        // Without `.md`, a note sorts ahead of its copies, such as "Plan 2".
        results.sort_by(|a, b| {
            b.score
                .total_cmp(&a.score)
                .then_with(|| without_extension(&a.path).cmp(without_extension(&b.path)))
        });
        // A log file has one page for each project. Only the best of them is a result.
        let results = results.into_iter().unique_by(|hit| hit.path.clone()).take(limit).collect();
        let total = candidates.iter().map(|candidate| &candidate.document.path).unique().count();
        Ok(Response { results, total, warnings, ..Response::default() })
    })
}

/// The `matches` that pass the request's filters and have a weight above 0, best first.
fn weighed_candidates<'p>(
    index: &Index,
    policy: &'p Policy,
    request: &Request,
    matches: Vec<(Document, f64)>,
) -> Result<Vec<Candidate<'p>>> {
    let mut scales = Scales::new(policy);
    let mut candidates = Vec::new();
    for (document, score) in matches {
        if request.admits(&document, index)? {
            let (weight, policy_rule) = scales.weigh(&document)?;
            candidates.extend((weight > 0.0).then_some(Candidate {
                document,
                rough_score: score * weight,
                weight,
                policy_rule,
            }));
        }
    }
    candidates.sort_unstable_by(|a, b| {
        b.rough_score.total_cmp(&a.rough_score).then_with(|| a.document.path.cmp(&b.document.path))
    });
    Ok(candidates)
}

impl Candidate<'_> {
    /// The parts of the page's score in words, for `explain`.
    fn reasons(&self, score: &Score) -> Vec<String> {
        let parts = score
            .parts
            .iter()
            .filter(|(_, value)| *value > 0.0)
            .map(|(part, value)| format!("{part}: {value:.3}"));
        parts
            .chain([format!("weight: {} by search.weigh rule {}", self.weight, self.policy_rule)])
            .collect()
    }
}

impl Hit {
    fn new(
        page: Page,
        structure: &Structure,
        score: &Score,
        weight: f64,
        snippet_chars: usize,
    ) -> Self {
        let text = &page.text;
        let body = frontmatter::split(&page.text).0.len();
        let focus = score.focus.clone().unwrap_or(body..body);
        // A snippet stays on one side of the frontmatter's end, and shows none of its `---` lines.
        let start = if focus.start < body { text.find('\n').unwrap_or(0) } else { body };
        let end = if focus.start < body {
            text[..body].trim_end().trim_end_matches('-').len()
        } else {
            text.len()
        };
        let chunk =
            structure::chunks(text, structure).partition_point(|chunk| chunk.end <= focus.start);
        let snippet = Snippet::around(text, start..end, focus, snippet_chars);
        let total = weight * score.parts.iter().map(|(_, value)| value).sum::<f64>();
        Self {
            title: page.title(),
            kind: page.kind,
            content: snippet.text,
            lead: snippet.lead,
            score: (total * 1e4).round() / 1e4,
            start_line: snippet.first_line,
            end_line: snippet.last_line,
            chunk_id: ChunkId::new(&page.path, &page.audience, chunk),
            reasons: Vec::new(),
            audience: page.audience,
            path: page.path,
        }
    }
}

impl Request {
    /// Whether a page passes the filters on date, path and properties.
    fn admits(&self, document: &Document, index: &Index) -> Result<bool> {
        let is_under = |prefix: &String| {
            let prefix = words::fold(prefix).replace('\\', "/");
            words::fold(&document.path)
                .starts_with(prefix.trim_start_matches("./").trim_start_matches('/'))
        };
        let is_in_time = || {
            let start = document.date.as_if_utc();
            match document.kind {
                Kind::Log => {
                    self.since.is_none_or(|since| since.start() < start.plus_days(1))
                        && time::is_within(start, None, self.until)
                }
                _ => time::is_within(document.date.start(), self.since, self.until),
            }
        };
        Ok((self.since.or(self.until).is_none() || is_in_time())
            && self.path_prefix.as_ref().is_none_or(is_under)
            && (self.properties.is_empty()
                || has_all(&index.details(document)?.properties, &self.properties)))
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

/// The query for a file: `src/lib.rs` gives `"lib" lib.rs src/lib.rs`. So a page must hold the
/// stem, and scores higher with the whole name or the folder.
fn query_for(path: &Path, project: &Path) -> Option<String> {
    let stem = path.file_stem()?.to_str()?.replace('"', " ");
    let name = path.file_name()?.to_str()?;
    let folder =
        path.strip_prefix(project).ok().and_then(|inside| inside.parent()?.file_name()?.to_str());
    Some(format!(
        "\"{stem}\" {name}{}",
        folder.map(|folder| format!(" {folder}/{name}")).unwrap_or_default()
    ))
}
