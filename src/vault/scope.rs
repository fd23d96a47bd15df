//! Which files of the vault are notes that may be searched, and finding them all.

use std::fs::{self, Metadata};
use std::io::ErrorKind;
use std::path::Path;

use globset::{GlobBuilder, GlobMatcher};

use super::settings::{DEFAULT_IGNORED, Settings};
use super::{Damage, Vault, layout};
use crate::context::files;
use crate::text::words;

/// What is generated from other records and mixes their projects, waits for approval, or would
/// give away a test, and a folder of other people's packages.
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
pub struct Ignored(Vec<Pattern>);

#[derive(Debug)]
struct Pattern {
    text: String,
    glob: Option<GlobMatcher>,
}

impl Ignored {
    pub fn by(settings: &Settings) -> Self {
        let entries = DEFAULT_IGNORED.into_iter().chain(WITHHELD).chain(settings.ignore_paths());
        let pattern = |entry: &str| {
            let entry = words::fold(entry.trim()).replace('\\', "/");
            let text = entry.trim_start_matches("./").trim_matches('/').to_owned();
            let glob = text
                .contains(['*', '?', '[', '{'])
                .then(|| GlobBuilder::new(&text).build().ok())
                .flatten();
            Pattern { glob: glob.map(|glob| glob.compile_matcher()), text }
        };
        Self(entries.map(pattern).collect())
    }

    /// Whether the file at `path`, relative to the vault, or a folder above it is left out.
    pub fn covers(&self, path: &str) -> bool {
        path.match_indices('/').any(|(end, _)| self.names(&path[..end])) || self.names(path)
    }

    /// A pattern without a slash matches at any depth.
    fn names(&self, path: &str) -> bool {
        let folded = words::fold(path);
        let name = folded.rsplit('/').next().unwrap_or_default();
        let is_stray = folded.starts_with("brain/")
            && (name.starts_with('.') || files::is_conflict_copy(path));
        is_stray
            || self.0.iter().any(|Pattern { text, glob }| {
                [&folded, name].iter().any(|part| {
                    without_extension(part) == without_extension(text)
                        || glob.as_ref().is_some_and(|glob| glob.is_match(part))
                })
            })
    }
}

pub fn is_markdown(name: &str) -> bool {
    without_extension(name).len() < name.len()
}

pub fn without_extension(name: &str) -> &str {
    let split = name.split_at_checked(name.len().saturating_sub(".md".len()));
    split
        .filter(|(_, extension)| extension.eq_ignore_ascii_case(".md"))
        .map_or(name, |(stem, _)| stem)
}

#[derive(Debug, Default)]
pub struct Listing {
    /// Each path relative to the vault, in no order.
    pub notes: Vec<(String, Metadata)>,
    pub damage: Vec<Damage>,
}

impl Vault {
    /// Links are not followed: they may loop, leave the vault, or lead into an ignored folder.
    pub fn list_notes(&self, ignored: &Ignored) -> Listing {
        let mut listing = Listing::default();
        listing.add(&self.dirs.root, "", ignored);
        listing
    }
}

impl Listing {
    fn add(&mut self, folder: &Path, prefix: &str, ignored: &Ignored) {
        let entries = match fs::read_dir(folder) {
            Ok(entries) => entries.flatten(),
            Err(cause) if cause.kind() == ErrorKind::NotFound => return,
            Err(cause) => {
                return self.damage.push(Damage::unreadable(
                    prefix.to_owned(),
                    1,
                    &cause.to_string(),
                ));
            }
        };
        for (entry, kind) in
            entries.filter_map(|entry| entry.file_type().ok().map(|kind| (entry, kind)))
        {
            let name = entry.file_name();
            let path = format!("{prefix}{}", name.to_string_lossy());
            if !(kind.is_dir() || kind.is_file() && is_markdown(&path)) || ignored.names(&path) {
                continue;
            }
            if name.to_str().is_none() {
                self.damage.push(Damage::unreadable(path, 1, "its name is not UTF-8; rename it"));
            } else if kind.is_dir() {
                self.add(&entry.path(), &format!("{path}/"), ignored);
            } else {
                self.notes.extend(entry.metadata().ok().map(|metadata| (path, metadata)));
            }
        }
    }
}
