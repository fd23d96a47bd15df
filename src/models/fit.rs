//! Fitting a use's threshold to this route's shadow calls, and to what was done after each.
//!
//! Joining a route's shadow calls to what was done after each.
//!
//! The exact one-sided 95% bound on an error rate (Clopper-Pearson).

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use serde::Serialize;
use serde_json::{Map, json};

use super::policy::{Fit, Mode, Params, SPEC, Use};
use super::records::{Call, Outcome};
use super::resolved::Resolved;
use super::thresholds::{self, Change, Source};
use crate::brain::Brain;
use crate::env::time::Timestamp;
use crate::error::{Code, Error, Result};

#[derive(Debug)]
pub struct Request {
    pub purpose: Use,
    pub target: Option<f64>,
    pub since: Option<Timestamp>,
}

#[derive(Debug, Serialize)]
pub struct Fitted {
    #[serde(rename = "use")]
    pub purpose: Use,
    pub model: String,
    pub target: f64,
    pub samples: usize,
    /// The one that was stored, or else the one that is nearest to passing.
    #[serde(flatten)]
    pub best: Candidate,
    pub stored: bool,
    pub why: String,
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Candidate {
    pub threshold: f64,
    /// The samples that it would have acted on, and those on which that was wrong.
    pub acted: usize,
    pub wrong: usize,
    pub error_bound: f64,
    /// How many more it would have to act on, all rightly, for the bound to meet the target.
    pub samples_needed: usize,
}

pub fn fit(brain: &Brain<'_>, request: &Request) -> Result<Fitted> {
    let policy = brain.context.policy(None, &SPEC)?;
    let purpose = request.purpose;
    let params = policy.params::<Params>();
    let no_route = || {
        Error::new(Code::Usage, "there is no route to fit")
            .help("`o2b decision-model check` says why")
    };
    let route = Resolved::new(brain, &policy)?.route.ok_or_else(no_route)?;
    let target = request.target.unwrap_or(params.fit_target);
    if !(target > 0.0 && target < 1.0) {
        return Err(Error::new(Code::Usage, "the target lies between 0 and 1"));
    }
    let samples = of(brain, request, &route.id(), params.outcome_minutes)?;
    let contrary = samples.iter().filter(|sample| sample.is_wrong).count();

    let mut candidates = candidates(purpose, &samples, target);
    // Of those that the policy allows, the one that acts most.
    candidates
        .sort_by_key(|candidate| (candidate.samples_needed, std::cmp::Reverse(candidate.acted)));
    let judge = |&Candidate { error_bound, wrong, .. }: &Candidate| {
        policy.decide(&purpose.to_string(), Fit { purpose, error_bound, target, wrong, contrary })
    };
    let allowed = candidates
        .iter()
        .find(|candidate| judge(candidate).is_ok_and(|decided| decided.outcome.allow));
    let best = *allowed.unwrap_or(&candidates[0]);
    let decided = judge(&best)?;
    if decided.outcome.allow {
        let evidence = [
            ("route", json!(route.id())),
            ("target", json!(target)),
            ("samples", json!(best.acted)),
            ("error_bound", json!(best.error_bound)),
        ];
        let change = Change { model: &route.model, purpose, name: None, value: best.threshold };
        thresholds::store(
            brain.context,
            &change,
            Source::Fit,
            Map::from_iter(evidence.map(|(key, value)| (key.to_owned(), value))),
        )?;
    }
    Ok(Fitted {
        purpose,
        model: route.model,
        target,
        samples: samples.len(),
        best,
        stored: decided.outcome.allow,
        why: decided.rule.why.clone(),
    })
}

/// Each observed score as a threshold, and 1.
fn candidates(purpose: Use, samples: &[Sample], target: f64) -> Vec<Candidate> {
    let mut scores: Vec<_> = samples.iter().map(|sample| sample.score).chain([1.0]).collect();
    scores.sort_by(f64::total_cmp);
    scores.dedup();
    let candidates = scores.into_iter().map(|threshold| {
        let acted_on = || samples.iter().filter(|sample| purpose.acts(sample.score, threshold));
        let acted = acted_on().count();
        let wrong = acted_on().filter(|sample| sample.is_wrong).count();
        Candidate {
            threshold,
            acted,
            wrong,
            error_bound: upper(wrong, acted),
            samples_needed: shortfall(wrong, acted, target),
        }
    });
    candidates.collect()
}

/// One chance to act, and whether acting would have been wrong.
#[derive(Debug, Clone, Copy)]
pub struct Sample {
    pub score: f64,
    pub is_wrong: bool,
}

/// What one call made of its candidates.
struct Judged {
    at: Timestamp,
    /// Up to then, opening a note is its outcome.
    closes: Timestamp,
    state: String,
    scores: Vec<(String, f64)>,
}

pub fn of(
    brain: &Brain<'_>,
    request: &Request,
    route: &str,
    outcome_minutes: u32,
) -> Result<Vec<Sample>> {
    let calls = shadow_calls(brain, request, route, outcome_minutes)?;
    let mut outcomes: Vec<_> =
        brain.continuity::<Outcome>()?.into_iter().map(|(_, record)| record).collect();
    outcomes.sort_by_key(|outcome| outcome.created_at);

    // An outcome is of the last call that judged its subject, however many did.
    let mut mattered = HashMap::new();
    let mut opened = HashSet::new();
    for outcome in &outcomes {
        let subject = &outcome.payload.subject;
        let before = calls.partition_point(|call| call.at <= outcome.created_at);
        if let Some(index) = calls[..before]
            .iter()
            .rposition(|call| call.scores.iter().any(|(judged, _)| judged == subject))
        {
            mattered.insert((index, subject), outcome.payload.mattered);
            opened.extend((outcome.created_at <= calls[index].closes).then_some((index, subject)));
        }
    }

    // The same question asked again is one sample, and not two.
    let mut samples = HashMap::new();
    let mut add = |key: String, score, is_wrong| {
        let known = samples.entry(key).or_insert(Sample { score, is_wrong });
        *known = Sample { score, is_wrong: is_wrong || known.is_wrong };
    };
    for (index, Judged { closes, state, scores, .. }) in calls.iter().enumerate() {
        let was_opened = |(subject, _): &(String, f64)| opened.contains(&(index, subject));
        match request.purpose {
            Use::Dedup | Use::Tension => {
                for (subject, score) in scores {
                    mattered
                        .get(&(index, subject))
                        .into_iter()
                        .for_each(|mattered| add(subject.clone(), *score, *mattered));
                }
            }
            Use::Rerank => {
                let sample =
                    scores.iter().position(was_opened).and_then(|rank| of_sorting(scores, rank));
                sample
                    .into_iter()
                    .for_each(|sample| add(state.clone(), sample.score, sample.is_wrong));
            }
            // That a note was not opened is known only once the time for it has passed.
            _ if brain.now <= *closes => {}
            Use::Answerable => scores
                .iter()
                .take(1)
                .for_each(|(_, score)| add(state.clone(), *score, scores.iter().any(was_opened))),
            Use::RecallInject => scores
                .iter()
                .for_each(|note| add(format!("{state}{}", note.0), note.1, was_opened(note))),
        }
    }
    Ok(samples.into_values().collect())
}

/// Oldest first.
fn shadow_calls(
    brain: &Brain<'_>,
    request: &Request,
    route: &str,
    outcome_minutes: u32,
) -> Result<Vec<Judged>> {
    let calls = brain.continuity::<Call>()?.into_iter().filter_map(|(_, record)| {
        let at = record.created_at;
        let call = record.payload;
        let is_wanted = call.route == route && request.since.is_none_or(|since| at >= since);
        let scores = call.scores.into_iter().find(|scores| {
            is_wanted && (scores.purpose, scores.mode) == (request.purpose, Mode::Shadow)
        })?;
        Some(Judged {
            at,
            closes: at.plus_seconds(i64::from(outcome_minutes) * 60),
            state: call.state_hash.unwrap_or_default(),
            scores: scores
                .items
                .into_iter()
                .filter_map(|(subject, score)| Some((subject, score?)))
                .collect(),
        })
    });
    let mut calls: Vec<_> = calls.collect();
    calls.sort_by_key(|call| call.at);
    Ok(calls)
}

/// Sorting is right if it lifts the note at `rank`, and wrong if it lowers it. Otherwise it shows nothing.
fn of_sorting(scores: &[(String, f64)], rank: usize) -> Option<Sample> {
    let order = super::reordered(&scores.iter().map(|(_, score)| Some(*score)).collect_vec());
    let sorted_rank =
        order.iter().position(|&index| index == rank).filter(|&sorted| sorted != rank)?;
    Some(Sample { score: scores[order[0]].1, is_wrong: sorted_rank > rank })
}

const ALPHA: f64 = 0.05;

/// The chance of at most `wrong` errors in `total` trials at this `rate`.
fn at_most(wrong: usize, total: usize, rate: f64) -> f64 {
    // In logarithms, as the first term underflows for thousands of trials.
    let first = total as f64 * (-rate).ln_1p();
    let logs = (0..wrong).scan(first, |log, count| {
        *log += ((total - count) as f64 / (count + 1) as f64 * rate / (1.0 - rate)).ln();
        Some(*log)
    });
    first.exp() + logs.map(f64::exp).sum::<f64>()
}

/// The highest rate that `wrong` errors in `total` trials do not rule out.
pub fn upper(wrong: usize, total: usize) -> f64 {
    let halve = |(low, high): (f64, f64), _| {
        let middle = low.midpoint(high);
        if at_most(wrong, total, middle) > ALPHA { (middle, high) } else { (low, middle) }
    };
    (0..40).fold((0.0, 1.0), halve).1
}

/// How many more trials, all of them right, would bring the bound down to `target`.
pub fn shortfall(wrong: usize, total: usize, target: f64) -> usize {
    let is_enough = |more: usize| at_most(wrong, total + more, target) <= ALPHA;
    let mut low = 0;
    let mut high =
        (0..40).map(|power| 1 << power).find(|&more| is_enough(more)).unwrap_or(usize::MAX / 2);
    while low < high {
        let middle = low.midpoint(high);
        (low, high) = if is_enough(middle) { (low, middle) } else { (middle + 1, high) };
    }
    low
}
