//! Finding notes, and the links between them.
//!
//! A search cuts the `query` into terms and asks the index for the pages that hold some. The best
//! of those are read from the vault and given a full `score`, and each result gets a `snippet`.
//! What the asker may not see is never in the index, or is dropped by its project.
//!
//! Building the index ahead of a search, and saying how it stands.

pub mod expand;
pub mod find;
pub mod links;
pub mod policy;
pub mod query;
pub mod recall;
mod rerank;
pub mod score;

use std::path::PathBuf;
use std::time::Instant;

use serde::Serialize;

use crate::brain::index::{self, Changes, Start};
use crate::brain::operation::Tool;
use crate::brain::{Brain, Damage};
use crate::env::time::Timestamp;
use crate::error::Result;

/// This room's MCP tools.
pub const TOOLS: &[fn() -> Tool] =
    &[find::search_tool, expand::tool, find::file_context_tool, links::tool];

#[derive(Debug, Serialize)]
pub struct Run {
    pub stats: Stats,
    /// The notes that could not be read in full.
    pub errors: Vec<Damage>,
    pub duration_ms: u128,
    pub db_path: PathBuf,
}

#[derive(Debug, Serialize)]
pub struct Stats {
    #[serde(flatten)]
    pub changes: Changes,
    /// The files that can be found, and those that are private or unreadable.
    pub documents: u32,
    pub withheld: u32,
    pub chunks_total: u32,
}

pub fn index(brain: &Brain<'_>, start: Start) -> Result<Run> {
    let started = Instant::now();
    brain.update_index(start, |index| {
        let (documents, chunks_total) = index.size()?;
        Ok(Run {
            stats: Stats {
                changes: index.changes.clone(),
                documents,
                withheld: index.withheld()?,
                chunks_total,
            },
            errors: index.damage()?,
            duration_ms: started.elapsed().as_millis(),
            db_path: index::path(&brain.vault),
        })
    })
}

#[derive(Debug, Default, Serialize)]
pub struct Status {
    pub index_path: PathBuf,
    pub exists: bool,
    /// Absent if the index is missing, damaged or of another schema.
    pub schema_version: Option<i64>,
    pub bytes: u64,
    pub documents: u32,
    pub chunks: u32,
    pub last_indexed_at: Option<Timestamp>,
    pub errors: Vec<Damage>,
}

/// It looks, and indexes nothing.
pub fn status(brain: &Brain<'_>) -> Result<Status> {
    let inside = brain.peek_at_index(|index| {
        let (documents, chunks) = index.size()?;
        let schema_version = Some(index::SCHEMA_VERSION);
        let last_indexed_at = index.summary()?.indexed_at;
        Ok(Status {
            schema_version,
            documents,
            chunks,
            last_indexed_at,
            errors: index.damage()?,
            ..Status::default()
        })
    });
    let index_path = index::path(&brain.vault);
    let bytes = index_path.metadata().map(|metadata| metadata.len()).ok();
    Ok(Status {
        index_path,
        exists: bytes.is_some(),
        bytes: bytes.unwrap_or(0),
        ..inside.unwrap_or_default()
    })
}
