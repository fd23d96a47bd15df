//! The sources of findings. Each gathers the facts of its subjects, and the policy says what fires.

mod notes;
mod rules;

use std::cell::OnceCell;

use serde::Serialize;

use super::policy::{Firing, Params};
use crate::brain::Brain;
use crate::context::Actor;
use crate::error::{Error, Result};
use crate::policy::{Decision, Policy, Reason};
use crate::text::{line, template};
use crate::vault::inbox::Inbox;
use crate::vault::link;
use crate::vault::log::Ledger;
use crate::vault::rulebook::Rulebook;
use crate::vault::scope::without_extension;
use crate::vault::trigger::Finding;

type Source = fn(&Survey<'_>) -> Result<Vec<Fired>>;

const SOURCES: [(&str, Source); 7] = [
    ("records", readable),
    ("pair", rules::pairs),
    ("claims", notes::claims),
    ("rule", rules::each),
    ("burst", rules::bursts),
    ("link", notes::links),
    ("signal", notes::signals),
];

#[derive(Debug)]
pub struct Fired {
    pub finding: Finding,
    /// For housekeeping: how its group is known, the reason that all of it shares, and its own name.
    pub group: Option<Group>,
}

#[derive(Debug)]
pub struct Group {
    pub key: String,
    pub why: String,
    pub member: String,
    /// What stands for it among the group's artifacts.
    pub artifact: String,
}

#[derive(Debug, Serialize)]
pub struct Failure {
    pub source: &'static str,
    pub error: String,
}

/// What a source has to say of a subject, should it fire.
#[derive(Default)]
struct Subject {
    /// The part of the key that follows the kind.
    key: String,
    project: Option<String>,
    /// What a reason calls it.
    name: String,
    /// What the next command takes.
    argument: String,
    artifacts: Vec<String>,
    is_set: bool,
    grounds: Vec<(&'static str, String)>,
}

/// The records that several sources read.
struct Survey<'a> {
    brain: &'a Brain<'a>,
    policy: &'a Policy,
    params: &'a Params,
    rules: OnceCell<Rulebook>,
    inbox: OnceCell<Inbox>,
    ledger: OnceCell<Ledger>,
}

/// A source that fails stops no other.
pub fn findings(brain: &Brain<'_>, policy: &Policy, params: &Params) -> (Vec<Fired>, Vec<Failure>) {
    let survey = Survey {
        brain,
        policy,
        params,
        rules: OnceCell::new(),
        inbox: OnceCell::new(),
        ledger: OnceCell::new(),
    };
    let (mut fired, mut failures) = (Vec::new(), Vec::new());
    for (source, find) in SOURCES {
        match (find(&survey), brain.context.actor) {
            (Ok(found), _) => fired.extend(found),
            (Err(error), Actor::Operator) => {
                failures.push(Failure { source, error: error.message })
            }
            // The message may name and quote a file of any project.
            (Err(error), Actor::Agent) => {
                failures.push(Failure { source, error: error.code.to_string() })
            }
        }
    }
    (fired, failures)
}

/// The others go on without a record that does not read, so that is reported here.
fn readable(survey: &Survey<'_>) -> Result<Vec<Fired>> {
    let mut damage = survey
        .rules()?
        .damage
        .iter()
        .chain(&survey.inbox()?.damage)
        .chain(&survey.ledger()?.damage);
    damage.next().map_or(Ok(Vec::new()), |first| Err(Error::from(first.clone())))
}

fn once<T>(cell: &OnceCell<T>, read: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(known) => Ok(known),
        None => read().map(|value| cell.get_or_init(|| value)),
    }
}

impl Survey<'_> {
    fn rules(&self) -> Result<&Rulebook> {
        once(&self.rules, || self.brain.vault.rulebook())
    }

    fn inbox(&self) -> Result<&Inbox> {
        once(&self.inbox, || self.brain.vault.inbox())
    }

    fn ledger(&self) -> Result<&Ledger> {
        once(&self.ledger, || self.brain.vault.ledger())
    }

    /// `describe` is called only if something fires. It may ask how that was decided.
    fn fire<D: Decision<Outcome = Firing>>(
        &self,
        name: &str,
        facts: D,
        describe: impl FnOnce(&dyn Fn() -> Reason) -> Subject,
    ) -> Result<Option<Fired>> {
        let decided = self.policy.decide(name, facts)?;
        let Firing { kind: Some(kind), advice, urgency, next, housekeeping } = &decided.outcome
        else {
            return Ok(None);
        };
        let (subject, why) = (describe(&|| decided.reason()), &decided.rule.why);
        let advice = advice.as_ref().map(|advice| format!(":{advice}")).unwrap_or_default();
        let argument = |_: &str| Some(line::shell_word(&subject.argument).into());
        let next = next.as_ref().and_then(|next| template::fill_text(next, &argument));
        let home =
            subject.project.as_ref().map(|project| format!("@{project}")).unwrap_or_default();
        Ok(Some(Fired {
            finding: Finding {
                key: format!("{kind}:{}{advice}", subject.key),
                kind: kind.clone(),
                urgency: urgency.unwrap_or_default(),
                project: subject.project,
                reason: format!("{}: {why}", subject.name),
                action: next.unwrap_or_else(|| "o2b brain status".to_owned()),
                artifacts: subject.artifacts,
                is_set: subject.is_set,
                grounds: subject.grounds,
            },
            group: housekeeping.then(|| Group {
                key: format!("{kind}:*{home}{advice}"),
                why: why.clone(),
                member: subject.name,
                artifact: link::to(without_extension(&subject.key)),
            }),
        }))
    }
}
