//! The error that every operation returns: a stable code, the cause, and the way out.
//!
//! Make an [`Error`] with its [`Code`] and a message, and add the remedy with [`Error::help`]. Each
//! door words it for its own caller.

use std::io;
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::policy::Problem;
use crate::text::line;

/// A message may quote an argument of any length.
const MAX_MESSAGE_CHARS: usize = 2000;

/// The result of anything that can fail with our [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of thing went wrong. Programs may rely on these names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum Code {
    /// The command line does not parse.
    Usage,
    /// An argument is malformed, or past a limit.
    InvalidInput,
    /// The rule, run or path that was named does not exist.
    NotFound,
    /// No vault is set up, or the one that is named has no Brain.
    NoVault,
    /// The vault is in a format that this release does not read.
    UnsupportedVault,
    /// A file that the operation needs cannot be understood.
    Unreadable,
    /// A policy file has an error. [`Error::problems`] says where.
    InvalidPolicy,
    /// A file that was to be made is there already.
    Exists,
    /// A path that was to be checked holds no policy file.
    NoPolicyFiles,
    /// The operation needs an explicit go-ahead.
    Refused,
    /// Files changed since the plan was made.
    Drift,
    /// Files changed between the consent and the write.
    PreviewDrift,
    /// A managed block has been edited by hand.
    UserModifiedBlock,
    /// The search index does not read, even after it was built anew.
    IndexDamaged,
    /// The operating system refused or failed, as with a full disk.
    Io,
}

/// A failure, as the caller is told of it.
///
/// It is one pointer wide, which keeps each `Result`, and the code of each `?`, small.
#[derive(Debug, Serialize, thiserror::Error)]
#[error("{}", .0.message)]
pub struct Error(Box<ErrorFields>);

/// What an [`Error`] holds. Read them from the error itself, as in `error.code`.
#[derive(Debug, Serialize)]
pub struct ErrorFields {
    pub code: Code,
    #[serde(rename = "error")]
    pub message: String,
    /// What the caller can do about it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub help: Option<String>,
    /// The diagnostics behind [`Code::InvalidPolicy`].
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub problems: Vec<Problem>,
    /// The file that a person must mend.
    #[serde(skip)]
    pub file: Option<PathBuf>,
}

impl Error {
    /// An error with no help yet. A very long message is shortened.
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        let message = line::shorten(&message.into(), MAX_MESSAGE_CHARS);
        Self(Box::new(ErrorFields { code, message, help: None, problems: Vec::new(), file: None }))
    }

    /// An error in an argument: [`Code::InvalidInput`].
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(Code::InvalidInput, message)
    }

    /// Adds what the caller can do about it, in place of any earlier help.
    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    /// Names the file that a person must mend.
    pub fn in_file(mut self, file: &Path) -> Self {
        self.file = Some(file.to_owned());
        self
    }

    /// For `map_err`: "cannot `verb` `path`", and the system's reason.
    pub fn io<'a>(verb: &'a str, path: &'a Path) -> impl FnOnce(io::Error) -> Self + 'a {
        move |cause| Self::new(Code::Io, format!("cannot {verb} {}: {cause}", path.display()))
    }
}

impl Deref for Error {
    type Target = ErrorFields;

    fn deref(&self) -> &ErrorFields {
        &self.0
    }
}

impl DerefMut for Error {
    fn deref_mut(&mut self) -> &mut ErrorFields {
        &mut self.0
    }
}

impl From<Vec<Problem>> for Error {
    fn from(mut problems: Vec<Problem>) -> Self {
        problems.retain(Problem::is_error);
        let first = problems.first().map(Problem::summary).unwrap_or_default();
        let mut error = Self::new(Code::InvalidPolicy, first)
            .help("mend the file, then check it with `o2b policy lint`");
        error.problems = problems;
        error
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        vec![problem].into()
    }
}
