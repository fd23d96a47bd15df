//! Pure text handling: text in, text out, no I/O and no knowledge of the product.
//!
//! Files enter through [`decode`]. Structured formats are read whole by a real parser
//! ([`Format::parse`]), and edited by splicing at the spans of an [`Outline`], so that every byte
//! we do not own stays where it was. What cannot be read or edited is a [`Flaw`] at a line.
//!
//! - Reading: `encoding`, `format`, [`yaml`], `outline`, [`markdown`], [`structure`] and [`patch`].
//! - Editing: `splice`, [`document`], [`frontmatter`], [`block`], [`merge`] and [`template`].
//! - Making text safe to store or show: `redact`, [`secrets`], `mask`, [`erase`] and [`line`](mod@line).
//! - Comparing and searching: [`words`], [`sentences`], [`terms`], [`passages`], [`snippet`] and [`pattern`].

pub mod block;
pub mod document;
mod encoding;
pub mod erase;
mod format;
pub mod frontmatter;
pub mod line;
pub mod markdown;
mod mask;
pub mod merge;
mod outline;
pub mod passages;
pub mod patch;
pub mod pattern;
mod redact;
pub mod secrets;
pub mod sentences;
pub mod snippet;
mod splice;
pub mod structure;
pub mod template;
pub mod terms;
pub mod words;
pub mod yaml;

use std::path::Path;

use path_slash::PathExt;
use sha2::{Digest, Sha256};

pub use encoding::{decode, decode_lossy, encode_like, without_lone_surrogates};
pub use format::Format;
pub use mask::mask;
pub use outline::Outline;
pub use redact::{
    MASK, each_string, joined, mask_keeping_lines, open_region, private_regions, redact,
    redact_keeping_lines, redact_strings, secret_spans,
};
pub use splice::{Splices, line_ending};

/// Lower-case hex SHA-256, the one hash that our formats use.
pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Gives a path the one form that our files, facts and messages have on every system.
pub trait Slashed {
    /// The path as text, with `/` between its parts.
    fn slashed(&self) -> String;
}

impl Slashed for Path {
    fn slashed(&self) -> String {
        self.to_slash_lossy().into_owned()
    }
}

/// A place in a text as an editor shows it: both count from 1, the column in characters.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

impl Position {
    /// The position of a byte offset. One past the end, or inside a character, is moved back.
    pub fn at(text: &str, offset: usize) -> Self {
        let before = &text[..text.floor_char_boundary(offset)];
        let line_start = before.rfind('\n').map_or(0, |at| at + 1);
        Self {
            line: memchr::memchr_iter(b'\n', before.as_bytes()).count() + 1,
            column: before[line_start..].chars().count() + 1,
        }
    }
}

/// A reason why a text cannot be read or edited.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct Flaw {
    pub offset: usize,
    pub line: usize,
    pub column: usize,
    pub message: String,
}

impl Flaw {
    /// A flaw at a byte offset of `text`.
    pub fn at(text: &str, offset: usize, message: impl Into<String>) -> Self {
        let Position { line, column } = Position::at(text, offset);
        Self { offset: text.floor_char_boundary(offset), line, column, message: message.into() }
    }

    /// A flaw of the text as a whole, reported at its first line.
    pub fn whole(message: impl Into<String>) -> Self {
        Self::at("", 0, message)
    }
}

/// Finds the lines of many offsets in one text, without counting from the start each time.
#[derive(Debug)]
pub struct LineNumbers(Vec<usize>);

impl LineNumbers {
    pub fn new(text: &str) -> Self {
        Self(memchr::memchr_iter(b'\n', text.as_bytes()).collect())
    }

    /// The line of a byte offset, from 1.
    pub fn at(&self, offset: usize) -> usize {
        self.0.partition_point(|&line_end| line_end < offset) + 1
    }
}
