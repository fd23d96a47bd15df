//! What the vault already says about a file that an agent is about to work on.

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::find::{self, Hit};
use super::policy::{self, Params};
use crate::brain::Brain;
use crate::context::Context;
use crate::error::{Error, Result};

const DEFAULT_LIMIT: usize = 5;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Request {
    /// The file, which need not exist yet.
    pub file_path: String,
    /// At most 50; 5 by default.
    pub limit: Option<usize>,
    /// Skip a file that is smaller than this.
    pub min_bytes: Option<u64>,
}

#[derive(Debug, Serialize)]
pub struct Response {
    pub skipped: bool,
    pub reason: Option<&'static str>,
    pub query: String,
    pub results: Vec<Hit>,
}

pub fn file_context(context: &Context, request: &Request) -> Result<Response> {
    let brain = Brain::read(context)?;
    let policy = policy::load(&brain)?;
    let path = context.resolve(Path::new(&request.file_path.replace('\\', "/")));
    let query = query_for(&path, &context.cwd).filter(|_| !request.file_path.trim().is_empty());
    let query = query.ok_or_else(|| Error::invalid("file_path names no file"))?;
    let min_bytes = request.min_bytes.unwrap_or(policy.params::<Params>().file_context_min_bytes);
    if path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() < min_bytes) {
        return Ok(Response {
            skipped: true,
            reason: Some("below_min_bytes"),
            query,
            results: Vec::new(),
        });
    }
    let limit = request.limit.or(Some(DEFAULT_LIMIT));
    let found = find::run(
        &brain,
        &policy,
        &find::Request { query: query.clone(), limit, ..find::Request::default() },
    )?;
    Ok(Response { skipped: false, reason: None, query, results: found.results })
}

/// A page must hold the file's stem, and does better with its whole name, and its folder too.
fn query_for(path: &Path, project: &Path) -> Option<String> {
    let (stem, name) = (path.file_stem()?.to_str()?.replace('"', " "), path.file_name()?.to_str()?);
    let folder =
        path.strip_prefix(project).ok().and_then(|inside| inside.parent()?.file_name()?.to_str());
    Some(format!(
        "\"{stem}\" {name}{}",
        folder.map(|folder| format!(" {folder}/{name}")).unwrap_or_default()
    ))
}
