//! The `undo` lane: reversing one receipt or one write of a note, and keeping what has been written
//! since.
//!
//! [`propose`] reverses each step of the kept plan. Where a file has changed since, the reversal is
//! merged into it: by keys for JSON, TOML and YAML, and otherwise by lines. A conflict refuses the
//! undo.

use std::path::Path;

use serde_json::Value;

use super::Proposal;
use super::proposal::{format_of, is_bookkeeping};
use crate::change::receipt::{self, Listed, State};
use crate::change::step::Progress;
use crate::change::undo::{self, IsHarmless, Reversal, Shelf, Undoable};
use crate::change::{Plan, Step};
use crate::env::{Context, VaultDirs, files};
use crate::error::{Code, Error, Result};
use crate::text::{self, document, line, merge, sha256, words};

/// The receipt that an undo takes back.
#[derive(Debug)]
pub struct Undone {
    /// Its lane.
    pub action: String,
    /// Whether it added to a log, which no undo takes back.
    pub has_appended: bool,
}

/// What taking back `id` would write. [`Undone`] comes with it if `id` is a receipt's, and there is
/// anything to write. `is_harmless` says which later changes may be overwritten.
pub fn propose(
    context: &Context,
    vault: &VaultDirs,
    id: &str,
    is_harmless: IsHarmless,
) -> Result<(Proposal, Option<Undone>)> {
    let receipts = receipt::list(context, vault)?;
    if let Some(write) = undo::find(vault, Shelf::Notes, id)? {
        return Ok((propose_for_note(vault, &write, &receipts)?, None));
    }
    let Some(Listed { state, receipt, .. }) = receipts.iter().find(|listed| listed.id == id) else {
        let closest = words::closest(id, receipts.iter().map(|listed| listed.id.as_str()));
        let help = closest
            .map_or("`o2b receipts` lists them, and `o2b brain writes` the writes of notes, of which a device can undo its own latest".to_owned(), |id| format!("did you mean `{id}`?"));
        let message = format!("there is no receipt `{}`", line::single(id));
        return Err(Error::new(Code::NotFound, message).help(help));
    };
    let mut proposal = Proposal {
        summary: format!(
            "undo {id} ({} {})",
            line::single(&receipt.action),
            line::single(&receipt.target)
        ),
        target: id.to_owned(),
        undoes: Some(id.to_owned()),
        harmless: vec![
            context.own_program().display().to_string(),
            vault.root.display().to_string(),
        ],
        ..Proposal::default()
    };
    if matches!(state, State::Undone | State::Failed) {
        proposal.notes.push(format!("That receipt is marked {state}."));
        return Ok((proposal, None));
    }
    let kept = undo::find(vault, Shelf::Receipts, id)?.ok_or_else(|| {
        Error::new(Code::Refused, format!("this device has no undo record of {id}")).help(
            "it was written on another device, or too long ago; `o2b uninstall` and `o2b brain unprotect` need no record",
        )
    })?;

    let mut conflicts = Vec::new();
    for step in kept.plan.steps().iter().filter_map(Step::reversed) {
        let is_ours = is_bookkeeping(context, vault, step.path());
        let found = files::read_whole(step.path())?;
        proposal.inputs.extend(is_ours.then(|| found.as_ref().map(sha256)));
        match step.progress()? {
            Progress::Pending => proposal.plan.push(step),
            Progress::Done => {}
            // This device's private records catch up with their files when they are next read.
            Progress::Diverged if step.path().starts_with(&context.dirs.state) => {}
            Progress::Diverged
                if let Some(overwriting) = overwriting(&step, found.as_deref(), is_harmless) =>
            {
                proposal.plan.push(overwriting)
            }
            Progress::Diverged => {
                if reconcile(&mut proposal.plan, &step, found, is_ours).is_none() {
                    conflicts.push(context.display(step.path()));
                }
            }
        }
    }
    if !conflicts.is_empty() {
        let message = format!(
            "what {id} wrote has been changed or built on since, in {}",
            conflicts.join(", ")
        );
        return Err(Error::new(Code::Refused, message).help(
            "undo the later receipts first, or use `o2b uninstall` or `o2b brain unprotect`",
        ));
    }
    let undone = (!proposal.plan.is_empty()).then(|| Undone {
        action: receipt.action.clone(),
        has_appended: kept.plan.steps().iter().any(Step::is_append),
    });
    Ok((proposal, undone))
}

