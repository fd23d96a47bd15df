//! The files that o2b has written into a vault, as text.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use rayon::prelude::*;
use serde_json::{Map, Value};
use walkdir::WalkDir;

use super::edit;
use crate::brain::page::Kind;
use crate::brain::{Brain, layout, link, properties};
use crate::change::backup;
use crate::env::time::Timestamp;
use crate::env::{VaultDirs, files};
use crate::error::Result;
use crate::notes::target::{self, Operation};
use crate::text::{self, secrets, sha256};

/// What is in the Brain, and is the user's own to write.
const USERS_OWN: [&str; 3] = [layout::POLICIES, layout::SETTINGS, layout::SNAPSHOTS];
/// Where an example of a credential has its place.
const WITH_EXAMPLES: [&str; 3] = [layout::SKILLS, layout::SKILL_BENCHMARKS, layout::PROCEDURES];

/// One file, and whose words it holds.
pub struct File {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
    pub text: String,
    pub writer: Writer,
}

/// Who wrote a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Writer {
    /// It is a record, in one of our formats.
    O2b,
    /// It is a note that agents wrote, and nobody else.
    Agents,
    /// The user has had a hand in it, so a credential in it may be there on purpose.
    Several,
}

/// A rule or a signal, by the frontmatter of one of its files.
pub struct Record {
    /// Its place in [`Stored::files`].
    pub file: usize,
    pub id: String,
    pub is_rule: bool,
    pub created_at: Option<Timestamp>,
    keys: Map<String, Value>,
}

/// The files of one vault.
pub struct Stored {
    pub files: Vec<File>,
    pub records: Vec<Record>,
}

impl File {
    /// `None` if there is no such file.
    pub fn read(path: PathBuf, writer: Writer) -> Result<Option<Self>> {
        let bytes = files::read_whole(&path)?;
        Ok(bytes.map(|bytes| Self {
            text: text::decode_lossy(&bytes).into_owned(),
            path,
            bytes,
            writer,
        }))
    }

    /// Every file under `folder`, hidden ones too, but for those that `is_left` names.
    pub fn all_under(
        folder: &Path,
        is_left: impl Fn(&Path) -> bool,
        writer: impl Fn(&Path) -> Writer,
    ) -> Result<Vec<Self>> {
        let entries = WalkDir::new(folder)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(|entry| !is_left(entry.path()));
        let files = entries.flatten().map(|entry| (writer(entry.path()), entry.into_path()));
        let files = files.collect_vec().into_par_iter().filter(|(_, path)| path.is_file());
        files.filter_map(|(writer, path)| Self::read(path, writer).transpose()).collect()
    }
}

impl Record {
    /// The texts under one key of its frontmatter.
    pub fn values<'r>(&'r self, key: &'r str) -> impl Iterator<Item = String> {
        properties::values_of(&self.keys, key)
    }

    pub fn value(&self, key: &str) -> String {
        self.values(key).next().unwrap_or_default()
    }

    /// The slugs of the records that one key links to.
    pub fn links(&self, key: &str) -> Vec<String> {
        self.values(key).map(|text| link::slug(link::target(&text)).to_owned()).collect()
    }

    pub fn slug(&self) -> &str {
        link::slug(&self.id)
    }
}

impl Stored {
    /// Reads `Brain/` and `.open-second-brain/`.
    pub fn read(vault: &VaultDirs) -> Result<Self> {
        let is_in = |path: &Path, places: &[&str]| {
            places.iter().any(|place| path.starts_with(vault.path(place)))
        };
        let is_left = |path: &Path| is_in(path, &USERS_OWN) || is_in(path, &[layout::TOMBSTONES]);
        let writer = |path: &Path| {
            if is_in(path, &WITH_EXAMPLES) || backup::is_backup(path) {
                Writer::Several
            } else {
                Writer::O2b
            }
        };
        let mut files = File::all_under(&vault.path(layout::BRAIN), is_left, writer)?;
        files.extend(File::all_under(&vault.path(layout::STATE), is_left, writer)?);
        let records = files.par_iter().enumerate().filter_map(|(index, file)| {
            let kind = Kind::from_path(&vault.relative(&file.path));
            let keys = (kind.states_a_rule() && file.text.starts_with("---"))
                .then(|| properties::read(&file.text))?;
            let id = properties::values_of(&keys, "id").next()?;
            let created_at =
                properties::values_of(&keys, "created_at").find_map(|at| at.parse().ok());
            Some(Record { file: index, id, is_rule: kind != Kind::Signal, created_at, keys })
        });
        Ok(Self { records: records.collect(), files })
    }

    /// Adds the notes that agents have written to.
    pub fn with_notes(mut self, brain: &Brain<'_>) -> Result<Self> {
        let mut by_path = BTreeMap::<_, Vec<_>>::new();
        for write in target::all_writes(brain)? {
            by_path.entry(write.path.clone()).or_default().push(write);
        }
        for (path, writes) in by_path {
            // The rows are synced, so they may name anything.
            let full = files::lexical(&brain.vault.path(&path));
            let is_note = Kind::from_path(&path) == Kind::Note
                && files::real(&full) == full
                && full.starts_with(&brain.vault.root);
            if !is_note {
                continue;
            }
            let Some(mut file) = File::read(full, Writer::Several)? else { continue };
            let is_unbroken = writes
                .iter()
                .tuple_windows()
                .all(|(before, next)| next.bytes_before == Some(before.bytes_after));
            if is_unbroken
                && writes[0].op == Operation::Create
                && writes[writes.len() - 1].hash_after == sha256(&file.bytes)
            {
                file.writer = Writer::Agents;
            }
            self.files.push(file);
        }
        Ok(self)
    }

    /// Each file that holds credentials in clear, with them.
    pub fn secrets(&self) -> Vec<(&File, Vec<String>)> {
        let own = self.files.par_iter().filter(|file| file.writer != Writer::Several);
        let found = own.map(|file| {
            let texts = edit::texts(file);
            let secrets = texts
                .iter()
                .flat_map(|text| secrets::find(text).into_iter().map(|span| text[span].to_owned()));
            (file, secrets.collect_vec())
        });
        found.filter(|(_, secrets)| !secrets.is_empty()).collect()
    }
}
