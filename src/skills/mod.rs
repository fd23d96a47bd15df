//! Skills: reading them, and rewriting one only on evidence.
//!
//! `library` lists and reads the skills. The other files take a rewrite through these steps, and
//! none of them calls a model:
//!
//! - The operator writes `tasks`, and `freeze` splits them into dev and held-out tasks. Together
//!   with the receipt of that freeze they are a `benchmark`.
//! - The agent gets `envelopes`, which have it do the tasks by two `texts`: the skill as it is (the
//!   incumbent), and a candidate. It hands in `transcripts`.
//! - `score` grades the transcripts and asks the `policy` for a verdict, which `records` keeps.
//! - A winner becomes a `proposal`, and waits in the `queue` until it is rejected, or `accept`
//!   installs it.

pub mod accept;
mod benchmark;
pub mod envelopes;
pub mod freeze;
pub mod library;
pub mod policy;
pub mod proposal;
pub mod queue;
mod records;
pub mod score;
pub mod tasks;
mod texts;
mod transcripts;

use std::path::Path;

use crate::brain::operation::Tool;
use crate::env::{Context, files};
use crate::error::{Code, Error, Result};
use crate::text::{self, Flaw, line};

/// This room's MCP tools.
pub const TOOLS: &[fn() -> Tool] =
    &[queue::answer_tool, queue::status_tool, library::list_tool, library::get_tool];

/// The largest skill, task set or transcript.
const MAX_BYTES: usize = 1024 * 1024;

/// A skill's name, which is also that of its folders.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
#[serde(transparent)]
pub struct Name(String);

impl Name {
    /// Accepts a name such as `brain-notes`, which is safe to use in a path.
    pub fn parse(name: &str) -> Result<Self> {
        let is_word = |word: &str| {
            !word.is_empty() && word.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit())
        };
        if name.len() <= 64 && name.split('-').all(is_word) {
            return Ok(Self(name.to_owned()));
        }
        let error = Error::invalid(format!("`{}` is not a skill's name", line::brief(name, 80)));
        Err(error.help("a name is at most 64 lower-case letters, digits and single hyphens"))
    }
}

impl std::fmt::Display for Name {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.0)
    }
}

/// Reads a file through `parse`. `None` if there is no such file.
fn read<T>(
    context: &Context,
    path: &Path,
    parse: impl FnOnce(&str) -> Result<T, Flaw>,
) -> Result<Option<T>> {
    files::read(path, MAX_BYTES)?.map(|bytes| self::parse(context, path, &bytes, parse)).transpose()
}

/// Decodes and parses a file's bytes. A flaw becomes an error that gives its place, and quotes no
/// secret.
fn parse<T>(
    context: &Context,
    path: &Path,
    bytes: &[u8],
    parse: impl FnOnce(&str) -> Result<T, Flaw>,
) -> Result<T> {
    files::decode(bytes, MAX_BYTES).and_then(|text| parse(&text)).map_err(
        |Flaw { line, column, message, .. }| {
            let message = line::brief(&text::redact(&message), 400);
            Error::new(
                Code::Unreadable,
                format!("{}:{line}:{column}: {message}", context.display(path)),
            )
            .help("nothing was written; mend the file")
        },
    )
}
