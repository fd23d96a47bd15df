//! The context that an agent's session starts with: the rules that hold in its project, best first,
//! within a budget.
//!
//! [`session_context`] asks the `inject` decision about each rule, ranks those that are to be
//! shown, and has `page` fit and word them. It runs at every session start, so it never reads the
//! log or waits for the lock, it goes on past broken files, and an unchanged vault is answered from
//! a cache.

mod page;
mod told;

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};
use tracing::{debug, debug_span};

use super::draft::{Heirs, take_back_command};
use super::policy::{self, Inject, InjectAction, Learning, RuleFacts, SessionFacts};
use super::scratchpad::Scratchpad;
use super::{similar, waiting};
use crate::brain::check::Check;
use crate::brain::rule::{Rule, Status};
use crate::brain::rulebook::Rulebook;
use crate::brain::team;
use crate::brain::{Brain, DamageKind, Sight, layout};
use crate::env::memo::{Memo, Stamp};
use crate::env::overrides::Overrides;
use crate::env::time::{Timestamp, When};
use crate::env::trust::RuleFile;
use crate::env::{Context, VaultDirs};
use crate::env::{Project, debug};
use crate::error::Result;
use crate::meaning::rules::Meanings;
use crate::policy::{Decided, Problem};
use crate::text::line;
use itertools::Itertools;
pub use page::for_the_user;
pub use told::Told;

/// How many new rules are kept in mind for the line that tells the user of them.
const MAX_LEARNED: usize = 20;

/// The text that a session starts with, and what went into it.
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
    /// The ids in `shown` of the rules that are on trial.
    #[serde(skip)]
    pub on_trial: Vec<String>,
    /// The latest of the rules here that the user did not give outright, newest first.
    #[serde(skip)]
    pub learned: Vec<Learned>,
}

/// How many rules of each status the policy chose to show.
#[derive(Debug, Serialize, Deserialize)]
pub struct Counts {
    pub confirmed: usize,
    pub unconfirmed: usize,
    pub quarantine: usize,
    /// How many of all these did not fit the budget.
    pub omitted: usize,
}

/// What a session's host can take.
#[derive(Debug, Clone, Default, Hash)]
pub struct Reach {
    /// The most characters, if it has a limit.
    pub most_chars: Option<usize>,
    /// Whether it can be shown a rule when a tool touches that rule's files.
    pub hears_on_touch: bool,
    pub held: Held,
}

/// The rules that a host reads in its own files.
#[derive(Debug, Clone, Default, Hash, Serialize, Deserialize)]
pub struct Held(pub Vec<HeldLine>);

#[derive(Debug, Clone, Hash, Serialize, Deserialize)]
pub struct HeldLine {
    pub words: String,
    /// The files for which the host reads it. Empty for all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scope: Vec<String>,
}

impl Held {
    /// Whether the host has words that `is_same` accepts, for all the files that `check` is about.
    pub fn has(&self, check: &Check, is_same: impl Fn(&str) -> bool) -> bool {
        let covers = |scope: &[String]| {
            scope.is_empty()
                || (check.is_scoped() && check.applies_to.iter().all(|glob| scope.contains(glob)))
        };
        self.0.iter().any(|line| covers(&line.scope) && is_same(&line.words))
    }
}

/// A rule that an agent has recorded, and when.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Learned {
    pub at: Timestamp,
    pub principle: String,
}

/// A rule that the session is to hear of.
struct Shown<'a> {
    rule: &'a Rule,
    rank: u32,
    /// For a rule that is announced: the command that takes it back.
    take_back: Option<String>,
    /// The rules that it stands in place of.
    replaced: Vec<&'a Rule>,
}

/// What the policy gives a session.
struct Choice<'a> {
    /// Best first.
    shown: Vec<Shown<'a>>,
    /// The rules that it knows by their ids alone, latest first.
    named: Vec<&'a Rule>,
}

