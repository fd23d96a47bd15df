//! One search: the pages that best answer a query, each with a snippet.
//!
//! [`search`] has a [`Sieve`] choose the candidates, while another thread compares the query's meaning
//! with the vault's vectors. The candidates are then read and scored in parallel, and become [`Hit`]s.
//! [`file_context`] is the same search, with a query made from a file's name.

use std::path::Path;
use std::sync::LazyLock;

use itertools::Itertools;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tracing::{debug, debug_span};

use super::candidates::{Candidate, FoundBy, Sieve, Standing};
use super::expand::ChunkId;
use super::nearness::Nearness;
use super::policy::{self, Params};
use super::query::Query;
use super::score::{Bearing, Score, Scorer};
use super::{rerank, vectors};
use crate::brain::index::Index;
use crate::brain::operation::Tool;
use crate::brain::page::{Kind, Page};
use crate::brain::scope::without_extension;
use crate::brain::{Audience, Brain, cursor};
use crate::env::Door;
use crate::env::time::{self, When};
use crate::error::{Error, Result};
use crate::meaning::Installed;
use crate::models::policy::{Mode, Use};
use crate::models::{Consulted, Model};
use crate::policy::Policy;
use crate::sessions::hand_off;
use crate::text::frontmatter;
use crate::text::snippet::Snippet;
use crate::text::structure::{self, Structure};
use crate::text::terms::Cutter;

const DEFAULT_LIMIT: usize = 10;
const MAX_LIMIT: usize = 50;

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
    /// Go by neither meaning nor dates.
    #[serde(default)]
    #[schemars(skip)]
    pub keyword_only: bool,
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
    /// The imported session that it is from, for `brain_session_expand`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session_id: Option<String>,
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
    #[serde(skip)]
    pub bearing: Bearing,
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

/// One search, once its query has been parsed.
struct Search<'a> {
    brain: &'a Brain<'a>,
    policy: &'a Policy,
    params: &'a Params,
    request: &'a Request,
    query: &'a Query,
    expression: &'a str,
    limit: usize,
    hand_offs: &'a [Page],
}

/// The MCP tool `brain_search`.
pub fn search_tool() -> Tool {
    Tool::reading(
        "brain_search",
        search,
        "Search the user's notes, rules and past sessions. Gives the best pages, each with a snippet.",
    ).asking_a_model()
}

/// Finds the best pages for a query. A decision model reviews them, if one is set up.
pub fn search(brain: &Brain<'_>, request: &Request) -> Result<Response> {
    let response = reviewed(brain, request)?;
    // A snippet may be all of a note, and lead an agent to rewrite it.
    let notes = response
        .results
        .iter()
        .filter(|hit| brain.context.door == Door::Tools && hit.kind == Kind::Note);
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
    let found = run(
        brain,
        &policy,
        &Request { query: query.clone(), limit, keyword_only: true, ..Request::default() },
    )?;
    Ok(FileNotes { skipped: false, reason: None, query, results: found.results })
}

/// Searches without a decision model.
fn run(brain: &Brain<'_>, policy: &Policy, request: &Request) -> Result<Response> {
    let params: Params = policy.params();
    let mut query = Query::parse(&request.query, &params.stop_words, &mut Cutter::default())?;
    if !request.keyword_only {
        query.read_dates(&request.query, &params.date_words, brain.now.day());
    }
    run_parsed(brain, policy, &params, request, &query)
}

/// Like [`run`], with a query in place of the request's.
pub(super) fn run_parsed(
    brain: &Brain<'_>,
    policy: &Policy,
    params: &Params,
    request: &Request,
    query: &Query,
) -> Result<Response> {
    let _step = debug_span!("search").entered();
    let limit = cursor::limit(request.limit, DEFAULT_LIMIT, MAX_LIMIT)?;
    let Some(expression) = query.expression() else {
        let warnings = vec!["the query has no letter, digit or emoji to look for".to_owned()];
        return Ok(Response { warnings, ..Response::default() });
    };
    let Brain { context, vault, .. } = brain;
    let hand_offs = if context.door == Door::Hook { Vec::new() } else { hand_off::pages(brain)? };
    let search = Search {
        brain,
        policy,
        params,
        request,
        query,
        expression: &expression,
        limit,
        hand_offs: &hand_offs,
    };
    let Some(installed) = (!request.keyword_only).then(|| Installed::find(context)).flatten()
    else {
        return brain.with_index(|index| search.answer(index, || None));
    };

    let nearness = LazyLock::new(|| {
        let nearness = Nearness::new(&installed, vault, &request.query);
        nearness.inspect_err(|error| debug!(error.message, "searching by words")).ok().flatten()
    });
    let (response, texts) = std::thread::scope(|scope| {
        scope.spawn(|| LazyLock::force(&nearness));
        brain.with_index(|index| {
            Ok((search.answer(index, || nearness.as_ref())?, index.summary()?.texts))
        })
    })?;
    if nearness
        .as_ref()
        .is_some_and(|nearness| !nearness.store().is_finished_for(texts).unwrap_or(false))
    {
        vectors::start(context, vault);
    }
    Ok(response)
}

