//! The `learning` policy as types: its params, and the facts and outcome of each decision.

mod claims;
mod delivery;
mod params;
mod signals;
mod standing;

pub use claims::*;
pub use delivery::*;
pub use params::Params;
pub use signals::*;
pub use standing::*;

use crate::policy::{Decided, Decision, DecisionSpec, ParamsSpec, Policy, Problem, Spec};
use crate::text::words;

pub static SPEC: Spec = Spec {
    name: "learning",
    about: "How feedback becomes a rule, how evidence confirms or retires it, and what agents are shown.",
    built_in: &[("learning.toml", include_str!("../../../policies/learning.toml"))],
    params: ParamsSpec::of::<Params>(),
    settings: &params::SETTINGS,
    tables: &[],
    decisions: &[
        DecisionSpec::of::<Triage>(),
        DecisionSpec::of::<Promote>(),
        DecisionSpec::of::<Rebut>(),
        DecisionSpec::of::<Remember>(),
        DecisionSpec::of::<Share>(),
        DecisionSpec::of::<Review>(),
        DecisionSpec::of::<Retire>(),
        DecisionSpec::of::<Discount>(),
        DecisionSpec::of::<Banding>(),
        DecisionSpec::of::<Trending>(),
        DecisionSpec::of::<Lesson>(),
        DecisionSpec::of::<Inject>(),
        DecisionSpec::of::<Dream>(),
        DecisionSpec::of::<Unasked>(),
        DecisionSpec::of::<Contest>(),
        DecisionSpec::of::<Collide>(),
    ],
};

/// The loaded policy, with its params at hand.
#[derive(Debug)]
pub struct Learning {
    pub policy: Policy,
    pub params: Params,
}

impl Learning {
    pub fn new(policy: Policy) -> Self {
        Self { params: policy.params(), policy }
    }

    pub fn decide<D: Decision>(&self, subject: &str, facts: D) -> Result<Decided<'_, D>, Problem> {
        self.policy.decide(subject, facts)
    }

    /// How much of two principles' wording is the same, from 0 to 1.
    pub fn overlap(&self, left: &str, right: &str) -> f64 {
        let words = |principle| words::of(principle, &self.params.filler_words);
        words::overlap(&words(left), &words(right))
    }

    pub fn is_same_rule(&self, left: &str, right: &str) -> bool {
        self.overlap(left, right) >= self.params.same_rule_overlap
    }
}
