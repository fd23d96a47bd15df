//! Carrying out steps on disk: [`forwards`] in a commit or a recovery, [`backwards`] after a
//! failure.
//!
//! New contents are first staged in a hidden file beside their target, and synced. Only then is
//! each renamed into place, so a crash leaves every replaced file either old or new.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::fault::Faults;
use super::step::Progress;
use super::{Plan, Step, disk};
use crate::env::files;
use crate::error::{Code, Error, Result};
use crate::text::sha256;

/// What has been written, and may not be on the disk yet.
pub enum Unsynced {
    File(PathBuf),
    Folder(PathBuf),
}

impl Unsynced {
    fn sync(&self, faults: &Faults) -> Result<()> {
        let (Self::File(path) | Self::Folder(path)) = self;
        let sync = || match self {
            Self::File(_) => disk::sync_appended(path),
            Self::Folder(_) => disk::sync_folder(path),
        };
        faults.guard(sync).map_err(Error::io("sync", path))
    }
}

/// Work that changes no file of the user's, and so may be done in any order.
enum Preparation<'a> {
    Stage(PathBuf, &'a [u8]),
    Sync(&'a Unsynced),
}

/// Carries out `steps`, which have been found pending. A new file outside `vault` is private: a
/// host may come to keep its tokens there. `journal` is what must be on the disk before any file changes.
pub fn forwards(
    steps: &[&Step],
    journal: &[Unsynced],
    vault: &Path,
    faults: &Faults,
) -> Result<()> {
    let mut folders = BTreeSet::new();
    for step in steps {
        let target = target(step);
        folders.extend(
            disk::ensure_folder(&target).map_err(Error::io("create the folder of", &target))?,
        );
        if let Step::Move { from, .. } = step {
            folders.extend(from.parent().map(Path::to_owned));
        }
    }

    // Whatever can run out of space happens before any file of the user's changes.
    let staged =
        steps.iter().filter_map(|step| Some(Preparation::Stage(target(step), step.contents()?.1?)));
    let preparations: Vec<_> = staged.chain(journal.iter().map(Preparation::Sync)).collect();
    disk::concurrently(&preparations, |work| match work {
        Preparation::Stage(target, bytes) => {
            let like = (target.starts_with(vault) || target.exists()).then_some(target.as_path());
            let staging = staging_path(target);
            // A loss of power may have left one behind, with no journal that tells of it.
            let stage = || {
                disk::remove_if_present(&staging)
                    .and_then(|()| disk::write_synced(&staging, bytes, like))
            };
            faults.guard(stage).map_err(Error::io("write", target))
        }
        Preparation::Sync(unsynced) => unsynced.sync(faults),
    })?;

    // Removals follow the files that take their place, and appends come last: once the log tells
    // of a change, recovery knows that the change has been made.
    let mut ordered = steps.to_vec();
    ordered.sort_by_key(|step| (step.is_append(), matches!(step, Step::Remove { .. })));
    for step in &ordered {
        // Staging took a while, and an editor knows nothing of our lock.
        if !step.is_append() && step.progress()? != Progress::Pending {
            return Err(drift(step));
        }
        let to_append = step.left_to_append()?;
        faults.guard(|| land(step, to_append)).map_err(Error::io("write", step.path()))?;
    }

    let appended = steps.iter().filter(|step| step.is_append());
    let appended = appended.map(|step| Unsynced::File(step.path().to_owned()));
    let unsynced: Vec<_> = appended.chain(folders.into_iter().map(Unsynced::Folder)).collect();
    disk::concurrently(&unsynced, |unsynced| unsynced.sync(faults))
}

/// Takes back whatever part of `plan` has landed. Files in a third state stay as they are.
pub fn backwards(plan: &Plan, vault: &Path, faults: &Faults) -> Result<()> {
    clear_staging(plan)?;
    let mut reversals = Vec::new();
    for step in plan.steps() {
        if let Step::Append { path, offset, added } = step {
            cut_back(path, *offset, added)?;
        } else if step.progress()? == Progress::Done {
            reversals.extend(step.reversed());
        }
    }
    forwards(&reversals.iter().collect_vec(), &[], vault, faults)
}

/// Removes the staged files that an interrupted commit of `plan` has left.
pub fn clear_staging(plan: &Plan) -> Result<()> {
    for path in
        plan.steps().iter().map(|step| staging_path(&target(step))).filter(|path| path.exists())
    {
        disk::remove_if_present(&path).map_err(Error::io("remove", &path))?;
    }
    Ok(())
}

/// The error for a step whose file is no longer as the plan found it.
pub fn drift(step: &Step) -> Error {
    Error::new(Code::Drift, format!("{} changed while o2b was working", step.path().display()))
}

/// Makes the one change that a step is for. Any new content has been staged.
fn land(step: &Step, to_append: &[u8]) -> io::Result<()> {
    match step {
        Step::Create { .. } | Step::Replace { .. } => {
            fs::rename(staging_path(&target(step)), target(step))
        }
        Step::Move { from, to } => fs::rename(from, to),
        Step::Remove { path, .. } => fs::remove_file(path),
        Step::Append { path, .. } => disk::open_to_append(path)?.write_all(to_append),
    }
}

/// Removes an append that was never acknowledged, provided that nothing has followed it.
fn cut_back(path: &Path, offset: usize, added: &[u8]) -> Result<()> {
    let Some(found) = files::read_whole(path)? else {
        return Ok(());
    };
    let cut = match found.get(offset..) {
        Some(tail) if added.starts_with(tail) && offset == 0 => fs::remove_file(path),
        Some(tail) if added.starts_with(tail) && !tail.is_empty() => fs::OpenOptions::new()
            .write(true)
            .open(path)
            .and_then(|file| file.set_len(offset as u64)),
        _ => Ok(()),
    };
    cut.map_err(Error::io("restore", path))
}

/// The file that the step really reaches, so that a symbolic link stays a link.
fn target(step: &Step) -> PathBuf {
    match step {
        Step::Replace { path, .. } => {
            if path.is_symlink() {
                files::real(path)
            } else {
                path.clone()
            }
        }
        other => other.path().to_owned(),
    }
}

/// Where new content waits for `target`. It is hidden, beside the target so that renaming is
/// atomic, and the same each time so that recovery finds it.
fn staging_path(target: &Path) -> PathBuf {
    let name = target.file_name().unwrap_or_default();
    target.with_file_name(format!(".o2b-{}.tmp", &sha256(name.as_encoded_bytes())[..16]))
}
