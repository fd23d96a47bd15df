//! `o2b brain enforce`: setting a rule's check and its mode, with consent.
//!
//! The check goes into the rule's file, and so to other devices. A mode that could lock an agent out
//! is also copied into this machine's [`Approvals`].

use std::cell::OnceCell;

use serde::Serialize;

use super::approvals::Approvals;
use super::replay::{self, Replay};
use super::standing::{Origin, Standing};
use crate::brain::check::{Check, Mode};
use crate::brain::{self, Brain, link, team};
use crate::change::consent::{self, Ladder, Outcome, Proposal};
use crate::env::Context;
use crate::env::project::seen;
use crate::env::trust::RuleFile;
use crate::error::{Code, Error, Result};
use crate::learning::arguments::{Target, choice};
use crate::text::line::shell_word;

// What to change. A doc comment here would become the help of the verb.
#[derive(Debug, clap::Args)]
pub struct Request {
    #[command(flatten)]
    pub rule: Target,
    #[command(flatten)]
    pub check: Check,
    /// Count it; stop the call once; ask you; or refuse [default: as it is, or remind]
    #[arg(long, value_parser = choice::<Mode>(), ignore_case = true)]
    pub mode: Option<Mode>,
    /// Take the check away; if there is none, the file scope
    #[arg(long, conflicts_with_all = ["mode", "Check"])]
    pub off: bool,
}

/// The check as it is to be, and how it would have fared.
#[derive(Debug, Serialize)]
pub struct Details {
    pub preference_id: String,
    pub check: Check,
    pub replay: Option<Replay>,
}

/// Previews the change, and makes it if `consent` allows.
pub fn enforce(
    context: &Context,
    request: &Request,
    consent: &consent::Request<'_>,
) -> Result<Outcome<Details>> {
    let vault = context.vault()?;
    // The plan is derived twice, and the sessions need to be gone through only once.
    let replay = OnceCell::new();
    Ladder::new(context, &vault, "enforce")?
        .climb(consent, |device| propose(&Brain::open_for_lane(context, device)?, request, &replay))
}

fn propose(
    brain: &Brain<'_>,
    request: &Request,
    replay: &OnceCell<Replay>,
) -> Result<(Proposal, Details)> {
    let mut approvals = Approvals::read(&brain.vault)?;
    let mut rules = brain.rules()?.clone();
    let name = request.rule.name();
    // An approval outlives its rule, and must still be within reach.
    let orphan = approvals
        .content
        .get(name)
        .filter(|approved| !rules.get(&approved.id).is_some_and(|rule| rule.is_live()));
    let rule = orphan.is_none().then(|| brain.find_live(&rules, name).cloned()).transpose()?;
    let present = rule.as_ref().map(Standing::of_rule).or(orphan.cloned()).expect("one of the two");
    let approved = approvals.content.get(&present.id).cloned();
    let check = new_check(request, &present, approved.as_ref())?;
    let id = present.id.clone();

    let mut proposal = Proposal {
        summary: if check.forbids_anything() {
            format!("enforce {id}, in the mode {}", check.mode())
        } else {
            format!("leave {id} without a check")
        },
        target: id.clone(),
        inputs: vec![approvals.hash()],
        harmless: vec![
            rule.as_ref().map(|rule| brain.file_of(rule)).transpose()?.unwrap_or_default(),
            check.as_options(),
        ],
        ..Proposal::default()
    };
    if let Some(rule) = rule.filter(|rule| rule.check != check) {
        rules.put(rule.with_check(&check).map_err(|flaw| rules.uneditable(&rule, &flaw))?);
        rules.plan(&mut proposal.plan);
    }
    let new = Standing { check: check.clone(), origin: Origin::Approval, ..present };
    if let Some(old) = approved.as_ref().filter(|old| old.check != check) {
        proposal.notes.push(format!(
            "What you had approved ends: {}, for {}.",
            old.check.mode(),
            old.check.in_words()
        ));
    }
    if team::in_force(brain.context)
        .iter()
        .any(|(_, shared)| shared.rule == new.principle && shared.check != check)
    {
        proposal.notes.push(format!(
            "Its copy in {} holds as it is. Export the rule again, or delete that file.",
            RuleFile::FOLDER
        ));
    }
    let replay = check
        .forbids_anything()
        .then(|| brain::once(replay, || replay::replay(brain, &new)))
        .transpose()?;
    if let Some(replay) = replay {
        proposal.notes.push(format!("It forbids {}.", check.in_words()));
        proposal.notes.extend(replay.in_words());
    }
    if approved.as_ref() != Some(&new) {
        approvals.content.checks.retain(|other| link::slug(&other.id) != link::slug(&id));
        approvals.content.checks.extend(check.mode().needs_approval().then_some(new));
    }
    approvals.plan(&mut proposal.records);
    // By this note an approval follows the repository through a change of remote.
    brain.project.iter().for_each(|project| seen::note(brain.context, project));
    Ok((proposal, Details { preference_id: id, check, replay: replay.cloned() }))
}

/// The check that `request` makes of the rule's present one.
fn new_check(request: &Request, present: &Standing, approved: Option<&Standing>) -> Result<Check> {
    let approved = approved.map(|approved| &approved.check);
    let has_check = present.check.forbids_anything();
    if request.off {
        return Ok(if has_check || approved.is_some() {
            present.check.switched_off()
        } else {
            Check::default()
        });
    }
    let base = approved.filter(|_| !has_check).unwrap_or(&present.check);
    let check = base.overlaid(&request.check.accepted()?);
    let mode = request
        .mode
        .or(approved.map(Check::mode))
        .or(check.mode)
        .filter(|mode| *mode != Mode::default());
    if !check.forbids_anything() && (request.mode.is_some() || !request.check.is_scoped()) {
        let error = Error::new(Code::Usage, format!("{} has no check yet", present.id));
        return Err(error.help(format!(
            "say what it forbids, as in `o2b brain enforce {} --forbid-command 'git push --force'`",
            shell_word(&present.id)
        )));
    }
    Check { mode, ..check }.accepted()
}
