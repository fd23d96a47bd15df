//! The plan being committed, kept outside the vault until it has landed.
//!
//! A writer saves an [`Entry`] before it changes any file, and closes it afterwards. A journal that
//! is not empty therefore tells the next writer that a commit was cut short.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::apply::Unsynced;
use super::undo::Shelf;
use super::{Plan, disk};
use crate::env::time::Timestamp;
use crate::env::{VaultDirs, files, platform};
use crate::error::{Code, Error, Result};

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
    /// An entry for the default shelf, with no groundwork.
    pub fn new(id: Option<String>, at: Timestamp, plan: Plan) -> Self {
        Self { format: FORMAT, id, shelf: Shelf::default(), groundwork: 0, at, plan }
    }

    /// The entry at `path`. `None` if there is no file, or only the start of one: a journal that
    /// was never finished was never acted on.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        let Some(bytes) = files::read(path, usize::MAX)? else {
            return Ok(None);
        };
        match serde_json::from_slice::<Self>(&bytes) {
            Ok(entry) if entry.format == FORMAT => Ok(Some(entry)),
            Err(error) if !error.is_data() => Ok(None),
            _ => {
                let message = format!("{} was written by a newer o2b", path.display());
                Err(Error::new(Code::Unreadable, message).help("run that release again"))
            }
        }
    }

    /// Writes the entry to `path`. Returns what is still to be synced, which can go on while the
    /// new files are staged.
    pub fn write(&self, path: &Path) -> io::Result<Vec<Unsynced>> {
        let folders = disk::ensure_folder(path)?.into_iter().map(Unsynced::Folder);
        open_emptied(path)?.write_all(&serde_json::to_vec(self)?)?;
        Ok(folders.chain([Unsynced::File(path.to_owned())]).collect())
    }

    /// Takes a landed plan out of the journal, and keeps it if it can be undone.
    pub fn close(&self, vault: &VaultDirs) -> io::Result<()> {
        let Some(id) = &self.id else {
            return open_emptied(&pending_path(vault)).map(drop);
        };
        let kept = self.shelf.path(vault, id);
        disk::ensure_folder(&kept)?;
        fs::rename(pending_path(vault), kept)
    }
}

/// The journal of `vault` on this device.
pub fn pending_path(vault: &VaultDirs) -> PathBuf {
    vault.state.join("journal.json")
}

/// Whether a plan has been begun, and not closed.
pub fn has_unfinished(vault: &VaultDirs) -> bool {
    pending_path(vault).metadata().is_ok_and(|metadata| metadata.len() > 0)
}

/// Opens the journal with nothing in it. The file stays between plans, since making one costs more
/// than emptying one.
fn open_emptied(path: &Path) -> io::Result<File> {
    platform::private_file(&mut File::options()).write(true).create(true).truncate(true).open(path)
}
