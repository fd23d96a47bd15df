//! The two texts under test: the skill as it is, and the candidate for its place.
//!
//! An [`Incumbent`] is the skill's file. It reads a candidate, refuses one that is unfit to be
//! installed, and gives the file's new text once the candidate is accepted.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Name, library};
use crate::brain::Brain;
use crate::brain::properties::is_private;
use crate::env::files;
use crate::error::{Code, Error, Result};
use crate::text::{self, Flaw, MASK, frontmatter, line, markdown, sha256};

/// The skill's main file as it is on disk.
#[derive(Debug)]
pub struct Incumbent {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
    text: String,
}

impl Incumbent {
    /// Reads the skill under `root`, or else among the user's skills. Fails if it is private.
    pub fn read(brain: &Brain<'_>, skill: &Name, root: Option<&Path>) -> Result<Self> {
        let folder = library::root(brain, root).join(&skill.0);
        let path = files::real(&folder.join(library::main_file(&folder)));
        let missing = || {
            Error::new(
                Code::NotFound,
                format!("there is no skill at {}", brain.context.display(&path)),
            )
            .help("put it there, or name its folder's parent with --skills-root")
        };
        let bytes = files::read(&path, super::MAX_BYTES)?.ok_or_else(missing)?;
        let text = super::parse(brain.context, &path, &bytes, |text| Ok(canonical(text)))?;
        if is_private(&text) {
            return Err(Error::new(
                Code::Refused,
                format!("{skill} is private, so no agent may be shown it"),
            ));
        }
        Ok(Self { path, bytes, text })
    }

    /// The text below the frontmatter, which the baseline arm tests.
    pub fn body(&self) -> &str {
        frontmatter::split(&self.text).1.trim()
    }

    /// The hash of the whole file, so that an edit of the description counts too.
    pub fn file_hash(&self) -> String {
        sha256(&self.text)
    }

    /// One value of the frontmatter.
    pub fn key(&self, key: &str) -> Option<Value> {
        frontmatter::keys(&self.text).ok()?.remove(key)
    }

    /// The file's text with `candidate` in place. A candidate without frontmatter keeps the
    /// skill's.
    pub fn replaced_by(&self, candidate: &str) -> String {
        match (frontmatter::split(candidate).0, frontmatter::split(&self.text).0) {
            ("", head) if !head.is_empty() => format!("{}\n\n{candidate}\n", head.trim_end()),
            _ => format!("{candidate}\n"),
        }
    }

    /// Reads the candidate at `path`, and fails if it is unfit to replace this skill.
    pub fn read_candidate(&self, brain: &Brain<'_>, path: &Path) -> Result<String> {
        let path = brain.context.resolve(path);
        let candidate = super::read(brain.context, &path, |text| {
            self.vet(&text.replace("\r\n", "\n")).map(|()| canonical(text))
        })?;
        candidate.ok_or_else(|| {
            Error::new(Code::NotFound, format!("there is no file {}", brain.context.display(&path)))
        })
    }

    /// A candidate must differ from the skill, keep its keys and its name, and hide nothing.
    fn vet(&self, candidate: &str) -> Result<(), Flaw> {
        let body = frontmatter::split(candidate).1.trim();
        if body.is_empty() || body == self.body() {
            return Err(Flaw::whole("the candidate's body is empty, or is the skill's own"));
        }
        if !frontmatter::split(candidate).0.is_empty() {
            let keys = frontmatter::keys(candidate)?;
            let own = frontmatter::keys(&self.text).unwrap_or_default();
            if let Some((key, _)) = own.iter().find(|(key, value)| {
                keys.get(*key).is_none_or(|new| *key == "name" && new != *value)
            }) {
                return Err(Flaw::whole(format!(
                    "the candidate's frontmatter does not keep the skill's `{key}`"
                )));
            }
        }
        // The text is installed exactly, so nothing in it may be hidden from the diff.
        let own_lines: HashSet<_> = self.text.lines().collect();
        let own_secrets: Vec<_> =
            text::secret_spans(&self.text).into_iter().map(|span| &self.text[span]).collect();
        let invisible = markdown::lines(candidate)
            .find(|row| !own_lines.contains(row.text) && line::visible(row.text) != row.text);
        let secret = text::secret_spans(candidate)
            .into_iter()
            .find(|span| !own_secrets.contains(&candidate[span.clone()].trim_end()));
        let mask = candidate.match_indices(MASK).nth(self.text.matches(MASK).count());
        let unfit = [
            (
                invisible.map(|row| row.span.start),
                "this line has an invisible character, which no diff would show",
            ),
            (
                secret.map(|span| span.start),
                "this is a secret or a private region that the skill does not have",
            ),
            (
                mask.map(|(at, _)| at),
                "this mask would replace the text that it stands for; the user must put that back",
            ),
        ];
        unfit
            .into_iter()
            .find_map(|(at, why)| Some(Flaw::at(candidate, at?, why)))
            .map_or(Ok(()), Err)
    }
}

/// `text` as it is hashed and scored: with `\n` line ends, and without the space around it.
fn canonical(text: &str) -> String {
    text.replace("\r\n", "\n").trim().to_owned()
}
