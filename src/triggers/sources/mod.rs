//! The sources of findings. Each gathers the facts of its subjects, and the policy says what fires.
//!
//! Findings on claims, links and signals.

mod rules;

use std::collections::HashSet;

use serde::Serialize;

use super::policy::{
    ClaimFacts, Firing, LinkFacts, OnClaims, OnLink, OnSignal, Params, SignalFacts,
};
use crate::brain::scope::without_extension;
use crate::brain::trigger::ScanFinding;
use crate::brain::{Audience, Brain, layout, link};
use crate::env::Actor;
use crate::error::Result;
use crate::learning::claims;
use crate::policy::{Decision, Policy, Reason};
use crate::search::links;
use crate::text::{line, template};

type Source = fn(&Survey<'_>) -> Result<Vec<Fired>>;

const SOURCES: [(&str, Source); 7] = [
    ("records", readable),
    ("pair", rules::pairs),
    ("claims", claims),
    ("rule", rules::each),
    ("burst", rules::bursts),
    ("link", links),
    ("signal", signals),
];

#[derive(Debug)]
pub struct Fired {
    pub finding: ScanFinding,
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
    audience: Audience,
    /// What a reason calls it.
    name: String,
    /// What the next command takes.
    argument: String,
    artifacts: Vec<String>,
    is_set: bool,
    grounds: Vec<(&'static str, String)>,
}

/// What every source works from.
struct Survey<'a> {
    brain: &'a Brain<'a>,
    policy: &'a Policy,
    params: &'a Params,
}

/// A source that fails stops no other.
pub fn findings(brain: &Brain<'_>, policy: &Policy, params: &Params) -> (Vec<Fired>, Vec<Failure>) {
    let survey = Survey { brain, policy, params };
    let mut fired = Vec::new();
    let mut failures = Vec::new();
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
    let brain = survey.brain;
    let damage = [brain.rules()?.damage(), brain.inbox()?.damage(), brain.ledger()?.damage()];
    damage.into_iter().flatten().next().map_or(Ok(Vec::new()), |first| Err(first.into()))
}

impl Survey<'_> {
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
        let subject = describe(&|| decided.reason());
        let why = &decided.rule.why;
        let advice = advice.as_ref().map(|advice| format!(":{advice}")).unwrap_or_default();
        let argument = |_: &str| Some(line::shell_word(&subject.argument).into());
        let next = next.as_ref().and_then(|next| template::fill_text(next, &argument));
        let home = subject.audience.key().map(|project| format!("@{project}")).unwrap_or_default();
        Ok(Some(Fired {
            finding: ScanFinding {
                key: format!("{kind}:{}{advice}", subject.key),
                kind: kind.clone(),
                urgency: urgency.unwrap_or_default(),
                audience: subject.audience,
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

fn claims(survey: &Survey<'_>) -> Result<Vec<Fired>> {
    let brain = survey.brain;
    let mut fired = Vec::new();
    let all = claims::read(brain)?;
    let slots = claims::slots(brain, &all)?;
    for found in claims::collisions(brain, &all)? {
        let contested = slots.iter().filter(|slot| {
            slot.contested && slot.entity == found.entity && slot.current.project == found.project
        });
        let disputes: Vec<_> = contested
            .map(|slot| {
                // In an order of their own, so that saying an old value again is no news.
                let mut values: Vec<_> = slot
                    .history
                    .iter()
                    .chain([&slot.current])
                    .map(|claim| claim.value.as_str())
                    .collect();
                values.sort_unstable();
                ("contested", format!("{} is {}", slot.aspect, values.join(" or ")))
            })
            .collect();
        let agents: Vec<_> = found.agents.into_iter().collect();
        let home = found.project.as_ref().map(|project| format!("@{project}")).unwrap_or_default();
        let claims = ClaimFacts {
            entity: found.entity.clone(),
            agents: agents.len(),
            contested: disputes.len(),
        };
        fired.extend(survey.fire(
            &format!("{}{home}", found.entity),
            OnClaims { claims },
            |_| Subject {
                key: format!("{}{home}:{}", found.entity, agents.join("+")),
                audience: found.project.into(),
                name: format!("{} on {}", agents.join(" and "), found.entity),
                argument: found.entity,
                artifacts: found.sources.into_iter().collect(),
                grounds: disputes,
                is_set: false,
            },
        )?);
    }
    Ok(fired)
}

/// Only in the pages that every project sees, so that all who scan find the same.
fn links(survey: &Survey<'_>) -> Result<Vec<Fired>> {
    let mut fired = Vec::new();
    for (target, mut pages) in
        links::by_target(survey.brain, |page| page.audience().is_global())?.into_values()
    {
        pages.dedup();
        let link = LinkFacts { target: target.clone(), pages: pages.clone() };
        fired.extend(survey.fire(&target, OnLink { link }, |_| Subject {
            key: target.clone(),
            name: link::to(&target),
            argument: target.clone(),
            artifacts: pages,
            ..Subject::default()
        })?);
    }
    Ok(fired)
}

fn signals(survey: &Survey<'_>) -> Result<Vec<Fired>> {
    let brain = survey.brain;
    let inbox = survey.brain.inbox()?;
    let mut fired = Vec::new();
    let origins = survey.brain.rules()?.live().flat_map(|rule| &rule.evidenced_by);
    let cited: HashSet<_> = origins.map(|origin| link::target(origin)).collect();
    let filed = inbox.filed()?.map(|signal| (signal, false));
    let all = inbox.waiting().map(|signal| (signal, true)).chain(filed);
    for (signal, waiting) in all {
        let facts = SignalFacts {
            topic: signal.topic.to_string(),
            waiting,
            age_days: brain.now.days_since(signal.created_at),
            sources: signal.source.len(),
            cited: cited.contains(signal.id.as_str()),
        };
        // The TypeScript o2b knows a waiting signal by its path, and any other by its id.
        let path = waiting.then(|| format!("{}/{}.md", layout::INBOX, signal.id));
        fired.extend(survey.fire(&signal.id, OnSignal { signal: facts }, |_| Subject {
            key: path.clone().unwrap_or(signal.id.clone()),
            audience: signal.audience.clone(),
            name: signal.id.clone(),
            argument: signal.topic.to_string(),
            artifacts: vec![path.unwrap_or_else(|| link::to(&signal.id))],
            ..Subject::default()
        })?);
    }
    Ok(fired)
}
