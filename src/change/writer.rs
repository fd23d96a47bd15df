//! The right to write to one vault: its lock, and commits through its journal.
//!
//! Opening a [`Writer`] takes the lock, and first recovers from any commit that was cut short.
//! [`Writer::commit`] then checks a plan, journals it and carries it out.

use std::fs::{self, File, OpenOptions};
use std::path::Path;

use itertools::Itertools;
use tracing::debug_span;

use super::apply::{self, Unsynced};
use super::fault::Faults;
use super::journal::{self, Entry};
use super::step::Progress;
use super::undo::Shelf;
use super::{Plan, disk, random_hex};
use crate::env::{Context, VaultDirs, platform};
use crate::error::{Error, Result};

/// The file is empty and stays in place. The lock on it is the operating system's, so it ends
/// with its process and cannot go stale.
const LOCK_FILE: &str = ".open-second-brain/write.lock";

/// Holds a vault's lock until it is dropped.
#[derive(Debug)]
pub struct Writer<'a> {
    context: &'a Context,
    vault: VaultDirs,
    faults: Faults,
    _lock: File,
}

impl<'a> Writer<'a> {
    /// Waits for its turn, then completes whatever an earlier writer left unfinished.
    pub fn open(context: &'a Context, vault: &VaultDirs) -> Result<Self> {
        let _step = debug_span!("wait_for_lock").entered();
        let lock = open_lock(vault)?;
        lock.lock().map_err(Error::io("lock", &vault.root))?;
        Self::holding(context, vault, lock)
    }

    /// Like [`Self::open`], but gives `None` at once if another writer holds the lock.
    pub fn unless_busy(context: &'a Context, vault: &VaultDirs) -> Result<Option<Self>> {
        let lock = open_lock(vault)?;
        lock.try_lock().ok().map(|()| Self::holding(context, vault, lock)).transpose()
    }

    /// For this machine's own configuration, when there is no vault whose lock would cover it.
    pub fn for_machine(context: &'a Context) -> Result<Self> {
        Self::open(context, &context.vault_at(&context.dirs.state))
    }

    fn holding(context: &'a Context, vault: &VaultDirs, lock: File) -> Result<Self> {
        let writer =
            Self { context, vault: vault.clone(), faults: Faults::from_env(context), _lock: lock };
        writer.recover()?;
        Ok(writer)
    }

    pub fn vault(&self) -> &VaultDirs {
        &self.vault
    }

    /// Lands the whole plan durably, or none of it.
    pub fn commit(&self, plan: Plan) -> Result<()> {
        self.land(&Entry::new(None, self.context.now(), plan))
    }

    /// Like [`Self::commit`], and keeps the plan so that it can be undone by `id`.
    pub fn commit_as(&self, id: &str, plan: Plan) -> Result<()> {
        self.land(&Entry::new(Some(id.to_owned()), self.context.now(), plan))
    }

    /// Lands both plans as one, and keeps the second on `shelf` so that it can be undone by `id`.
    pub fn commit_on(&self, shelf: Shelf, id: &str, groundwork: Plan, plan: Plan) -> Result<()> {
        let both = groundwork.steps().iter().chain(plan.steps()).cloned().collect();
        let mut entry = Entry::new(Some(id.to_owned()), self.context.now(), both);
        entry.shelf = shelf;
        entry.groundwork = groundwork.steps().len();
        self.land(&entry)
    }

    /// Commits an entry. If a write fails, what has landed is taken back.
    fn land(&self, entry: &Entry) -> Result<()> {
        let _step = debug_span!("commit", steps = entry.plan.steps().len()).entered();
        if entry.plan.is_empty() {
            return Ok(());
        }
        for step in entry.plan.steps() {
            if step.progress()? != Progress::Pending {
                return Err(apply::drift(step).help("nothing was changed; run the command again"));
            }
        }
        self.context.read_once.forget();
        let journal = journal::pending_path(&self.vault);
        let written =
            self.faults.guard(|| entry.write(&journal)).map_err(Error::io("write", &journal));
        let landed = written.and_then(|unsynced| {
            apply::forwards(
                &entry.plan.steps().iter().collect_vec(),
                &unsynced,
                &self.vault.root,
                &self.faults,
            )
        });
        if let Err(error) = landed {
            return Err(match self.abandon(&entry.plan) {
                Ok(()) => {
                    error.help("nothing was changed; mend the cause and run the command again")
                }
                Err(_) => error
                    .help("once the cause is mended, the next o2b command completes this change"),
            });
        }
        // The plan has landed. If its journal stays, the next writer finds nothing left to do.
        let _ = self.faults.guard(|| entry.close(&self.vault));
        Ok(())
    }

    /// Takes back whatever part of `plan` has landed, and drops its journal.
    fn abandon(&self, plan: &Plan) -> Result<()> {
        apply::backwards(plan, &self.vault.root, &self.faults)?;
        self.drop_journal()
    }

    fn drop_journal(&self) -> Result<()> {
        let journal = journal::pending_path(&self.vault);
        disk::remove_if_present(&journal).map_err(Error::io("remove", &journal))
    }

    /// Finishes the plan in the journal, if there is one. It is undone instead if someone else has
    /// changed one of its files, and no append has told of it yet.
    fn recover(&self) -> Result<()> {
        let journal = journal::pending_path(&self.vault);
        if !journal::has_unfinished(&self.vault) {
            return Ok(());
        }
        let Some(entry) = Entry::read(&journal)? else {
            return self.drop_journal();
        };
        let mut unfinished = Vec::new();
        let mut has_diverged = false;
        let mut is_logged = false;
        for step in entry.plan.steps() {
            match (step.progress()?, step.is_append()) {
                (Progress::Done, is_append) => is_logged |= is_append,
                (Progress::Diverged, false) => has_diverged = true,
                (Progress::Pending | Progress::Diverged, _) => unfinished.push(step),
            }
        }
        if has_diverged && !is_logged {
            return self.abandon(&entry.plan);
        }
        apply::clear_staging(&entry.plan)?;
        // Its writer may have been stopped before the journal was on the disk.
        let unsynced =
            [Unsynced::File(journal.clone()), Unsynced::Folder(self.vault.state.clone())];
        apply::forwards(&unfinished, &unsynced, &self.vault.root, &self.faults)?;
        entry.close(&self.vault).map_err(Error::io("remove", &journal))
    }
}

/// For readers: completes a commit that a crash interrupted. A commit that is merely under way
/// is left to its writer, so this never waits.
pub fn settle(context: &Context, vault: &VaultDirs) -> Result<()> {
    if journal::has_unfinished(vault) {
        Writer::unless_busy(context, vault)?;
    }
    Ok(())
}

/// Creates an empty folder. There is nothing in that to journal, and a new vault needs its
/// folder before it can have a lock.
pub fn create_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).map_err(Error::io("create", path))
}

/// Makes `path` a symbolic link to `target`, in one step. A link holds nothing to back up.
pub fn point_link(path: &Path, target: &Path) -> Result<()> {
    let staged = path.with_file_name(format!(".o2b-{}.tmp", random_hex::<8>()?));
    let linked = disk::ensure_folder(path).and_then(|_| platform::symlink(target, &staged));
    linked.and_then(|()| fs::rename(&staged, path)).map_err(Error::io("link", path))
}

fn open_lock(vault: &VaultDirs) -> Result<File> {
    let path = vault.root.join(LOCK_FILE);
    let open = || OpenOptions::new().write(true).create(true).truncate(false).open(&path);
    disk::ensure_folder(&path).and_then(|_| open()).map_err(Error::io("write to", &vault.root))
}
