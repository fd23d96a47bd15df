//! `active.md` and `lessons.md`: what has been learned, as two generated pages.
//!
//! [`Digest::render`] groups the rules by project. Global rules have the sections that the
//! TypeScript o2b gives them, and each project's follow under a heading of its own. `active.md`
//! lists rules by status. `lessons.md` weighs each rule's evidence by its age, and the `lesson`
//! decision puts it in a tier. [`plan`] rewrites a page only if its body has changed.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use strum::IntoEnumIterator;

use super::policy::{Lesson, LessonFacts, Params, Tier};
use crate::brain::history::DeadEnd;
use crate::brain::log::{EvidenceResult, Ledger};
use crate::brain::rule::{Rule, Status};
use crate::brain::rulebook::Rulebook;
use crate::brain::{Audience, Brain, layout};
use crate::change::Plan;
use crate::env::files;
use crate::env::time::Timestamp;
use crate::error::Result;
use crate::text::{self, frontmatter, line};

const NOTICE: &str = "Written by `o2b brain dream`, which overwrites any edit.";

/// One of the two pages.
#[derive(Debug, Clone, Copy, strum::EnumIter)]
pub enum Digest {
    Active,
    Lessons,
}

impl Digest {
    /// The page's body, for `rules`.
    pub fn render(self, brain: &Brain<'_>, rules: &Rulebook, ledger: &Ledger) -> Result<String> {
        let mut by_project: BTreeMap<&Audience, Vec<&Rule>> =
            BTreeMap::from([(&Audience::Everyone, Vec::new())]);
        let is_expired = |rule: &Rule| rule.is_live() && rule.is_expired(brain.now);
        for rule in rules.all().filter(|rule| !is_expired(rule)) {
            by_project.entry(&rule.audience).or_default().push(rule);
        }
        let title = match self {
            Self::Active => "Active Brain Preferences",
            Self::Lessons => "Lessons",
        };
        let mut page = format!("# {title}\n\n{NOTICE}\n");
        for (audience, rules) in by_project {
            let sections = match self {
                Self::Active => active_sections(brain, &rules, ledger, audience.is_global())?,
                Self::Lessons => lesson_sections(brain, &rules, ledger, audience.is_global())?,
            };
            if let Some(project) = audience.key().filter(|_| !sections.is_empty()) {
                page.push_str(&format!("\n# Only in project {}\n", line::inert(project)));
            }
            page.extend(sections);
        }
        Ok(page)
    }

    fn path_and_kind(self) -> (&'static str, &'static str) {
        match self {
            Self::Active => (layout::ACTIVE, "brain-active"),
            Self::Lessons => (layout::LESSONS, "brain-lessons"),
        }
    }
}

/// Rewrites each digest whose body has changed.
pub fn plan(plan: &mut Plan, brain: &Brain<'_>, rules: &Rulebook, ledger: &Ledger) -> Result<()> {
    for digest in Digest::iter() {
        let (path, kind) = digest.path_and_kind();
        let body = digest.render(brain, rules, ledger)?;
        let found = files::read_whole(&brain.vault.path(path))?;
        let written = text::decode(found.as_deref().unwrap_or_default()).unwrap_or_default();
        // A page with no such line, or with two after a merge, is rewritten whatever its body says.
        let is_sound = written.matches("\ngenerated_at:").count() == 1;
        if !is_sound || !frontmatter::split(&written).1.trim().lines().eq(body.trim().lines()) {
            plan.write(
                brain.vault.path(path),
                found,
                format!("---\nkind: {kind}\ngenerated_at: {}\n---\n\n{body}", brain.now),
            );
        }
    }
    Ok(())
}

/// How many live rules `active.md` does not name.
pub fn unlisted(brain: &Brain<'_>, rules: &Rulebook) -> Result<usize> {
    let page = files::read_lossy(&brain.vault.path(layout::ACTIVE), files::MAX_BYTES);
    let listed: HashSet<_> = page.lines().filter_map(|row| row.split('`').nth(1)).collect();
    Ok(rules
        .live()
        .filter(|rule| !rule.is_expired(brain.now) && !listed.contains(rule.id.as_str()))
        .count())
}

/// The tier of one rule, however far down the page it would be.
pub fn tier(brain: &Brain<'_>, rule: &Rule, ledger: &Ledger) -> Result<Option<Tier>> {
    let learning = brain.learning()?;
    let weighed = Scale { params: &learning.params, now: brain.now }.rule(rule, ledger);
    Ok(learning.decide(weighed.id, weighed.facts())?.outcome.tier)
}

