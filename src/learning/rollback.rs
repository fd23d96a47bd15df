//! Taking back one dream, upgrade or change to a rule.
//!
//! [`rollback`] finds the run's undo record on this device, and commits its reverse as a new plan.
//! Whatever was recorded since stays, and the log keeps every event.

use std::path::Path;

use itertools::Itertools;
use serde::Serialize;

use super::draft::Draft;
use crate::brain::log::Kind;
use crate::brain::rule::{Standing, Status, differ_only_in_counts};
use crate::brain::{Audience, Brain, first_free, layout};
use crate::change::Plan;
use crate::change::undo::{self, Shelf, Undoable};
use crate::error::{Code, Error, Result};
use crate::text::{self, line, words};

/// Take back one dream, upgrade or change to a rule, and keep whatever was recorded since
#[derive(Debug, Default, clap::Args)]
pub struct Request {
    /// Its id; by default the latest
    pub run: Option<String>,
    // The door answers this itself, with `list`.
    /// List what this device can roll back
    #[arg(long, conflicts_with_all = ["run", "dry_run", "force_rollback"])]
    pub list: bool,
    /// Show the diff, and write nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Overwrite later changes to the lines that it wrote
    #[arg(long)]
    pub force_rollback: bool,
    /// Accepted for scripts written for the TypeScript o2b; there is no prompt
    #[arg(long, hide = true)]
    pub yes: bool,
}

/// What was restored, or in a dry run would be.
#[derive(Debug, Serialize)]
pub struct Response {
    pub run_id: String,
    pub dry_run: bool,
    pub restored_files: usize,
    /// Files in which later changes were, or would be, overwritten.
    pub drift: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
}

impl Brain<'_> {
    /// An id for a change that [`rollback`] can take back. `verb` starts it.
    pub fn new_run_id(&self, verb: &str) -> Result<String> {
        let mut taken = self.ledger()?.run_ids.clone();
        taken.extend(undo::ids(&self.vault, Shelf::Runs)?);
        let base = format!("{verb}-{}", self.now.format("%Y-%m-%d-%H%M%S"));
        Ok(first_free(&base, |id| taken.contains(id)))
    }
}

/// What this device can roll back, newest first.
pub fn list(brain: &Brain<'_>) -> Result<Vec<Undoable>> {
    let vault = &brain.vault;
    undo::ids(vault, Shelf::Runs)?
        .iter()
        .rev()
        .filter_map(|id| undo::find(vault, Shelf::Runs, id).transpose())
        .collect()
}

/// Reverses one run. It fails with `Drift` if lines that the run wrote have changed since, unless
/// it is forced.
pub fn rollback(brain: &mut Brain<'_>, request: &Request) -> Result<Response> {
    let brain = brain.lock_if(!request.dry_run)?;
    let vault = &brain.vault;
    let run = find(brain, request.run.as_deref())?;
    let undo::Reversal { plan, conflicts } = run.reversal(layout::is_digest, is_only_recounted)?;
    let drift: Vec<_> = conflicts.iter().map(|path| vault.relative(path)).collect();
    let diff = request.dry_run.then(|| plan.diff(vault));
    let response = Response {
        run_id: run.id,
        dry_run: request.dry_run,
        restored_files: plan.steps().len(),
        drift,
        diff,
    };
    if request.dry_run {
        return Ok(response);
    }
    if !response.drift.is_empty() && !request.force_rollback {
        let message = format!(
            "what {} wrote has changed since, in {}",
            response.run_id,
            response.drift.join(", ")
        );
        return Err(Error::new(Code::Drift, message).help(
            "roll back what came later first, or overwrite those changes with --force-rollback",
        ));
    }

    let event = brain.event(Kind::Rollback, &Audience::Everyone, |event| {
        event
            .with("run_id", response.run_id.as_str())
            .with("restored_files", response.restored_files)
            .with("drift_overridden", !response.drift.is_empty())
    });
    brain.commit_logged(plan, event)?;
    brain.writer().forget(Shelf::Runs, &response.run_id)?;

    // The dream may have gone wrong through a policy that is broken by now, and that must not
    // stand in the way of undoing it. The next dream then writes the digests.
    if brain.learning().is_ok() {
        catch_up(brain.lock()?)?;
    }
    Ok(response)
}

/// A rule that has been said again since differs only in counts, which the log still has.
pub fn is_only_recounted(path: &Path, written: &[u8], found: &[u8]) -> bool {
    path.parent().is_some_and(|folder| folder.ends_with(layout::PREFERENCES))
        && differ_only_in_counts(&text::decode_lossy(written), &text::decode_lossy(found))
}

/// Counts again the restatements that the rollback took out of rules' files, and writes the
/// digests.
pub fn catch_up(brain: &Brain<'_>) -> Result<()> {
    let mut draft = Draft::new(brain)?;
    let ledger = draft.ledger()?;
    for rule in draft.rules.live().cloned().collect_vec() {
        let restated = ledger.restatements_of(&rule).count() as u32;
        if restated > rule.restated_count {
            let standing = Standing { status: Status::Confirmed, restated, ..rule.standing() };
            draft.set_standing(&rule, standing, None)?;
        }
    }
    let mut plan = draft.plan_records(Plan::default());
    draft.plan_digests(&mut plan, &ledger)?;
    draft.write(plan)
}

/// The undo record of `run_id`, or else of the latest run.
fn find(brain: &Brain<'_>, run_id: Option<&str>) -> Result<Undoable> {
    let kept = undo::ids(&brain.vault, Shelf::Runs)?;
    let Some(wanted) = run_id.or(kept.last().map(String::as_str)) else {
        return Err(Error::new(Code::NotFound, "this device has nothing to roll back"));
    };
    undo::find(&brain.vault, Shelf::Runs, wanted)?.ok_or_else(|| {
        let help = match words::closest(wanted, kept.iter().map(String::as_str)) {
            Some(id) => format!("the closest that it has is {id}; `o2b brain rollback --list` shows all"),
            None => "a change can be rolled back once, on the device that made it; see `o2b brain rollback --list`".to_owned(),
        };
        Error::new(Code::NotFound, format!("this device cannot roll back {}", line::single(wanted))).help(help)
    })
}
