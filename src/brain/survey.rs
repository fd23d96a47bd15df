//! Every question that the vault puts to a `learning` policy as things stand, for `policy explain`
//! and `policy diff`. Nothing is written.

use std::collections::{BTreeSet, HashSet};

use super::digest::Digest;
use super::learning::{Rebut, Review};
use super::{Brain, dream, session};
use crate::context::{Context, Project};
use crate::error::Result;
use crate::policy::{Asked, Decision, Policy};
use crate::vault::link;

pub fn survey(context: &Context, policy: Policy) -> Result<Vec<Asked>> {
    policy.start_recording();
    let brain = Brain::read(context)?.under(policy);
    let learning = brain.learning()?;

    let report = dream::preview(&brain)?;
    let rules = brain.vault.rulebook()?;
    Digest::Lessons.render(&brain, &rules, &brain.vault.ledger()?, |_| true)?;
    let mut asked = learning.policy.take_asked();

    // Inside a project, every rule is asked about for a session there. Outside, each for its own.
    let homes: BTreeSet<_> = rules
        .live()
        .map(|rule| rule.project.as_ref().filter(|_| brain.project.is_none()))
        .collect();
    for home in homes {
        let project = home
            .map(|id| Project { id: id.clone(), local_id: id.clone() })
            .or(brain.project.clone());
        learning.policy.start_recording();
        session::weigh(learning, &rules, project.as_ref(), brain.now)?;
        let is_at_home = |asked: &Asked| {
            brain.project.is_some()
                || rules.get(&asked.subject).is_some_and(|rule| rule.project.as_ref() == home)
        };
        asked.extend(learning.policy.take_asked().into_iter().filter(is_at_home));
    }

    // `review` and `rebut` only propose a retirement.
    let retired: HashSet<_> =
        report.retired.iter().map(|retired| link::slug(&retired.id)).collect();
    for asked in &mut asked {
        let proposes = asked.decision == Rebut::NAME
            || (asked.decision == Review::NAME && !asked.outcome["retire"].is_null());
        asked.is_overruled = proposes && !retired.contains(link::slug(&asked.subject));
    }
    Ok(asked)
}
