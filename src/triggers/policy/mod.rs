//! The `triggers` policy as types.

mod firing;
mod lifecycle;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use firing::*;
pub use lifecycle::*;

use crate::policy::{DecisionSpec, ParamsSpec, Spec};

pub static SPEC: Spec = Spec {
    name: "triggers",
    about: "What deserves your attention, and how long it stays quiet once you have answered.",
    built_in: &[("triggers.toml", include_str!("../../../policies/triggers.toml"))],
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
    pub open_statuses: Vec<crate::vault::trigger::Status>,
    /// How many triggers of one kind a scan makes.
    pub kind_limit: u32,
    /// How many triggers a morning brief delivers.
    pub brief_limit: usize,
    /// The days without evidence after which a confirmed rule is stale.
    pub stale_days: u32,
    /// The share of their words that two rules must have in common to be compared.
    #[schemars(range(min = 0.1, max = 1))]
    pub pair_overlap: f64,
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
