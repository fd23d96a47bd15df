//! The `learning` policy as types: its params, and the facts and outcome of each decision.
//!
//! [`SPEC`] declares it, and [`Learning`] is the loaded policy that operations ask. [`Params`] are
//! its named values, some of which `_brain.yaml` may set. The decisions are in `signals` (making
//! rules), `standing` (weighing evidence) and `delivery` (what is shown, and who dreams). The doc
//! comments on these types are the text of the schema and of the reference.

mod delivery;
mod signals;
mod standing;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use super::claims::*;
use crate::policy::{Decided, Decision, DecisionSpec, ParamsSpec, Policy, Problem, Setting, Spec};
use crate::text::words;
pub use delivery::*;
pub use signals::*;
pub use standing::*;

/// What `policies/learning.toml` and its overrides are checked against.
pub static SPEC: Spec = Spec {
    name: "learning",
    about: "How feedback becomes a rule, how evidence confirms or retires it, and what agents are shown.",
    params: ParamsSpec::of::<Params>(),
    settings: &SETTINGS,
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

/// The `_brain.yaml` keys that set a param.
const SETTINGS: [Setting; 19] = [
    // The TypeScript o2b's default, which stands in most files. Its others are ours too.
    Setting { stock: Some(3), ..setting(&["dream", "candidate_threshold"]) },
    setting(&["dream", "unconfirmed_window_days"]),
    setting(&["dream", "contradiction_window_days"]),
    setting(&["retire", "stale_evidence_days"]),
    setting(&["retire", "confirmed_evidence_min_threshold"]),
    setting(&["confidence", "low_max_applied"]),
    setting(&["confidence", "medium_min"]),
    setting(&["confidence", "high_min"]),
    setting(&["snapshots", "retention_count"]),
    setting(&["active", "most_applied_window_days"]),
    setting(&["active", "most_applied_limit"]),
    setting(&["active", "inject_budget_chars"]),
    setting(&["lessons", "half_life_days"]),
    setting(&["lessons", "corroboration_min"]),
    Setting { param: "lessons_limit", ..setting(&["lessons", "limit"]) },
    setting(&["guardrails", "promotion_min_signals"]),
    setting(&["guardrails", "promotion_min_distinct_agents"]),
    setting(&["guardrails", "promotion_min_age_days"]),
    setting(&["temporal", "stale_signal_days"]),
];

/// A key that sets the param of the same name.
const fn setting(path: &'static [&'static str; 2]) -> Setting {
    Setting { path, param: path[1], stock: None }
}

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

    /// Asks one decision. `subject` names what it is about, for records and explanations.
    pub fn decide<D: Decision>(&self, subject: &str, facts: D) -> Result<Decided<'_, D>, Problem> {
        self.policy.decide(subject, facts)
    }

    /// Whether signals on one topic are one point, as in the TypeScript o2b. Otherwise their words
    /// decide.
    pub fn meets_by_topic(&self) -> bool {
        self.params.signals_meet_by == Meeting::Topic
    }

    /// The words by which a principle is compared.
    pub fn wording(&self, principle: &str) -> Rc<[String]> {
        if let Some(known) = self.wordings.borrow().get(principle) {
            return Rc::clone(known);
        }
        let wording: Rc<[String]> = words::split(principle, &self.params.filler_words).collect();
        self.wordings.borrow_mut().insert(principle.to_owned(), Rc::clone(&wording));
        wording
    }

    /// How much of two principles' wording is the same, from 0 to 1.
    pub fn overlap(&self, left: &str, right: &str) -> f64 {
        words::overlap(&self.wording(left), &self.wording(right))
    }

    /// Whether two principles have the same words, or as many as `same_rule_overlap` asks for.
    pub fn is_same_rule(&self, left: &str, right: &str) -> bool {
        let least = self.params.same_rule_overlap;
        // Most pairs differ in their first word, so the one that changes from call to call is read lazily.
        words::split(left, &self.params.filler_words)
            .eq(self.wording(right).iter().map(String::as_str))
            || (least < 1.0 && self.overlap(left, right) >= least)
    }
}

