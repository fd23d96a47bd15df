//! One search: the pages that best answer a query, each with a snippet.
//!
//! [`search`] parses the query and has `rank` find the [`Hit`]s, while another thread compares the
//! query's meaning with the vault's vectors.
//! [`file_context`] is the same search, with a query made from a file's name.

use std::path::Path;
use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tracing::{debug, debug_span};

use super::expand::ChunkId;
use super::nearness::Nearness;
use super::policy::{self, Params};
use super::query::Query;
use super::rank::Search;
use super::score::Bearing;
use super::{rerank, vectors};

use crate::brain::operation::Tool;
use crate::brain::page::Kind;

use crate::brain::{Audience, Brain, cursor};
use crate::env::Door;
use crate::env::time::When;
use crate::error::{Error, Result};
use crate::meaning::Installed;
use crate::models::policy::{Mode, Use};
use crate::models::{Consulted, Model};
use crate::policy::Policy;
use crate::sessions::hand_off;

use crate::text::terms::Cutter;

const DEFAULT_LIMIT: usize = 10;
const MAX_LIMIT: usize = 50;

const FILE_CONTEXT_LIMIT: usize = 5;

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
    /// How many pages match. In a large vault, a word that most of them have may not count.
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
