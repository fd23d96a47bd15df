//! Taking back one dream. Whatever was recorded since stays, and the log keeps every event.

use serde::Serialize;

use super::{Brain, digest};
use crate::change::Plan;
use crate::change::undo::{self, Shelf, Undoable};
use crate::context::Context;
use crate::error::{Code, Error, Result};
use crate::text::{line, words};
use crate::vault::Vault;
use crate::vault::log::Kind;

#[derive(Debug, Default)]
pub struct Request {
    /// Without one, the latest dream.
    pub run_id: Option<String>,
    pub dry_run: bool,
    /// Overwrite later changes to the same lines.
    pub force: bool,
}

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

/// The dreams that this device can roll back, newest first.
pub fn list(context: &Context) -> Result<Vec<Undoable>> {
    let vault = Vault::open(context)?;
    undo::ids(&vault.dirs, Shelf::Runs)?
        .iter()
        .rev()
        .filter_map(|id| undo::find(&vault.dirs, Shelf::Runs, id).transpose())
        .collect()
}

pub fn rollback(context: &Context, request: &Request) -> Result<Response> {
    let brain = Brain::open(context, request.dry_run)?;
    let dirs = &brain.vault.dirs;
    let run = find(&brain, request.run_id.as_deref())?;
    let undo::Reversal { plan, conflicts } = run.reversal(digest::is_digest)?;
    let drift: Vec<_> = conflicts.iter().map(|path| dirs.relative(path)).collect();
    let diff = request.dry_run.then(|| plan.diff(dirs));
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
    if !response.drift.is_empty() && !request.force {
        let message = format!(
            "what {} wrote has changed since, in {}",
            response.run_id,
            response.drift.join(", ")
        );
        return Err(Error::new(Code::Drift, message).help(
            "roll back later dreams first, or overwrite those changes with --force-rollback",
        ));
    }

    let event = brain.event(Kind::Rollback, None, |event| {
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
        let mut digests = Plan::default();
        digest::plan(&mut digests, &brain, &brain.vault.rulebook()?, &brain.vault.ledger()?)?;
        brain.writer().commit(digests)?;
    }
    Ok(response)
}

fn find(brain: &Brain<'_>, run_id: Option<&str>) -> Result<Undoable> {
    let kept = undo::ids(&brain.vault.dirs, Shelf::Runs)?;
    let Some(wanted) = run_id.or(kept.last().map(String::as_str)) else {
        return Err(Error::new(Code::NotFound, "this device has no dream to roll back"));
    };
    undo::find(&brain.vault.dirs, Shelf::Runs, wanted)?.ok_or_else(|| {
        let help = match words::closest(wanted, kept.iter().map(String::as_str)) {
            Some(id) => format!("the closest that it has is {id}; `o2b brain rollback --list` shows all"),
            None => "a dream can be rolled back once, on the device that ran it; see `o2b brain rollback --list`".to_owned(),
        };
        Error::new(Code::NotFound, format!("this device cannot roll back {}", line::single(wanted))).help(help)
    })
}
