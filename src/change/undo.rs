//! Taking back one committed plan, and keeping whatever came after it.
//!
//! A plan that was committed under an id is kept on a [`Shelf`]. [`find`] reads it back as an
//! [`Undoable`], whose [`Reversal`] is a new plan: each step reversed, and merged with later edits.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::journal::Entry;
use super::step::Progress;
use super::{Plan, Step, Writer, disk};
use crate::env::time::Timestamp;
use crate::env::{VaultDirs, files};
use crate::error::{Error, Result};
use crate::text::{self, merge};

/// Where the plans that can be undone are kept. Each shelf is pruned on its own.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Shelf {
    /// For `brain rollback`.
    #[default]
    Runs,
    /// For `undo`.
    Receipts,
    /// For `undo` too: the writes of the note tools.
    Notes,
}

impl Shelf {
    fn folder(self, vault: &VaultDirs) -> PathBuf {
        vault.state.join(match self {
            Self::Runs => "undo",
            Self::Receipts => "receipts",
            Self::Notes => "note-writes",
        })
    }

    pub(super) fn path(self, vault: &VaultDirs, id: &str) -> PathBuf {
        self.folder(vault).join(format!("{id}.json"))
    }
}

/// A plan that this device can still undo.
#[derive(Debug, Serialize)]
pub struct Undoable {
    #[serde(rename = "run_id")]
    pub id: String,
    pub created_at: Timestamp,
    pub files: usize,
    #[serde(skip)]
    pub(super) plan: Plan,
}

/// The steps that undo a plan, and the files in which later changes are in the way.
#[derive(Debug, Default)]
pub struct Reversal {
    pub plan: Plan,
    pub conflicts: Vec<PathBuf>,
}

/// Given a file, what we wrote there and what it holds now: whether it may be overwritten.
pub type IsHarmless = fn(&Path, &[u8], &[u8]) -> bool;

/// The ids of the kept plans, oldest first.
pub fn ids(vault: &VaultDirs, shelf: Shelf) -> Result<Vec<String>> {
    let names = files::oldest_first(&shelf.folder(vault))?;
    Ok(names.iter().filter_map(|name| name.strip_suffix(".json")).map(str::to_owned).collect())
}

/// The folder of each shelf.
pub fn folders(vault: &VaultDirs) -> [PathBuf; 3] {
    [Shelf::Runs, Shelf::Receipts, Shelf::Notes].map(|shelf| shelf.folder(vault))
}

/// Whether the plan that is kept at `path` is that of a consented write.
pub fn is_of_host_files(vault: &VaultDirs, path: &Path) -> bool {
    path.starts_with(Shelf::Receipts.folder(vault))
}

/// The name and each content of every file in the plan that is kept at `path`.
pub fn texts(path: &Path) -> Result<Vec<String>> {
    let plan = Entry::read(path)?.map(|entry| entry.plan).unwrap_or_default();
    let texts = plan.steps().iter().flat_map(|step| {
        let (before, after) = match step {
            Step::Append { added, .. } => (None, Some(added)),
            other => other.contents().unwrap_or_default(),
        };
        let contents = before.into_iter().chain(after).map(|bytes| text::decode_lossy(bytes));
        // A row of JSONL has its line ends escaped.
        contents.chain([step.path().to_string_lossy()]).map(|text| text.replace("\\n", "\n"))
    });
    Ok(texts.collect())
}

/// The plan that is kept under `id`, without its groundwork. `None` if this device has none.
pub fn find(vault: &VaultDirs, shelf: Shelf, id: &str) -> Result<Option<Undoable>> {
    if !ids(vault, shelf)?.iter().any(|kept| kept == id) {
        return Ok(None);
    }
    Ok(Entry::read(&shelf.path(vault, id))?.map(|entry| Undoable {
        id: id.to_owned(),
        created_at: entry.at,
        files: entry.plan.steps().iter().filter(|step| !step.is_append()).count(),
        plan: entry.plan.steps().iter().skip(entry.groundwork).cloned().collect(),
    }))
}

impl Writer<'_> {
    /// Removes a kept plan, which then cannot be undone.
    pub fn forget(&self, shelf: Shelf, id: &str) -> Result<()> {
        let path = shelf.path(self.vault(), id);
        disk::remove_if_present(&path).map_err(Error::io("remove", &path))
    }

    /// Forgets all but the newest `keep` plans. They hold exact copies of the user's files.
    pub fn prune(&self, shelf: Shelf, keep: usize) -> Result<()> {
        ids(self.vault(), shelf)?.iter().rev().skip(keep).try_for_each(|id| self.forget(shelf, id))
    }
}

impl Undoable {
    /// Reverses each step on a file that `is_derived` does not claim. A later edit to other
    /// lines of a file is kept. One to the same lines is a conflict, and the plan then holds the
    /// step that would overwrite it. `is_harmless` is given a file, what we wrote there and what it
    /// holds now, and says whether that may be overwritten all the same.
    pub fn reversal(
        &self,
        is_derived: impl Fn(&Path) -> bool,
        is_harmless: IsHarmless,
    ) -> Result<Reversal> {
        let mut reversal = Reversal::default();
        let steps = self.plan.steps().iter().filter(|step| !is_derived(step.path()));
        for step in steps.filter_map(Step::reversed) {
            match step.progress()? {
                Progress::Pending => reversal.plan.push(step),
                Progress::Done if !matches!(step, Step::Remove { .. }) => {}
                Progress::Done | Progress::Diverged => reversal.reconcile(&step, is_harmless)?,
            }
        }
        Ok(reversal)
    }
}

impl Reversal {
    /// Fits a reversed step to a file that has changed since, or notes a conflict.
    fn reconcile(&mut self, step: &Step, is_harmless: IsHarmless) -> Result<()> {
        let path = step.path().to_owned();
        let found = files::read_whole(&path)?;
        let merged = match (step, &found) {
            (Step::Replace { before, after, .. }, Some(found)) => {
                merge::three_way(before, after, found)
            }
            _ => None,
        };
        if let Some(merged) = merged {
            self.plan.write(path, found, merged);
            return Ok(());
        }
        let written = step.contents().and_then(|(written, _)| written);
        if !written
            .zip(found.as_ref())
            .is_some_and(|(written, found)| is_harmless(&path, written, found))
        {
            self.conflicts.push(path.clone());
        }
        match (step, found) {
            (Step::Create { after, .. } | Step::Replace { after, .. }, found @ Some(_)) => {
                self.plan.write(path, found, after.clone())
            }
            (Step::Remove { .. }, Some(found)) => {
                self.plan.push(Step::Remove { path, before: found.into() })
            }
            // The file has gone, or moved on. Bringing it back could leave a record in two places.
            _ => {}
        }
        Ok(())
    }
}
