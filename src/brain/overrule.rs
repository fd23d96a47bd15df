//! The operator's say over one rule: pin it, unpin it or reject it.

use serde::Serialize;

use super::Brain;
use super::draft::Draft;
use super::input::Field;
use crate::context::Context;
use crate::error::{Code, Error, Result};
use crate::vault::log::Kind;
use crate::vault::preference::{Preference, RetiredReason, Retirement};

#[derive(Debug, Serialize)]
pub struct Pinned {
    pub id: String,
    pub changed: bool,
    pub pinned: bool,
    /// The rules that it had waited to replace.
    pub replaced: Vec<String>,
    /// The rules that had waited to replace it.
    pub rejected: Vec<String>,
}

/// A pin is the operator's word for a rule. One that waits to replace another now does. Pinning a
/// rule that is pinned already overrules the agents that have called it outdated or replaced.
pub fn pin(context: &Context, name: &str, pinned: bool) -> Result<Pinned> {
    let brain = Brain::write(context)?;
    let mut draft = Draft::new(&brain)?;
    let before = brain.find_live(&draft.rules, name)?.clone();
    let (replaced, challengers) =
        if pinned { rivals_of(&draft, &before) } else { Default::default() };
    let is_disputed =
        pinned && brain.vault.ledger()?.of(&before).iter().any(|event| event.awaits_operator());
    let changed = before.pinned != pinned || is_disputed || replaced.len() + challengers.len() > 0;
    if changed {
        let mut rule = draft.accept(&before, before.with_pin(pinned))?;
        rule = draft.put_in_force(&rule, None)?;
        for old in &replaced {
            rule = draft.replace(&rule, old, before.project.as_deref(), true)?;
        }
        for challenger in &challengers {
            if challenger.own_words {
                draft.withdraw_challenge(challenger, &rule)?;
            } else {
                draft.reject(challenger, &format!("The operator kept {}", rule.id))?;
            }
        }
        draft.log_about(&rule, if pinned { Kind::Pin } else { Kind::Unpin }, |event| event);
        draft.commit()?;
    }
    let rejected = challengers.into_iter().filter(|rule| !rule.own_words).collect();
    let ids = |rules: Vec<Preference>| rules.into_iter().map(|rule| rule.id).collect();
    Ok(Pinned { id: before.id, changed, pinned, replaced: ids(replaced), rejected: ids(rejected) })
}

/// The rules that `rule` waits to replace, and those that wait to replace it.
fn rivals_of(draft: &Draft<'_>, rule: &Preference) -> (Vec<Preference>, Vec<Preference>) {
    let rules = &draft.rules;
    let challenges = |other: &&Preference| {
        !other.pinned && rules.challenged_by(other).iter().any(|old| old.id == rule.id)
    };
    (
        rules.challenged_by(rule).into_iter().cloned().collect(),
        rules.live().filter(challenges).cloned().collect(),
    )
}

#[derive(Debug)]
pub struct Reject {
    pub id: String,
    pub reason: Option<String>,
    pub even_if_pinned: bool,
}

#[derive(Debug, Serialize)]
pub struct Rejected {
    pub id: String,
    pub reason: String,
    pub project: Option<String>,
    /// The rules that it had replaced while it was on trial.
    pub restored: Vec<String>,
}

pub fn reject(context: &Context, request: &Reject) -> Result<Rejected> {
    let reason = Field::REASON
        .optional(request.reason.as_deref())?
        .unwrap_or_else(|| "No reason given".to_owned());
    let brain = Brain::write(context)?;
    let mut draft = Draft::new(&brain)?;
    let rule = brain.find_live(&draft.rules, &request.id)?.clone();
    if rule.pinned && !request.even_if_pinned {
        let help = format!("to reject it all the same, run `{}`", rule.reject_command());
        return Err(Error::new(Code::Refused, format!("{} is pinned", rule.id)).help(help));
    }
    let retired = draft.reject(&rule, &reason)?;
    let mut replaced: Vec<_> = draft.rules.replaced_by(&rule).into_iter().cloned().collect();
    replaced.retain(|old| rule.is_untried() && old.has_retired_as(RetiredReason::Rebutted));
    let restored = replaced.iter().map(|old| Ok(draft.restore(old)?.id)).collect::<Result<_>>()?;
    draft.commit()?;
    Ok(Rejected { id: retired.id, reason, project: rule.project, restored })
}

impl Draft<'_> {
    fn reject(&mut self, rule: &Preference, reason: &str) -> Result<Preference> {
        let retirement = Retirement {
            user_reason: Some(reason.to_owned()),
            ..self.retirement(RetiredReason::UserRejected)
        };
        let retired = self.retire(rule, &retirement, None)?;
        self.log_about(&retired, Kind::Reject, |event| event.with("reason", reason));
        Ok(retired)
    }
}
