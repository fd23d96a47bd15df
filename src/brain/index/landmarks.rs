//! What the index keeps of a page's layout, so that a result's snippet costs little even in a long note.

use serde::{Deserialize, Serialize};

use crate::brain::masks::Masks;
use crate::text::LineNumbers;
use crate::text::structure::{self, Structure};

/// Where the chunks and the secrets of one page are.
#[derive(Debug, Serialize, Deserialize)]
pub struct Landmarks {
    /// The last line of each chunk, from 1.
    pub(super) chunk_ends: Vec<usize>,
    /// Those of its file. A session has none, since it was masked as it was imported.
    pub(super) masks: Option<Masks>,
}

impl Landmarks {
    /// Those of a page's `text`, without its masks.
    pub fn new(text: &str, structure: &Structure) -> Self {
        let lines = LineNumbers::new(text);
        let chunks = structure::chunks(text, structure);
        let chunk_ends = chunks.iter().map(|chunk| lines.at(chunk.end - 1)).collect();
        Self { chunk_ends, masks: None }
    }

    /// The number of the chunk that holds `line`.
    pub fn chunk_at(&self, line: usize) -> usize {
        self.chunk_ends.partition_point(|&end| end < line)
    }
}