/// The context for a session in the Brain's project. A broken override does not fail it: the context
/// carries a notice instead.
pub fn session_context(brain: &mut Brain<'_>, reach: &Reach) -> Result<SessionContext> {
    let _step = debug_span!("session_context").entered();
    waiting::record_unless_busy(brain);
    let Brain { context, ref vault, ref project, now, .. } = *brain;
    let cache = Cache::open(brain, reach);
    // Whoever is debugging wants the reasons, which a cached answer lacks.
    if let Some(cached) = cache.get(now).filter(|_| !debug::is_on()) {
        return Ok(cached);
    }

    let rules = session_rules(brain)?;
    let (mut learning, Choice { mut shown, named }, broken) = choose_in_any_case(brain, &rules)?;
    let mut shared = team::in_force(context).into_iter().map(|(_, shared)| shared).collect_vec();
    shared.retain(|shared| shown.iter().all(|own| own.rule.principle != shared.rule));
    let learned = shown
        .iter()
        .map(|own| own.rule)
        .filter(|rule| !rule.is_the_users_word() && rule.source.is_empty());
    let learned =
        learned.map(|rule| Learned { at: rule.created_at, principle: rule.principle.clone() });
    let learned = learned.sorted_by_key(|rule| Reverse(rule.at)).take(MAX_LEARNED).collect();
    let is_held = |words: &str, check| {
        reach.held.has(check, |held| learning.wording(held) == learning.wording(words))
    };
    let held =
        shown.extract_if(.., |own| is_held(&own.rule.principle, &own.rule.check)).collect_vec();
    held.iter().for_each(|own| {
        debug!(rule = own.rule.id, "not shown: the host reads it in a file of its own")
    });
    let in_own_files = held.len();
    let held_back = |check: &Check| reach.hears_on_touch && check.is_scoped();
    let for_later = shown.extract_if(.., |own| held_back(&own.rule.check)).count()
        + shared.extract_if(.., |shared| held_back(&shared.check)).count();

    let budget = &mut learning.params.inject_budget_chars;
    *budget = reach.most_chars.map_or(*budget, |most| most.min(*budget));
    let pinned = Scratchpad::read(vault, project.as_ref());
    let notices = notices(brain, &rules, broken.first(), pinned.is_ok())?;
    let pinned = pinned.unwrap_or_default();

    let (content, fitting) = page::Page {
        shown: &shown,
        shared: &shared,
        for_later,
        in_own_files,
        named: &named,
        pad: &pinned,
        notices: &notices,
    }
    .render(&learning.params);
    for Shown { rule, .. } in &shown {
        let fits = || fitting.iter().any(|fitted| fitted.id == rule.id);
        debug!(rule = rule.id, "{}", if fits() { "shown" } else { "not shown: over the budget" });
    }
    rules.explain_absences();
    let with_status = |status| shown.iter().filter(|shown| shown.rule.status == status).count();
    let session = SessionContext {
        present: !shown.is_empty()
            || !shared.is_empty()
            || !pinned.content.is_empty()
            || !pinned.shared.is_empty(),
        project: brain.project_id().map(str::to_owned),
        counts: Counts {
            confirmed: with_status(Status::Confirmed),
            unconfirmed: with_status(Status::Unconfirmed),
            quarantine: with_status(Status::Quarantine),
            omitted: shown.len() - fitting.len(),
        },
        generated_at: now,
        learned,
        content,
        pinned,
        on_trial: fitting
            .iter()
            .filter(|rule| rule.is_untried())
            .map(|rule| rule.id.clone())
            .collect(),
        shown: fitting.iter().map(|rule| rule.id.clone()).collect(),
    };
    let expiries = rules.live().filter_map(|rule| Some(rule.expiration_date?.0.end()));
    Ok(cache.put(session, expiries))
}

/// What the user should hear of, through the agent.
fn notices(
    brain: &Brain<'_>,
    rules: &Rulebook,
    broken: Option<&Problem>,
    has_scratchpad: bool,
) -> Result<Vec<String>> {
    let mut notices: Vec<_> = broken.map(broken_policy_notice).into_iter().collect();
    notices.extend(brain.settings().err().filter(|_| broken.is_none()).map(|error| {
        format!(
            "The memory tools will fail: {}. Run `o2b doctor`.",
            line::shorten(&error.message, 200)
        )
    }));
    // Once the project has rules again, only `brain status` goes on telling of the old ones.
    if rules.live().all(|rule| rule.audience.is_global()) {
        notices.extend(brain.left_behind()?.map(|(id, count)| left_behind_notice(&id, count)));
    }
    let unreadable =
        rules.damage().iter().filter(|damage| damage.code == DamageKind::Unreadable).count()
            + usize::from(!has_scratchpad);
    notices.extend((unreadable > 0).then(|| {
        format!(
            "{} could not be read. Run `o2b brain status`.",
            line::count(unreadable, "memory file")
        )
    }));
    notices.extend(team::untrusted_notice(brain.context));
    Ok(notices)
}

/// The sentence that tells the user of a broken override.
pub fn broken_policy_notice(problem: &Problem) -> String {
    format!(
        "A policy file is broken and its edits are not in force: {}. Run `o2b policy lint`.",
        line::shorten(&problem.summary(), 200)
    )
}

