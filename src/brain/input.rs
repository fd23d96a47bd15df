//! The one way in for text that is to be stored.
//!
//! An operation passes each argument through its [`Field`], which takes out secrets and hidden
//! characters. Text that is too long is refused, never cut.

use super::topic::Topic;
use crate::error::{Error, Result};
use crate::text::{self, line};

const MAX_SOURCES: usize = 32;

/// One kind of stored text: what errors call it, how long it may be, and whether it is one line.
#[derive(Debug, Clone, Copy)]
pub struct Field {
    name: &'static str,
    pub max_chars: usize,
    is_one_line: bool,
}

impl Field {
    pub const PRINCIPLE: Self = Self::line("principle", 512);
    pub const SCOPE: Self = Self::line("scope", 128);
    pub const AGENT: Self = Self::line("agent", 128);
    pub const SOURCE: Self = Self::line("source", 512);
    pub const ARTIFACT: Self = Self::line("artifact", 512);
    pub const NOTE: Self = Self::line("note", 4096);
    pub const REASON: Self = Self::line("reason", 1024);
    pub const RAW: Self = Self { is_one_line: false, ..Self::line("raw text", 4096) };
    pub const SCRATCHPAD: Self = Self { is_one_line: false, ..Self::line("scratchpad", 20_000) };
    pub const PROMPT: Self = Self { is_one_line: false, ..Self::line("prompt", 4096) };

    /// A short identifier of at most 200 characters. `name` is that of its argument.
    pub const fn name(name: &'static str) -> Self {
        Self::line(name, 200)
    }

    /// One line of at most 512 characters. `name` is that of its argument.
    pub const fn sentence(name: &'static str) -> Self {
        Self::line(name, 512)
    }

    const fn line(name: &'static str, max_chars: usize) -> Self {
        Self { name, max_chars, is_one_line: true }
    }

    /// The text as it may be stored, or `None` if there is none.
    pub fn optional(self, given: Option<&str>) -> Result<Option<String>> {
        let given = given.unwrap_or_default().trim();
        let length = given.chars().count();
        if length > self.max_chars {
            let message = format!(
                "the {} has {length} characters, and the limit is {}",
                self.name, self.max_chars
            );
            return Err(Error::invalid(message).help("shorten it; nothing was written"));
        }
        // Hidden characters go first, or one inside a token would carry it past redaction.
        let redacted = text::redact(&line::visible(given));
        let stored =
            if self.is_one_line { line::single(&redacted) } else { redacted.trim().to_owned() };
        Ok(Some(stored).filter(|stored| !stored.is_empty()))
    }

    /// Like [`Self::optional`], but refuses text that comes out empty.
    pub fn required(self, given: &str) -> Result<String> {
        self.optional(Some(given))?
            .ok_or_else(|| Error::invalid(format!("the {} is empty", self.name)))
    }
}

/// A rule's wording as it may be stored. Refuses one that holds nothing but secrets.
pub fn principle(given: &str) -> Result<String> {
    let principle = Field::PRINCIPLE.required(given)?;
    if !principle.replace(text::MASK, "").contains(char::is_alphanumeric) {
        return Err(Error::invalid(
            "the principle has no words once secrets and private text are taken out",
        ));
    }
    Ok(principle)
}

/// A sentence for the reply, if the principle is not stored as it was given.
pub fn masking_notice(principle: &str) -> Option<String> {
    principle.contains(text::MASK).then(|| {
        format!(
            "Part of it looked secret or private, so it is stored as: {}",
            line::inert(principle)
        )
    })
}

/// A topic in its normal form. Refuses one that cannot be part of a file name.
pub fn topic(given: &str) -> Result<Topic> {
    Topic::parse(&line::visible(given)).map_err(|message| {
        Error::invalid(message)
            .help("name it in a few words, such as small-commits; nothing was written")
    })
}

/// A signal's sources as they may be stored, without the empty ones.
pub fn sources(given: &[String]) -> Result<Vec<String>> {
    if given.len() > MAX_SOURCES {
        return Err(Error::invalid(format!(
            "there are {} sources, and the limit is {MAX_SOURCES}",
            given.len()
        )));
    }
    given.iter().filter_map(|source| Field::SOURCE.optional(Some(source)).transpose()).collect()
}
