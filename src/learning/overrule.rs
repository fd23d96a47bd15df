//! The operator's say over whether a rule holds: [`pin`], [`reject`] and [`restore`].
//!
//! Each changes a `Draft`, settles the rule's rivals too, and commits once. For example, to restore
//! a replaced rule retires the one that replaced it. `brain rollback` can take a restore back, and
//! either of the others if it is given a `run`, the word that its id starts with.

use itertools::Itertools;
use serde::Serialize;

use super::arguments::Target;
use super::draft::Draft;
use super::policy::Learning;
use crate::brain::input::Field;
use crate::brain::log::Kind;
use crate::brain::rule::{RetiredReason, Retirement, Rule, Status};
use crate::brain::rulebook::Rulebook;
use crate::brain::{Audience, Brain, link};
use crate::error::{Code, Error, Result};

/// What [`pin`] did to a rule and to its rivals.
#[derive(Debug, Serialize)]
pub struct Pinned {
    pub id: String,
    pub changed: bool,
    pub pinned: bool,
    /// The rules that it had waited to replace.
    pub replaced: Vec<String>,
    /// The rules that had waited to replace it.
    pub rejected: Vec<String>,
    #[serde(skip)]
    pub run_id: Option<String>,
}

/// Pins or unpins a rule. A pin is the operator's word for it.
///
/// A rule that waits to replace another does so when it is pinned. Pinning a rule that is pinned
/// already overrules the agents that have called it outdated or replaced.
pub fn pin(brain: &mut Brain<'_>, name: &str, pinned: bool, run: Option<&str>) -> Result<Pinned> {
    let brain = brain.lock()?;
    let mut draft = Draft::undoable_as(brain, run)?;
    let before = brain.find_live(&draft.seen(), name)?.clone();
    let (replaced, challengers) =
        if pinned { rivals_of(&draft, &before) } else { Default::default() };
    let is_disputed =
        pinned && brain.ledger()?.evidence_for(&before).iter().any(|event| event.awaits_operator());
    let changed = before.pinned != pinned || is_disputed || replaced.len() + challengers.len() > 0;
    let run_id = draft.run_id.clone().filter(|_| changed);
    if changed {
        let mut rule = draft.accept(&before, before.with_pin(pinned))?;
        rule = draft.put_in_force(&rule, None)?;
        for old in &replaced {
            rule = draft.replace(&rule, old, &before.audience, true)?;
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
    let ids = |rules: Vec<Rule>| rules.into_iter().map(|rule| rule.id).collect();
    Ok(Pinned {
        id: before.id,
        changed,
        pinned,
        replaced: ids(replaced),
        rejected: ids(rejected),
        run_id,
    })
}

/// The rules that `rule` waits to replace, and those that wait to replace it.
fn rivals_of(draft: &Draft<'_>, rule: &Rule) -> (Vec<Rule>, Vec<Rule>) {
    let rules = &draft.rules;
    let challenges = |other: &&Rule| {
        !other.pinned && rules.challenged_by(other).iter().any(|old| old.id == rule.id)
    };
    (
        rules.challenged_by(rule).into_iter().cloned().collect(),
        rules.live().filter(challenges).cloned().collect(),
    )
}

/// Retire a rule, and keep it from being learned again
#[derive(Debug, clap::Args)]
pub struct Reject {
    #[command(flatten)]
    pub target: Target,
    /// Why, for the record
    #[arg(long, allow_hyphen_values = true)]
    pub reason: Option<String>,
    /// Reject it even if it is pinned
    #[arg(long = "yes")]
    pub even_if_pinned: bool,
}

/// The rejected rule, under its retired id.
#[derive(Debug, Serialize)]
pub struct Rejected {
    pub id: String,
    pub reason: String,
    #[serde(rename = "project")]
    pub audience: Audience,
    /// The rules that it had replaced while it was on trial.
    pub restored: Vec<String>,
    #[serde(skip)]
    pub run_id: Option<String>,
}

/// Retires a rule, and keeps it from being learned again where it held. If it was still untried,
/// the rules that it had replaced come back.
pub fn reject(brain: &mut Brain<'_>, request: &Reject, run: Option<&str>) -> Result<Rejected> {
    let reason = Field::REASON
        .optional(request.reason.as_deref())?
        .unwrap_or_else(|| "No reason given".to_owned());
    let brain = brain.lock()?;
    let mut draft = Draft::undoable_as(brain, run)?;
    let rule = brain.find_live(&draft.seen(), request.target.name())?.clone();
    if rule.pinned && !request.even_if_pinned {
        let help = format!("to reject it all the same, run `{}`", rule.reject_command());
        return Err(Error::new(Code::Refused, format!("{} is pinned", rule.id)).help(help));
    }
    let retired = draft.reject(&rule, &reason)?;
    let mut replaced: Vec<_> = draft.rules.replaced_by(&rule).into_iter().cloned().collect();
    replaced.retain(|old| rule.is_untried() && old.has_retired_as(RetiredReason::Rebutted));
    let restored = replaced.iter().map(|old| Ok(draft.restore(old)?.id)).collect::<Result<_>>()?;
    let run_id = draft.run_id.clone();
    draft.commit()?;
    Ok(Rejected { id: retired.id, reason, audience: rule.audience, restored, run_id })
}

impl Draft<'_> {
    fn reject(&mut self, rule: &Rule, reason: &str) -> Result<Rule> {
        let retirement = Retirement {
            user_reason: Some(reason.to_owned()),
            ..self.retirement(RetiredReason::UserRejected)
        };
        let retired = self.retire(rule, &retirement, None)?;
        self.log_about(&retired, Kind::Reject, |event| event.with("reason", reason));
        Ok(retired)
    }
}

/// What [`restore`] is to do. A rule is *silenced* if it retired only because time passed.
#[derive(Debug)]
pub enum Restore {
    /// Bring back the rule with this id.
    One(String),
    /// List the rules that were retired for silence.
    ListSilenced,
    /// Bring them all back.
    AllSilenced,
}

/// What [`restore`] listed or changed.
#[derive(Debug, Default, Serialize)]
pub struct Restored {
    /// The rules that were retired for silence, and still are.
    pub silenced: Vec<Rule>,
    pub restored: Vec<Rule>,
    /// The rules that had replaced a restored one, and have retired in turn.
    pub retired: Vec<String>,
    /// What `brain rollback` takes, if anything changed.
    pub run_id: Option<String>,
}

/// Brings back retired or resting rules, or only lists the silenced ones.
pub fn restore(brain: &mut Brain<'_>, request: &Restore) -> Result<Restored> {
    let brain = brain.lock_if(!matches!(request, Restore::ListSilenced))?;
    let mut draft = Draft::undoable(brain, "restore")?;
    let mut response = Restored::default();
    let retired_for_silence =
        || silenced(draft.learning, &draft.rules).into_iter().cloned().collect_vec();
    match request {
        Restore::ListSilenced => response.silenced = retired_for_silence(),
        Restore::AllSilenced => {
            for rule in retired_for_silence() {
                response.restored.push(draft.restore(&rule)?);
            }
        }
        Restore::One(name) => {
            let rule = brain.find(&draft.seen(), name)?.clone();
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

/// The live rules that took the place of `rule`, directly or after others had. An exception in one
/// project does not count.
fn heirs_of(draft: &Draft<'_>, rule: &Rule) -> Vec<Rule> {
    let mut line = draft.rules.succession_of(rule);
    line.retain(|old| old.id == rule.id || !old.is_live());
    let is_heir_to = |heir: &Rule, old: &Rule| {
        let has_rebutted = old.has_retired_as(RetiredReason::Rebutted)
            && heir.supersedes.iter().any(|named| link::slug(link::target(named)) == old.slug());
        has_rebutted || draft.stands_in_for(heir, old)
    };
    let heirs = draft.rules.live().filter(|heir| {
        heir.audience == rule.audience
            && heir.id != rule.id
            && line.iter().any(|old| is_heir_to(heir, old))
    });
    heirs.cloned().collect()
}

/// The rules that retired only because time passed. Of several that say the same in one place, only
/// the latest is listed, and none if the same words are live or rejected there.
pub fn silenced<'r>(learning: &Learning, rules: &'r Rulebook) -> Vec<&'r Rule> {
    let was_silenced = |rule: &&Rule| {
        let reasons = [RetiredReason::ExpiredUnconfirmed, RetiredReason::StaleNoEvidence];
        reasons.iter().any(|reason| rule.has_retired_as(*reason)) && rule.superseded_by.is_empty()
    };
    let is_settled = |rule: &Rule| {
        rules.all().any(|other| {
            let is_later = was_silenced(&other) && other.seniority() > rule.seniority();
            (other.is_live() || other.is_rejected() || is_later)
                && (other.audience.is_global() || other.audience == rule.audience)
                && learning.is_same_rule(&other.principle, &rule.principle)
        })
    };
    rules.all().filter(was_silenced).filter(|rule| !is_settled(rule)).collect()
}
