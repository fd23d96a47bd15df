//! Exact copies of a file, kept beside it in `.o2b-backups/<name>/<time>`.
//!
//! A copy has the file's secrets, so it is private, git ignores it, and old ones are pruned.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::disk;
use crate::context::files;
use crate::error::{Error, Result};
use crate::time::Timestamp;

const FOLDER: &str = ".o2b-backups";
const MAX_PER_SECOND: usize = 128;

fn folder_of(file: &Path) -> PathBuf {
    file.with_file_name(FOLDER).join(file.file_name().unwrap_or_default())
}

/// Copies `bytes`, the content of `file`, to a name that did not exist. Returns it.
pub fn take(file: &Path, bytes: &[u8], at: Timestamp) -> Result<PathBuf> {
    let stamp = at.format("%Y-%m-%d-%H%M%S");
    let names =
        (1..=MAX_PER_SECOND).map(|n| if n == 1 { stamp.clone() } else { format!("{stamp}-{n}") });
    let copy = || {
        let folders = disk::ensure_folder(&folder_of(file).join(&stamp))?;
        create(&file.with_file_name(FOLDER).join(".gitignore"), b"*\n!.gitignore\n")?;
        for path in names.map(|name| folder_of(file).join(name)) {
            if create(&path, bytes)? {
                folders.iter().try_for_each(|folder| disk::sync_folder(folder))?;
                return Ok(path);
            }
        }
        Err(io::Error::other(format!("it has {MAX_PER_SECOND} backups of this second already")))
    };
    copy().map_err(Error::io("back up", file))
}

/// False if the name is taken.
fn create(path: &Path, bytes: &[u8]) -> io::Result<bool> {
    match disk::write_synced(path, bytes, None) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        written => written.map(|()| true),
    }
}

/// Removes all but the newest `keep` copies of `file`.
pub fn prune(file: &Path, keep: usize) -> Result<()> {
    let folder = folder_of(file);
    let copies = files::oldest_first(&folder)?;
    copies
        .iter()
        .rev()
        .skip(keep)
        .map(|name| folder.join(name))
        .try_for_each(|path| disk::remove_if_present(&path).map_err(Error::io("remove", &path)))
}
