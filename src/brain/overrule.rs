//! The operator's say over one rule: pin it, unpin it, reject it, or make it global.

use serde::Serialize;

use super::Brain;
use super::draft::Draft;
use super::input::Field;
use crate::context::Context;
use crate::error::{Code, Error, Result};
use crate::text::line::shell_word;
use crate::vault::log::Kind;
use crate::vault::preference::{PRIVATE, Preference, RetiredReason, Retirement};

#[derive(Debug, Serialize)]
pub struct Pinned {
    pub id: String,
    pub changed: bool,
    pub pinned: bool,
}

/// Pinning a rule that is pinned already overrules any agent that has called it outdated.
pub fn pin(context: &Context, name: &str, pinned: bool) -> Result<Pinned> {
    let brain = Brain::write(context)?;
    let mut draft = Draft::new(&brain)?;
    let rule = brain.find_live(&draft.rules, name)?.clone();
    let changed = rule.pinned != pinned
        || (pinned && brain.vault.ledger()?.of(&rule).iter().any(|event| event.awaits_operator()));
    if changed {
        draft.accept(&rule, rule.with_pin(pinned))?;
        let kind = if pinned { Kind::Pin } else { Kind::Unpin };
        draft.log(
            brain.event(kind, rule.project.as_deref(), |event| {
                event.with("preference", rule.link())
            }),
        );
        draft.commit()?;
    }
    Ok(Pinned { id: rule.id, changed, pinned })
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
}

pub fn reject(context: &Context, request: &Reject) -> Result<Rejected> {
    let reason = Field::REASON
        .optional(request.reason.as_deref())?
        .unwrap_or_else(|| "No reason given".to_owned());
    let brain = Brain::write(context)?;
    let mut draft = Draft::new(&brain)?;
    let rule = brain.find_live(&draft.rules, &request.id)?.clone();
    if rule.pinned && !request.even_if_pinned {
        let help = format!("to reject it all the same, run `{}`", reject_command(&rule));
        return Err(Error::new(Code::Refused, format!("{} is pinned", rule.id)).help(help));
    }
    let retirement = Retirement {
        user_reason: Some(reason.clone()),
        ..draft.retirement(RetiredReason::UserRejected)
    };
    let retired = draft.retire(&rule, &retirement, None)?;
    draft.log(brain.event(Kind::Reject, rule.project.as_deref(), |event| {
        event.with("preference", retired.link()).with("reason", reason.as_str())
    }));
    draft.commit()?;
    Ok(Rejected { id: retired.id, reason, project: rule.project })
}

#[derive(Debug, Serialize)]
pub struct Shared {
    pub id: String,
    pub changed: bool,
    /// Rules of other projects that said the same, and are now part of this one.
    pub merged: Vec<String>,
}

/// Makes a project's rule hold everywhere.
pub fn share(context: &Context, name: &str) -> Result<Shared> {
    let brain = Brain::write(context)?;
    let mut draft = Draft::new(&brain)?;
    let rule = brain.find_live(&draft.rules, name)?.clone();
    if rule.project.is_none() {
        return Ok(Shared { id: rule.id, changed: false, merged: Vec::new() });
    }
    if rule.project.as_deref() == Some(PRIVATE) {
        let help =
            format!("first take `visibility: private` out of {}", draft.rules.path_of(&rule));
        return Err(Error::new(Code::Refused, format!("{} is private", rule.id)).help(help));
    }
    if let Some(global) = draft.rules.rule_on(&rule.topic, None) {
        let help = format!(
            "to replace it, run `o2b brain teach {} --topic {}`",
            shell_word(&rule.principle),
            rule.topic
        );
        return Err(Error::new(
            Code::Refused,
            format!("{} is the global rule on this topic", global.id),
        )
        .help(help));
    }
    let global = draft.make_global(&rule, None)?;
    let (merged, _) = draft.absorb_copies(&global)?;
    draft.log(brain.event(Kind::Promote, None, |event| {
        event.with("preference", global.link()).with("to", "global")
    }));
    draft.commit()?;
    Ok(Shared { id: global.id, changed: true, merged })
}

/// The command with which the operator rejects `rule`.
pub(super) fn reject_command(rule: &Preference) -> String {
    format!("o2b brain reject {}{}", shell_word(&rule.id), if rule.pinned { " --yes" } else { "" })
}
