//! The newcomer's one command: a vault, every host that is found, and protection, as one plan.
//!
//! Taking back a receipt or an agent's write of a note, with what that means for the log and the lessons.

use itertools::Itertools;

use crate::brain::log::Kind;
use crate::brain::{Audience, Brain, init};
use crate::change::Device;
use crate::change::consent::{self, Ladder, Outcome, Proposal};
use crate::env::Context;
use crate::error::{Code, Error, Result};
use crate::hosts::{Catalog, Details, Draft, Known, Purpose};
use crate::lessons::check;

#[derive(Debug, Default)]
pub struct Request {
    /// The hosts to connect, in place of those that are found.
    pub targets: Vec<String>,
    pub protect: bool,
    pub force: bool,
}

pub fn setup(
    context: &Context,
    request: &Request,
    consent: &consent::Request<'_>,
) -> Result<Outcome<Details>> {
    let catalog = Catalog::load(context, init::chosen_vault(context)?)?;
    let hosts = chosen(&catalog, &request.targets)?;
    let vault = &catalog.vault;
    let names = hosts.iter().map(|host| host.row.name.as_str()).collect_vec().join(", ");
    let ids = hosts.iter().map(|host| host.id.as_str()).collect_vec().join(", ");
    let summary =
        if hosts.is_empty() { "set up o2b".to_owned() } else { format!("set up o2b for {names}") };

    Ladder::new(context, vault, "setup")?.climb(consent, |device| {
        let groundwork = init::groundwork(context, vault)?;
        let mut draft = Draft::new(&catalog, device, request.force)?;
        let verb = if groundwork.plan.is_empty() { "is" } else { "goes" };
        draft.note(format!("The Brain {verb} in {}.", context.display(&vault.root)));
        if !groundwork.settings.is_empty() {
            let config = context.display(&context.dirs.config_file);
            draft.note(format!("{config} names it as this machine's vault."));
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

fn chosen<'c>(catalog: &'c Catalog<'_>, targets: &[String]) -> Result<Vec<&'c Known>> {
    let named = targets.iter().map(|name| catalog.find(name)).collect::<Result<Vec<_>>>()?;
    if let Some(Known { id, .. }) = named.iter().find(|host| host.row.prints.is_some()) {
        let error = Error::new(Code::Usage, format!("`{id}` has no files to set up"));
        return Err(
            error.help(format!("run `o2b init`, then `o2b install --target {id}` for its entry"))
        );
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
    let brain = Brain::open_for_lane(context, device)?;
    let event = brain.event(Kind::Undo, &Audience::Private, |event| {
        event.with("receipt", id).with("summary", proposal.summary.as_str())
    });
    brain.plan_events(&mut proposal.records, &[event])
}
