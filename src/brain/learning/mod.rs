//! The `learning` policy as types: its params, and the facts and outcome of each decision.

mod claims;
mod delivery;
mod params;
mod signals;
mod standing;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

pub use claims::*;
pub use delivery::*;
pub use params::{Meeting, Params};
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
        DecisionSpec::of::<Replace>(),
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
    /// The words of each principle that has been compared, since each meets many others.
    wordings: RefCell<HashMap<String, Rc<[String]>>>,
}

impl Learning {
    pub fn new(policy: Policy) -> Self {
        Self { params: policy.params(), policy, wordings: RefCell::default() }
    }

    pub fn decide<D: Decision>(&self, subject: &str, facts: D) -> Result<Decided<'_, D>, Problem> {
        self.policy.decide(subject, facts)
    }

    pub fn meets_by_topic(&self) -> bool {
        self.params.signals_meet_by == Meeting::Topic
    }

    /// The words by which a principle is compared.
    pub fn wording(&self, principle: &str) -> Rc<[String]> {
        if let Some(known) = self.wordings.borrow().get(principle) {
            return Rc::clone(known);
        }
        let wording: Rc<[String]> = words::of(principle, &self.params.filler_words).into();
        self.wordings.borrow_mut().insert(principle.to_owned(), Rc::clone(&wording));
        wording
    }

    /// How much of two principles' wording is the same, from 0 to 1.
    pub fn overlap(&self, left: &str, right: &str) -> f64 {
        words::overlap(&self.wording(left), &self.wording(right))
    }

    pub fn is_same_rule(&self, left: &str, right: &str) -> bool {
        let least = self.params.same_rule_overlap;
        self.wording(left) == self.wording(right)
            || (least < 1.0 && self.overlap(left, right) >= least)
    }
}
