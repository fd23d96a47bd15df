//! The context that an agent's session starts with: the rules that hold in its project, best
//! first, within a budget.
//!
//! This runs at every session start, so it never reads the log or takes the lock, it goes on
//! past broken files, and an unchanged vault is answered from a cache.

mod cache;
mod page;

use serde::{Deserialize, Serialize};

use super::Brain;
use super::learning::{
    self, Inject, InjectAction, Learning, PreferenceFacts, SessionFacts, Successors,
};
use super::scratchpad::Scratchpad;
use crate::context::policies::Overrides;
use crate::context::{Context, Project};
use crate::error::Result;
use crate::policy::{Decided, Problem, Reason};
use crate::text::line;
use crate::time::Timestamp;
use crate::vault::preference::{PRIVATE, Preference, Status};
use crate::vault::rulebook::Rulebook;
use crate::vault::{DamageKind, Vault};
use cache::Cache;
pub use page::for_the_user;

#[derive(Debug, Serialize, Deserialize)]
pub struct SessionContext {
    /// Whether there is a rule or a note to tell of.
    pub present: bool,
    pub project: Option<String>,
    pub content: String,
    pub counts: Counts,
    pub generated_at: Timestamp,
    pub pinned: Scratchpad,
    /// The ids of the rules in `content`.
    #[serde(skip)]
    pub shown: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Counts {
    pub confirmed: usize,
    pub unconfirmed: usize,
    pub quarantine: usize,
    /// Those of them that did not fit the budget.
    pub omitted: usize,
}

/// A rule that the session is to hear of.
struct Shown<'a> {
    rule: &'a Preference,
    rank: u32,
    is_announced: bool,
    /// The global rule that it is an exception to.
    overrides: Option<&'a Preference>,
    /// The rule that returns if this one fails its trial.
    replaces: Option<&'a Preference>,
}

/// `most_chars` is what the host can take, if it has a limit.
pub fn session_context(context: &Context, most_chars: Option<usize>) -> Result<SessionContext> {
    let vault = Vault::open(context)?;
    let (project, now) = (context.project(&vault.dirs), context.now());
    let cache = Cache::of(context, &vault, project.as_ref(), most_chars)?;
    if let Some(cached) = cache.get(now) {
        return Ok(cached);
    }

    let rules = vault.rulebook()?;
    let (policy, mut broken) = context.overrides(Some(&vault.dirs))?.load_or_fall_back(
        context,
        &learning::SPEC,
        &vault.dirs.state,
    );
    let mut learning = Learning::new(policy);
    let shown = match choose(&learning, &rules, project.as_ref(), now) {
        Ok(shown) => shown,
        Err(problem) => {
            broken.push(problem);
            learning = Learning::new(Overrides::default().load(&learning::SPEC)?);
            choose(&learning, &rules, project.as_ref(), now)?
        }
    };

    let budget = &mut learning.params.inject_budget_chars;
    *budget = most_chars.map_or(*budget, |most| most.min(*budget));
    let mut notices = Vec::from_iter(broken.first().map(broken_policy_notice));
    notices.extend(vault.settings().err().filter(|_| broken.is_empty()).map(|error| {
        format!(
            "The memory tools will fail: {}. Run `o2b doctor`.",
            line::shorten(&error.message, 200)
        )
    }));
    let pinned = Scratchpad::read(&vault, project.as_ref());
    let unreadable =
        rules.damage.iter().filter(|damage| damage.code == DamageKind::Unreadable).count()
            + usize::from(pinned.is_err());
    notices.extend((unreadable > 0).then(|| {
        format!(
            "{} could not be read. Run `o2b brain status`.",
            line::count(unreadable, "memory file")
        )
    }));
    let pinned = pinned.unwrap_or_default();

    let (content, fitting) = page::render(&shown, &pinned, &notices, &learning.params);
    let with_status = |status| shown.iter().filter(|shown| shown.rule.status == status).count();
    let session = SessionContext {
        present: !shown.is_empty() || !pinned.content.is_empty() || !pinned.shared.is_empty(),
        project: project.map(|project| project.id),
        counts: Counts {
            confirmed: with_status(Status::Confirmed),
            unconfirmed: with_status(Status::Unconfirmed),
            quarantine: with_status(Status::Quarantine),
            omitted: shown.len() - fitting.len(),
        },
        generated_at: now,
        content,
        pinned,
        shown: fitting,
    };
    let expiries = rules.live().filter_map(|rule| Some(rule.expiration_date?.0));
    Ok(cache.put(session, expiries))
}

