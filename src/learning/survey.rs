//! Every question that the vault puts to a `learning` policy as things stand, for `policy explain`
//! and `policy diff`.
//!
//! [`survey`] rehearses a dream, the lessons page and a session while the policy records what it is
//! asked. Nothing is written. [`spellings`] and [`visible`] pick among the subjects of those
//! questions.

use std::collections::{BTreeSet, HashSet};

use super::digest::Digest;
use super::dream::{self, Happening};
use super::policy::{Learning, Rebut, RebutAction, Review, Share, ShareAction};
use super::session;
use crate::brain::topic::Topic;
use crate::brain::{Audience, Brain, link};
use crate::env::Project;
use crate::error::Result;
use crate::policy::{Asked, Policy};

/// Puts the vault's rules and waiting signals to `policy`, and returns each question with its
/// answer.
pub fn survey(brain: &Brain<'_>, policy: Policy) -> Result<Vec<Asked>> {
    policy.start_recording();
    let brain = &brain.under(Learning::new(policy));
    let learning = brain.learning()?;

    let report = dream::preview(brain)?;
    let rules = brain.rules()?;
    Digest::Lessons.render(brain, rules, brain.ledger()?)?;
    let mut asked = learning.policy.take_asked();

    // Each rule is asked about for a session here. Outside any project, that says only that a
    // project's rule stays out, so it is asked about for its own project as well.
    let homes =
        rules.live().filter_map(|rule| rule.audience.project()).filter(|_| brain.project.is_none());
    for home in [None].into_iter().chain(homes.collect::<BTreeSet<_>>().into_iter().map(Some)) {
        let project = home.map(Project::named).or(brain.project.clone());
        learning.policy.start_recording();
        session::weigh(learning, rules, project.as_ref(), brain.now)?;
        for mut question in learning.policy.take_asked() {
            match rules.get(&question.subject).and_then(|rule| rule.audience.project()) {
                own if home.is_some() && own != home => continue,
                Some(_) if project.is_none() => question.subject.push_str(" outside its project"),
                _ => {}
            }
            asked.push(question);
        }
    }

    // `review`, `rebut` and `share` only propose, and the dream may leave the rule as it is.
    let moved = |wanted: fn(Happening) -> bool| {
        let news = report.decisions.iter().filter(|news| wanted(news.happening));
        news.map(|news| link::slug(&news.subject)).collect::<HashSet<_>>()
    };
    let retired = moved(|happening| happening == Happening::Retired);
    let changed = moved(Happening::is_transition);
    for asked in &mut asked {
        let slug = link::slug(&asked.subject);
        let review = asked.outcome_of::<Review>();
        let rebuts =
            asked.outcome_of::<Rebut>().is_some_and(|outcome| outcome.action == RebutAction::Rebut);
        let retires = rebuts || review.as_ref().is_some_and(|review| review.retire.is_some());
        let shares = asked
            .outcome_of::<Share>()
            .is_some_and(|outcome| outcome.action == ShareAction::Global);
        let moves = shares || review.is_some_and(|review| review.status.is_some());
        asked.is_overruled =
            (retires && !retired.contains(slug)) || (moves && !changed.contains(slug));
    }
    Ok(asked)
}

/// The subjects that `name` may mean, likeliest first: a rule, this project's topic, a global
/// topic.
pub fn spellings(brain: &Brain<'_>, name: &str) -> Result<Vec<String>> {
    let rule = brain.find(brain.rules()?, name).map(|rule| format!("pref-{}", rule.slug()));
    let topic = Topic::new(name);
    let here = brain.project_id().map(|project| format!("{topic} in {project}"));
    Ok(rule.ok().into_iter().chain(here).chain([topic.to_string()]).collect())
}

/// Whether the caller may hear of a subject of the policy: a rule, a signal or a topic.
pub fn is_visible(brain: &Brain<'_>, subject: &str) -> Result<bool> {
    Ok(match subject.split_once(" in ") {
        Some((topic, key)) => brain.knows_topic(topic, &Audience::from_key(Some(key))),
        None if subject.starts_with("sig-") => brain.inbox()?.find(subject).is_some(),
        None if link::slug(subject) != subject => brain.rules()?.get(subject).is_some(),
        None => brain.knows_topic(subject, &Audience::Everyone),
    })
}
