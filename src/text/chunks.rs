//! A note in pieces of a size to read: one for each heading, and more where that is long.

use std::ops::Range;

use super::markdown;
use super::structure::Structure;

/// A chunk ends at the first blank line past this many bytes, or at any line end past twice that.
const CHUNK_BYTES: usize = 2000;

/// Whole lines that cover `text` without a gap.
pub fn of(text: &str, structure: &Structure) -> Vec<Range<usize>> {
    let mut chunks: Vec<Range<usize>> = Vec::new();
    let (mut follows_blank, mut has_words) = (false, false);
    for line in markdown::lines(text) {
        let is_blank = line.text.trim().is_empty();
        let is_heading =
            structure.headings.binary_search_by_key(&line.span.start, |span| span.start).is_ok();
        let is_full = |length| length > CHUNK_BYTES * if follows_blank { 1 } else { 2 };
        match chunks.last_mut() {
            Some(last) if is_blank || !has_words || !(is_heading || is_full(last.len())) => {
                last.end = line.span.end
            }
            _ => chunks.push(line.span),
        }
        (follows_blank, has_words) = (is_blank, has_words || !is_blank);
    }
    chunks
}
