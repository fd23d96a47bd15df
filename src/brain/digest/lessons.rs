//! The sections of `lessons.md`: evidence weighed by its age, in tiers.

use std::collections::HashSet;

use strum::IntoEnumIterator;

use super::{bullet, section};
use crate::brain::Brain;
use crate::brain::learning::{Lesson, LessonFacts, Params, Tier};
use crate::error::Result;
use crate::time::Timestamp;
use crate::vault::dead_end::DeadEnd;
use crate::vault::log::{Ledger, Verdict};
use crate::vault::preference::Preference;
use crate::vault::scope::without_extension;

/// A rule or a dead end with its evidence weighed.
struct Weighed<'a> {
    id: &'a str,
    text: &'a str,
    scope: Option<&'a str>,
    /// Absent for a dead end.
    rule: Option<&'a Preference>,
    outdated: usize,
    positive: f64,
    negative: f64,
    corroboration: usize,
    last_at: Option<Timestamp>,
}

pub fn sections(
    brain: &Brain<'_>,
    rules: &[&Preference],
    ledger: &Ledger,
    is_global: bool,
) -> Result<Vec<String>> {
    let learning = brain.learning()?;
    let scale = Scale { params: &learning.params, now: brain.now };
    let dead_ends = if is_global { brain.vault.dead_ends()?.0 } else { Vec::new() };
    let of_rules = rules.iter().filter(|rule| rule.is_live()).map(|rule| scale.rule(rule, ledger));

    let mut lessons = Vec::new();
    for weighed in of_rules.chain(dead_ends.iter().map(|dead_end| scale.dead_end(dead_end))) {
        let tier = learning.decide(weighed.id, weighed.facts())?.outcome.tier;
        lessons.extend(tier.map(|tier| (tier, weighed)));
    }
    lessons.sort_by(|(_, a), (_, b)| {
        (b.salience(), b.last_at).cmp(&(a.salience(), a.last_at)).then(a.id.cmp(b.id))
    });
    lessons.truncate(learning.params.lessons_limit);

    let of_tier = |tier| {
        lessons
            .iter()
            .filter(move |(own, _)| *own == tier)
            .map(move |(_, weighed)| weighed.bullet(tier))
    };
    Ok(Tier::iter().filter_map(|tier| section(&tier.to_string(), of_tier(tier))).collect())
}

/// The tier of one rule, however far down the page it would be.
pub fn tier(brain: &Brain<'_>, rule: &Preference, ledger: &Ledger) -> Result<Option<Tier>> {
    let learning = brain.learning()?;
    let weighed = Scale { params: &learning.params, now: brain.now }.rule(rule, ledger);
    Ok(learning.decide(weighed.id, weighed.facts())?.outcome.tier)
}

/// What tells one piece of work from another: its text, or the note that a wikilink leads to.
fn identity(artifact: &str) -> &str {
    let Some(link) = artifact.trim().strip_prefix("[[") else { return artifact.trim() };
    let target = link.split(['|', ']']).next().unwrap_or(link);
    // In `[[PR #100]]` the number is part of the name, and no heading.
    let note = target
        .split_once('#')
        .map(|(note, _)| note)
        .filter(|note| !note.is_empty() && !note.ends_with(' '));
    without_extension(note.unwrap_or(target).trim())
}

struct Scale<'a> {
    params: &'a Params,
    now: Timestamp,
}

impl Scale<'_> {
    fn weight(&self, at: Timestamp) -> f64 {
        0.5_f64.powf(self.now.days_since(at) / f64::from(self.params.half_life_days)).min(1.0)
    }

    fn rule<'a>(&self, rule: &'a Preference, ledger: &Ledger) -> Weighed<'a> {
        let (mut positive, mut negative, mut last_at) = (0.0, 0.0, None);
        let mut artifacts = HashSet::new();
        let mut evidence = ledger.of(rule);
        evidence.retain(|event| event.at >= rule.created_at);
        for event in &evidence {
            let weight = self.weight(event.at);
            last_at = Some(event.at);
            if event.verdict == Verdict::Applied {
                positive += weight.max(self.params.weight_floor);
                artifacts.insert(identity(&event.artifact));
            } else if weight >= self.params.weight_floor {
                // Lifted to the floor like an application, one violation would count for ever.
                negative += weight;
            }
        }
        artifacts.remove("");
        let (id, text, scope) = (&rule.id, &rule.principle, rule.scope.as_deref());
        Weighed {
            id,
            text,
            scope,
            rule: Some(rule),
            outdated: evidence.iter().filter(|event| event.verdict == Verdict::Outdated).count(),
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
