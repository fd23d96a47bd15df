//! Every question that the vault puts to a `learning` policy as things stand, for `policy explain`
//! and `policy diff`. Nothing is written.

use std::collections::{BTreeSet, HashSet};

use super::digest::Digest;
use super::dream::{self, Happening};
use super::policy::{Rebut, RebutAction, Review};
use super::session;
use crate::brain::topic::Topic;
use crate::brain::{Brain, link};
use crate::env::{Context, Project};
use crate::error::Result;
use crate::policy::{Asked, Policy};

pub fn survey(context: &Context, policy: Policy) -> Result<Vec<Asked>> {
    policy.start_recording();
    let brain = Brain::read(context)?.under(policy);
    let learning = brain.learning()?;

    let report = dream::preview(&brain)?;
    let rules = brain.vault.rulebook()?;
    Digest::Lessons.render(&brain, &rules, &brain.vault.ledger()?, |_| true)?;
    let mut asked = learning.policy.take_asked();

    // Each rule is asked about for a session here. Outside any project, that says only that a
    // project's rule stays out, so it is asked about for its own project as well.
    let homes =
        rules.live().filter_map(|rule| rule.project.as_ref()).filter(|_| brain.project.is_none());
    for home in [None].into_iter().chain(homes.collect::<BTreeSet<_>>().into_iter().map(Some)) {
        let project = home
            .map(|id| Project { id: id.clone(), local_id: id.clone() })
            .or(brain.project.clone());
        learning.policy.start_recording();
        session::weigh(learning, &rules, project.as_ref(), brain.now)?;
        for mut question in learning.policy.take_asked() {
            match rules.get(&question.subject).and_then(|rule| rule.project.as_ref()) {
                own if home.is_some() && own != home => continue,
                Some(_) if project.is_none() => question.subject.push_str(" outside its project"),
                _ => {}
            }
            asked.push(question);
        }
    }

    // `review` and `rebut` only propose, and the dream may leave the rule as it is.
    let moved = |wanted: fn(Happening) -> bool| {
        let news = report.decisions.iter().filter(|item| wanted(item.happening));
        news.map(|item| link::slug(&item.subject)).collect::<HashSet<_>>()
    };
    let retired = moved(|happening| happening == Happening::Retired);
    let changed = moved(Happening::is_transition);
    for asked in &mut asked {
        let slug = link::slug(&asked.subject);
        let review = asked.outcome_of::<Review>();
        let rebuts = asked.outcome_of::<Rebut>().is_some_and(|it| it.action == RebutAction::Rebut);
        let retires = rebuts || review.as_ref().is_some_and(|it| it.retire.is_some());
        let moves = review.is_some_and(|it| it.status.is_some());
        asked.is_overruled =
            (retires && !retired.contains(slug)) || (moves && !changed.contains(slug));
    }
    Ok(asked)
}

/// A name is a rule's or a topic's, and means the one of the present project first.
pub fn spellings(context: &Context, name: &str) -> Result<Vec<String>> {
    let brain = Brain::read(context)?;
    let rule =
        brain.find(&brain.vault.rulebook()?, name).map(|rule| format!("pref-{}", rule.slug()));
    let topic = Topic::new(name);
    let here = brain.project_id().map(|project| format!("{topic} in {project}"));
    Ok(rule.ok().into_iter().chain(here).chain([topic.to_string()]).collect())
}

/// The subjects that are global or of the asker's project: rules, signals and topics.
pub fn visible(context: &Context, mut subjects: Vec<String>) -> Result<Vec<String>> {
    let brain = Brain::read(context)?;
    let rules = brain.vault.rulebook()?;
    let inbox = brain.vault.inbox()?;
    let is_open = |topic: &str, project: Option<&str>| {
        brain.withheld().is_none_or(|echoes| !echoes.has_topic(topic, project))
    };
    subjects.retain(|subject| match subject.split_once(" in ") {
        Some((topic, project)) => brain.sees(Some(project)) && is_open(topic, Some(project)),
        None if subject.starts_with("sig-") => {
            inbox.find(subject).is_some_and(|signal| brain.sees(signal.project.as_deref()))
        }
        None if link::slug(subject) != subject => {
            rules.get(subject).is_some_and(|rule| brain.sees(rule.project.as_deref()))
        }
        None => is_open(subject, None),
    });
    Ok(subjects)
}