pub fn broken_policy_notice(problem: &Problem) -> String {
    format!(
        "A policy file is broken and its edits are not in force: {}. Run `o2b policy lint`.",
        line::shorten(&problem.summary(), 200)
    )
}

/// Why each live rule is shown or hidden here.
pub fn reasons(context: &Context) -> Result<Vec<Reason>> {
    let brain = Brain::read(context)?;
    let rules = brain.vault.rulebook()?;
    let verdicts = weigh(brain.learning()?, &rules, brain.project.as_ref(), brain.now)?;
    Ok(verdicts.iter().map(|(_, verdict)| verdict.reason()).collect())
}

/// The rules that a session here would be shown, best first and with no budget.
pub fn holding<'r>(brain: &Brain<'_>, rules: &'r Rulebook) -> Result<Vec<&'r Preference>> {
    let shown = choose(brain.learning()?, rules, brain.project.as_ref(), brain.now)?;
    Ok(shown.into_iter().map(|shown| shown.rule).collect())
}

pub(super) fn weigh<'r, 'l>(
    learning: &'l Learning,
    rules: &'r Rulebook,
    project: Option<&Project>,
    now: Timestamp,
) -> Result<Vec<(&'r Preference, Decided<'l, Inject>)>, Problem> {
    let is_local = |rule: &Preference| {
        rule.project.as_ref().zip(project).is_some_and(|(id, project)| project.is(id))
    };
    let local: Vec<_> =
        rules.live().filter(|rule| is_local(rule) && !rule.is_expired(now)).collect();
    let project_id = project.map(|project| project.id.clone());
    let decide = |rule: &'r Preference| {
        let mut preference = PreferenceFacts::saved(rule, &learning.params, now);
        if is_local(rule) {
            // It may still carry the id that the project had before it had a remote.
            preference.project.clone_from(&project_id);
        }
        let exceptions = local
            .iter()
            .filter(|other| rule.project.is_none() && other.topic == rule.topic)
            .count();
        Ok((
            rule,
            learning.decide(
                &rule.id,
                Inject {
                    preference,
                    successors: Successors::of(rule, rules),
                    session: SessionFacts { project: project_id.clone(), exceptions },
                },
            )?,
        ))
    };
    rules.live().map(decide).collect()
}

/// The rules to show, best first.
fn choose<'a>(
    learning: &Learning,
    rules: &'a Rulebook,
    project: Option<&Project>,
    now: Timestamp,
) -> Result<Vec<Shown<'a>>, Problem> {
    let verdicts = weigh(learning, rules, project, now)?
        .into_iter()
        .filter(|(_, verdict)| verdict.outcome.action != InjectAction::Hide);
    let shown = verdicts.map(|(rule, verdict)| Shown {
        rule,
        rank: verdict.outcome.rank.unwrap_or(u32::MAX),
        is_announced: verdict.outcome.action == InjectAction::Announce,
        replaces: rule
            .supersedes
            .iter()
            .filter_map(|link| rules.get(link))
            .find(|old| old.is_live() && old.project.as_deref() != Some(PRIVATE)),
        overrides: rule.project.as_ref().and_then(|_| rules.rule_on(&rule.topic, None)),
    });
    let mut shown: Vec<_> = shown.collect();
    shown.sort_by(|a, b| {
        let confidence = |shown: &Shown<'_>| shown.rule.standing().confidence;
        a.rank
            .cmp(&b.rank)
            .then(confidence(b).total_cmp(&confidence(a)))
            .then(b.rule.created_at.cmp(&a.rule.created_at))
    });
    Ok(shown)
}