/// What taking back one write of a note would write.
fn propose_for_note(vault: &VaultDirs, write: &Undoable, receipts: &[Listed]) -> Result<Proposal> {
    let target: String =
        write.plan.steps().iter().map(|step| vault.relative(step.path())).collect();
    let summary = format!("undo {} (a write of {})", write.id, line::single(&target));
    let proposal =
        Proposal { summary, target, undoes: Some(write.id.clone()), ..Proposal::default() };
    let mut undos =
        receipts.iter().filter(|listed| listed.receipt.details.undoes == proposal.undoes);
    if undos.any(|listed| matches!(listed.state, State::Undoable | State::Written)) {
        return Ok(Proposal { notes: vec!["That write has been undone.".to_owned()], ..proposal });
    }
    let Reversal { plan, conflicts } = write.reversal(|_| false, |_, _, _| false)?;
    if !conflicts.is_empty() {
        let message =
            format!("what {} wrote in {} has been changed since", write.id, proposal.target);
        return Err(Error::new(Code::Refused, message)
            .help("undo the later writes first; `o2b brain writes` lists them"));
    }
    Ok(Proposal { plan, ..proposal })
}

/// `step` for a file that now holds `found`, if nothing of the change since is worth keeping.
fn overwriting(step: &Step, found: Option<&[u8]>, is_harmless: IsHarmless) -> Option<Step> {
    let (written, wanted) = step.contents()?;
    let path = step.path().to_owned();
    let before = found
        .filter(|found| written.is_some_and(|written| is_harmless(&path, written, found)))?
        .to_vec()
        .into();
    Some(match wanted {
        Some(after) => Step::Replace { path, before, after: after.clone() },
        None => Step::Remove { path, before },
    })
}

/// Plans the change of `step` for a file that now holds `found`. `None` if the two conflict.
fn reconcile(plan: &mut Plan, step: &Step, found: Option<Vec<u8>>, is_lock: bool) -> Option<()> {
    let path = step.path();
    let found = found?;
    let (base, wanted) = step.contents()?;
    let [base, wanted] =
        [base, wanted].map(|bytes| text::decode(bytes.map_or(&[], |bytes| bytes)).ok());
    let base = base?;
    let now = text::decode(&found).ok()?;
    let wanted =
        wanted.filter(|wanted| !(is_lock && wanted.is_empty())).or_else(|| emptied(&base))?;
    let merged = merged(path, &base, wanted, &now)?;
    if merged.trim().is_empty() {
        // All that it held was ours, and an empty instruction file still hides its neighbour.
        plan.push(Step::Remove { path: path.to_owned(), before: found.into() });
    } else {
        let after = text::encode_like(&found, &merged);
        plan.write(path.to_owned(), Some(found), after);
    }
    Some(())
}

/// A lock file without its entries. Others may have entries in it by now, so it must keep its
/// header.
fn emptied(lock: &str) -> Option<String> {
    let mut lock: serde_json::Map<_, Value> = serde_json::from_str(lock).ok()?;
    lock.retain(|_, value| !value.is_object());
    serde_json::to_string_pretty(&lock).ok()
}

/// `found` with the change from `base` to `wanted`. `None` if the two conflict.
fn merged(path: &Path, base: &str, mut wanted: String, found: &str) -> Option<String> {
    if let Some(format) = format_of(path, base) {
        return document::merge(format, base, &wanted, found)
            .filter(|merged| merged.is_clean)
            .map(|merged| merged.text);
    }
    // Without a final line break, a line added after ours would be joined to the one before ours.
    if !wanted.is_empty() && !wanted.ends_with('\n') {
        wanted.push_str(text::line_ending(found));
    }
    String::from_utf8(merge::three_way(base.as_bytes(), wanted.as_bytes(), found.as_bytes())?).ok()
}
