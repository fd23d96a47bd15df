//! What a lane wants to write, and how that is shown to the person who must agree.
//!
//! A [`Proposal`] holds the real bytes. Its [`Preview`] has the secrets masked, and a digest by
//! which the ladder knows that what it writes is what was agreed to.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::json;

use crate::change::plan::unified_diff;
use crate::change::{Bytes, Plan, Step};
use crate::env::{Context, VaultDirs};
use crate::text::{self, Format, document, sha256};

/// All that one consented write would do.
#[derive(Debug, Default)]
pub struct Proposal {
    /// What it does, in words that can follow "would", such as "install o2b for codex".
    pub summary: String,
    /// What it is done to, for the receipt.
    pub target: String,
    pub plan: Plan,
    /// Our own records of the change. They land and are undone with the plan, and are not shown.
    pub records: Plan,
    pub groundwork: Groundwork,
    /// The hashes of the manifests that the plan was derived from.
    pub inputs: Vec<Option<String>>,
    /// What its records say, one thing to a row, for a lane that has no diffs to show.
    pub listing: Vec<String>,
    pub notes: Vec<String>,
    /// What keeps the result from working until the user mends it.
    pub warnings: Vec<String>,
    /// Text of our own that may look like a secret, and is to be shown.
    pub harmless: Vec<String>,
    /// The receipt that it takes back.
    pub undoes: Option<String>,
    /// Whether it erases words for good. Neither the preview nor the receipt then tells of any
    /// content, and no backup or undo record is kept.
    pub is_erasure: bool,
    /// The addresses of files that it brings into a cache, outside the plan. No undo removes them.
    pub downloads: Vec<String>,
}

/// What o2b needs for itself, such as a new vault. It lands with the plan, and no undo removes it.
#[derive(Debug, Default)]
pub struct Groundwork {
    pub folders: Vec<PathBuf>,
    pub plan: Plan,
    /// Keys of the machine's `config.yaml`.
    pub settings: Vec<(&'static str, String)>,
}

/// A proposal with its secrets masked.
#[derive(Debug, Serialize)]
pub struct Preview {
    pub summary: String,
    pub target: String,
    /// Whether there is anything to write.
    pub changed: bool,
    pub can_be_undone: bool,
    /// Names exactly these changes, to exactly these files and manifests.
    pub digest: String,
    pub files: Vec<FileChange>,
    #[serde(skip)]
    pub listing: Vec<String>,
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
}

/// One file of a preview. A side that is `None` is a file that does not exist.
#[derive(Debug, Serialize)]
pub struct FileChange {
    pub path: PathBuf,
    /// The path for people to read.
    #[serde(skip)]
    pub name: String,
    pub before: Option<String>,
    pub after: Option<String>,
    pub diff: String,
}

impl Proposal {
    /// How many steps and settings it has, shown or not.
    pub(super) fn writes(&self) -> usize {
        self.plan.steps().len()
            + self.records.steps().len()
            + self.groundwork.plan.steps().len()
            + self.groundwork.settings.len()
            + self.downloads.len()
    }

    /// The steps on the user's own files.
    pub(super) fn shown(&self, context: &Context, vault: &VaultDirs) -> Vec<&Step> {
        self.plan
            .steps()
            .iter()
            .filter(|step| !is_bookkeeping(context, vault, step.path()))
            .collect()
    }

    /// A hash of what the user agrees to. It leaves out our bookkeeping, which changes with the
    /// clock.
    pub(super) fn digest(&self, context: &Context, vault: &VaultDirs) -> String {
        let made: Vec<_> = self.groundwork.plan.steps().iter().map(Step::path).collect();
        let bound = json!([
            self.summary,
            self.shown(context, vault),
            self.inputs,
            made,
            self.groundwork.settings,
            self.downloads
        ]);
        sha256(bound.to_string())
    }

    pub(super) fn preview(&self, context: &Context, vault: &VaultDirs) -> Preview {
        let change = |step: &Step| {
            let path = step.path();
            let (before, after) = step.contents().unwrap_or_default();
            if self.is_erasure {
                let verb = match (before, after) {
                    (None, _) => "make",
                    (_, None) => "remove",
                    _ => "change",
                };
                return FileChange {
                    path: path.to_owned(),
                    name: context.display(path),
                    before: None,
                    after: None,
                    diff: format!("{verb:8}{}", context.display(path)),
                };
            }
            let [before, after] = [before, after].map(|bytes| Some(self.masked(path, bytes?)));
            let name = |side: &Option<String>| {
                side.as_ref().map_or("/dev/null".to_owned(), |_| path.display().to_string())
            };
            let diff = unified_diff(
                (&name(&before), before.as_deref().unwrap_or_default()),
                (&name(&after), after.as_deref().unwrap_or_default()),
            );
            FileChange { path: path.to_owned(), name: context.display(path), before, after, diff }
        };
        Preview {
            summary: self.summary.clone(),
            target: self.target.clone(),
            changed: self.writes() > 0,
            can_be_undone: !self.is_erasure,
            digest: self.digest(context, vault),
            files: self.shown(context, vault).into_iter().map(change).collect(),
            listing: self.listing.clone(),
            notes: self.notes.clone(),
            warnings: self.warnings.clone(),
        }
    }

    fn masked(&self, path: &Path, bytes: &Bytes) -> String {
        let text = text::decode_lossy(bytes);
        text::mask(&text, format_of(path, &text), &self.harmless)
    }
}

/// Whether `path` is one of our own locks or records. Those carry the time, and nobody needs to
/// read them in order to agree.
pub(super) fn is_bookkeeping(context: &Context, vault: &VaultDirs, path: &Path) -> bool {
    path.starts_with(vault.root.join(".open-second-brain")) || path.starts_with(&context.dirs.state)
}

/// The format that `text` parses as, trying first the one that its name suggests. A link may lead
/// to a file whose name tells nothing.
pub(super) fn format_of(path: &Path, text: &str) -> Option<Format> {
    let is_markdown = path.extension().is_some_and(|extension| extension == "md");
    let mut formats =
        Format::from_path(path).into_iter().chain([Format::Json, Format::Toml, Format::Yaml]);
    formats.find(|format| !is_markdown && document::read(*format, text).is_ok())
}