impl Search<'_> {
    fn answer<'n>(
        &self,
        index: &Index,
        nearness: impl Fn() -> Option<&'n Nearness<'n>>,
    ) -> Result<Response> {
        let Self { brain, policy, params, request, query, limit, .. } = *self;
        let mut scorer = Scorer::new(query, params, index)?;
        let mut sieve = Sieve::new(brain, policy, params, request, query);
        let gathered = sieve.gather(index, self.expression, limit, &nearness)?;
        scorer.add_meaning(nearness());

        let reader = &index.reader;
        let hits = gathered.candidates.par_iter().map_init(Cutter::default, |cutter, candidate| {
            let Candidate { document, standing, found_by } = candidate;
            let near = scorer.near(document);
            let is_near = near.as_ref().is_some_and(|near| near.likeness >= params.meaning_floor);
            if *found_by == FoundBy::Meaning && !is_near {
                return None;
            }
            let mut page = reader.page(document)?;
            let is_cut = page.kind == Kind::Log && request.since.or(request.until).is_some();
            if is_cut {
                page = page.with_events(|at| time::is_within(at, request.since, request.until));
            }
            let near = near.filter(|_| page.text_hash() == document.text_hash);
            let structure = Structure::parse(&page.text);
            let score = scorer.score(&page, &structure, standing.date_fit, near, cutter);
            let is_found = !is_cut || score.focus.is_some();
            is_found
                .then(|| (Hit::new(page, &structure, score, standing, request, params), *found_by))
        });
        let (mut results, found_by): (Vec<_>, Vec<_>) = hits.flatten().unzip();
        let mut total =
            gathered.total + found_by.iter().filter(|by| **by != FoundBy::Words).count();

        for page in self
            .hand_offs
            .iter()
            .filter(|page| gathered.lacks_phrase || query.has_its_phrases(&page.text))
        {
            let Some(standing) = sieve.admit_page(page)? else { continue };
            let structure = Structure::parse(&page.text);
            let score =
                scorer.score(page, &structure, standing.date_fit, None, &mut Cutter::default());
            if score.focus.is_some() || standing.date_fit == 1.0 {
                results.push(Hit::new(page.clone(), &structure, score, &standing, request, params));
                total += 1;
            }
        }

        // Without `.md`, a note sorts ahead of its copies, such as "Plan 2".
        results.sort_by(|a, b| {
            b.score
                .total_cmp(&a.score)
                .then_with(|| without_extension(&a.path).cmp(without_extension(&b.path)))
        });
        // A log file has one page for each project, and a session has many. Only the best of them is a result.
        let results = results
            .into_iter()
            .unique_by(|hit| hit.session_id.as_ref().unwrap_or(&hit.path).clone());
        let warnings = gathered.lacks_phrase.then(|| NO_PHRASE.to_owned()).into_iter().collect();
        Ok(Response {
            results: results.take(limit).collect(),
            total,
            warnings,
            ..Response::default()
        })
    }
}

/// The parts of a page's score in words, for `explain`.
fn reasons(score: &Score, standing: &Standing<'_>) -> Vec<String> {
    let parts = score.parts.iter().filter(|(_, value)| *value > 0.0);
    let weight =
        format!("weight: {} by search.weigh rule {}", standing.weight, standing.policy_rule);
    parts.map(|(part, value)| format!("{part}: {value:.3}")).chain([weight]).collect()
}

impl Hit {
    fn new(
        page: Page,
        structure: &Structure,
        score: Score,
        standing: &Standing<'_>,
        request: &Request,
        params: &Params,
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
        let snippet = Snippet::around(text, start..end, focus, params.snippet_chars);
        let session_id = page.values("session_id").next().filter(|_| page.kind == Kind::Session);
        let total = standing.weight * score.parts.iter().map(|(_, value)| value).sum::<f64>();
        Self {
            title: page.title(),
            kind: page.kind,
            session_id,
            content: snippet.text,
            lead: snippet.lead,
            score: (total * 1e4).round() / 1e4,
            start_line: snippet.first_line,
            end_line: snippet.last_line,
            chunk_id: ChunkId::new(&page.path, &page.audience, chunk),
            reasons: if request.explain { reasons(&score, standing) } else { Vec::new() },
            bearing: score.bearing,
            audience: page.audience,
            path: page.path,
        }
    }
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
