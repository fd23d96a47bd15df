//! The sources of findings on rules.
//!
//! [`singles`] puts each rule to the policy, [`pairs`] the confirmed rules that are alike,
//! and [`bursts`] the rules that were confirmed close together.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;

use super::{Fired, Subject, Survey};
use crate::brain::link;
use crate::brain::log::EvidenceResult;
use crate::brain::rule::{Rule, Standing, Status};
use crate::brain::signal::Sign;
use crate::env::time::Timestamp;
use crate::error::Result;
use crate::learning::policy::RuleFacts;
use crate::meaning::rules::Meanings;
use crate::text::words;
use crate::triggers::policy::{BurstFacts, OnBurst, OnPair, OnRule, PairFacts};

const SECONDS_PER_HOUR: i64 = 3600;

impl Survey<'_> {
    fn confirmed(&self) -> Result<impl Iterator<Item = &Rule>> {
        Ok(self.brain.rules()?.all().filter(|rule| rule.status == Status::Confirmed))
    }

    /// A rule's counts, including the evidence that no dream has counted yet.
    fn standing(&self, rule: &Rule) -> Result<Standing> {
        let saved = rule.standing();
        let evidence = self.brain.ledger()?.marks_for(rule);
        let count =
            |result| evidence.iter().filter(|report| report.result == result).count() as u32;
        Ok(Standing {
            applied: count(EvidenceResult::Applied).max(saved.applied),
            violated: count(EvidenceResult::Violated).max(saved.violated),
            last_evidence_at: evidence.last().map(|report| report.at).max(saved.last_evidence_at),
            ..saved
        })
    }
}

fn named(rule: &Rule) -> String {
    format!("{} \"{}\"", rule.id, rule.principle)
}

/// Findings on each rule by itself, live or retired.
pub fn singles(survey: &Survey<'_>) -> Result<Vec<Fired>> {
    let params = &survey.brain.learning()?.params;
    let now = survey.brain.now;
    let mut fired = Vec::new();
    for rule in survey.brain.rules()?.all() {
        let standing = survey.standing(rule)?;
        let facts = OnRule {
            preference: RuleFacts::new(rule, &standing, params, now),
            retired_days: rule.retired_at.map(|at| now.days_since(at)),
        };
        fired.extend(survey.fire(&rule.id, facts, |reason| {
            let mut grounds = vec![
                ("principle", rule.principle.clone()),
                ("violated", standing.violated.to_string()),
            ];
            // The idle days change daily, so the ground is the day that they count from.
            let idle_since = standing
                .last_evidence_at
                .filter(|_| reason().facts.contains_key("preference.idle_days"));
            grounds.extend(idle_since.map(|at| ("last_evidence_at", at.to_string())));
            Subject {
                key: rule.id.clone(),
                audience: rule.audience.clone(),
                name: named(rule),
                argument: rule.id.clone(),
                artifacts: vec![link::to(&rule.id)],
                grounds,
                is_set: false,
            }
        })?);
    }
    Ok(fired)
}

/// A rule as it is compared with others.
struct Wording<'r> {
    rule: &'r Rule,
    words: BTreeSet<String>,
    is_negated: bool,
    sign: Option<Sign>,
    violated: u32,
}

/// Findings on two confirmed rules, such as a contradiction or a near-duplicate.
pub fn pairs(survey: &Survey<'_>) -> Result<Vec<Fired>> {
    let inbox = survey.brain.inbox()?;
    let filler = &survey.brain.learning()?.params.filler_words;
    let mut rules = Vec::new();
    for rule in survey.confirmed()? {
        let folded = words::fold(&rule.principle).replace('’', "'");
        let (negations, words): (BTreeSet<_>, _) =
            words::split(&folded, filler).partition(|word| survey.params.negations.contains(word));
        let sign = inbox.sign_of(rule);
        rules.push(Wording {
            rule,
            words,
            is_negated: !negations.is_empty(),
            sign,
            violated: survey.standing(rule)?.violated,
        });
    }
    let wordings = rules.iter().map(|Wording { rule, .. }| (&rule.topic, rule.principle.as_str()));
    let meanings = Meanings::new(survey.brain, wordings);
    let mut fired = Vec::new();
    // For each word, the rules so far that have it. That gives a rule's overlap with all earlier ones in one pass.
    let mut holders = HashMap::<&str, Vec<usize>>::new();
    for (later, own) in rules.iter().enumerate() {
        let mut shared = vec![0; later];
        for word in &own.words {
            let holders = holders.entry(word).or_default();
            holders.iter().for_each(|&earlier| shared[earlier] += 1);
            holders.push(later);
        }
        for (earlier, (other, shared)) in rules.iter().zip(shared).enumerate() {
            let overlap =
                shared as f64 / (own.words.len() + other.words.len() - shared).max(1) as f64;
            let meaning = meanings.likeness(earlier, later).unwrap_or(0.0);
            if overlap >= survey.params.pair_overlap || meaning > survey.params.pair_meaning {
                fired.extend(
                    pair(survey, [other, own], overlap, meaning)?
                        .map(|found| ((earlier, later), found)),
                );
            }
        }
    }
    fired.sort_by_key(|(places, _)| *places);
    Ok(fired.into_iter().map(|(_, found)| found).collect())
}

