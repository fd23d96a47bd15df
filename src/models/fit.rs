//! `decision-model thresholds fit`: finding the threshold at which a use may be enforced.
//!
//! [`fit`] joins the route's shadow calls to what was done after each, which gives samples: a
//! score, and whether acting on it would have been wrong. Each score is tried as a threshold, and
//! gets the exact one-sided 95% bound on its error rate (Clopper-Pearson). The policy says whether
//! the best [`Candidate`] is good enough to store.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use serde::Serialize;
use serde_json::json;

use super::policy::{Fit, Mode, Params, SPEC, Use};
use super::records::{Call, Outcome};
use super::resolved::Resolved;
use super::thresholds::{self, Change, Source};
use crate::brain::Brain;
use crate::env::time::{Timestamp, When};
use crate::error::{Code, Error, Result};

/// The chance that the true error rate lies above the bound.
const ALPHA: f64 = 0.05;

/// Which use to fit, and on which calls.
#[derive(Debug)]
pub struct Request {
    pub purpose: Use,
    /// The share of wrong actions to allow. The default is the param `fit_target`.
    pub target: Option<f64>,
    pub since: Option<When>,
}

/// The best threshold, and whether and why it was stored.
#[derive(Debug, Serialize)]
pub struct Fitted {
    #[serde(rename = "use")]
    pub purpose: Use,
    pub model: String,
    pub target: f64,
    pub samples: usize,
    /// The threshold that was stored, or else the one that is nearest to passing.
    #[serde(flatten)]
    pub best: Candidate,
    pub stored: bool,
    pub why: String,
}

/// A threshold, and how it would have done on the samples.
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

/// Finds the best threshold for the present route, and stores it if the policy allows.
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
    let samples = gather_samples(brain, request, &route.id(), params.outcome_minutes)?;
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
        let evidence = evidence.into_iter().map(|(key, value)| (key.to_owned(), value)).collect();
        thresholds::store(brain.context, &change, Source::Fit, evidence)?;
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
    let scores = samples.iter().map(|sample| sample.score).chain([1.0]);
    let candidates = scores.sorted_by(f64::total_cmp).dedup().map(|threshold| {
        let acted_on = || samples.iter().filter(|sample| purpose.acts(sample.score, threshold));
        let acted = acted_on().count();
        let wrong = acted_on().filter(|sample| sample.is_wrong).count();
        Candidate {
            threshold,
            acted,
            wrong,
            error_bound: upper_bound(wrong, acted),
            samples_needed: samples_needed(wrong, acted, target),
        }
    });
    candidates.collect()
}

/// One chance to act, and whether acting would have been wrong.
#[derive(Debug, Clone, Copy)]
struct Sample {
    score: f64,
    is_wrong: bool,
}

/// What one call made of its candidates.
struct Judged {
    at: Timestamp,
    /// A note that is opened by this time counts as the call's outcome.
    closes: Timestamp,
    state: String,
    scores: Vec<(String, f64)>,
}

/// Joins the shadow calls on `route` to their outcomes. What counts as wrong depends on the use.
fn gather_samples(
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
                    if let Some(&mattered) = mattered.get(&(index, subject)) {
                        add(subject.clone(), *score, mattered);
                    }
                }
            }
            Use::Rerank => {
                let sample =
                    scores.iter().position(was_opened).and_then(|rank| rerank_sample(scores, rank));
                if let Some(Sample { score, is_wrong }) = sample {
                    add(state.clone(), score, is_wrong);
                }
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

/// The calls on `route` in which the requested use ran as shadow, oldest first.
fn shadow_calls(
    brain: &Brain<'_>,
    request: &Request,
    route: &str,
    outcome_minutes: u32,
) -> Result<Vec<Judged>> {
    let calls = brain.continuity::<Call>()?.into_iter().filter_map(|(_, record)| {
        let at = record.created_at;
        let call = record.payload;
        let is_wanted =
            call.route == route && request.since.is_none_or(|since| at >= since.start());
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
    Ok(calls.sorted_by_key(|call| call.at).collect())
}

/// The sample of a search whose note at `rank` was opened. Reranking is right if it lifts that
/// note, and wrong if it lowers it. `None` if the note stays in place.
fn rerank_sample(scores: &[(String, f64)], rank: usize) -> Option<Sample> {
    let order = super::reordered(&scores.iter().map(|(_, score)| Some(*score)).collect_vec());
    let sorted_rank =
        order.iter().position(|&index| index == rank).filter(|&sorted| sorted != rank)?;
    Some(Sample { score: scores[order[0]].1, is_wrong: sorted_rank > rank })
}

/// The chance of at most `wrong` errors in `total` trials at this `rate`.
fn chance_of_at_most(wrong: usize, total: usize, rate: f64) -> f64 {
    // In logarithms, as the first term underflows for thousands of trials.
    let first = total as f64 * (-rate).ln_1p();
    let logs = (0..wrong).scan(first, |log, count| {
        *log += ((total - count) as f64 / (count + 1) as f64 * rate / (1.0 - rate)).ln();
        Some(*log)
    });
    first.exp() + logs.map(f64::exp).sum::<f64>()
}

/// The highest rate that `wrong` errors in `total` trials do not rule out.
fn upper_bound(wrong: usize, total: usize) -> f64 {
    let halve = |(low, high): (f64, f64), _| {
        let middle = low.midpoint(high);
        if chance_of_at_most(wrong, total, middle) > ALPHA { (middle, high) } else { (low, middle) }
    };
    (0..40).fold((0.0, 1.0), halve).1
}

/// How many more trials, all of them right, would bring the bound down to `target`.
fn samples_needed(wrong: usize, total: usize, target: f64) -> usize {
    let is_enough = |more: usize| chance_of_at_most(wrong, total + more, target) <= ALPHA;
    let mut low = 0;
    let mut high =
        (0..40).map(|power| 1 << power).find(|&more| is_enough(more)).unwrap_or(usize::MAX / 2);
    while low < high {
        let middle = low.midpoint(high);
        (low, high) = if is_enough(middle) { (low, middle) } else { (middle + 1, high) };
    }
    low
}
