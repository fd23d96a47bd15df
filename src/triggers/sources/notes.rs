//! Findings on claims, links and signals.

use std::collections::HashSet;

use super::{Fired, Subject, Survey};
use crate::error::Result;
use crate::knowledge::claims;
use crate::search::links::unresolved;
use crate::triggers::policy::{ClaimFacts, LinkFacts, OnClaims, OnLink, OnSignal, SignalFacts};
use crate::vault::{layout, link};

pub fn claims(survey: &Survey<'_>) -> Result<Vec<Fired>> {
    let (brain, mut fired) = (survey.brain, Vec::new());
    let all = claims::read(brain)?;
    let slots = claims::slots(brain, &all)?;
    for found in claims::collisions(brain, &all)? {
        let contested = slots.iter().filter(|slot| {
            slot.contested && slot.entity == found.entity && slot.current.project == found.project
        });
        let disputes = Vec::from_iter(contested.map(|slot| {
            // In an order of their own, so that saying an old value again is no news.
            let mut values = Vec::from_iter(
                slot.history.iter().chain([&slot.current]).map(|claim| claim.value.as_str()),
            );
            values.sort_unstable();
            ("contested", format!("{} is {}", slot.aspect, values.join(" or ")))
        }));
        let agents = Vec::from_iter(found.agents);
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
                project: found.project,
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
pub fn links(survey: &Survey<'_>) -> Result<Vec<Fired>> {
    let mut fired = Vec::new();
    for (target, mut pages) in
        unresolved::by_target(survey.brain, |page| page.project.is_none())?.into_values()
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

pub fn signals(survey: &Survey<'_>) -> Result<Vec<Fired>> {
    let (brain, inbox, mut fired) = (survey.brain, survey.inbox()?, Vec::new());
    let origins = survey.rules()?.live().flat_map(|rule| &rule.evidenced_by);
    let cited: HashSet<_> = origins.map(|origin| link::target(origin)).collect();
    let shelved = inbox.shelved()?.iter().map(|signal| (signal, false));
    let all = inbox.waiting().map(|signal| (signal, true)).chain(shelved);
    for (signal, waiting) in all.filter(|(signal, _)| brain.sees(signal.project.as_deref())) {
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
            project: signal.project.clone(),
            name: signal.id.clone(),
            argument: signal.topic.to_string(),
            artifacts: vec![path.unwrap_or_else(|| link::to(&signal.id))],
            ..Subject::default()
        })?);
    }
    Ok(fired)
}
