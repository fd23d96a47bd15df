//! Taking back a receipt or an agent's write of a note, with what that means for the log and the lessons.

use crate::brain::Brain;
use crate::change::Device;
use crate::change::consent::{self, Ladder, Outcome, Proposal};
use crate::context::Context;
use crate::error::Result;
use crate::lessons::check;
use crate::vault::log::Kind;
use crate::vault::preference::PRIVATE;

pub fn undo(context: &Context, id: &str, request: &consent::Request<'_>) -> Result<Outcome<()>> {
    let vault = context.vault()?;
    Ladder::new(context, &vault, "undo")?.climb(request, |device| {
        let (mut proposal, undone) = consent::undo::propose(context, &vault, id)?;
        let Some(undone) = undone else { return Ok((proposal, ())) };
        if undone.has_appended {
            add_event(context, device, id, &mut proposal)?;
        }
        if ["setup", "install"].contains(&undone.action.as_str()) {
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
