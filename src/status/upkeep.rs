//! The work that nobody should have to remember: following what another device has forgotten, bringing the vault current, a dream that is due,
//! and the search index.
//!
//! A session or server that starts calls [`start`], which only looks at a few files' sizes and
//! times. If any has changed since this device last did the work, or a new hour has begun, it
//! leaves a detached process to [`run`] the work. Each task then goes by what is on disk.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::brain::index::{self, Start};
use crate::brain::{Brain, layout, upgrade};
use crate::change::Device;
use crate::env::memo::{Memo, Stamp};
use crate::env::time::Timestamp;
use crate::env::{Context, VaultDirs, background};
use crate::error::Result;
use crate::learning::dream;

use crate::{forget, sessions};

/// This device's last run. It is a memo, since losing it costs only another run.
#[derive(Debug, Serialize, Deserialize)]
pub struct LastRun {
    pub at: Timestamp,
    /// The message of each task that failed.
    pub errors: Vec<String>,
}

/// This device's last run, whatever has changed since.
pub fn last_run(brain: &Brain<'_>) -> Option<LastRun> {
    memo(brain.context, &brain.vault).last()
}

/// Starts the work in a detached process, if it is due. This never fails and never waits: whatever
/// it misses, the next start makes up for.
pub fn start(context: &Context) {
    let Ok(vault) = context.vault() else { return };
    if background::is_on(context) == Some(false) || memo(context, &vault).get::<LastRun>().is_some()
    {
        return;
    }
    background::detach(&mut background::command(context, &vault, &["hook", "upkeep"]));
}

/// The memo of the last run, stamped with everything that makes another one due.
fn memo(context: &Context, vault: &VaultDirs) -> Memo {
    let now = context.now();
    let today = Device::known(context).ok().flatten().unwrap_or_default().log_stem(now.utc_date());
    let watched = [layout::INBOX, layout::LOG, layout::MANUAL, &format!("{today}.jsonl")]
        .map(|name| vault.path(name));
    let policies = context.override_files(Some(vault)).into_iter().map(|file| file.path);
    let files: Stamp =
        watched.into_iter().chain(policies).map(|path| Stamp::from_path(&path)).collect();
    let others = (now.format("%F %H"), context.agent_name(), index::schema_on_disk(vault));
    Memo::open(context, &vault.cache.join("upkeep"), (), files.and(Stamp::from_value(others)))
}

/// Does the work, unless another process is at it. A task that fails does not stop the next, and
/// `o2b doctor` tells of it.
pub fn run(brain: &mut Brain<'_>) -> Result<()> {
    let Brain { context, ref vault, .. } = *brain;
    let Some(_turn) = background::try_turn(vault, "upkeep")? else { return Ok(()) };
    // Taken first, so that whatever changes meanwhile is seen by the next start.
    let memo = memo(context, vault);
    let tasks: [fn(&mut Brain<'_>) -> Result<()>; 5] = [
        |brain| forget::follow_again(brain.context, &brain.vault),
        bring_current,
        dream::dream_if_due,
        |brain| brain.update_index(Start::FromWhatIsThere, |_| Ok(())),
        |brain| sessions::once::forget_old(brain.context),
    ];
    let outcomes = tasks.map(|task| {
        brain.unlock();
        task(brain)
    });
    let errors = outcomes.into_iter().filter_map(|outcome| Some(outcome.err()?.to_string()));
    let errors = errors.dedup().collect();
    memo.put(&LastRun { at: context.now(), errors });
    Ok(())
}

/// Upgrades the vault. It does not after a rollback, which may have been of this very upgrade.
fn bring_current(brain: &mut Brain<'_>) -> Result<()> {
    brain.settings()?;
    if upgrade::upgrade(brain, false)?.pending > 0 && brain.ledger()?.is_held {
        return Ok(());
    }
    let errors = upgrade::upgrade(brain, true)?.errors;
    errors.into_iter().next().map_or(Ok(()), |damage| Err(damage.into()))
}
