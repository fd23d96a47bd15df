//! Bringing back a rule that has retired or rests, in one commit that `brain rollback` takes back.

use serde::Serialize;

use super::Brain;
use super::draft::Draft;
use super::learning::Learning;
use crate::context::Context;
use crate::error::Result;
use crate::vault::link;
use crate::vault::preference::{Preference, RetiredReason, Status};
use crate::vault::rulebook::Rulebook;

#[derive(Debug)]
pub enum Request {
    One(String),
    /// List the rules that were retired for silence.
    ListSilenced,
    /// Bring them all back.
    AllSilenced,
}

#[derive(Debug, Default, Serialize)]
pub struct Response {
    /// The rules that were retired for silence, and still are.
    pub silenced: Vec<Preference>,
    pub restored: Vec<Preference>,
    /// The rules that had replaced one of them, and have now retired.
    pub retired: Vec<String>,
    /// What `brain rollback` takes, if anything changed.
    pub run_id: Option<String>,
}

pub fn restore(context: &Context, request: &Request) -> Result<Response> {
    let brain = Brain::open(context, matches!(request, Request::ListSilenced))?;
    let mut draft = Draft::undoable(&brain, "restore")?;
    let mut response = Response::default();
    let retired_for_silence =
        || silenced(draft.learning, &draft.rules).into_iter().cloned().collect::<Vec<_>>();
    match request {
        Request::ListSilenced => response.silenced = retired_for_silence(),
        Request::AllSilenced => {
            for rule in retired_for_silence() {
                response.restored.push(draft.restore(&rule)?);
            }
        }
        Request::One(name) => {
            let rule = brain.find(&draft.rules, name)?.clone();
            let heirs = heirs_of(&draft, &rule);
            let is_out_of_force = matches!(rule.status, Status::Retired | Status::Resting);
            if is_out_of_force || !heirs.is_empty() {
                let live = if is_out_of_force { draft.restore(&rule)? } else { rule };
                for heir in &heirs {
                    let heir = draft.unlink_replaced(heir, &live)?;
                    draft.give_way(&heir, &live, None)?;
                    response.retired.push(heir.id);
                }
                draft.log_outright(&live);
                response.restored.push(live);
            }
        }
    }
    if !response.restored.is_empty() {
        response.run_id.clone_from(&draft.run_id);
        draft.commit()?;
    }
    Ok(response)
}

/// The live rules that took the place of `rule`, at once or after others had. An exception in one
/// project did not.
fn heirs_of(draft: &Draft<'_>, rule: &Preference) -> Vec<Preference> {
    let mut line = draft.rules.succession_of(rule);
    line.retain(|old| old.id == rule.id || !old.is_live());
    let is_heir_to = |heir: &Preference, old: &Preference| {
        let has_rebutted = old.has_retired_as(RetiredReason::Rebutted)
            && heir.supersedes.iter().any(|named| link::slug(link::target(named)) == old.slug());
        has_rebutted || draft.stands_in_for(heir, old)
    };
    let heirs = draft.rules.live().filter(|heir| {
        heir.project == rule.project
            && heir.id != rule.id
            && line.iter().any(|old| is_heir_to(heir, old))
    });
    heirs.cloned().collect()
}

/// The rules that retired only because time passed. Of those that say the same in one place, it is
/// the latest, and none that is live or rejected there by now.
pub fn silenced<'r>(learning: &Learning, rules: &'r Rulebook) -> Vec<&'r Preference> {
    let was_silenced = |rule: &&Preference| {
        let reasons = [RetiredReason::ExpiredUnconfirmed, RetiredReason::StaleNoEvidence];
        reasons.iter().any(|reason| rule.has_retired_as(*reason)) && rule.superseded_by.is_empty()
    };
    let is_settled = |rule: &Preference| {
        rules.all().any(|other| {
            let is_later = was_silenced(&other) && other.seniority() > rule.seniority();
            (other.is_live() || other.is_rejected() || is_later)
                && (other.project.is_none() || other.project == rule.project)
                && learning.is_same_rule(&other.principle, &rule.principle)
        })
    };
    rules.all().filter(was_silenced).filter(|rule| !is_settled(rule)).collect()
}
