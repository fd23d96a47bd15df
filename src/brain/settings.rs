//! The keys of `_brain.yaml` that are not policy params.
//!
//! The Brain reads them into [`Settings`] once for each request. Unknown keys are ignored, since
//! other programs use the file too. But a near miss of a key that keeps agents out is an error: its
//! writer believes that it is in force.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::{Damage, layout, lenient};
use crate::env::{Context, VaultDirs, files};
use crate::error::{Code, Error, Result};
use crate::policy::MAX_FILE_BYTES;
use crate::text::{Flaw, line, yaml};

/// The only `schema_version` that this release reads.
pub const SCHEMA_VERSION: u32 = 1;

/// The settings that keep something in or out, so that a slip in their names must not go unseen.
const BARRIERS: [&str; 3] = ["vault.ignore_paths", "write_binding.path_prefixes", "decision_model"];

/// What habit and Notepad make of the file's name.
const MISNAMED: [&str; 3] = ["Brain/_brain.yml", "Brain/_brain.yml.txt", "Brain/_brain.yaml.txt"];

/// What is kept out of every scan.
pub(super) const DEFAULT_IGNORED: [&str; 7] = [
    ".git",
    "node_modules",
    ".open-second-brain",
    ".obsidian",
    ".trash",
    ".stversions",
    layout::SNAPSHOTS,
];

/// One vault's settings. A vault without the file has the defaults.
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
    #[serde(deserialize_with = "serde_with::rust::unwrap_or_skip::deserialize")]
    pub decision_model: Option<Value>,
    /// The schema pack, which only its own view reads.
    pub schema: Value,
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
    /// Not redacted, since a masked path would match nothing.
    #[serde(deserialize_with = "lenient::texts")]
    ignore_paths: Vec<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct WriteBinding {
    #[serde(deserialize_with = "lenient::links")]
    path_prefixes: Vec<String>,
}

impl Settings {
    /// Parses the text of `_brain.yaml`, and refuses a misspelt barrier.
    pub fn parse(text: &str) -> Result<Self, Flaw> {
        refuse_slips(text)?;
        Ok(yaml::parse::<Option<Self>>(text)?.unwrap_or_default())
    }

    /// The scope of feedback that names none.
    pub fn default_scope(&self) -> Option<&str> {
        self.feedback.as_ref()?.default_scope.as_deref()
    }

    /// The folders that are scanned for markers.
    pub fn read_paths(&self) -> &[String] {
        self.notes.as_ref().map_or(&[], |notes| &notes.read_paths)
    }

    /// The paths and globs that the user keeps out of every scan.
    pub(super) fn ignore_paths(&self) -> impl Iterator<Item = &str> {
        self.vault.iter().flat_map(|paths| &paths.ignore_paths).map(String::as_str)
    }

    /// The only folders that the note tools may write to, if any are named.
    pub fn writable_paths(&self) -> &[String] {
        self.write_binding.as_ref().map_or(&[], |binding| &binding.path_prefixes)
    }

    /// Reads the vault's file, and refuses a schema version that this release does not know.
    pub(super) fn read(context: &Context, vault: &VaultDirs) -> Result<Self> {
        Self::refuse_misnamed(vault)?;
        let bytes = context.read_once.read(&vault.path(layout::SETTINGS), MAX_FILE_BYTES)?;
        let mut settings = files::decode(&bytes.unwrap_or_default(), MAX_FILE_BYTES)
            .and_then(|text| Self::parse(&text))
            .map_err(|flaw| Damage::from_flaw(layout::SETTINGS.to_owned(), &flaw))?;
        settings.vault.iter_mut().for_each(|paths| paths.add_other_readings(vault));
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

    /// Refuses a vault with a file such as `_brain.yml`. Whoever wrote it may believe that it keeps
    /// a folder from their agents.
    pub fn refuse_misnamed(vault: &VaultDirs) -> Result<()> {
        MISNAMED.into_iter().find(|name| vault.path(name).exists()).map_or(Ok(()), |name| {
            let error = Error::new(Code::Unreadable, format!("{name} would have no effect"));
            Err(error
                .help(format!("move its settings into {}, and delete it", layout::SETTINGS))
                .in_file(&vault.path(name)))
        })
    }
}

impl Paths {
    /// Adds what each odd entry may have meant, such as `a` and `b` for `a, b`. Ignoring too much
    /// is safe.
    fn add_other_readings(&mut self, vault: &VaultDirs) {
        let unknown = self
            .ignore_paths
            .iter()
            .filter(|entry| Path::new(entry).is_absolute() || !vault.root.join(entry).exists());
        // YAML reads `-a` and `-b` on two lines as one text.
        let parts =
            unknown.flat_map(|entry| entry.split(if entry.starts_with('-') { " -" } else { "," }));
        let parts = parts.map(|part| {
            part.trim().trim_start_matches('-').trim_matches(['“', '”', '‘', '’', '„'])
        });
        let readings: Vec<_> = parts.map(|part| vault.relative(part.as_ref())).collect();
        self.ignore_paths.extend(readings.into_iter().filter(|reading| !reading.is_empty()));
    }
}

/// Refuses a key that is nearly one of the [`BARRIERS`], such as `vault.ignore_path`.
fn refuse_slips(text: &str) -> Result<(), Flaw> {
    let letters = |key: &str| key.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let settings = yaml::parse_value(text)?;
    for (block, inside) in settings.as_object().into_iter().flatten() {
        let inner = inside
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, _)| (format!("{block}.{key}"), key));
        let mut nested = BARRIERS.iter().filter_map(|barrier| barrier.split_once('.'));
        if let Some((parent, name)) =
            nested.find(|(parent, name)| letters(block) == letters(&format!("{parent}{name}")))
        {
            let message = format!(
                "`{}` would have no effect; write `{parent}:`, and `{name}:` indented below it",
                line::brief(block, 60)
            );
            return Err(Flaw::at(text, text.find(block.as_str()).unwrap_or(0), message));
        }
        for (path, key) in inner.chain([(block.clone(), block)]) {
            let is_meant = |barrier: &&&str| {
                let (parent, name) = barrier.split_once('.').unwrap_or(("", barrier));
                let is_near = |typed: &str, meant: &str| {
                    strsim::osa_distance(&letters(typed), &letters(meant)) <= 1
                };
                // Under any other block it is some other program's key.
                (key == block || is_near(block, parent))
                    && (is_near(key, name) || is_near(key, &format!("{name}_enabled")))
            };
            if let Some(meant) = BARRIERS.iter().find(is_meant).filter(|meant| **meant != path) {
                let message = format!(
                    "`{}` would have no effect; the setting is `{meant}`",
                    line::brief(&path, 60)
                );
                return Err(Flaw::at(text, text.find(key.as_str()).unwrap_or(0), message));
            }
        }
    }
    Ok(())
}
