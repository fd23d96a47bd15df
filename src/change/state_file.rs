//! A JSON file of o2b's own bookkeeping, such as an ownership lock.
//!
//! A [`StateFile`] is read whole or not at all. A feature changes its `content` in memory, and
//! [`StateFile::plan`] writes it back if it differs.

use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Plan;
use crate::env::{TextFile, files};
use crate::error::{Code, Error, Result};
use crate::text::sha256;

const SCHEMA_VERSION: u64 = 1;

/// What a state file holds. It must be a JSON object, and must be readable from `{}`.
pub trait Content: Clone + PartialEq + Serialize + DeserializeOwned {
    /// What to do about a file that does not read.
    const HELP: &'static str;
}

/// A state file as it was read, and as it is to be. A missing one is empty.
#[derive(Debug)]
pub struct StateFile<T> {
    pub path: PathBuf,
    bytes: Option<Vec<u8>>,
    was: T,
    pub content: T,
}

impl<T: Content> StateFile<T> {
    /// Reads the file. Refuses one that does not parse, or that a newer o2b has written.
    pub fn read(path: PathBuf) -> Result<Self> {
        let unreadable = |cause: String| {
            Error::new(Code::Unreadable, format!("{}: {cause}", path.display()))
                .help(T::HELP)
                .in_file(&path)
        };
        let TextFile { bytes, text, .. } = TextFile::read(&path, files::MAX_BYTES)?
            .map_err(|flaw| unreadable(flaw.to_string()))?;
        let text = if bytes.is_some() { &text } else { "{}" };
        let value: Value =
            serde_json::from_str(text).map_err(|cause| unreadable(cause.to_string()))?;
        if value["schema_version"].as_u64().is_some_and(|version| version > SCHEMA_VERSION) {
            return Err(unreadable("it was written by a newer o2b".to_owned())
                .help("run that release again"));
        }
        let was = T::deserialize(value).map_err(|cause| unreadable(cause.to_string()))?;
        Ok(Self { path, bytes, content: was.clone(), was })
    }

    /// The SHA-256 of the file as it was read. `None` if there was no file.
    pub fn hash(&self) -> Option<String> {
        self.bytes.as_ref().map(sha256)
    }

    /// Plans to write the file, if its content has changed.
    pub fn plan(self, plan: &mut Plan) {
        if self.content != self.was {
            plan.write(self.path, self.bytes, render(&self.content));
        }
    }
}

/// The text of a state file with this content.
pub fn render(content: &impl Content) -> String {
    let header = [("schema_version".to_owned(), SCHEMA_VERSION.into())];
    let keys = serde_json::json!(content).as_object().cloned().unwrap_or_default();
    format!("{:#}\n", Value::Object(header.into_iter().chain(keys).collect()))
}