/// The sentence that tells the user of the rules under a repository's former id.
pub fn left_behind_notice(id: &str, count: usize) -> String {
    format!(
        "This repository's remote has changed, and the old one has {}. If it is the same project, run `o2b brain adopt {}` here.",
        line::count(count, "rule"),
        line::shell_word(id)
    )
}

/// The rules that a session here would be shown, best first and with no budget.
pub fn holding(brain: &Brain<'_>) -> Result<Vec<Rule>> {
    let rules = session_rules(brain)?;
    let choice = choose(brain.learning()?, &rules, brain.project.as_ref(), brain.now)?;
    Ok(choice.shown.into_iter().map(|shown| shown.rule.clone()).collect())
}

/// Like [`holding`], for a hook, which goes on past a broken override.
pub fn holding_in_any_case(brain: &Brain<'_>) -> Result<Vec<Rule>> {
    let rules = session_rules(brain)?;
    let (_, choice, _) = choose_in_any_case(brain, &rules)?;
    Ok(choice.shown.into_iter().map(|shown| shown.rule.clone()).collect())
}

/// Chooses by the last valid overrides, or else by none. Also returns what is wrong with them.
fn choose_in_any_case<'r>(
    brain: &Brain<'_>,
    rules: &'r Rulebook,
) -> Result<(Learning, Choice<'r>, Vec<Problem>)> {
    let Brain { context, vault, project, now, .. } = brain;
    let (policy, mut broken) =
        context.overrides(Some(vault)).load_or_fall_back(context, &policy::SPEC, &vault.state);
    let mut learning = Learning::new(policy);
    let choice = match choose(&learning, rules, project.as_ref(), *now) {
        Ok(choice) => choice,
        Err(problem) => {
            broken.push(problem);
            learning = Learning::new(Overrides::default().load(&policy::SPEC)?);
            choose(&learning, rules, project.as_ref(), *now)?
        }
    };
    Ok((learning, choice, broken))
}

/// It changes with every file of the vault and the machine that says which rules hold.
pub fn stamp(context: &Context, vault: &VaultDirs) -> Stamp {
    let policies = context.override_files(Some(vault)).into_iter().map(|file| file.path);
    // A retired record or a misnamed file matters only by being there, which its folder's time tells.
    let folders = [layout::RETIRED, layout::BRAIN].map(|path| vault.path(path));
    let others: Stamp = policies.chain(folders).map(|path| Stamp::from_path(&path)).collect();
    others.and(Stamp::from_notes(&vault.path(layout::PREFERENCES)))
}

/// The rules that an agent here may see, even if it is the operator who asks.
fn session_rules(brain: &Brain<'_>) -> Result<Rulebook> {
    Ok(brain.rules()?.narrowed(&Sight::Within(brain.project.clone())))
}

/// Asks `inject` about each live rule, for a session in `project`.
pub fn weigh<'r, 'l>(
    learning: &'l Learning,
    rules: &'r Rulebook,
    project: Option<&Project>,
    now: Timestamp,
) -> Result<Vec<(&'r Rule, Decided<'l, Inject>)>, Problem> {
    let is_local = |rule: &Rule| {
        rule.audience.project().zip(project).is_some_and(|(id, project)| project.is(id))
    };
    let local: Vec<_> =
        rules.live().filter(|rule| is_local(rule) && !rule.is_expired(now)).collect();
    let rejected: Vec<_> =
        rules.all().filter(|rule| is_local(rule) && rule.is_rejected()).collect();
    let heirs = Heirs::among(rules, |heir, _| {
        (heir.audience.is_global() || is_local(heir)) && !heir.is_expired(now)
    });
    let project_id = project.map(|project| project.id.clone());
    let decide = |rule: &'r Rule| {
        let mut facts = RuleFacts::saved(rule, &learning.params, now);
        if is_local(rule) {
            // It may still carry one of the project's former ids.
            facts.project.clone_from(&project_id);
        }
        let exceptions = local
            .iter()
            .filter(|other| rule.audience.is_global() && other.topic == rule.topic)
            .count();
        let rejections = rejected
            .iter()
            .filter(|other| {
                rule.audience.is_global()
                    && learning.is_same_rule(&other.principle, &rule.principle)
            })
            .count();
        Ok((
            rule,
            learning.decide(
                &rule.id,
                Inject {
                    preference: facts,
                    successors: heirs.successors(rule, rules),
                    session: SessionFacts {
                        project: project_id.clone(),
                        exceptions,
                        rejections,
                        challenged: rules.challenged_by(rule).len(),
                    },
                },
            )?,
        ))
    };
    rules.live().map(decide).collect()
}

