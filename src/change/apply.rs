//! Carrying out steps on disk: forwards in a commit or a recovery, backwards after a failure.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::fault::Faults;
use super::step::Progress;
use super::{Plan, Step, disk};
use crate::context::files;
use crate::error::{Code, Error, Result};
use crate::text::sha256;

/// Carries out `steps`, which have been found pending. A new file outside `vault` is private: a
/// host may come to keep its tokens there.
pub fn forwards(steps: &[&Step], vault: &Path, faults: &Faults) -> Result<()> {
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
    let staged: Vec<_> =
        steps.iter().filter_map(|step| Some((target(step), step.contents()?.1?))).collect();
    disk::concurrently(&staged, |(target, bytes)| {
        let like = (target.starts_with(vault) || target.exists()).then_some(target.as_path());
        let stage = || disk::write_synced(&staging_path(target), bytes, like);
        faults.guard(stage).map_err(Error::io("write", target))
    })?;

    // Removals follow the files that take their place, and appends come last: once the log tells
    // of a change, recovery knows that the change has been made.
    let mut ordered = steps.to_vec();
    ordered.sort_by_key(|step| (step.is_append(), matches!(step, Step::Remove { .. })));
    for step in &ordered {
        // Staging took a while, and an editor knows nothing of our lock.
        let found = match step {
            Step::Append { path, .. } => files::read_whole(path)?.unwrap_or_default(),
            _ if step.progress()? == Progress::Pending => Vec::new(),
            _ => return Err(drift(step)),
        };
        faults.guard(|| land(step, &found)).map_err(Error::io("write", step.path()))?;
    }

    let appended = steps.iter().filter(|step| step.is_append()).map(|step| (step.path(), true));
    let unsynced: Vec<_> =
        appended.chain(folders.iter().map(|folder| (folder.as_path(), false))).collect();
    disk::concurrently(&unsynced, |&(path, is_file)| {
        let sync = || {
            if is_file { disk::open_to_append(path)?.sync_data() } else { disk::sync_folder(path) }
        };
        faults.guard(sync).map_err(Error::io("sync", path))
    })
}

pub fn drift(step: &Step) -> Error {
    Error::new(Code::Drift, format!("{} changed while o2b was working", step.path().display()))
}

/// `found` is what the file of an append holds now.
fn land(step: &Step, found: &[u8]) -> io::Result<()> {
    match step {
        Step::Create { .. } | Step::Replace { .. } => {
            fs::rename(staging_path(&target(step)), target(step))
        }
        Step::Move { from, to } => fs::rename(from, to),
        Step::Remove { path, .. } => fs::remove_file(path),
        Step::Append { path, .. } => {
            disk::open_to_append(path)?.write_all(step.left_to_append(found))
        }
    }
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
    forwards(&Vec::from_iter(&reversals), vault, faults)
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

pub fn clear_staging(plan: &Plan) -> Result<()> {
    for path in
        plan.steps().iter().map(|step| staging_path(&target(step))).filter(|path| path.exists())
    {
        disk::remove_if_present(&path).map_err(Error::io("remove", &path))?;
    }
    Ok(())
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

/// Hidden, beside the target so that renaming is atomic, and the same each time so that recovery
/// finds it.
fn staging_path(target: &Path) -> PathBuf {
    let name = target.file_name().unwrap_or_default();
    target.with_file_name(format!(".o2b-{}.tmp", &sha256(name.as_encoded_bytes())[..16]))
}
