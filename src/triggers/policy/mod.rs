//! The `triggers` policy as types.
//!
//! This file has the [`Params`], and the decisions on what fires. There is one for each kind of
//! subject, such as [`OnRule`] and [`OnLink`], and each answers with a [`Firing`]. The decisions on
//! what happens afterwards are in `lifecycle`.

mod lifecycle;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::brain::trigger::{Status, Urgency};
use crate::learning::policy::RuleFacts;
use crate::policy::{Decision, DecisionSpec, Effect, ParamsSpec, Spec};
pub use lifecycle::*;

/// The params and the decisions of `policies/triggers.toml`.
pub static SPEC: Spec = Spec {
    name: "triggers",
    about: "What deserves your attention, and how long it stays quiet once you have answered.",
    params: ParamsSpec::of::<Params>(),
    settings: &[],
    tables: &[],
    decisions: &[
        DecisionSpec::of::<OnRule>(),
        DecisionSpec::of::<OnPair>(),
        DecisionSpec::of::<OnBurst>(),
        DecisionSpec::of::<OnClaims>(),
        DecisionSpec::of::<OnLink>(),
        DecisionSpec::of::<OnSignal>(),
        DecisionSpec::of::<Admit>(),
        DecisionSpec::of::<Clock>(),
        DecisionSpec::of::<Transition>(),
    ],
};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Params {
    /// How long a finding stays quiet after it was acted on, and a brief waits to repeat one.
    #[schemars(range(max = 36500))]
    pub cooldown_days: u32,
    /// How long a snooze lasts.
    #[schemars(range(min = 1, max = 36500))]
    pub snooze_days: u32,
    /// How long a trigger stays open, not counting its snoozes.
    #[schemars(range(min = 1, max = 36500))]
    pub ttl_days: u32,
    /// The statuses that `list` shows. `history` shows the others.
    pub open_statuses: Vec<Status>,
    /// How many triggers of one kind a scan makes.
    pub kind_limit: u32,
    /// How many triggers a morning brief delivers.
    pub brief_limit: usize,
    /// The days without evidence after which a confirmed rule is stale.
    pub stale_days: u32,
    /// The share of their words that two rules must have in common to be compared.
    #[schemars(range(min = 0.1, max = 1))]
    pub pair_overlap: f64,
    /// With an embedding model, two rules that are more alike in meaning than this are compared too.
    #[schemars(range(min = 0.1, max = 1))]
    pub pair_meaning: f64,
    /// How much of their words two rules that agree must share to be near-duplicates.
    #[schemars(range(min = 0, max = 1))]
    pub duplicate_overlap: f64,
    /// The kinds of finding on two rules that a decision model's `dedup` use is asked about.
    pub dedup_kinds: Vec<String>,
    /// The same for its `tension` use.
    pub tension_kinds: Vec<String>,
    /// Lower-case words that turn a rule into its opposite.
    pub negations: Vec<String>,
    /// The span within which confirmations are one burst.
    #[schemars(range(min = 1, max = 8760))]
    pub burst_hours: u32,
    /// How many of them are too many.
    pub burst_size: u32,
    /// The days after which a signal that still waits is stuck.
    pub stuck_days: u32,
    /// The age at which a used signal that no live rule cites can go.
    pub prune_days: u32,
    /// The days after which a retired rule that never had evidence can be put away.
    pub park_days: u32,
}

/// Without a `kind`, nothing fires. The rule's `why` is the trigger's reason.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Firing {
    /// Any name. With the subject, it is what makes two findings the same.
    #[schemars(regex(pattern = "^[a-z][a-z0-9_-]*$"))]
    pub kind: Option<String>,
    /// Tells apart findings of one kind on one subject.
    #[schemars(regex(pattern = "^[a-z][a-z0-9_-]*$"))]
    pub advice: Option<String>,
    /// Low by default.
    pub urgency: Option<Urgency>,
    /// The command to run, in which `${subject}` is a rule's id, an entity, a link's target or a signal's topic.
    #[schemars(regex(pattern = r"^([^$]|\$[^{]|\$\{subject\})*$"))]
    pub next: Option<String>,
    /// Makes one trigger of all the findings of this kind and advice.
    #[serde(default)]
    pub housekeeping: bool,
}

/// Makes each type of facts a decision that answers with a [`Firing`]: `Facts: "name", "noun";`.
macro_rules! fires {
    ($($facts:ty: $name:literal, $noun:literal;)*) => {$(
        impl Decision for $facts {
            const NAME: &'static str = $name;
            const NOUN: &'static str = $noun;
            type Outcome = Firing;

            fn effect(Firing { kind, urgency, .. }: Firing) -> Effect {
                let urgency = urgency.unwrap_or_default();
                kind.map_or(Effect::Nothing, |kind| Effect::Event(format!("raise {kind} ({urgency})")))
            }
        }
    )*};
}

fires! {
    OnRule: "rule", "preference";
    OnPair: "pair", "pair";
    OnBurst: "burst", "burst";
    OnClaims: "claims", "subject";
    OnLink: "link", "link";
    OnSignal: "signal", "signal";
}

/// What one rule, live or retired, fires. Its evidence is counted afresh from the log.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OnRule {
    pub preference: RuleFacts,
    /// Days since it retired, if it has.
    pub retired_days: Option<f64>,
}

/// What two confirmed rules fire that hold in one place and scope, and are as alike as `pair_overlap` or `pair_meaning` asks.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OnPair {
    pub pair: PairFacts,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PairFacts {
    /// The share of their words that both have, negations aside; from 0 to 1.
    pub overlap: f64,
    /// How alike they are by the embedding model, from 0 to 1. Without a model it is 0.
    pub meaning: f64,
    pub same_topic: bool,
    /// Whether one stands in place of the other.
    pub replaces: bool,
    /// How many different scopes they name.
    pub scopes: usize,
    /// How many of the two hold one of the `negations`.
    pub negated: usize,
    /// How many were learned from mostly positive signals.
    pub positive: usize,
    /// How many were learned from mostly negative ones.
    pub negative: usize,
}

/// What the rules of one project fire that were confirmed within `burst_hours` of the first.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OnBurst {
    pub burst: BurstFacts,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct BurstFacts {
    pub rules: usize,
    /// Those of them that are pinned, as the ones that you teach are.
    pub pinned: usize,
}

/// What an entity fires of which several agents have lately made claims, from several sources.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OnClaims {
    pub claims: ClaimFacts,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ClaimFacts {
    pub entity: String,
    pub agents: usize,
    /// Its aspects whose value is contested.
    pub contested: usize,
}

/// What a link to no note fires.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OnLink {
    pub link: LinkFacts,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LinkFacts {
    pub target: String,
    /// The pages that link to it.
    pub pages: Vec<String>,
}

/// What one signal fires.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OnSignal {
    pub signal: SignalFacts,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SignalFacts {
    pub topic: String,
    /// Whether it is still in the inbox.
    pub waiting: bool,
    pub age_days: f64,
    /// The notes or files that it names as its source.
    pub sources: usize,
    /// Whether a live rule names it as its origin.
    pub cited: bool,
}
