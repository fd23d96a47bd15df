//! The keys of `_brain.yaml` that are not policy params.

use serde::Deserialize;

use super::{Damage, Vault, layout, lenient};
use crate::context::files;
use crate::error::{Code, Error, Result};
use crate::policy::MAX_FILE_BYTES;
use crate::text::yaml;

pub const SCHEMA_VERSION: u32 = 1;

/// What is kept out of every scan.
pub const DEFAULT_IGNORED: [&str; 7] = [
    ".git",
    "node_modules",
    ".open-second-brain",
    ".obsidian",
    ".trash",
    ".stversions",
    "Brain/.snapshots",
];

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Settings {
    #[serde(deserialize_with = "lenient::optional")]
    schema_version: Option<u32>,
    #[serde(deserialize_with = "lenient::optional_words")]
    pub primary_agent: Option<String>,
    feedback: Option<Feedback>,
    notes: Option<Notes>,
    vault: Option<Paths>,
    write_binding: Option<WriteBinding>,
    /// Where a vault opts out of decision models.
    pub decision_model: serde_json::Value,
    /// The schema pack, which only its own view reads.
    pub schema: serde_json::Value,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Feedback {
    #[serde(deserialize_with = "lenient::optional_words")]
    default_scope: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Notes {
    #[serde(deserialize_with = "lenient::links")]
    read_paths: Vec<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Paths {
    #[serde(deserialize_with = "lenient::links")]
    ignore_paths: Vec<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct WriteBinding {
    #[serde(deserialize_with = "lenient::links")]
    path_prefixes: Vec<String>,
}

impl Settings {
    pub fn default_scope(&self) -> Option<&str> {
        self.feedback.as_ref()?.default_scope.as_deref()
    }

    /// The folders that are scanned for markers.
    pub fn read_paths(&self) -> &[String] {
        self.notes.as_ref().map_or(&[], |notes| &notes.read_paths)
    }

    pub fn ignore_paths(&self) -> impl Iterator<Item = &str> {
        self.vault.iter().flat_map(|paths| &paths.ignore_paths).map(String::as_str)
    }

    /// The only folders that the note tools may write to, if any are named.
    pub fn writable_paths(&self) -> &[String] {
        self.write_binding.as_ref().map_or(&[], |binding| &binding.path_prefixes)
    }
}

impl Vault {
    pub fn settings(&self) -> Result<Settings> {
        let bytes = files::read(&self.path(layout::SETTINGS), MAX_FILE_BYTES)?.unwrap_or_default();
        let parsed = files::decode(&bytes, MAX_FILE_BYTES)
            .and_then(|text| yaml::parse::<Option<Settings>>(&text));
        let settings = parsed
            .map_err(|flaw| {
                Damage::unreadable(layout::SETTINGS.to_owned(), flaw.line, &flaw.message)
            })?
            .unwrap_or_default();
        match settings.schema_version {
            None | Some(SCHEMA_VERSION) => Ok(settings),
            Some(other) => {
                let message = format!(
                    "{} has schema_version {other}, and this o2b reads {SCHEMA_VERSION}",
                    layout::SETTINGS
                );
                Err(Error::new(Code::UnsupportedVault, message).help("update o2b"))
            }
        }
    }
}