/// Asks about two rules, unless they are of different projects.
fn pair(
    survey: &Survey<'_>,
    mut both: [&Wording<'_>; 2],
    overlap: f64,
    meaning: f64,
) -> Result<Option<Fired>> {
    // A pair must have the same key, whichever rule came first.
    both.sort_by_key(|wording| &wording.rule.id);
    let [first, second] = both.map(|wording| wording.rule);
    if first.audience.is_foreign_to(&second.audience) {
        return Ok(None);
    }

    let with_sign = |sign| both.iter().filter(|wording| wording.sign == Some(sign)).count();
    let rules = survey.brain.rules()?;
    let stands_in_for =
        |rule, old: &Rule| rules.replaced_by(rule).iter().any(|other| other.id == old.id);
    let pair = PairFacts {
        overlap,
        meaning,
        same_topic: first.topic == second.topic,
        replaces: stands_in_for(first, second) || stands_in_for(second, first),
        scopes: [&first.scope, &second.scope].into_iter().flatten().unique().count(),
        negated: both.iter().filter(|wording| wording.is_negated).count(),
        positive: with_sign(Sign::Positive),
        negative: with_sign(Sign::Negative),
    };
    let key = format!("{}:{}", first.id, second.id);
    let violated = both[0].violated + both[1].violated;
    survey.fire(&key, OnPair { pair }, |_| Subject {
        key: key.clone(),
        audience: (&first.audience).max(&second.audience).clone(),
        name: format!("{} and {}", named(first), named(second)),
        argument: first.id.clone(),
        artifacts: vec![link::to(&first.id), link::to(&second.id)],
        grounds: vec![
            ("first", first.principle.clone()),
            ("second", second.principle.clone()),
            ("violated", violated.to_string()),
        ],
        is_set: false,
    })
}

/// Findings on many rules that were confirmed within `burst_hours`. Bursts do not overlap: the next
/// is looked for after one that has fired.
pub fn bursts(survey: &Survey<'_>) -> Result<Vec<Fired>> {
    let mut confirmed: Vec<(Timestamp, _)> =
        survey.confirmed()?.filter_map(|rule| Some((rule.confirmed_at?, rule))).collect();
    confirmed.sort_by_key(|(at, rule)| (&rule.audience, *at, &rule.id));
    let mut rest = confirmed.as_slice();
    let mut fired = Vec::new();
    while let [(start, first), ..] = rest {
        let end = start.plus_seconds(i64::from(survey.params.burst_hours) * SECONDS_PER_HOUR);
        let members = &rest
            [..rest.partition_point(|(at, rule)| rule.audience == first.audience && *at <= end)];
        let key = format!("{}:{}", first.id, members[members.len() - 1].1.id);
        let burst = BurstFacts {
            rules: members.len(),
            pinned: members.iter().filter(|(_, rule)| rule.pinned).count(),
        };
        let found = survey.fire(&key, OnBurst { burst }, |_| Subject {
            key: key.clone(),
            audience: first.audience.clone(),
            name: format!("{} rules confirmed on {}", members.len(), start.day()),
            argument: first.id.clone(),
            artifacts: members.iter().map(|(_, rule)| link::to(&rule.id)).collect(),
            grounds: Vec::new(),
            is_set: true,
        })?;
        rest = &rest[if found.is_some() { members.len() } else { 1 }..];
        fired.extend(found);
    }
    Ok(fired)
}
