//! Which files of the vault are notes that may be searched, and finding them all.
//!
//! [`Ignored`] joins the built-in exclusions with the vault's `ignore_paths`. A walk of the vault
//! skips those, and gives a `Listing` with a stamp for each note, which the index compares with its
//! own.

use std::fs::{self, DirEntry};
use std::io::ErrorKind;
use std::path::Path;
use std::time::SystemTime;

use globset::{Glob, GlobMatcher};
use itertools::Itertools;
use rayon::prelude::*;
use tracing::debug_span;

use super::records::Records;
use super::settings::{DEFAULT_IGNORED, Settings};
use super::{Damage, layout};
use crate::env::files;
use crate::env::memo::Stamp;
use crate::text::words;

/// Left out of every vault: a folder of other people's packages, pages that are generated from
/// other records and mix their projects, what waits for approval, and what would give away a test.
const WITHHELD: [&str; 8] = [
    ".venv",
    layout::ACTIVE,
    layout::LESSONS,
    layout::SCRATCHPAD,
    layout::MANUAL,
    layout::PENDING,
    layout::TRIGGERS,
    layout::SKILL_BENCHMARKS,
];

/// The paths that are left out. A miss here is a leak, so letter case and stray slashes do not count.
#[derive(Debug)]
pub struct Ignored {
    /// Folded, and without `.md`.
    names: Vec<String>,
    globs: Vec<GlobMatcher>,
}

impl Ignored {
    /// What a vault with these settings leaves out.
    pub fn by(settings: &Settings) -> Self {
        let entries = DEFAULT_IGNORED.into_iter().chain(WITHHELD).chain(settings.ignore_paths());
        let entries: Vec<_> = entries
            .map(|entry| {
                words::fold(entry.trim())
                    .replace('\\', "/")
                    .trim_start_matches("./")
                    .trim_matches('/')
                    .to_owned()
            })
            .collect();
        let globs = entries.iter().filter(|entry| entry.contains(['*', '?', '[', '{']));
        Self {
            globs: globs
                .filter_map(|entry| Some(Glob::new(entry).ok()?.compile_matcher()))
                .collect(),
            names: entries.iter().map(|entry| without_extension(entry).to_owned()).collect(),
        }
    }

    /// Whether the file at `path`, relative to the vault, or a folder above it is left out.
    pub fn covers(&self, path: &str) -> bool {
        path.match_indices('/').any(|(end, _)| self.matches(&path[..end])) || self.matches(path)
    }

    /// Whether `path` itself is left out. A pattern without a slash matches at any depth.
    fn matches(&self, path: &str) -> bool {
        let folded = words::fold(path);
        let name = folded.rsplit('/').next().unwrap_or_default();
        let is_stray = folded.starts_with("brain/")
            && (name.starts_with('.') || files::is_conflict_copy(path));
        let is_named = |part: &str| {
            let stem = without_extension(part);
            self.names.iter().any(|name| name == stem)
                || self.globs.iter().any(|glob| glob.is_match(part))
        };
        is_stray || is_named(&folded) || is_named(name)
    }
}

/// One note, as a walk found it without reading it.
#[derive(Debug)]
pub(super) struct Listed {
    /// Relative to the vault.
    pub path: String,
    pub modified: Option<SystemTime>,
    pub stamp: Stamp,
}

/// The notes of a vault, and the folders and names that could not be read.
#[derive(Debug, Default)]
pub(super) struct Listing {
    /// In no order.
    pub notes: Vec<Listed>,
    pub damage: Vec<Damage>,
    /// A stamp that changes with any rule, even one whose file is a link and so is not listed.
    pub rules: Stamp,
}

impl Records {
    /// Lists every note that is not ignored. Links are not followed: they may loop, leave the
    /// vault, or lead into an ignored folder.
    pub(super) fn list_notes(&self, ignored: &Ignored) -> Listing {
        let _step = debug_span!("list_notes").entered();
        Listing { rules: self.stamp_of_rules(), ..Listing::walk(&self.vault.root, "", ignored) }
    }
}

impl Listing {
    fn walk(folder: &Path, prefix: &str, ignored: &Ignored) -> Self {
        let entries = match fs::read_dir(folder) {
            Ok(entries) => entries.flatten().collect_vec(),
            Err(cause) if cause.kind() == ErrorKind::NotFound => Vec::new(),
            Err(cause) => {
                let damage = vec![Damage::unreadable(prefix.to_owned(), 1, &cause.to_string())];
                return Self { damage, ..Self::default() };
            }
        };
        // Every search looks at every file, and that is most of its time.
        // walkdir, jwalk and ignore ask for each file by its whole path, and take half as long again.
        let parts = entries.par_iter().fold(Self::default, |mut listing, entry| {
            listing.add(entry, prefix, ignored);
            listing
        });
        parts.reduce(Self::default, |mut listing, part| {
            listing.absorb(part);
            listing
        })
    }

    fn add(&mut self, entry: &DirEntry, prefix: &str, ignored: &Ignored) {
        let Ok(kind) = entry.file_type() else { return };
        let name = entry.file_name();
        let path = [prefix, &name.to_string_lossy()].concat();
        if !(kind.is_dir() || kind.is_file() && is_markdown(&path)) || ignored.matches(&path) {
            return;
        }
        if name.to_str().is_none() {
            self.damage.push(Damage::unreadable(path, 1, "its name is not UTF-8; rename it"));
        } else if kind.is_dir() {
            self.absorb(Self::walk(&entry.path(), &format!("{path}/"), ignored));
        } else if let Ok(metadata) = entry.metadata() {
            let modified = metadata.modified().ok();
            let stamp = Stamp::from_metadata(&path, &metadata);
            self.notes.push(Listed { path, modified, stamp });
        }
    }

    fn absorb(&mut self, other: Self) {
        self.notes.extend(other.notes);
        self.damage.extend(other.damage);
    }
}

/// Whether `name` ends in `.md`, in any letter case.
pub fn is_markdown(name: &str) -> bool {
    without_extension(name).len() < name.len()
}

/// `name` without a final `.md`, in any letter case.
pub fn without_extension(name: &str) -> &str {
    let split = name.split_at_checked(name.len().saturating_sub(".md".len()));
    split
        .filter(|(_, extension)| extension.eq_ignore_ascii_case(".md"))
        .map_or(name, |(stem, _)| stem)
}
