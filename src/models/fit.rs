//! Fitting a use's threshold to this route's shadow calls, and to what was done after each.

use std::collections::HashMap;

use serde::Serialize;
use serde_json::{Map, json};

use super::bound;
use super::policy::{Fit, Mode, Params, SPEC, Use};
use super::records::{Call, Outcome, Scores};
use super::route::Resolved;
use super::thresholds::{self, Change, Source};
use crate::brain::Brain;
use crate::context::Context;
use crate::error::{Code, Error, Result};
use crate::time::Timestamp;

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

/// One chance to act, and whether acting would have been wrong.
#[derive(Debug, Clone, Copy)]
struct Sample {
    score: f64,
    is_wrong: bool,
}

pub fn fit(context: &Context, request: &Request) -> Result<Fitted> {
    let (brain, policy, purpose) =
        (Brain::read(context)?, context.overrides(None)?.load(&SPEC)?, request.purpose);
    let (params, no_route) = (policy.params::<Params>(), || {
        Error::new(Code::Usage, "there is no route to fit")
            .help("`o2b decision-model check` says why")
    });
    let route = Resolved::new(&brain, &policy)?.route.ok_or_else(no_route)?;
    let target = request.target.unwrap_or(params.fit_target);
    if !(target > 0.0 && target < 1.0) {
        return Err(Error::new(Code::Usage, "the target lies between 0 and 1"));
    }
    let samples = samples(&brain, request, &route.id(), params.outcome_minutes)?;
    let contrary = samples.iter().filter(|sample| sample.is_wrong).count();

    let mut candidates = candidates(purpose, &samples, target);
    // Of those that meet the target, the one that acts most.
    candidates
        .sort_by_key(|candidate| (candidate.samples_needed, std::cmp::Reverse(candidate.acted)));
    let best = candidates[0];
    let decided = policy.decide(
        &purpose.to_string(),
        Fit { purpose, error_bound: best.error_bound, target, contrary },
    )?;
    if decided.outcome.allow {
        let evidence = [
            ("route", json!(route.id())),
            ("target", json!(target)),
            ("samples", json!(best.acted)),
            ("error_bound", json!(best.error_bound)),
        ];
        let change = Change { model: &route.model, purpose, name: None, value: best.threshold };
        thresholds::store(
            context,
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
    let mut scores = Vec::from_iter(samples.iter().map(|sample| sample.score).chain([1.0]));
    scores.sort_by(f64::total_cmp);
    scores.dedup();
    let candidates = scores.into_iter().map(|threshold| {
        let acted_on = || samples.iter().filter(|sample| purpose.acts(sample.score, threshold));
        let (acted, wrong) =
            (acted_on().count(), acted_on().filter(|sample| sample.is_wrong).count());
        Candidate {
            threshold,
            acted,
            wrong,
            error_bound: bound::upper(wrong, acted),
            samples_needed: bound::shortfall(wrong, acted, target),
        }
    });
    candidates.collect()
}

fn samples(
    brain: &Brain<'_>,
    request: &Request,
    route: &str,
    outcome_minutes: u32,
) -> Result<Vec<Sample>> {
    let mut outcomes = HashMap::<_, Vec<_>>::new();
    for (_, record) in brain.vault.continuity::<Outcome>()? {
        outcomes
            .entry(record.payload.subject)
            .or_default()
            .push((record.created_at, record.payload.mattered));
    }
    let mut calls =
        Vec::from_iter(brain.vault.continuity::<Call>()?.into_iter().map(|(_, record)| record));
    calls.retain(|record| {
        record.payload.route == route
            && request.since.is_none_or(|since| record.created_at >= since)
    });
    calls.sort_by_key(|record| record.created_at);

    // The same question asked again is one sample, and not two.
    let mut samples = HashMap::new();
    for (record, Scores { purpose, items, .. }) in calls
        .iter()
        .flat_map(|record| record.payload.scores.iter().map(move |scores| (record, scores)))
        .filter(|(_, scores)| scores.purpose == request.purpose && scores.mode == Mode::Shadow)
    {
        let (at, state) =
            (record.created_at, record.payload.state_hash.clone().unwrap_or_default());
        let (closes, after) =
            (at.plus_seconds(i64::from(outcome_minutes) * 60), |subject: &String| {
                outcomes.get(subject).into_iter().flatten().filter(move |(then, _)| *then >= at)
            });
        let was_opened = |subject| after(subject).any(|(then, _)| *then <= closes);
        let scored = || items.iter().filter_map(|(subject, score)| Some((subject, (*score)?)));
        let mut add = |key: String, score, is_wrong| {
            let known = samples.entry(key).or_insert(Sample { score, is_wrong });
            *known = Sample { score, is_wrong: is_wrong || known.is_wrong };
        };
        match purpose {
            Use::Dedup | Use::Tension => {
                for (subject, score) in scored() {
                    after(subject)
                        .max()
                        .into_iter()
                        .for_each(|(_, mattered)| add(subject.clone(), score, *mattered));
                }
            }
            Use::Rerank => {
                let opened = scored().enumerate().find(|(_, (subject, _))| was_opened(subject));
                // Sorting is wrong if it would have put the opened note further down.
                let is_demoted = |rank, own| {
                    scored()
                        .enumerate()
                        .filter(|&(other, (_, score))| {
                            score > own || (score == own && other < rank)
                        })
                        .count()
                        > rank
                };
                let lead = scored().map(|(_, score)| score).fold(0.0, f64::max);
                opened
                    .into_iter()
                    .for_each(|(rank, (_, own))| add(state.clone(), lead, is_demoted(rank, own)));
            }
            // That a note was not opened is known only once the time for it has passed.
            _ if brain.now <= closes => {}
            Use::Answerable => scored().take(1).for_each(|(_, score)| {
                add(state.clone(), score, items.iter().any(|(subject, _)| was_opened(subject)))
            }),
            Use::RecallInject => scored().for_each(|(subject, score)| {
                add(format!("{state}{subject}"), score, was_opened(subject))
            }),
        }
    }
    Ok(samples.into_values().collect())
}