/// A heading with its count, and the bullets. `None` if there are no bullets.
fn section(heading: &str, bullets: impl IntoIterator<Item = String>) -> Option<String> {
    let bullets: Vec<_> = bullets.into_iter().collect();
    (!bullets.is_empty())
        .then(|| format!("\n## {heading} ({})\n\n{}\n", bullets.len(), bullets.join("\n")))
}

/// ``- `id` (scope: s, details) — text``
fn bullet(id: &str, scope: Option<&str>, details: &str, text: Option<&str>) -> String {
    let scope = scope.map(|scope| format!("scope: {scope}, ")).unwrap_or_default();
    let text = text.map(|text| format!(" — {text}")).unwrap_or_default();
    line::inert(&format!("- `{id}` ({scope}{details}){text}"))
}

/// The sections of `active.md` for `rules`, which are one project's, in the order of their ids.
fn active_sections(
    brain: &Brain<'_>,
    rules: &[&Rule],
    ledger: &Ledger,
    is_global: bool,
) -> Result<Vec<String>> {
    let params = &brain.learning()?.params;
    let with_status = |status| rules.iter().copied().filter(move |rule| rule.status == status);
    let full = |rule: &Rule, details: &str| {
        bullet(&rule.id, rule.scope.as_deref(), details, Some(&rule.principle))
    };
    let value = |rule: &Rule| format!("{:.2}", rule.standing().confidence);

    let mut confirmed: Vec<_> = with_status(Status::Confirmed).collect();
    confirmed.sort_by_key(|rule| Reverse(rule.confidence));
    let confirmed = confirmed.into_iter().map(|rule| {
        let pinned = if rule.pinned { ", pinned" } else { "" };
        full(rule, &format!("confidence: {} ({}){pinned}", rule.confidence, value(rule)))
    });
    let no_rules = || is_global.then(|| "\n## Confirmed (0)\n".to_owned());

    let on_trial = with_status(Status::Unconfirmed).map(|rule| {
        let is_waiting = !rule.challenges.is_empty();
        full(rule, if is_waiting { "not in force until the user agrees" } else { "on trial" })
    });
    let resting =
        with_status(Status::Resting).map(|rule| bullet(&rule.id, None, "not in force", None));

    let window = 0.0..=f64::from(params.most_applied_window_days);
    let uses = |rule| {
        ledger
            .marks_for(rule)
            .iter()
            .filter(|event| {
                event.result == EvidenceResult::Applied
                    && window.contains(&brain.now.days_since(event.at))
            })
            .count()
    };
    let in_force =
        rules.iter().filter(|rule| matches!(rule.status, Status::Confirmed | Status::Quarantine));
    let mut most_applied: Vec<_> =
        in_force.map(|rule| (uses(rule), rule)).filter(|(uses, _)| *uses > 0).collect();
    most_applied.sort_by_key(|(uses, _)| Reverse(*uses));
    let most_applied = most_applied.into_iter().take(params.most_applied_limit);
    let most_applied = most_applied.map(|(uses, rule)| {
        bullet(&rule.id, rule.scope.as_deref(), &format!("applied_in_window: {uses}"), None)
    });

    let quarantined = with_status(Status::Quarantine).map(|rule| {
        full(
            rule,
            &format!(
                "applied: {} / violated: {}, conf: {}",
                rule.applied_count,
                rule.violated_count,
                value(rule)
            ),
        )
    });

    let sections = [
        section("Confirmed", confirmed).or_else(no_rules),
        section("On trial", on_trial),
        section(&format!("Most-applied ({}d)", params.most_applied_window_days), most_applied),
        section("Quarantine", quarantined),
        section("Resting", resting),
        recently_retired(with_status(Status::Retired).collect(), params.recently_retired_limit),
    ];
    Ok(sections.into_iter().flatten().collect())
}

fn recently_retired(mut retired: Vec<&Rule>, limit: usize) -> Option<String> {
    retired.sort_by_key(|rule| Reverse(rule.retired_at));
    retired.truncate(limit);
    let bullets = retired.iter().map(|rule| {
        let date = rule.retired_at.map(|at| format!(" on {}", at.day())).unwrap_or_default();
        format!(
            "- `{}` — {}{date}\n",
            rule.id,
            line::inert(rule.retired_reason.as_deref().unwrap_or("retired"))
        )
    });
    (!retired.is_empty()).then(|| {
        format!("\n## Recently retired (last {})\n\n{}", retired.len(), bullets.collect::<String>())
    })
}

