//! The `doctor-repair` lane: the repairs that lose nothing and need no judgment.
//!
//! One proposal writes our edits to hosts again, removes redundant conflict copies, and chains
//! broken log files anew. [`repair`] takes it up the consent ladder, and `outline` only tells of
//! it.

use crate::brain::Brain;
use crate::brain::log::append::Break;
use crate::change::consent::{self, Ladder, Outcome, Proposal};
use crate::change::{Device, Step};
use crate::env::{Context, files};
use crate::error::Result;
use crate::hosts::{Catalog, Draft, status};
use crate::text::line::count;

/// The command that applies the repairs.
pub const COMMAND: &str = "o2b brain doctor --repair --apply";

/// A sentence for each repair.
#[derive(Debug, serde::Serialize)]
pub struct Details {
    pub repairs: Vec<String>,
}

/// Previews the repairs, and writes them if `consent` allows.
pub fn repair(context: &Context, consent: &consent::Request<'_>) -> Result<Outcome<Details>> {
    let vault = context.vault()?;
    Ladder::new(context, &vault, "doctor-repair")?
        .climb(consent, |device| derive(&Brain::open_for_lane(context, device)?, device))
}

/// What a repair would do, in words that name no file.
pub(super) fn outline(brain: &Brain<'_>) -> Result<Vec<String>> {
    Ok(derive(brain, &Device::known_or_new(brain.context)?)?.1.repairs)
}

fn derive(brain: &Brain<'_>, device: &Device) -> Result<(Proposal, Details)> {
    let vault = &brain.vault;
    let mut repairs = Vec::new();
    let mut proposal = rewrite_hosts(brain, device, &mut repairs)?;

    let copies = brain.redundant_copies()?;
    repairs.extend((!copies.is_empty()).then(|| {
        format!("Remove {} that sync left behind.", count(copies.len(), "redundant file"))
    }));
    // An agent is told how many there are, and not where.
    for path in copies.iter().map(|copy| vault.path(&copy.path)).filter(|path| path.is_file()) {
        let before = files::read_whole(&path)?.unwrap_or_default().into();
        proposal.plan.push(Step::Remove { path, before });
    }

    let mut breaks = brain.chain_breaks()?;
    breaks.retain(|found| may_relink(brain, found));
    repairs.extend((!breaks.is_empty()).then(|| {
        format!("Chain {} anew, with no event changed.", count(breaks.len(), "log file"))
    }));
    breaks.into_iter().for_each(|found| found.plan(vault, &mut proposal.plan));
    proposal.notes.extend(repairs.iter().cloned());
    Ok((proposal, Details { repairs }))
}

/// Proposes to write our own edits again. A host that would refuse, as over a block that was edited
/// by hand, is passed over.
fn rewrite_hosts(
    brain: &Brain<'_>,
    device: &Device,
    repairs: &mut Vec<String>,
) -> Result<Proposal> {
    let catalog = Catalog::load(brain.context, brain.vault.clone())?;
    let mut draft = Draft::new(&catalog, device, false)?;
    for status in status::status(brain.context, None, false)?.hosts {
        let host = catalog.find(&status.target)?;
        for (purpose, _) in status.ailing() {
            // A claim that fails leaves its draft half changed, so it is tried on a spare one
            // first.
            match Draft::new(&catalog, device, false)?.claim(purpose, host) {
                Ok(()) => {
                    draft.claim(purpose, host)?;
                    repairs.push(format!(
                        "Write again what `{}` wrote for {}.",
                        purpose.command(),
                        status.name
                    ));
                }
                Err(error) => draft.note(format!("Skipped {}: {}", status.name, error.message)),
            }
        }
    }
    Ok(draft.finish("repair what the doctor found".to_owned(), "vault".to_owned()).0)
}

/// Whether this device may chain the file anew. Another device may still be adding to its own file
/// of today.
pub(super) fn may_relink(brain: &Brain<'_>, found: &Break) -> bool {
    found.device == brain.device.id() || found.date < brain.now.utc_date()
}
