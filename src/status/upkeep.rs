//! The work that nobody should have to remember: bringing the vault current, a dream that is due,
//! and the search index.
//!
//! A session or server that starts calls [`start`], which only looks at a few files' sizes and
//! times. If any has moved since this device last did the work, or an hour has passed, it leaves a
//! detached process to [`run`] it. Each task then goes by what is on disk.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::brain::index::{self, Start};
use crate::brain::records::Vault;
use crate::brain::{layout, upgrade};
use crate::change::Device;
use crate::env::time::Timestamp;
use crate::env::{Context, VaultDirs, files, memo, platform};
use crate::error::{Error, Result};
use crate::learning::dream;
use crate::text::words;
use crate::{search, sessions};

/// This device's last run. It is in the cache, since losing it costs only another run.
#[derive(Debug, Serialize, Deserialize)]
pub struct LastRun {
    pub at: Timestamp,
    fingerprint: u64,
    pub errors: Vec<String>,
}

fn record_path(vault: &VaultDirs) -> PathBuf {
    vault.cache.join("upkeep.json")
}

pub fn last_run(vault: &VaultDirs) -> Option<LastRun> {
    serde_json::from_slice(&fs::read(record_path(vault)).ok()?).ok()
}

/// `None` if the setting is not a switch.
pub fn is_on(context: &Context) -> Option<bool> {
    context.mirrored("background_upkeep").map_or(Some(true), words::flag)
}

/// It never fails and never waits. Whatever it misses, the next start makes up for.
pub fn start(context: &Context) {
    let (true, Ok(dirs)) = (is_on(context).unwrap_or(true), context.vault()) else { return };
    let vault = Vault::at(dirs);
    if last_run(&vault.dirs).is_some_and(|last| last.fingerprint == fingerprint(context, &vault)) {
        return;
    }
    let mut command = Command::new(context.program());
    command.args(["hook", "upkeep", "--vault"]).arg(&vault.dirs.root);
    command.args(context.fixed_now.iter().flat_map(|now| ["--now".to_owned(), now.to_string()]));
    // A host waits for a hook's pipes to close, and may end its whole process group.
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    if let Ok(mut child) = platform::own_group(&mut command).spawn() {
        std::thread::spawn(move || child.wait());
    }
}

fn fingerprint(context: &Context, vault: &Vault) -> u64 {
    let now = context.now();
    let today = Device::known(context).ok().flatten().unwrap_or_default().log_stem(now.date());
    let watched = [layout::INBOX, layout::LOG, layout::MANUAL, &format!("{today}.jsonl")]
        .map(|name| vault.path(name));
    let policies = context
        .override_files(Some(&vault.dirs))
        .unwrap_or_default()
        .into_iter()
        .map(|file| file.path);
    let paths = watched.into_iter().chain(policies).chain([context.program().to_owned()]);
    let stamps: Vec<_> = paths.map(|path| files::stamp(&path)).collect();
    memo::fingerprint((
        stamps,
        now.format("%F %H"),
        context.agent_name(),
        index::schema_on_disk(vault),
    ))
}

/// A task that fails does not stop the next, and `o2b doctor` tells of it.
pub fn run(context: &Context) -> Result<()> {
    let vault = Vault::open(context)?;
    let lock_path = vault.dirs.cache.join("upkeep.lock");
    let lock =
        files::create_private_folder(&vault.dirs.cache).and_then(|()| File::create(&lock_path));
    let lock = lock.map_err(Error::io("write", &lock_path))?;
    if lock.try_lock().is_err() {
        return Ok(());
    }
    // Taken first, so that whatever changes meanwhile is seen by the next start.
    let fingerprint = fingerprint(context, &vault);
    let outcomes = [
        bring_current(context, &vault),
        dream::dream_if_due(context),
        search::index(context, Start::FromWhatIsThere).map(drop),
        sessions::once::forget_old(context),
    ];
    let mut errors: Vec<_> =
        outcomes.into_iter().filter_map(|outcome| Some(outcome.err()?.message)).collect();
    errors.dedup();
    let path = record_path(&vault.dirs);
    let record = json!(LastRun { at: context.now(), fingerprint, errors });
    files::replace_private(&path, record.to_string().as_bytes()).map_err(Error::io("write", &path))
}

/// Not after a rollback, which may have been of this very upgrade.
fn bring_current(context: &Context, vault: &Vault) -> Result<()> {
    if upgrade::upgrade(context, false)?.pending > 0 && vault.ledger()?.is_held {
        return Ok(());
    }
    upgrade::upgrade(context, true)?
        .errors
        .into_iter()
        .next()
        .map_or(Ok(()), |damage| Err(damage.into()))
}