/// Sorts the live rules by the policy's answers into those to show and those only to name.
fn choose<'a>(
    learning: &Learning,
    rules: &'a Rulebook,
    project: Option<&Project>,
    now: Timestamp,
) -> Result<Choice<'a>, Problem> {
    let mut shown = Vec::new();
    let mut named = Vec::new();
    for (rule, decided) in weigh(learning, rules, project, now)? {
        match decided.outcome.action {
            InjectAction::Hide => {}
            InjectAction::Name => named.push(rule),
            action @ (InjectAction::Show | InjectAction::Announce) => shown.push(Shown {
                rule,
                rank: decided.outcome.rank.unwrap_or(u32::MAX),
                take_back: (action == InjectAction::Announce)
                    .then(|| take_back_command(rules, rule)),
                replaced: rules.replaced_by(rule),
            }),
        }
    }
    named.sort_by_key(|rule| Reverse(rule.stated_at()));
    Ok(Choice { shown: ranked(learning, shown), named })
}

/// Best first. Of two rules that may be at odds the later comes first, unless only the earlier is pinned.
fn ranked<'a>(learning: &Learning, mut shown: Vec<Shown<'a>>) -> Vec<Shown<'a>> {
    let insistence = |shown: &Shown<'_>| shown.rule.restated_count + shown.rule.violated_count;
    let confidence = |shown: &Shown<'_>| shown.rule.standing().confidence;
    let recency = |shown: &Shown<'_>| (shown.rule.stated_at(), shown.rule.seniority());
    shown.sort_by(|a, b| {
        a.rank
            .cmp(&b.rank)
            .then(insistence(b).cmp(&insistence(a)))
            .then(confidence(b).total_cmp(&confidence(a)))
            .then(recency(b).cmp(&recency(a)))
    });
    let rules: Vec<_> = shown.iter().map(|shown| shown.rule).collect();
    let mut places: Vec<_> = (0..rules.len()).collect();
    // By words alone, so that a hook and a tool give a session the same order.
    for (later, earlier) in similar::pairs_among(learning, &rules, &Meanings::default()) {
        if !rules[earlier].pinned {
            places[later] = places[later].min(places[earlier]);
        }
    }
    let mut placed: Vec<_> = places.into_iter().zip(shown).collect();
    placed.sort_by_key(|(place, shown)| (*place, Reverse(recency(shown))));
    placed.into_iter().map(|(_, shown)| shown).collect()
}

/// The last context of one project, good until a file behind it changes or the day ends.
struct Cache(Memo);

/// What the cache stores. The lists are here because a context leaves them out of its JSON.
#[derive(Serialize, Deserialize)]
struct Entry {
    good_until: Timestamp,
    session: SessionContext,
    shown: Vec<String>,
    on_trial: Vec<String>,
    learned: Vec<Learned>,
}

impl Cache {
    fn open(brain: &Brain<'_>, reach: &Reach) -> Self {
        let Brain { context, vault, project, .. } = brain;
        let tree = context.repository_at(&context.cwd).map(|repository| repository.tree);
        let inputs = stamp(context, vault)
            .and(Stamp::from_path(&vault.path(layout::SCRATCHPAD)))
            .and(RuleFile::stamp(context, tree.as_deref()));
        Self(Memo::open(context, &vault.cache.join("context"), (project, reach), inputs))
    }

    fn get(&self, now: Timestamp) -> Option<SessionContext> {
        let Entry { good_until, session, shown, on_trial, learned } = self.0.get()?;
        (session.generated_at..good_until).contains(&now).then_some(SessionContext {
            shown,
            on_trial,
            learned,
            ..session
        })
    }

    /// Keeps `session` until midnight, or until the first of `expiries` if that is sooner.
    fn put(
        &self,
        session: SessionContext,
        expiries: impl Iterator<Item = Timestamp>,
    ) -> SessionContext {
        let now = session.generated_at;
        let midnight = When::Day(now.day()).end();
        let good_until = expiries.filter(|at| *at >= now).fold(midnight, Timestamp::min);
        let entry = Entry {
            good_until,
            shown: session.shown.clone(),
            on_trial: session.on_trial.clone(),
            learned: session.learned.clone(),
            session,
        };
        self.0.put(&entry);
        entry.session
    }
}
