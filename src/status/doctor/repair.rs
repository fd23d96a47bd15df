//! The `doctor-repair` lane: the repairs that lose nothing and need no judgment.

use std::path::{Path, PathBuf};

use super::memory;
use crate::brain::log::append::Break;
use crate::brain::records::{DamageKind, Vault};
use crate::brain::{Brain, layout, link};
use crate::change::consent::{self, Ladder, Outcome, Proposal};
use crate::change::{Device, Step};
use crate::env::{Context, files};
use crate::error::Result;
use crate::hosts::{Catalog, Draft, status};
use crate::learning::digest::is_digest;
use crate::text;
use crate::text::line::count;

pub const COMMAND: &str = "o2b brain doctor --repair --apply";

#[derive(Debug, serde::Serialize)]
pub struct Details {
    pub repairs: Vec<String>,
}

pub fn repair(context: &Context, consent: &consent::Request<'_>) -> Result<Outcome<Details>> {
    let vault = context.vault()?;
    Ladder::new(context, &vault, "doctor-repair")?.climb(consent, |device| derive(context, device))
}

/// What a repair would do, in words that name no file.
pub(super) fn outline(context: &Context) -> Result<Vec<String>> {
    Ok(derive(context, &Device::known_or_new(context)?)?.1.repairs)
}

fn derive(context: &Context, device: &Device) -> Result<(Proposal, Details)> {
    let brain = Brain::read(context)?;
    let vault = &brain.vault;
    let mut repairs = Vec::new();
    let mut proposal = hosts(&brain, device, &mut repairs)?;

    let damage = memory::damage(vault)?;
    let copies = damage.iter().filter(|damage| damage.code == DamageKind::ConflictCopy);
    let mut copies: Vec<_> = copies.map(|copy| vault.path(&copy.path)).collect();
    copies.retain(|path| is_redundant(vault, path));
    repairs.extend((!copies.is_empty()).then(|| {
        format!("Remove {} that sync left behind.", count(copies.len(), "redundant file"))
    }));
    for path in copies {
        let before = files::read_whole(&path)?.unwrap_or_default().into();
        proposal.plan.push(Step::Remove { path, before });
    }

    let mut breaks = vault.chain_breaks()?;
    breaks.retain(|found| may_relink(&brain, found));
    repairs.extend((!breaks.is_empty()).then(|| {
        format!("Chain {} anew, with no event changed.", count(breaks.len(), "log file"))
    }));
    for Break { path, found, mended, .. } in breaks {
        proposal.plan.write(vault.path(&path), Some(found), mended);
    }
    proposal.notes.extend(repairs.iter().cloned());
    Ok((proposal, Details { repairs }))
}

/// Writes our own edits again. A host that would refuse, as over a block that was edited by hand, is passed over.
fn hosts(brain: &Brain<'_>, device: &Device, repairs: &mut Vec<String>) -> Result<Proposal> {
    let catalog = Catalog::load(brain.context, brain.vault.dirs.clone())?;
    let mut draft = Draft::new(&catalog, device, false)?;
    for status in status::status(brain.context, None, false)?.hosts {
        let host = catalog.find(&status.target)?;
        for (purpose, _) in status.ailing() {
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

/// The file that counts in place of `copy`. It may have retired, or left the inbox, on one device.
pub(super) fn original_of(vault: &Vault, copy: &Path) -> Option<PathBuf> {
    let named = files::original_of(copy).unwrap_or(copy.to_owned());
    let name = named.file_name()?.to_str()?;
    let moved = if is_rule(vault, copy) {
        format!("{}/ret-{}", layout::RETIRED, link::slug(name))
    } else {
        format!("{}/{name}", layout::PROCESSED)
    };
    [vault.path(&moved), named].into_iter().find(|path| path != copy && path.is_file())
}

fn is_rule(vault: &Vault, path: &Path) -> bool {
    [layout::PREFERENCES, layout::RETIRED].iter().any(|folder| path.starts_with(vault.path(folder)))
}

/// Whether all that a conflict copy holds is kept elsewhere, or is counted afresh by each dream.
pub(super) fn is_redundant(vault: &Vault, copy: &Path) -> bool {
    let read = |path: &Path| files::read_whole(path).ok().flatten();
    let Some(copied) = read(copy) else { return false };
    if is_rule(vault, copy) && copy.extension().is_some_and(|extension| extension == "md") {
        // A rule that the conflict hid has been made again from its signal, under another id.
        let copied = text::decode_lossy(&copied);
        return vault
            .rulebook()
            .is_ok_and(|rules| rules.all().any(|rule| rule.holds_all_of(&copied)));
    }
    let is_log = copy.starts_with(vault.path(layout::LOG));
    original_of(vault, copy).is_some_and(|original| {
        is_digest(&original)
            || read(&original)
                .is_some_and(|kept| kept == copied || (is_log && kept.starts_with(&copied)))
    })
}

/// Another device may still be adding to its file of today.
pub(super) fn may_relink(brain: &Brain<'_>, found: &Break) -> bool {
    found.device == brain.device.id() || found.date < brain.now.date()
}
