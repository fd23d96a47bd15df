//! Which files of the vault are notes that may be searched, and finding them all.
//!
//! [`Ignored`] joins the built-in exclusions with the vault's `ignore_paths` and Obsidian's
//! excluded files. A walk of the vault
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

use super::page::Kind;
use super::records::Records;
use super::settings::{DEFAULT_IGNORED, Settings};
use super::{Brain, properties};
use super::{Damage, layout, turn};
use crate::env::VaultDirs;
use crate::env::files;
use crate::env::memo::Stamp;
use crate::env::platform::Watch;
use crate::error::Result;
use crate::policy::MAX_FILE_BYTES;
use crate::text::Format;
use crate::text::words;
use regex_lite::{Regex, RegexBuilder};
use std::path::PathBuf;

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

const OBSIDIAN_SETTINGS: &str = ".obsidian/app.json";
const LINK: &str = "a link out of the vault is not searched; move what it leads to into the vault, or add it to vault.ignore_paths";

/// The paths that are left out. A miss here is a leak, so letter case and stray slashes do not count.
#[derive(Debug)]
pub struct Ignored {
    root: PathBuf,
    /// Folded, and without `.md`.
    names: Vec<String>,
    globs: Vec<GlobMatcher>,
    /// The "Excluded files" of Obsidian.
    filters: Vec<Regex>,
    /// What could not be read of those.
    damage: Vec<Damage>,
}

impl Ignored {
    /// What searches and scans leave out: what is closed to agents, and what Obsidian's own search
    /// leaves out.
    pub fn from_scans(brain: &Brain<'_>) -> Result<Self> {
        let app = files::read_lossy(&brain.vault.path(OBSIDIAN_SETTINGS), MAX_FILE_BYTES);
        let mut ignored = Self::by(&brain.vault, brain.settings()?);
        let parsed = Format::Json.parse(&app);
        ignored.damage.extend(
            parsed
                .as_ref()
                .err()
                .filter(|_| !app.trim().is_empty())
                .map(|flaw| Damage::from_flaw(OBSIDIAN_SETTINGS.to_owned(), flaw)),
        );
        let filters = properties::scalars(&parsed.unwrap_or_default()["userIgnoreFilters"]);
        for filter in filters.iter().map(|filter| filter.trim()).filter(|filter| !filter.is_empty())
        {
            let regex = filter
                .strip_prefix('/')
                .and_then(|rest| rest.strip_suffix('/'))
                .filter(|regex| !regex.is_empty());
            let pattern = regex.map_or_else(
                || format!("^{}", regex_lite::escape(&words::fold(filter))),
                str::to_owned,
            );
            match RegexBuilder::new(&pattern).case_insensitive(true).build() {
                Ok(regex) => ignored.filters.push(regex),
                Err(cause) => {
                    let cause = format!(
                        "the filter {filter} excludes nothing here ({cause}); add its folders to vault.ignore_paths"
                    );
                    ignored.damage.push(Damage::unreadable(
                        OBSIDIAN_SETTINGS.to_owned(),
                        1,
                        &cause,
                    ));
                }
            }
        }
        Ok(ignored)
    }

    /// What a vault with these settings closes to agents.
    pub fn by(vault: &VaultDirs, settings: &Settings) -> Self {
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
            root: vault.root.clone(),
            filters: Vec::new(),
            damage: Vec::new(),
            globs: globs
                .filter_map(|entry| Some(Glob::new(entry).ok()?.compile_matcher()))
                .collect(),
            names: entries.iter().map(|entry| without_extension(entry).to_owned()).collect(),
        }
    }

    /// A stamp that changes with what is left out, and if another folder takes the vault's place.
    pub(super) fn stamp(&self) -> Stamp {
        let filters = self.filters.iter().map(Regex::as_str).collect_vec();
        Stamp::from_value((&self.names, filters)).and(Stamp::from_path(&self.root))
    }

    /// Whether the file at `path`, relative to the vault, or a folder above it is left out.
    pub fn covers(&self, path: &str) -> bool {
        path.match_indices('/').any(|(end, _)| self.matches(&path[..end]))
            || self.matches(path)
            || self.excludes(path)
    }

    /// Whether Obsidian excludes the file. People hide the Brain from its graph, and their agents must
    /// still find the rules.
    fn excludes(&self, path: &str) -> bool {
        Kind::from_path(path) == Kind::Note
            && self.filters.iter().any(|filter| filter.is_match(&words::fold(path)))
    }

    /// Whether `path` itself is left out. A pattern without a slash matches at any depth.
    fn matches(&self, path: &str) -> bool {
        let folded = words::fold(path);
        let name = folded.rsplit('/').next().unwrap_or_default();
        let is_stray = folded.starts_with("brain/")
            && (name.starts_with('.')
                || files::is_conflict_copy(path)
                || (Kind::from_path(path).tells_of_rules()
                    && files::is_copy(&self.root.join(path))));
        let is_named = |part: &str| {
            let stem = without_extension(part);
            self.names.iter().any(|name| name == stem)
                || self.globs.iter().any(|glob| glob.is_match(part))
        };
        is_stray || is_named(&folded) || is_named(name)
    }
}

