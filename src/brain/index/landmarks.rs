//! What the index keeps of a page's layout, so that a result's snippet costs little even in a long note.

use serde::{Deserialize, Serialize};

use crate::brain::masks::Masks;
use crate::text::LineNumbers;
use crate::text::structure::{self, Structure};

/// Where the chunks and the secrets of one page are.
#[derive(Debug, Serialize, Deserialize)]
pub struct Landmarks {
    /// The last line of each chunk, from 1. A note that is edited during a search may get a wrong chunk number.
    chunk_ends: Vec<usize>,
    /// The masks of the page's file. Only a Markdown file has any.
    pub(super) masks: Option<Masks>,
}

impl Landmarks {
    pub fn new(text: &str, structure: &Structure, masks: Option<Masks>) -> Self {
        let lines = LineNumbers::new(text);
        let chunks = structure::chunks(text, structure);
        Self { chunk_ends: chunks.iter().map(|chunk| lines.at(chunk.end - 1)).collect(), masks }
    }

    pub(super) fn chunk_count(&self) -> usize {
        self.chunk_ends.len()
    }

    /// The number of the chunk that holds `line`, or of the last chunk if the page ends before it.
    pub fn chunk_at(&self, line: usize) -> usize {
        self.chunk_ends.partition_point(|&end| end < line).min(self.chunk_count().saturating_sub(1))
    }
}
