//! Erasing a rule, a signal, a session or some words from everything that o2b has written.
//!
//! `erasure` works out what a [`Target`] comes to: the records that go, and the words and ids that
//! go from all others. `sweep` then goes through every place that o2b writes to, `edit` rewrites each
//! file by its format, and the steps are one plan. [`forget`] takes that plan up the consent ladder,
//! which keeps no backup and no undo record of it.
//!
//! The plan leaves a tombstone. By it another device can [`follow`], in what it has written itself.
//!
//! This room reads files and not records, since words must also go from a file that does not parse,
//! is private, or is a conflict copy.

mod edit;
mod erasure;
mod follow;
mod stored;
mod sweep;

use serde::Serialize;

use crate::brain::Brain;
use crate::brain::tombstone::Tombstone;
use crate::change::consent::{self, Ending, Ladder, Outcome, Proposal};
use crate::change::random_hex;
use crate::env::Context;
use crate::error::Result;
use crate::sessions::hand_off;
use crate::text::line::count;
use erasure::Erasure;
pub use erasure::MAX_WORDS_BYTES;
pub use follow::{follow, follow_again};
use stored::Stored;
use sweep::Sweep;

/// What is to be forgotten.
#[derive(Debug)]
pub enum Target {
    /// The id of a rule, a signal or an imported session.
    Named(String),
    Words(String),
    /// Every credential that is stored in clear.
    Secrets,
    /// The lessons that this machine's instruction files still hold of what another device forgot.
    Synced,
}

/// What a forgetting does, and what it cannot do.
#[derive(Debug, Serialize)]
pub struct Details {
    /// The ids of the rules and signals that go whole.
    pub removed: Vec<String>,
    /// The places that may still hold the words.
    pub out_of_reach: Vec<String>,
}

/// Previews the erasure, and carries it out if `consent` allows.
pub fn forget(
    context: &Context,
    target: &Target,
    consent: &consent::Request<'_>,
) -> Result<Outcome<Details>> {
    let vault = context.vault()?;
    let id = random_hex::<8>()?;
    let outcome = Ladder::new(context, &vault, "forget")?
        .climb(consent, |device| propose(&Brain::open_for_lane(context, device)?, target, &id))?;
    // Caches and debug output may hold words that no record does any more.
    if matches!(outcome.ending, Ending::Written { .. } | Ending::Unchanged) {
        hand_off::drop_all(&vault)?;
        follow::finish(context, &vault, &[id])?;
    }
    Ok(outcome)
}

/// The files that hold a credential in clear, relative to the vault.
pub fn files_with_secrets(brain: &Brain<'_>) -> Result<Vec<String>> {
    let stored = Stored::read(&brain.vault)?.with_notes(brain)?;
    Ok(stored.secrets().into_iter().map(|(file, _)| brain.vault.relative(&file.path)).collect())
}

/// Whether [`Target::Synced`] has something to erase.
pub fn has_stale_lessons(brain: &Brain<'_>) -> Result<bool> {
    let has_tombstones = !Tombstone::read_all(&brain.vault)?.is_empty();
    Ok(has_tombstones
        && !Erasure::of_stale_lessons(&brain.vault, &Stored::read(&brain.vault)?)?.is_empty())
}

fn propose(brain: &Brain<'_>, target: &Target, id: &str) -> Result<(Proposal, Details)> {
    let Brain { context, vault, .. } = brain;
    let mut stored = Stored::read(vault)?;
    if matches!(target, Target::Words(_) | Target::Secrets) {
        stored = stored.with_notes(brain)?;
    }
    let erasure = Erasure::new(brain, target, &stored)?;
    let mut sweep = Sweep::new(context, vault, &erasure);
    if !matches!(target, Target::Synced) {
        sweep.vault(&stored);
        sweep.approved_checks()?;
    }
    sweep.instruction_files()?;
    sweep.own_folders()?;

    let out_of_reach = sweep.out_of_reach()?;
    let mut proposal = Proposal {
        summary: format!("forget {}", erasure.subject),
        target: "vault".to_owned(),
        is_erasure: true,
        ..Proposal::default()
    };
    if !sweep.plan.is_empty() {
        let removed = erasure.removed.len();
        proposal.notes.extend(
            (removed > 0).then(|| format!("This removes {} whole.", count(removed, "record"))),
        );
        proposal.notes.push("No backup is taken, and it cannot be undone.".to_owned());
        if !matches!(target, Target::Synced) {
            erasure.tombstone(id, brain.now, &stored).plan(brain, &mut proposal.records)?;
        }
    }
    proposal.warnings =
        out_of_reach.iter().map(|place| format!("Out of o2b's reach: {place}.")).collect();
    proposal.plan = sweep.plan;
    Ok((proposal, Details { removed: erasure.removed.into_iter().collect(), out_of_reach }))
}
