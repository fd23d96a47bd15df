//! The sources of findings.
//!
//! A source goes through one kind of subject, and hands the facts of each to [`Survey::fire`]. The
//! policy says whether that fires, and [`findings`] gathers what did. The sources for claims, links
//! and signals are here, and those for rules are in `rules`.

mod rules;

use std::collections::HashSet;

use itertools::Itertools;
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

/// Each source, under the name of the decision that it asks. Its failure is reported by that name too.
const SOURCES: [(&str, Source); 7] = [
    ("records", readable),
    ("pair", rules::pairs),
    ("claims", claims),
    ("rule", rules::singles),
    ("burst", rules::bursts),
    ("link", links),
    ("signal", signals),
];

/// A finding, before the scan has grouped it.
#[derive(Debug)]
pub struct Fired {
    pub finding: ScanFinding,
    /// Present if the finding is housekeeping, which shares one trigger with its like.
    pub group: Option<Group>,
}

/// A finding's place in a group of housekeeping.
#[derive(Debug)]
pub struct Group {
    pub key: String,
    /// The reason that all members share.
    pub why: String,
    /// What the group's reason calls this member.
    pub member: String,
    /// What stands for this member among the group's artifacts.
    pub artifact: String,
}

/// A source that could not run. An agent gets only the error's code.
#[derive(Debug, Serialize)]
pub struct Failure {
    pub source: &'static str,
    pub error: String,
}

/// What a source says about a subject that has fired.
#[derive(Default)]
struct Subject {
    /// The part of the key that follows the kind.
    key: String,
    audience: Audience,
    /// What the finding's reason calls the subject.
    name: String,
    /// What `${subject}` stands for in the command to run next.
    argument: String,
    artifacts: Vec<String>,
    /// Whether the artifacts, rather than the key, say which finding this is.
    is_set: bool,
    grounds: Vec<(&'static str, String)>,
}

/// What every source works from.
struct Survey<'a> {
    brain: &'a Brain<'a>,
    policy: &'a Policy,
    params: &'a Params,
}

/// Runs every source, or those that can fire one `kind`. One that fails stops no other.
pub fn findings(
    brain: &Brain<'_>,
    policy: &Policy,
    params: &Params,
    kind: Option<&str>,
) -> (Vec<Fired>, Vec<Failure>) {
    let survey = Survey { brain, policy, params };
    let mut fired = Vec::new();
    let mut failures = Vec::new();
    let can_fire = |decision: &str, kind: &str| {
        policy.spec.decisions.iter().any(|known| known.name == decision)
            && policy.rules(decision).iter().any(|rule| rule.then["kind"] == kind)
    };
    for (source, find) in
        SOURCES.into_iter().filter(|(source, _)| kind.is_none_or(|kind| can_fire(source, kind)))
    {
        match (find(&survey), brain.context.actor) {
            (Ok(found), _) => fired.extend(found),
            (Err(error), Actor::Operator) => {
                failures.push(Failure { source, error: error.to_string() })
            }
            // The message may name and quote a file of any project.
            (Err(error), Actor::Agent) => {
                failures.push(Failure { source, error: error.code.to_string() })
            }
        }
    }
    (fired, failures)
}

/// Fires nothing, and fails if a record does not read. The other sources skip such a record, so
/// this one reports it.
fn readable(survey: &Survey<'_>) -> Result<Vec<Fired>> {
    let brain = survey.brain;
    let damage = [brain.rules()?.damage(), brain.inbox()?.damage(), brain.ledger()?.damage()];
    damage.into_iter().flatten().next().map_or(Ok(Vec::new()), |first| Err(first.into()))
}

impl Survey<'_> {
    /// Asks the policy about one subject. `describe` is called only if something fires, and can
    /// call its argument to learn which facts decided that.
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

/// Findings on the entities that several agents have lately made claims about.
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
                // Sorted, so that claiming an old value again does not change the finding.
                let values = slot.history.iter().chain([&slot.current]).map(|claim| &claim.value);
                ("contested", format!("{} is {}", slot.aspect, values.sorted().join(" or ")))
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

/// Findings on links to no note. Only the pages that every project sees count, so that all who scan
/// find the same.
fn links(survey: &Survey<'_>) -> Result<Vec<Fired>> {
    let mut fired = Vec::new();
    for (target, mut pages) in
        links::unresolved_in(survey.brain, |page| page.audience().is_global())?.into_values()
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

/// Findings on signals, be they waiting or filed.
fn signals(survey: &Survey<'_>) -> Result<Vec<Fired>> {
    let brain = survey.brain;
    let inbox = brain.inbox()?;
    let mut fired = Vec::new();
    let origins = brain.rules()?.live().flat_map(|rule| &rule.evidenced_by);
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