/// One note, or one segment of the continuity log, as a walk found it without reading it.
#[derive(Debug)]
pub(super) struct Listed {
    /// Relative to the vault.
    pub path: String,
    pub modified: Option<SystemTime>,
    pub stamp: Stamp,
    /// Obsidian excludes it. It gives no page, and links to it still lead somewhere.
    pub is_excluded: bool,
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
    /// vault, or lead into an ignored folder. Each folder is added to `watch` before it is read.
    pub(super) fn list_notes(&self, ignored: &Ignored, watch: Option<&Watch>) -> Listing {
        let _step = debug_span!("list_notes").entered();
        let mut listing = Listing::walk(&self.vault.root, "", ignored, watch);
        listing.damage.extend(ignored.damage.iter().cloned());
        Listing { rules: self.stamp_of_rules(), ..listing }
    }
}

impl Listing {
    fn walk(folder: &Path, prefix: &str, ignored: &Ignored, watch: Option<&Watch>) -> Self {
        watch.inspect(|watch| watch.add(folder));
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
            listing.add(entry, prefix, ignored, watch);
            listing
        });
        parts.reduce(Self::default, |mut listing, part| {
            listing.absorb(part);
            listing
        })
    }

    fn add(&mut self, entry: &DirEntry, prefix: &str, ignored: &Ignored, watch: Option<&Watch>) {
        let Ok(kind) = entry.file_type() else { return };
        let name = entry.file_name();
        let written = name.to_string_lossy();
        let evicted = files::evicted(&written);
        let path = [prefix, evicted.unwrap_or(&written)].concat();
        let has_sessions = path.ends_with(".jsonl") && Kind::from_path(&path) == Kind::Session;
        if !(is_markdown(&path)
            || has_sessions
            || kind.is_dir()
            || kind.is_symlink() && entry.path().is_dir())
            || ignored.matches(&path)
        {
            return;
        }
        if name.to_str().is_none() {
            self.damage.push(Damage::unreadable(path, 1, "its name is not UTF-8; rename it"));
        } else if evicted.is_some() {
            self.damage.push(Damage::unreadable(path, 1, files::NOT_DOWNLOADED));
        } else if kind.is_symlink() {
            // What a link inside the vault leads to is found in its own place.
            let leads_out =
                !files::real(&entry.path()).starts_with(&ignored.root) && !written.starts_with('.');
            self.damage.extend(leads_out.then(|| Damage::unreadable(path, 1, LINK)));
        } else if kind.is_dir() {
            self.absorb(Self::walk(&entry.path(), &format!("{path}/"), ignored, watch));
        } else if let Some(metadata) = entry.metadata().ok().filter(|_| kind.is_file()) {
            let modified = metadata.modified().ok();
            let is_excluded = ignored.excludes(&path);
            let stamp = Stamp::from_metadata((&path, is_excluded), &metadata);
            if has_sessions {
                let segments = turn::segments(&path, metadata.len());
                self.notes.extend(segments.map(|path| Listed {
                    path,
                    modified: None,
                    stamp,
                    is_excluded,
                }));
            } else {
                self.notes.push(Listed { path, modified, stamp, is_excluded });
            }
        }
    }

    /// A stamp that changes with any of the notes.
    pub fn stamp(&self) -> Stamp {
        self.notes.iter().map(|file| file.stamp).collect()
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