/// The sections of `lessons.md` for one project's `rules`. Dead ends go with the global ones.
fn lesson_sections(
    brain: &Brain<'_>,
    rules: &[&Rule],
    ledger: &Ledger,
    is_global: bool,
) -> Result<Vec<String>> {
    let learning = brain.learning()?;
    let scale = Scale { params: &learning.params, now: brain.now };
    let dead_ends = if is_global { brain.dead_ends()? } else { Vec::new() };
    let live = rules.iter().filter(|rule| rule.is_live()).map(|rule| scale.rule(rule, ledger));

    let mut lessons = Vec::new();
    for weighed in live.chain(dead_ends.iter().map(|dead_end| scale.dead_end(dead_end))) {
        let tier = learning.decide(weighed.id, weighed.facts())?.outcome.tier;
        lessons.extend(tier.map(|tier| (tier, weighed)));
    }
    lessons.sort_by(|(_, a), (_, b)| {
        (b.salience(), b.last_at).cmp(&(a.salience(), a.last_at)).then(a.id.cmp(b.id))
    });
    lessons.truncate(learning.params.lessons_limit);

    let in_tier = |tier| {
        lessons
            .iter()
            .filter(move |(own, _)| *own == tier)
            .map(move |(_, weighed)| weighed.bullet(tier))
    };
    Ok(Tier::iter().filter_map(|tier| section(&tier.to_string(), in_tier(tier))).collect())
}

/// Weighs evidence by its age, as of `now`.
struct Scale<'a> {
    params: &'a Params,
    now: Timestamp,
}

impl Scale<'_> {
    /// 1 for an event of this moment, and half as much for each half-life of age.
    fn weight(&self, at: Timestamp) -> f64 {
        0.5_f64.powf(self.now.days_since(at) / f64::from(self.params.half_life_days)).min(1.0)
    }

    fn rule<'a>(&self, rule: &'a Rule, ledger: &Ledger) -> Weighed<'a> {
        let mut positive = 0.0;
        let mut negative = 0.0;
        let mut last_at = None;
        let mut artifacts = HashSet::new();
        let mut evidence = ledger.marks_for(rule);
        evidence.retain(|event| event.at >= rule.created_at);
        for event in &evidence {
            let weight = self.weight(event.at);
            last_at = Some(event.at);
            if event.result == EvidenceResult::Applied {
                positive += weight.max(self.params.weight_floor);
                artifacts.extend(event.work);
            } else if weight >= self.params.weight_floor {
                // Lifted to the floor like an application, one violation would count for ever.
                negative += weight;
            }
        }

        Weighed {
            id: &rule.id,
            text: &rule.principle,
            scope: rule.scope.as_deref(),
            rule: Some(rule),
            outdated: evidence
                .iter()
                .filter(|event| event.result == EvidenceResult::Outdated)
                .count(),
            positive,
            negative,
            corroboration: artifacts.len(),
            last_at,
        }
    }

    fn dead_end<'a>(&self, dead_end: &'a DeadEnd) -> Weighed<'a> {
        Weighed {
            id: &dead_end.id,
            text: &dead_end.approach,
            scope: None,
            rule: None,
            outdated: 0,
            positive: 0.0,
            negative: self.weight(dead_end.created_at).max(self.params.weight_floor),
            corroboration: 0,
            last_at: Some(dead_end.created_at),
        }
    }
}

/// A rule or a dead end with its evidence weighed.
struct Weighed<'a> {
    id: &'a str,
    text: &'a str,
    scope: Option<&'a str>,
    /// Absent for a dead end.
    rule: Option<&'a Rule>,
    outdated: usize,
    positive: f64,
    negative: f64,
    corroboration: usize,
    last_at: Option<Timestamp>,
}

impl Weighed<'_> {
    fn facts(&self) -> Lesson {
        let Self { rule, positive, negative, corroboration, outdated, .. } = *self;
        Lesson {
            lesson: LessonFacts {
                id: self.id.to_owned(),
                status: rule.map(|rule| rule.status),
                scope: self.scope.map(str::to_owned),
                positive,
                negative,
                corroboration,
                outdated,
                restated: rule.map_or(0, |rule| rule.restated_count),
                pinned: rule.is_some_and(|rule| rule.pinned),
                own_words: rule.is_some_and(|rule| rule.own_words),
            },
        }
    }

    /// The heavier side, to four decimals.
    fn salience(&self) -> u64 {
        (self.positive.max(self.negative) * 1e4).round() as u64
    }

    fn bullet(&self, tier: Tier) -> String {
        let score = self.positive - self.negative;
        let support = match tier {
            Tier::Contested => {
                format!("leaning: {}", if score > 0.0 { "positive" } else { "negative" })
            }
            _ => format!("corroboration: {}", self.corroboration),
        };
        bullet(self.id, self.scope, &format!("score: {score:+.2}, {support}"), Some(self.text))
    }
}
