//! Two lanes of the consent ladder that span features: `o2b setup` and `o2b undo`.
//!
//! [`setup`] is the newcomer's one command. It makes a vault, connects every host that is found and
//! protects the vault, all as one plan. [`undo`] takes back a receipt or an agent's write of a
//! note, and adds what that means for the log and the lessons.

use std::cell::Cell;

use itertools::Itertools;

use super::import;
use crate::brain::log::Kind;
use crate::brain::{Audience, Brain, init};
use crate::change::Device;
use crate::change::consent::{self, Ending, Ladder, Outcome, Proposal};
use crate::env::{Context, VaultDirs};
use crate::error::{Code, Error, Result};
use crate::hosts::{Catalog, Details, Draft, Known, Purpose};
use crate::learning::rollback;
use crate::lessons::check;
use crate::sessions::policy as capture;
use crate::text::line::count;
use crate::text::words;

/// The key of `config.yaml` that holds the user's answer.
const IMPORT_SESSIONS: &str = "import_sessions";

/// The options of `o2b setup`.
#[derive(Debug, Clone, Default)]
pub struct Request {
    /// The hosts to connect, in place of those that are found.
    pub targets: Vec<String>,
    /// Whether each host also gets its `protect` edits.
    pub protect: bool,
    /// Whether a block that was edited by hand may be replaced.
    pub force: bool,
    /// Whether sessions are imported when they end. Without it, that stays as it is.
    pub import_sessions: Option<bool>,
}

/// Previews the whole setup, and writes it if `consent` allows.
pub fn setup(
    context: &Context,
    request: &Request,
    consent: &consent::Request<'_>,
) -> Result<Outcome<Details>> {
    let catalog = Catalog::load(context, init::chosen_vault(context)?)?;
    let hosts = chosen_hosts(&catalog, &request.targets)?;
    let vault = &catalog.vault;
    let names = hosts.iter().map(|host| host.row.name.as_str()).join(", ");
    let ids = hosts.iter().map(|host| host.id.as_str()).join(", ");
    let summary =
        if hosts.is_empty() { "set up o2b".to_owned() } else { format!("set up o2b for {names}") };

    Ladder::new(context, vault, "setup")?.climb(consent, |device| {
        let mut groundwork = init::groundwork(context, vault)?;
        let mut draft = Draft::new(&catalog, device, request.force)?;
        let verb = if groundwork.plan.is_empty() { "is" } else { "goes" };
        draft.note(format!("The Brain {verb} in {}.", context.display(&vault.root)));
        if !groundwork.settings.is_empty() {
            let config = context.display(&context.dirs.config_file);
            draft.note(format!("{config} names it as this machine's vault."));
        }
        if let Some(wanted) = request.import_sessions.filter(|wanted| {
            context.config.get(IMPORT_SESSIONS).and_then(words::flag) != Some(*wanted)
        }) {
            groundwork.settings.push((IMPORT_SESSIONS, wanted.to_string()));
            draft.note(if wanted {
                what_importing_sessions_means(context, vault)
            } else {
                "Sessions will not be imported when they end.".to_owned()
            });
        }
        if hosts.is_empty() {
            draft.note(
                "No agent host was found. Name one with --target; `o2b install` lists them."
                    .to_owned(),
            );
        }
        for host in &hosts {
            draft.claim(Purpose::Install, host)?;
            if request.protect {
                draft.claim(Purpose::Protect, host)?;
            }
        }
        let (mut proposal, details) = draft.finish(summary.clone(), ids.clone());
        proposal.groundwork = groundwork;
        Ok((proposal, details))
    })
}

/// The question whether to import sessions when they end. `None` once the user has switched that on or off.
pub fn question_on_sessions(context: &Context) -> Result<Option<String>> {
    let meaning = what_importing_sessions_means(context, &context.vault()?);
    Ok(context.mirrored(IMPORT_SESSIONS).is_none().then(|| format!("Agents can search your past sessions, if those are imported. {meaning}\nImport each session when it ends?")))
}

fn what_importing_sessions_means(context: &Context, vault: &VaultDirs) -> String {
    let params: capture::Params = context.machine_policy(&capture::SPEC).params();
    format!(
        "What you and the agent say will go into {}, with secrets masked, up to {} MB. If that vault is synced, so is the text.",
        context.display(&vault.root),
        params.all_sessions_mb
    )
}

/// Previews taking back the receipt or the write `id`, and does it if `request` gives consent.
pub fn undo(context: &Context, id: &str, request: &consent::Request<'_>) -> Result<Outcome<()>> {
    let vault = context.vault()?;
    let is_of_import = Cell::new(false);
    let outcome = Ladder::new(context, &vault, "undo")?.climb(request, |device| {
        let (mut proposal, undone) =
            consent::undo::propose(context, &vault, id, rollback::is_only_recounted)?;
        let Some(undone) = undone else { return Ok((proposal, ())) };
        if undone.action == import::LANE {
            is_of_import.set(true);
            // They are our own records, so they need neither a diff nor a backup beside them.
            proposal.records = std::mem::take(&mut proposal.plan);
            proposal.notes.push(format!(
                "This takes back what it wrote, in {}.",
                count(proposal.records.steps().len(), "record")
            ));
        }
        if undone.has_appended {
            log_undo(context, device, id, &mut proposal)?;
        }
        if ["setup", "install"].contains(&undone.action.as_str()) {
            proposal.notes.extend(check::lessons_stay(context));
        }
        Ok((proposal, ()))
    })?;
    if is_of_import.get() && matches!(outcome.ending, Ending::Written { .. }) {
        rollback::catch_up(Brain::open(context)?.lock()?)?;
    }
    Ok(outcome)
}

/// The hosts that `targets` name, or else those on this machine, in the policy's order.
fn chosen_hosts<'c>(catalog: &'c Catalog<'_>, targets: &[String]) -> Result<Vec<&'c Known>> {
    let named = targets.iter().map(|name| catalog.find(name)).collect::<Result<Vec<_>>>()?;
    if let Some(Known { id, .. }) = named.iter().find(|host| host.row.prints.is_some()) {
        let help = format!("run `o2b init`, then `o2b install --target {id}` for its entry");
        return Err(Error::new(Code::Usage, format!("`{id}` has no files to set up")).help(help));
    }
    let mut hosts = Vec::new();
    for host in catalog.hosts.iter().filter(|host| host.row.prints.is_none()) {
        if named.iter().any(|named| named.id == host.id)
            || (named.is_empty() && catalog.detect(host)?.0)
        {
            hosts.push(host);
        }
    }
    Ok(hosts)
}

/// Adds an event for the undo. The log keeps the events of what is undone, so it must tell of the
/// undo too.
fn log_undo(context: &Context, device: &Device, id: &str, proposal: &mut Proposal) -> Result<()> {
    let brain = Brain::open_for_lane(context, device)?;
    let event = brain.event(Kind::Undo, &Audience::Private, |event| {
        event.with("receipt", id).with("summary", proposal.summary.as_str())
    });
    brain.plan_events(&mut proposal.records, &[event])
}
