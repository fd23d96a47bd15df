//! Finding notes, and the links between them.
//!
//! A search cuts its query into terms, and asks the index for the pages that hold any of them. The
//! best of those pages are scored in full, and the results are read from the vault. The index hands out only the
//! pages that the caller may see, so nothing here filters for that.
//!
//! - `find` runs a search: `query` and `dates` parse it, `candidates` chooses the pages to score,
//!   `score` does that, `rank` makes results of the best, and `policy` has the weights.
//! - With an embedding model, `nearness` compares meanings, by what `vectors` has built.
//! - `rerank` lets a decision model reorder the results.
//! - `recall` picks the notes that a hook shows beside a prompt.
//! - `expand` reads the note behind a result.
//! - `links` resolves links, and lists backlinks and the links that lead nowhere.
//!
//! This file has the two operations on the index itself, [`index()`] and [`status`].

mod candidates;
mod dates;
pub mod expand;
pub mod find;
pub mod links;
mod nearness;
pub mod policy;
pub mod query;
mod rank;
pub mod recall;
mod rerank;
pub mod score;
pub mod vectors;

use std::path::PathBuf;
use std::time::Instant;

use serde::Serialize;

use crate::brain::index::{self, Changes, Start};
use crate::brain::operation::Tool;
use crate::brain::{Brain, Damage};
use crate::env::time::Timestamp;
use crate::error::Result;
use crate::meaning;
use vectors::Coverage;

/// This room's MCP tools.
pub const TOOLS: &[fn() -> Tool] =
    &[find::search_tool, expand::tool, find::file_context_tool, links::tool];

/// The report of one run of the indexer.
#[derive(Debug, Serialize)]
pub struct Run {
    pub stats: Stats,
    /// The notes that could not be read in full.
    pub errors: Vec<Damage>,
    pub duration_ms: u128,
    pub db_path: PathBuf,
    /// Absent without an embedding model.
    pub vectors: Option<Coverage>,
}

/// What a run changed in the index, and how much the index holds afterwards.
#[derive(Debug, Serialize)]
pub struct Stats {
    #[serde(flatten)]
    pub changes: Changes,
    /// How many files a search can find.
    pub documents: u32,
    /// How many files are private or unreadable.
    pub withheld: u32,
    pub chunks_total: u32,
}

/// Brings the index up to date, so that the next search does not have to, and waits for the vectors.
pub fn index(brain: &Brain<'_>, start: Start) -> Result<Run> {
    let started = Instant::now();
    let (stats, errors) = brain.update_index(start, |index| {
        let (documents, chunks_total) = index.size()?;
        let stats = Stats {
            changes: index.changes.clone(),
            documents,
            withheld: index.withheld()?,
            chunks_total,
        };
        Ok((stats, index.damage()?))
    })?;
    vectors::wait_for(brain)?;
    Ok(Run {
        stats,
        errors,
        vectors: vectors::coverage(brain)?,
        duration_ms: started.elapsed().as_millis(),
        db_path: index::path(&brain.vault),
    })
}

/// How the index stands. The counts are 0 if it cannot be read.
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
    pub embedding_model: meaning::Status,
    /// Absent without an embedding model.
    pub vectors: Option<Coverage>,
    pub errors: Vec<Damage>,
}

/// Describes the index as it is, without updating it.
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
        embedding_model: meaning::status(brain.context),
        vectors: vectors::coverage(brain)?,
        bytes: bytes.unwrap_or(0),
        ..inside.unwrap_or_default()
    })
}
