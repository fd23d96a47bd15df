//! The unfiltered files of a vault, and reading the Markdown records among them.
//!
//! [`Records`] lists a folder and parses each file as a [`Record`], in the formats of the
//! TypeScript o2b 1.x. A file that is broken, or is a stray copy, becomes a [`Damage`] and never
//! stops the others. Each record keeps its [`Stored`] bytes, so that a plan can say what it expects
//! to find. Nothing here filters by audience, so no other room can reach `Records`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;
use serde::Deserialize;

use super::{Damage, Echoes};
use crate::change::{Plan, Step};
use crate::env::VaultDirs;
use crate::env::files::{self, ReadOnce};
use crate::error::Result;
use crate::text::{self, Flaw, frontmatter, markdown};

/// The largest signal, rule or scratchpad file that we read.
pub const MAX_RECORD_BYTES: usize = 256 * 1024;
/// Fewer files than this are parsed in less time than it takes to start threads.
const WORTH_THREADS: usize = 64;
/// Keys that people type. In the wrong letter case one would be ignored, to the user's harm.
pub(super) const HAND_TYPED_KEYS: [&str; 3] =
    ["pinned", "expiration_date", super::layout::PROJECT_KEY];
/// A file with such a name is meant as a record, so it is damage if it does not parse.
const RECORD_PREFIXES: [&str; 5] = ["pref-", "ret-", "sig-", "de-", "tr-"];

/// Every record of one vault, whoever it is for. Only the Brain has one, and it hands out what its
/// caller may see. Clones share what has been read.
#[derive(Clone)]
pub(super) struct Records {
    pub(super) vault: VaultDirs,
    read_once: ReadOnce,
    /// Filled on first use, by [`Self::echoes`].
    pub(super) echoes: Arc<OnceLock<Echoes>>,
}

impl Records {
    pub(super) fn new(vault: VaultDirs) -> Self {
        Self { vault, read_once: ReadOnce::default(), echoes: Arc::default() }
    }

    pub(super) fn path(&self, relative: &str) -> PathBuf {
        self.vault.path(relative)
    }

    /// The text of a record's file, however broken it is. One that does not read is empty.
    pub(super) fn read_lossy(&self, relative: &str) -> String {
        let bytes = self.read(relative, MAX_RECORD_BYTES).ok().flatten().unwrap_or_default();
        text::decode_lossy(&bytes).into_owned()
    }

    /// A file's bytes, from the disk only the first time.
    pub(super) fn read(&self, relative: &str, limit: usize) -> Result<Option<Arc<Vec<u8>>>> {
        self.read_once.read(&self.path(relative), limit)
    }

    /// The records in `folder`, in the order of their file names.
    pub(super) fn read_folder<R: Record>(&self, folder: &str) -> Result<Folder<R>> {
        let mut found = Vec::new();
        let mut damage = Vec::new();
        let mut names = files::list(&self.path(folder))?.files;
        names.retain(|name| markdown_stem(name).is_some());
        let read = |name: &String| self.read_record::<R>(&format!("{folder}/{name}"));
        let read: Vec<_> = if names.len() < WORTH_THREADS {
            names.iter().map(read).collect()
        } else {
            names.par_iter().map(read).collect()
        };
        for (name, read) in names.iter().zip(read) {
            let relative = format!("{folder}/{name}");
            let stem = markdown_stem(name).unwrap_or_default();
            match read {
                _ if files::is_copy(&self.path(&relative)) => {
                    damage.push(Damage::conflict_copy(relative))
                }
                Ok(record) => {
                    found.extend(record.map(|record| (record.id() != stem, relative, record)))
                }
                Err(skipped) if RECORD_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) => {
                    damage.push(skipped)
                }
                // A note of the user's own, such as a README.
                Err(_) => {}
            }
        }
        // Of two files with one id, such as `pref-x.md` and `pref-x 2.md`, the one that bears the
        // id as its name is the record.
        found.sort_by_key(|(is_misnamed, ..)| *is_misnamed);
        let mut ids = HashSet::new();
        let mut records = Vec::new();
        for (_, relative, record) in found {
            if ids.insert(record.id().to_owned()) {
                records.push(record);
            } else {
                damage.push(Damage::conflict_copy(relative));
            }
        }
        Ok(Folder { records, damage })
    }

    /// The record in one file. `None` if the file has gone, or holds a tombstone.
    pub(super) fn read_record<R: Record>(&self, relative: &str) -> Result<Option<R>, Damage> {
        let path = self.path(relative);
        let damaged = |line, cause: &str| Damage::unreadable(relative.to_owned(), line, cause);
        let read = self
            .read(relative, MAX_RECORD_BYTES)
            .map_err(|error| damaged(1, error.message.rsplit(": ").next().unwrap_or_default()));
        let Some(bytes) = read? else {
            return Ok(None);
        };
        let parsed = files::decode(&bytes, MAX_RECORD_BYTES).and_then(|text| {
            refuse_merge_conflict(&text)?;
            refuse_slips(&text)?;
            if is_tombstone(&text) {
                Ok(None)
            } else {
                R::parse(text, Stored { path, bytes: bytes.to_vec() }).map(Some)
            }
        });
        parsed.map_err(|flaw| damaged(flaw.line, &flaw.message))
    }

    /// The names of the Markdown files in `folder`, without `.md`. Unreadable files are among them,
    /// since their names are taken too.
    pub(super) fn stems(&self, folder: &str) -> Result<Vec<String>> {
        let names = files::list(&self.path(folder))?.files;
        Ok(names.iter().filter_map(|name| markdown_stem(name)).map(str::to_owned).collect())
    }
}

