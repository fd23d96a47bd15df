//! Reading a folder of Markdown records, of which any may be broken or a stray copy.

use std::collections::HashSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::echoes;
pub use super::topic::Topic;
use crate::change;
use crate::env::{Context, VaultDirs, files};
use crate::error::Result;
use crate::text::{self, Flaw, frontmatter, markdown};

/// The largest signal, preference or scratchpad file that we read.
pub const MAX_RECORD_BYTES: usize = 256 * 1024;
/// Fewer are parsed in less time than it takes to start threads for them.
const WORTH_THREADS: usize = 64;
/// Misspelt by its letter case, each of these would be dropped to the user's harm.
const HAND_TYPED_KEYS: [&str; 3] = ["pinned", "expiration_date", super::layout::PROJECT_KEY];
const RECORD_PREFIXES: [&str; 5] = ["pref-", "ret-", "sig-", "de-", "tr-"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum DamageKind {
    Unreadable,
    ConflictCopy,
}

/// A file, or a line of one, that is skipped and left as it is.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Damage {
    pub code: DamageKind,
    pub path: String,
    pub line: usize,
    pub message: String,
}

impl Damage {
    pub fn unreadable(path: String, line: usize, cause: &str) -> Self {
        // A parser's message may quote the file.
        Self {
            code: DamageKind::Unreadable,
            path,
            line,
            message: text::line::inert(&text::redact(cause)),
        }
    }

    pub fn from_flaw(path: String, flaw: &Flaw) -> Self {
        Self::unreadable(path, flaw.line, &flaw.message)
    }

    pub fn conflict_copy(path: String) -> Self {
        Self {
            code: DamageKind::ConflictCopy,
            path,
            line: 1,
            message: "a conflict copy, which is not counted".to_owned(),
        }
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}: {}", text::line::inert(&self.path), self.line, self.message)
    }
}

/// A file as it was read.
#[derive(Debug, Clone)]
pub struct Stored {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
}

impl Stored {
    pub fn stem(&self) -> &str {
        self.path.file_stem().and_then(|stem| stem.to_str()).unwrap_or_default()
    }
}

pub trait Record: Sized + Send {
    fn parse(text: String, stored: Stored) -> Result<Self, Flaw>;
    fn id(&self) -> &str;
}

#[derive(Debug)]
pub struct Folder<R> {
    pub records: Vec<R>,
    pub damage: Vec<Damage>,
}

impl Vault {
    /// The records in `folder`, in the order of their file names.
    pub fn read_folder<R: Record>(&self, folder: &str) -> Result<Folder<R>> {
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
                _ if files::is_conflict_copy(name) => damage.push(Damage::conflict_copy(relative)),
                Ok(record) => {
                    found.extend(record.map(|record| (record.id() != stem, relative, record)))
                }
                Err(flaw) if RECORD_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) => {
                    damage.push(flaw)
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

    /// `None` if the file has gone, or holds a tombstone.
    pub fn read_record<R: Record>(&self, relative: &str) -> Result<Option<R>, Damage> {
        let path = self.path(relative);
        let damaged = |line, cause: &str| Damage::unreadable(relative.to_owned(), line, cause);
        let read = files::read(&path, MAX_RECORD_BYTES)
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
                R::parse(text, Stored { path, bytes }).map(Some)
            }
        });
        parsed.map_err(|flaw| damaged(flaw.line, &flaw.message))
    }

    /// The names of the Markdown files in `folder`, without `.md`. Readable or not, they are taken.
    pub fn stems(&self, folder: &str) -> Result<Vec<String>> {
        let names = files::list(&self.path(folder))?.files;
        Ok(names.iter().filter_map(|name| markdown_stem(name)).map(str::to_owned).collect())
    }
}

pub fn markdown_stem(name: &str) -> Option<&str> {
    let path = Path::new(name);
    path.extension()
        .filter(|extension| extension.eq_ignore_ascii_case("md"))
        .and(path.file_stem()?.to_str())
}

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

/// What is valid YAML, and surely not what its writer meant.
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
pub fn tags(kind: &str, topic: &str, scope: Option<&str>) -> Vec<String> {
    let mut tags =
        vec!["brain".to_owned(), format!("brain/{kind}"), format!("brain/topic/{topic}")];
    tags.extend(scope.map(scope_tag));
    tags
}

pub fn scope_tag(scope: &str) -> String {
    format!("brain/scope/{}", super::topic::Topic::slug(scope))
}

/// The first of `base`, `base-2`, `base-3` and so on that `is_taken` does not claim.
pub fn first_free(base: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let mut candidates =
        std::iter::once(base.to_owned()).chain((2_u64..).map(|number| format!("{base}-{number}")));
    candidates.find(|candidate| !is_taken(candidate)).expect("the numbers do not run out")
}

#[derive(Debug, Clone)]
pub struct Vault {
    pub dirs: VaultDirs,
    pub(super) echoes: OnceLock<echoes::Echoes>,
}

impl Vault {
    /// Opens the vault for reading. Readers take no lock.
    pub fn open(context: &Context) -> Result<Self> {
        let dirs = context.vault()?;
        change::settle(context, &dirs)?;
        Ok(Self::at(dirs))
    }

    /// For one who has settled it already, or reads no record.
    pub fn at(dirs: VaultDirs) -> Self {
        Self { dirs, echoes: OnceLock::new() }
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.dirs.root.join(relative)
    }
}
