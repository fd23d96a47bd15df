//! Fitting a use's threshold to this route's shadow calls, and to what was done after each.

use serde::Serialize;
use serde_json::{Map, json};

use super::bound;
use super::policy::{Fit, Params, SPEC, Use};
use super::resolved::Resolved;
use super::samples::{self, Sample};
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

pub fn fit(context: &Context, request: &Request) -> Result<Fitted> {
    let (brain, policy, purpose) =
        (Brain::read(context)?, context.policy(None, &SPEC)?, request.purpose);
    let (params, no_route) = (policy.params::<Params>(), || {
        Error::new(Code::Usage, "there is no route to fit")
            .help("`o2b decision-model check` says why")
    });
    let route = Resolved::new(&brain, &policy)?.route.ok_or_else(no_route)?;
    let target = request.target.unwrap_or(params.fit_target);
    if !(target > 0.0 && target < 1.0) {
        return Err(Error::new(Code::Usage, "the target lies between 0 and 1"));
    }
    let samples = samples::of(&brain, request, &route.id(), params.outcome_minutes)?;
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
