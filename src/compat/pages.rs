//! The vault's pages, in path order.
//!
//! [`pages`] takes each page's title and properties from the index, and reads no note.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::brain::Brain;
use crate::brain::cursor::{Rest, Walk};
use crate::brain::index::Document;
use crate::brain::operation::Tool;
use crate::brain::page::Kind;
use crate::error::Result;
use crate::text::words;

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Request {
    /// Only pages with this in their title or path.
    pub pattern: Option<String>,
    pub limit: Option<usize>,
    pub cursor: Option<String>,
}

/// Some of the pages, and the cursor for the rest.
#[derive(Debug, Serialize)]
pub struct Response {
    pub pages: Vec<Listed>,
    #[serde(flatten)]
    pub rest: Rest,
}

/// One page. Its `metadata` is its frontmatter.
#[derive(Debug, Serialize)]
pub struct Listed {
    pub title: String,
    pub path: String,
    pub kind: Kind,
    pub metadata: Map<String, Value>,
}

/// The MCP tool `second_brain_query`.
pub fn tool() -> Tool {
    Tool::reading(
        "second_brain_query",
        pages,
        "List the vault's pages with their properties, in path order.",
    )
}

/// Lists the pages that the caller may see, each path once.
pub fn pages(brain: &Brain<'_>, request: &Request) -> Result<Response> {
    let walk = Walk::<String>::start("pages", request, 50)?;
    let pattern = words::fold(request.pattern.as_deref().unwrap_or_default());
    let mut rows = brain.with_index(|index| {
        let listed = index.documents()?.into_iter().map(|document| {
            let details = index.details(&document)?;
            let Document { path, kind, .. } = document;
            let page = Listed { title: details.title, path, kind, metadata: details.properties };
            Ok((page.path.clone(), page))
        });
        listed.collect::<Result<Vec<_>>>()
    })?;
    rows.retain(|(path, page)| {
        [path, &page.title].iter().any(|name| words::fold(name).contains(&pattern))
    });
    rows.dedup_by(|(next, _), (path, _)| next == path);
    let (pages, rest) = walk.page(rows);
    Ok(Response { pages, rest })
}