/// Named values. Expressions see them as `params.*`.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Params {
    /// What makes two signals one point.
    pub signals_meet_by: Meeting,
    /// Whether feedback is weighed as it is recorded. Otherwise it waits for a dream.
    pub learn_at_once: bool,
    /// How many signals make a rule. Where signals meet by topic, as many overturn one.
    #[schemars(range(min = 1, max = 1000))]
    pub candidate_threshold: u32,
    /// How many days a signal counts for, for such policy rules as `outside-window`.
    #[schemars(range(min = 1, max = 36500))]
    pub contradiction_window_days: u32,
    /// The age at which such rules archive a signal that no longer counts.
    #[schemars(range(max = 36500))]
    pub stale_signal_days: u32,
    /// Guardrail: the least number of signals for a new rule.
    #[schemars(range(max = 1000))]
    pub promotion_min_signals: u32,
    /// Guardrail: how many different agents must be behind a new rule.
    #[schemars(range(max = 1000))]
    pub promotion_min_distinct_agents: u32,
    /// Guardrail: how many days old the first signal must be.
    #[schemars(range(max = 36500))]
    pub promotion_min_age_days: u32,
    /// How much of their wording two principles must share to be one rule. Below 1, "use npm"
    /// and "use pnpm" can pass for the same in a long sentence.
    #[schemars(range(min = 0, max = 1))]
    pub same_rule_overlap: f64,
    /// Lower-case words that are left out when wordings are compared.
    pub filler_words: Vec<String>,
    /// Lower-case words that make no two rules similar.
    pub stop_words: Vec<String>,
    /// How alike a rule must be, by the stems of its topic and text, for a feedback reply to name it.
    #[schemars(range(min = 0, max = 1))]
    pub similar_topic_overlap: f64,
    /// The same with an embedding model: how alike in meaning it must be, less the part of its shared words.
    #[schemars(range(min = 0, max = 1))]
    pub similar_topic_meaning: f64,
    /// What shared words count for beside meaning. They add to a rule's rank, and raise the bar that it must pass.
    #[schemars(range(min = 0, max = 1))]
    pub shared_words_weight: f64,
    /// How alike two rules in force must be to count as a pair that nobody has judged.
    #[schemars(range(min = 0, max = 1))]
    pub pair_overlap: f64,
    /// With an embedding model, two that are more alike in meaning than this count as such a pair too.
    #[schemars(range(min = 0, max = 1))]
    pub pair_meaning: f64,
    /// How many projects must learn a rule for it to become global. One is never enough.
    #[schemars(range(min = 1, max = 1000))]
    pub global_min_projects: u32,
    /// After this many fresh sessions, a rule on trial that nobody has used or restated rests.
    #[schemars(range(min = 1, max = 1000))]
    pub rest_sessions: u32,
    /// On how many different days those sessions must have been.
    #[schemars(range(max = 1000))]
    pub rest_working_days: u32,
    /// How many signals make a topic a recurring one, in the attention flows.
    #[schemars(range(min = 1, max = 1000))]
    pub recurring_signals: u32,
    /// Whether confidence falls to 0 over `stale_evidence_days` without evidence.
    pub confidence_fades: bool,
    /// The days until a new rule's `unconfirmed_until`, and so until `trial_days_left` is 0.
    #[schemars(range(min = 1, max = 36500))]
    pub unconfirmed_window_days: u32,
    /// The days without evidence after which a rule is stale, for policy rules that go by the calendar.
    #[schemars(range(min = 1, max = 36500))]
    pub stale_evidence_days: u32,
    /// The same for a superseded rule that was never applied.
    #[schemars(range(max = 36500))]
    pub superseded_stale_days: u32,
    /// A confirmed rule with less evidence than this is not retired by a dream.
    #[schemars(range(max = 1_000_000))]
    pub confirmed_evidence_min_threshold: u32,
    /// A policy rule that quarantines spares a rule with no more applications than this.
    #[schemars(range(max = 1_000_000))]
    pub low_max_applied: u32,
    /// The z-score of the Wilson lower bound behind confidence; 1.96 is 95%.
    #[schemars(range(min = 0, max = 10))]
    pub wilson_z: f64,
    /// The least confidence of the medium band.
    #[schemars(range(min = 0, max = 1))]
    pub medium_min: f64,
    /// The least confidence of the high band.
    #[schemars(range(min = 0, max = 1))]
    pub high_min: f64,
    /// The length of the two periods that a trend compares.
    #[schemars(range(min = 1, max = 36500))]
    pub trend_window_days: u32,
    /// For this long after a dream, another does not rewrite a rule for the last digit of its decay.
    #[schemars(range(max = 1440))]
    pub decay_rest_minutes: u32,
    /// The age at which an event has half its weight in a lesson.
    #[schemars(range(min = 1, max = 365))]
    pub half_life_days: u32,
    /// An application never weighs less than this. A violation that does no longer counts.
    #[schemars(range(min = 0, max = 1))]
    pub weight_floor: f64,
    /// How many different artifacts make a lesson preferred.
    #[schemars(range(min = 1, max = 100))]
    pub corroboration_min: u32,
    /// How many lessons `lessons.md` lists, globally and for each project.
    #[schemars(range(min = 1, max = 200))]
    pub lessons_limit: usize,
    /// The period of the most-applied list in `active.md`.
    #[schemars(range(min = 1, max = 36500))]
    pub most_applied_window_days: u32,
    /// The length of that list.
    #[schemars(range(max = 1000))]
    pub most_applied_limit: usize,
    /// How many retired rules `active.md` lists.
    #[schemars(range(max = 1000))]
    pub recently_retired_limit: usize,
    /// The most characters that a session starts with.
    #[schemars(range(min = 500, max = 200_000))]
    pub inject_budget_chars: usize,
    /// The part of that budget which rules on trial may claim ahead of all others.
    #[schemars(range(min = 0, max = 1))]
    pub trial_share: f64,
    /// The part of that budget which the scratchpad may claim ahead of the rules.
    #[schemars(range(min = 0, max = 1))]
    pub scratchpad_share: f64,
    /// How many days a new rule is shown with the command that takes it back.
    #[schemars(range(max = 36500))]
    pub announce_days: u32,
    /// Whether the start of a session or of the MCP server may run a dream.
    pub dream_unasked: bool,
    /// After this many hours such a dream runs even if it would move no rule on.
    #[schemars(range(min = 1, max = 8760))]
    pub dream_every_hours: u32,
    /// After this many hours without a dream, any device may run one.
    #[schemars(range(min = 1, max = 8760))]
    pub takeover_hours: u32,
    /// How many dreams, and changes of yours to a rule, can be rolled back.
    #[schemars(range(min = 1, max = 1000))]
    pub retention_count: usize,
    /// A fact is contested if another source gave it another value within this many days.
    #[schemars(range(max = 36500))]
    pub claim_conflict_days: u32,
    /// Agents collide if they made claims of one entity within this many days.
    #[schemars(range(max = 36500))]
    pub claim_collision_days: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Meeting {
    /// They have the same words, or somebody has judged them the same. A topic may have many rules.
    Words,
    /// They have the same topic. It has one rule in each project, which its signals back or oppose.
    Topic,
}
