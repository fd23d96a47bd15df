//! Several replacements in one text, each stated against the original.
//!
//! A caller gathers them in [`Splices`] in any order and applies them at once, so no span has to be
//! adjusted for an earlier edit.

use std::ops::Range;

/// The line ending that `text` uses, judged by its first line.
pub fn line_ending(text: &str) -> &'static str {
    if text.split('\n').next().is_some_and(|first| first.ends_with('\r')) { "\r\n" } else { "\n" }
}

/// Replacements that do not overlap. Insertions at one offset keep the order they were made in.
#[derive(Debug, Default)]
pub struct Splices(Vec<(Range<usize>, String)>);

impl Splices {
    pub fn replace(&mut self, range: Range<usize>, text: impl Into<String>) {
        self.0.push((range, text.into()));
    }

    pub fn insert(&mut self, offset: usize, text: impl Into<String>) {
        self.replace(offset..offset, text);
    }

    /// `text` with every replacement made. It must be the text that the spans were taken from.
    pub fn apply(mut self, text: &str) -> String {
        self.0.sort_by_key(|(range, _)| (range.start, range.end));
        let mut result = String::with_capacity(text.len());
        let mut copied = 0;
        for (range, replacement) in self.0 {
            result.push_str(&text[copied..range.start.max(copied)]);
            result.push_str(&replacement);
            copied = range.end.max(copied);
        }
        result + &text[copied..]
    }
}
