//! Finding notes, and the links between them.
//!
//! A search cuts the `query` into terms and asks the index for the pages that hold some. The best
//! of those are read from the vault and given a full `score`, and each result gets a `snippet`.
//! What the asker may not see is never in the index, or is dropped by its project.

pub mod expand;
pub mod file_context;
mod filter;
pub mod find;
pub mod links;
pub mod pages;
pub mod policy;
mod query;
pub mod recall;
mod rerank;
mod score;
pub mod snippet;
mod spot;
pub mod upkeep;

use crate::brain::Brain;
use crate::error::Result;
use crate::index::{Document, Index};

/// Answers `question` from the index, once that is up to date. It may be asked twice.
pub fn with_index<T>(
    brain: &Brain<'_>,
    question: impl Fn(&Brain<'_>, &Index) -> Result<T>,
) -> Result<T> {
    Index::read(brain.context, &brain.vault, &brain.settings, |index| question(brain, index))
}

/// Every page that the asker may see, in path order.
pub fn visible(brain: &Brain<'_>, index: &Index) -> Result<Vec<Document>> {
    let mut documents = index.documents()?;
    documents.retain(|document| brain.sees(document.project.as_deref()));
    Ok(documents)
}
