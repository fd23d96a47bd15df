//! One change to one file, and how far it has got.
//!
//! A [`Step`] holds what it expects to find as well as what it leaves. So its `Progress` can be
//! read off the disk at any time, which is all that a commit, a recovery and an undo go by.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::env::files;
use crate::error::Result;

/// The content of a file. The journal keeps it as text where it can, so that people can read it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Bytes {
    Text(String),
    Other(Vec<u8>),
}

impl From<Vec<u8>> for Bytes {
    fn from(bytes: Vec<u8>) -> Self {
        String::from_utf8(bytes).map_or_else(|error| Self::Other(error.into_bytes()), Self::Text)
    }
}

impl From<String> for Bytes {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl std::ops::Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Text(text) => text.as_bytes(),
            Self::Other(bytes) => bytes,
        }
    }
}

/// One change to one file. `before` is what the file must hold, and `after` what it will.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "step", rename_all = "lowercase")]
pub enum Step {
    Create {
        path: PathBuf,
        after: Bytes,
    },
    Replace {
        path: PathBuf,
        before: Bytes,
        after: Bytes,
    },
    Move {
        from: PathBuf,
        to: PathBuf,
    },
    Remove {
        path: PathBuf,
        before: Bytes,
    },
    /// Adds to a file that was `offset` bytes long, or did not exist.
    Append {
        path: PathBuf,
        offset: usize,
        added: Bytes,
    },
}

/// How a step's file compares with the step.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Progress {
    Pending,
    Done,
    /// The file is neither as the step found it nor as it would leave it.
    Diverged,
}

impl Step {
    /// The file that the step leaves behind, or removes.
    pub fn path(&self) -> &Path {
        match self {
            Self::Move { to: path, .. }
            | Self::Create { path, .. }
            | Self::Replace { path, .. }
            | Self::Remove { path, .. }
            | Self::Append { path, .. } => path,
        }
    }

    pub(super) fn is_append(&self) -> bool {
        matches!(self, Self::Append { .. })
    }

    /// The content before and after, for a step that changes a whole file in place.
    pub(super) fn contents(&self) -> Option<(Option<&Bytes>, Option<&Bytes>)> {
        match self {
            Self::Create { after, .. } => Some((None, Some(after))),
            Self::Replace { before, after, .. } => Some((Some(before), Some(after))),
            Self::Remove { before, .. } => Some((Some(before), None)),
            Self::Move { .. } | Self::Append { .. } => None,
        }
    }

    /// The step that takes this one back. What was appended to a log stays.
    pub(super) fn reversed(&self) -> Option<Self> {
        Some(match self.clone() {
            Self::Create { path, after } => Self::Remove { path, before: after },
            Self::Replace { path, before, after } => {
                Self::Replace { path, before: after, after: before }
            }
            Self::Move { from, to } => Self::Move { from: to, to: from },
            Self::Remove { path, before } => Self::Create { path, after: before },
            Self::Append { .. } => return None,
        })
    }

    /// Looks at the disk to tell whether the step is still to do, is done, or no longer fits.
    pub(super) fn progress(&self) -> Result<Progress> {
        if let Self::Move { from, to } = self {
            return Ok(match (from.exists(), to.exists()) {
                (true, false) => Progress::Pending,
                (false, true) => Progress::Done,
                _ => Progress::Diverged,
            });
        }
        let (is_pending, is_done) = match self.contents() {
            Some((before, after)) => {
                let found = files::read_whole(self.path())?;
                let found = found.as_deref();
                (found == before.map(|bytes| &**bytes), found == after.map(|bytes| &**bytes))
            }
            None => (self.is_at_its_offset(), self.left_to_append()?.is_empty()),
        };
        Ok(if is_pending {
            Progress::Pending
        } else if is_done {
            Progress::Done
        } else {
            Progress::Diverged
        })
    }

    /// What an append still has to add to its file: the rest of a torn
    /// write, or all of it behind whatever another program added first.
    pub(super) fn left_to_append(&self) -> Result<&[u8]> {
        let Self::Append { path, offset, added } = self else {
            return Ok(&[]);
        };
        if self.is_at_its_offset() {
            return Ok(added);
        }
        let found = files::read_whole(path)?.unwrap_or_default();
        let tail = found.get(*offset..).unwrap_or_default();
        Ok(match added.strip_prefix(tail) {
            Some(rest) => rest,
            None if tail.windows(added.len()).any(|window| window == &**added) => &[],
            None => added,
        })
    }

    /// Whether it is an append whose file ends where the plan found it to.
    fn is_at_its_offset(&self) -> bool {
        let length = self.path().metadata().map_or(0, |metadata| metadata.len());
        matches!(self, Self::Append { offset, .. } if *offset as u64 == length)
    }
}
