//! Exact copies of a file, kept beside it in `.o2b-backups/<name>/<time>`.
//!
//! The consent ladder takes one before each write, and [`ahead_of_agent`] before an agent's own tool
//! writes. A copy has the file's secrets, so it is private, git ignores it, and old ones are pruned.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::receipt::{Details, Receipt, Written};
use super::{Device, disk};
use crate::env::time::Timestamp;
use crate::env::{Context, VaultDirs, files};
use crate::error::{Error, Result};

const FOLDER: &str = ".o2b-backups";
const MAX_BYTES: usize = 64 * 1024 * 1024;
const MAX_PER_SECOND: usize = 128;

/// Copies `bytes`, the content of `file`, to a name that did not exist. Returns the copy's path.
pub(super) fn take(file: &Path, bytes: &[u8], at: Timestamp) -> Result<PathBuf> {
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

/// Removes all but the newest `keep` copies of `file`.
pub(super) fn prune(file: &Path, keep: usize) -> Result<()> {
    let folder = folder_of(file);
    let copies = files::oldest_first(&folder)?;
    copies
        .iter()
        .rev()
        .skip(keep)
        .map(|name| folder.join(name))
        .try_for_each(|path| disk::remove_if_present(&path).map_err(Error::io("remove", &path)))
}

/// Backs up a file that an agent's own tool is about to change, and keeps the newest `keep` copies.
/// A file that is not there has nothing to lose, and without a vault there is no receipt.
pub fn ahead_of_agent(
    context: &Context,
    vault: Option<&VaultDirs>,
    file: &Path,
    tool: &str,
    keep: usize,
) -> Result<()> {
    let Some(bytes) = files::read(file, MAX_BYTES)? else { return Ok(()) };
    if bytes.len() > MAX_BYTES {
        return Err(Error::invalid(format!(
            "{} is larger than {} MiB",
            file.display(),
            MAX_BYTES >> 20
        )));
    }
    let timestamp = context.now();
    let written = Written::backed_up(file, Some(&bytes), None, timestamp)?;
    if let Some(vault) = vault {
        let device = Device::known(context)?.unwrap_or_default();
        let details = Details {
            device: device.id().to_owned(),
            pid: std::process::id(),
            summary: format!("back up ahead of {tool}"),
            files: vec![written],
            ..Details::default()
        };
        let actor = context.agent_name().to_owned();
        let action = "host-settings-backup".to_owned();
        let target = file.display().to_string();
        // One append needs no lock, and a hook must not wait for one.
        Receipt { timestamp, actor, action, target, ok: true, details }.append(vault, &device)?;
    }
    // The copy is safe, so a failure to tidy up is no reason to stop the agent.
    let _ = prune(file, keep);
    Ok(())
}

/// Whether `path` is one of our copies.
pub fn is_backup(path: &Path) -> bool {
    path.iter().any(|part| part == FOLDER)
}

/// The folder of the copies of `file`.
pub fn folder_of(file: &Path) -> PathBuf {
    file.with_file_name(FOLDER).join(file.file_name().unwrap_or_default())
}

/// Writes a new private file. Returns false if the name is taken.
fn create(path: &Path, bytes: &[u8]) -> io::Result<bool> {
    match disk::write_synced(path, bytes, None) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        written => written.map(|()| true),
    }
}
