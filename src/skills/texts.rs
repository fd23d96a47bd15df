//! The two texts under test: the skill as it is, and the candidate for its place.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Name, library};
use crate::brain::Brain;
use crate::context::files;
use crate::error::{Code, Error, Result};
use crate::text::{self, Flaw, frontmatter, line, markdown, sha256};

/// Line ends and the space around a text are not part of what is scored.
fn canonical(text: &str) -> String {
    text.replace("\r\n", "\n").trim().to_owned()
}

#[derive(Debug)]
pub struct Incumbent {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
    text: String,
}

impl Incumbent {
    pub fn read(brain: &Brain<'_>, skill: &Name, root: Option<&Path>) -> Result<Self> {
        let path = files::real(&library::root(brain, root).join(&skill.0).join(library::FILE));
        let missing = || {
            Error::new(
                Code::NotFound,
                format!("there is no skill at {}", brain.context.display(&path)),
            )
            .help("put it there, or name its folder's parent with --skills-root")
        };
        let bytes = files::read(&path, super::MAX_BYTES)?.ok_or_else(missing)?;
        let text = super::parse(brain.context, &path, &bytes, |text| Ok(canonical(text)))?;
        Ok(Self { path, bytes, text })
    }

    pub fn body(&self) -> &str {
        frontmatter::split(&self.text).1.trim()
    }

    /// Of the whole file, so that an edit of its description counts too.
    pub fn file_hash(&self) -> String {
        sha256(&self.text)
    }

    pub fn key(&self, key: &str) -> Option<Value> {
        frontmatter::keys(&self.text).ok()?.remove(key)
    }

    /// The file with `candidate` in place. One without frontmatter keeps the skill's own.
    pub fn replaced_by(&self, candidate: &str) -> String {
        match (frontmatter::split(candidate).0, frontmatter::split(&self.text).0) {
            ("", head) if !head.is_empty() => format!("{}\n\n{candidate}\n", head.trim_end()),
            _ => format!("{candidate}\n"),
        }
    }

    pub fn read_candidate(&self, brain: &Brain<'_>, path: &Path) -> Result<String> {
        let path = brain.context.resolve(path);
        let candidate = super::read(brain.context, &path, |text| {
            self.vet(&text.replace("\r\n", "\n")).map(|()| canonical(text))
        })?;
        candidate.ok_or_else(|| {
            Error::new(Code::NotFound, format!("there is no file {}", brain.context.display(&path)))
        })
    }

    fn vet(&self, candidate: &str) -> Result<(), Flaw> {
        let body = frontmatter::split(candidate).1.trim();
        if body.is_empty() || body == self.body() {
            return Err(Flaw::whole("the candidate's body is empty, or is the skill's own"));
        }
        if frontmatter::keys(candidate)?
            .get("name")
            .is_some_and(|name| self.key("name").is_some_and(|own| own != *name))
        {
            return Err(Flaw::whole("the candidate gives the skill another name"));
        }
        // The text is installed exactly, so what could not be shown or stored is refused.
        let own = HashSet::<&str>::from_iter(self.text.lines());
        let mut new_lines = markdown::lines(candidate).filter(|line| !own.contains(line.text));
        let unfit = new_lines.find_map(|row| {
            let why = if line::visible(row.text) != row.text {
                "this line has an invisible character, which no diff would show"
            } else {
                (text::redact(row.text) != row.text)
                    .then_some("this line holds a secret or a private region")?
            };
            Some(Flaw::at(candidate, row.span.start, why))
        });
        unfit.map_or(Ok(()), Err)
    }
}
