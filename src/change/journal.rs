//! The plan being committed, kept outside the vault until it has landed.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::undo::Shelf;
use super::{Plan, disk};
use crate::context::{VaultDirs, files};
use crate::error::{Code, Error, Result};
use crate::time::Timestamp;

const FORMAT: u32 = 1;

/// A plan as the journal holds it. Once it has landed, the same file is its undo record.
#[derive(Debug, Serialize, Deserialize)]
pub struct Entry {
    format: u32,
    /// The name under which the plan can be undone, if it can.
    pub id: Option<String>,
    pub shelf: Shelf,
    /// How many of the plan's first steps an undo leaves in place.
    pub groundwork: usize,
    pub at: Timestamp,
    pub plan: Plan,
}

impl Entry {
    pub fn new(id: Option<String>, at: Timestamp, plan: Plan) -> Self {
        Self { format: FORMAT, id, shelf: Shelf::default(), groundwork: 0, at, plan }
    }

    /// `None` if there is no file, or only the start of one: a journal that was never finished
    /// was never acted on.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        let Some(bytes) = files::read(path, usize::MAX)? else {
            return Ok(None);
        };
        match serde_json::from_slice::<Self>(&bytes) {
            Ok(entry) if entry.format == FORMAT => Ok(Some(entry)),
            Err(error) if !error.is_data() => Ok(None),
            _ => {
                let error = Error::new(
                    Code::Unreadable,
                    format!("{} was written by a newer o2b", path.display()),
                );
                Err(error.help("run that release again"))
            }
        }
    }

    pub fn write(&self, path: &Path) -> io::Result<()> {
        let folders = disk::ensure_folder(path)?;
        disk::write_synced(path, &serde_json::to_vec(self)?, None)?;
        folders.iter().try_for_each(|folder| disk::sync_folder(folder))
    }

    /// Takes a landed plan out of the journal, and keeps it if it can be undone.
    pub fn close(&self, vault: &VaultDirs) -> io::Result<()> {
        let Some(id) = &self.id else {
            return fs::remove_file(pending_path(vault));
        };
        let kept = self.shelf.path(vault, id);
        disk::ensure_folder(&kept)?;
        fs::rename(pending_path(vault), kept)
    }
}

pub fn pending_path(vault: &VaultDirs) -> PathBuf {
    vault.state.join("journal.json")
}
