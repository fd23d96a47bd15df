//! Taking back a receipt or an agent's write of a note, with what that means for the log and the lessons.

use crate::brain::Brain;
use crate::change::consent::{self, Ladder, Outcome, Proposal};
use crate::change::undo::{self, Shelf};
use crate::change::{Device, receipt};
use crate::context::Context;
use crate::error::Result;
use crate::lessons::check;
use crate::vault::log::Kind;
use crate::vault::preference::PRIVATE;

pub fn undo(context: &Context, id: &str, request: &consent::Request<'_>) -> Result<Outcome<()>> {
    let vault = context.vault()?;
    Ladder::new(context, &vault, "undo")?.climb(request, |device| {
        let mut proposal = consent::undo::propose(context, &vault, id)?;
        let kept = undo::find(&vault, Shelf::Receipts, id)?.filter(|_| !proposal.plan.is_empty());
        let Some(kept) = kept else { return Ok((proposal, ())) };
        if kept.has_appended() {
            add_event(context, device, id, &mut proposal)?;
        }
        let is_install = |listed: &receipt::Listed| {
            listed.id == id && ["setup", "install"].contains(&listed.receipt.action.as_str())
        };
        if receipt::list(context, &vault)?.iter().any(is_install) {
            proposal.notes.extend(check::lessons_stay(context));
        }
        Ok((proposal, ()))
    })
}

/// The log keeps the events of what is undone, so it must tell of the undo too.
fn add_event(context: &Context, device: &Device, id: &str, proposal: &mut Proposal) -> Result<()> {
    let brain = Brain::read(context)?;
    let event = brain.event(Kind::Undo, Some(PRIVATE), |event| {
        event.with("receipt", id).with("summary", proposal.summary.as_str())
    });
    brain.vault.plan_events(&mut proposal.records, device, &[event])
}