/// A file as it was read.
#[derive(Debug, Clone)]
pub(super) struct Stored {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
}

impl Stored {
    /// Plans to make `path` hold `text`, in the encoding that this file was found in. If `path` is
    /// another place, the file leaves its old one.
    pub(super) fn plan(&self, plan: &mut Plan, path: PathBuf, text: &str) {
        let bytes = text::encode_like(&self.bytes, text);
        if path == self.path {
            plan.write(path, Some(self.bytes.clone()), bytes);
        } else if bytes == self.bytes {
            plan.push(Step::Move { from: self.path.clone(), to: path });
        } else {
            plan.write(path, None, bytes);
            plan.push(Step::Remove { path: self.path.clone(), before: self.bytes.clone().into() });
        }
    }

    pub(super) fn stem(&self) -> &str {
        self.path.file_stem().and_then(|stem| stem.to_str()).unwrap_or_default()
    }
}

/// A kind of record that has one Markdown file each, such as a rule or a signal.
pub(super) trait Record: Sized + Send {
    fn parse(text: String, stored: Stored) -> Result<Self, Flaw>;
    fn id(&self) -> &str;
}

/// The records of one folder, and the files in it that are skipped.
#[derive(Debug)]
pub(super) struct Folder<R> {
    pub records: Vec<R>,
    pub damage: Vec<Damage>,
}

/// `name` without `.md`, or `None` if it is not the name of a Markdown file.
pub(super) fn markdown_stem(name: &str) -> Option<&str> {
    let path = Path::new(name);
    path.extension()
        .filter(|extension| extension.eq_ignore_ascii_case("md"))
        .and(path.file_stem()?.to_str())
}

/// Refuses a text with git's conflict markers in it. Those inside a code fence do not count.
pub fn refuse_merge_conflict(text: &str) -> Result<(), Flaw> {
    const MARKER: &str = "<<<<<<< ";
    if !text.contains(MARKER) {
        return Ok(());
    }
    match markdown::prose_lines(text).find(|line| line.text.starts_with(MARKER)) {
        Some(line) => Err(Flaw::at(
            text,
            line.span.start,
            "an unresolved merge conflict; keep one side and delete the markers",
        )),
        None => Ok(()),
    }
}

/// Refuses frontmatter that is valid YAML, but surely not what its writer meant.
fn refuse_slips(text: &str) -> Result<(), Flaw> {
    let slip = |row: &str| {
        let (key, value) = row.split_once(':')?;
        if let Some(meant) =
            HAND_TYPED_KEYS.iter().find(|meant| key != **meant && key.eq_ignore_ascii_case(meant))
        {
            return Some(format!("`{key}` would be ignored; write `{meant}`"));
        }
        let is_bare = key == "principle" && !value.trim_start().starts_with(['"', '\'', '>', '|']);
        (is_bare && value.split_once(" #")?.1.starts_with(char::is_alphanumeric)).then(|| {
            "YAML ends the principle at ` #`; put it in quotes, or start the comment with `# `"
                .to_owned()
        })
    };
    let mut lines = markdown::lines(frontmatter::split(text).0);
    lines
        .find_map(|line| Some(Flaw::at(text, line.span.start, slip(line.text)?)))
        .map_or(Ok(()), Err)
}

/// Whether the file only marks a record as deleted, with `_status: tombstoned`.
fn is_tombstone(text: &str) -> bool {
    #[derive(Deserialize)]
    struct Lifecycle {
        #[serde(rename = "_status")]
        status: String,
    }
    text.contains("tombstoned")
        && frontmatter::read::<Lifecycle>(text).is_ok_and(|found| found.status == "tombstoned")
}

/// The tags that every record carries.
pub(super) fn tags(kind: &str, topic: &str, scope: Option<&str>) -> Vec<String> {
    let mut tags =
        vec!["brain".to_owned(), format!("brain/{kind}"), format!("brain/topic/{topic}")];
    tags.extend(scope.map(scope_tag));
    tags
}

pub(super) fn scope_tag(scope: &str) -> String {
    format!("brain/scope/{}", super::topic::Topic::slug(scope))
}

/// The first of `base`, `base-2`, `base-3` and so on that `is_taken` does not claim.
pub fn first_free(base: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let mut candidates =
        std::iter::once(base.to_owned()).chain((2_u64..).map(|number| format!("{base}-{number}")));
    candidates.find(|candidate| !is_taken(candidate)).expect("the numbers do not run out")
}
