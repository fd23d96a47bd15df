//! A text file as it was found, so that an edit is saved in its encoding and refused if it has moved.

use std::path::{Path, PathBuf};

use super::files;
use crate::error::Result;
use crate::text::{self, Flaw};

#[derive(Debug, Clone)]
pub struct TextFile {
    pub path: PathBuf,
    /// `None` if there is no such file.
    pub bytes: Option<Vec<u8>>,
    /// Empty if there is no such file.
    pub text: String,
}

impl TextFile {
    /// The flaw is that of a file which is larger than `limit`, or is not text.
    pub fn read(path: &Path, limit: usize) -> Result<Result<Self, Flaw>> {
        let bytes = files::read(path, limit)?;
        let text = files::decode(bytes.as_deref().unwrap_or_default(), limit);
        Ok(text.map(|text| Self { path: path.to_owned(), bytes, text }))
    }

    pub fn exists(&self) -> bool {
        self.bytes.is_some()
    }

    /// `text` as this file would hold it.
    pub fn encode(&self, text: &str) -> Vec<u8> {
        text::encode_like(self.bytes.as_deref().unwrap_or_default(), text)
    }
}
