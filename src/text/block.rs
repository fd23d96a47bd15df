//! The one editor of managed blocks: our lines between two markers, in a file that is someone
//! else's.
//!
//! A pair of [`Markers`] finds, sets and removes its [`Block`]. Where the markers are repeated, out
//! of order or unclosed, it reports a flaw and does not guess.

use std::ops::Range;

use itertools::Itertools;

use super::{Flaw, line_ending, markdown, sha256};

/// The lines that open and close a block. Inside a code fence they are only a quotation.
#[derive(Debug, Clone, Copy)]
pub struct Markers {
    pub begin: &'static str,
    pub end: &'static str,
}

/// A block as found in one text. `body` is what stands between the markers.
#[derive(Debug)]
pub struct Block<'a> {
    pub body: &'a str,
    body_span: Range<usize>,
    /// With both markers.
    span: Range<usize>,
}

/// A hash of the body's words alone, so that line ends and a formatter's wrapping are not an edit.
pub fn hash(body: &str) -> String {
    format!("sha256:{}", sha256(body.split_whitespace().join(" ")))
}

impl Markers {
    /// The block in `text`, or `None` if neither marker is there.
    pub fn find<'t>(&self, text: &'t str) -> Result<Option<Block<'t>>, Flaw> {
        let markers: Vec<_> = markdown::prose_lines(text)
            .filter(|line| [self.begin, self.end].contains(&line.text.trim_end()))
            .collect();
        let misplaced = markers.iter().enumerate().find(|(index, line)| {
            [self.begin, self.end].get(*index) != Some(&line.text.trim_end())
        });
        let flaw = |at: usize, message: &str| Err(Flaw::at(text, at, message));
        match (misplaced, &markers[..]) {
            (Some((_, line)), _) => {
                flaw(line.span.start, "this marker of a managed block is repeated or out of order")
            }
            (None, [begin, end]) => Ok(Some(Block {
                body: &text[begin.span.end..end.span.start],
                body_span: begin.span.end..end.span.start,
                span: begin.span.start..end.span.end,
            })),
            (None, [begin]) => flaw(begin.span.start, "this managed block has no end marker"),
            (None, _) => Ok(None),
        }
    }

    /// Replaces the block's body, or else adds the block at the end, behind one blank line.
    pub fn set(&self, text: &str, body: &str) -> Result<String, Flaw> {
        let newline = line_ending(text);
        let lines: String = body.trim().lines().flat_map(|line| [line, newline]).collect();
        let edited = match self.find(text)? {
            Some(Block { body_span, .. }) => {
                format!("{}{lines}{}", &text[..body_span.start], &text[body_span.end..])
            }
            None => {
                let missing =
                    usize::from(!text.is_empty()) * (2 - usize::from(text.ends_with('\n')));
                let gap = newline.repeat(missing);
                format!("{text}{gap}{}{newline}{lines}{}{newline}", self.begin, self.end)
            }
        };
        // Read the block back: a code fence, or a marker in the body, could hide or split it.
        match (self.find(&edited), markdown::fences(text).last()) {
            (Ok(Some(block)), _) if block.body == lines => Ok(edited),
            (Ok(None), Some(fence)) => Err(Flaw::at(
                text,
                fence.span.start,
                "this code fence is never closed, so it would swallow a block added after it",
            )),
            _ => Err(Flaw::whole("the block's own text holds a marker or an open code fence")),
        }
    }

    /// Removes the block, with the blank line that set it apart.
    pub fn remove(&self, text: &str) -> Result<String, Flaw> {
        let Some(Block { span, .. }) = self.find(text)? else {
            return Ok(text.to_owned());
        };
        let before = &text[..span.start];
        let after = &text[span.end..];
        let blank_before = markdown::lines(before).last().filter(|line| line.text.is_empty());
        let is_needed = markdown::lines(after).next().is_some_and(|line| !line.text.is_empty());
        let kept = blank_before.filter(|_| !is_needed).map_or(span.start, |line| line.span.start);
        Ok(format!("{}{after}", &text[..kept]))
    }
}
