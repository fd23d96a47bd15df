//! The `skills` policy as types.
//!
//! A candidate faces two decisions. [`Dev`] compares it with the incumbent on the dev tasks, and
//! [`HeldOut`] checks a winner on tasks that it was not fitted to.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::env::Context;
use crate::error::Result;
use crate::policy::{Decision, DecisionSpec, Effect, ParamsSpec, Policy, Spec};

/// The params and the decisions of `policies/skills.toml`.
pub static SPEC: Spec = Spec {
    name: "skills",
    about: "How much evidence it takes to rewrite a skill.",
    params: ParamsSpec::of::<Params>(),
    settings: &[],
    tables: &[],
    decisions: &[DecisionSpec::of::<Dev>(), DecisionSpec::of::<HeldOut>()],
};

/// The policy, with its overrides.
pub(super) fn load(context: &Context) -> Result<Policy> {
    Ok(context.overrides(Some(&context.vault()?)).load(&SPEC)?)
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Params {
    /// The share of the dev tasks that a candidate's lead must exceed. A freeze records it.
    #[schemars(range(min = 0, max = 0.99))]
    pub required_margin: f64,
    /// The fewest dev tasks that a verdict may rest on. A freeze records it.
    #[schemars(range(min = 1, max = 1000))]
    pub min_dev_tasks: usize,
    /// How many held-out checks one frozen set allows.
    #[schemars(range(min = 1, max = 100))]
    pub heldout_looks: usize,
    /// With fewer tasks than this in all, a verdict comes with a warning.
    pub few_tasks: usize,
    /// How long the judge command may run.
    #[schemars(range(min = 1, max = 3600))]
    pub judge_seconds: u64,
}

/// What the two dev arms show, and whether the held-out check may follow.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Dev {
    pub skill: String,
    /// How many dev tasks there are.
    pub tasks: usize,
    pub baseline: ArmFacts,
    pub candidate: ArmFacts,
    pub frozen: Frozen,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ArmFacts {
    /// The tasks that have a transcript.
    pub covered: usize,
    pub passed: usize,
    /// The transcripts that report no step, tool, artifact or output.
    pub empty: usize,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Frozen {
    /// As the receipt has it.
    pub required_margin: f64,
    /// As the receipt has it.
    pub min_dev_tasks: usize,
    /// The held-out checks that this frozen set has had, counting one whose tasks were shown for another candidate.
    pub looks: usize,
}

impl Decision for Dev {
    const NAME: &'static str = "dev";
    const NOUN: &'static str = "candidate";
    type Outcome = Judged<DevVerdict>;

    fn effect(outcome: Self::Outcome) -> Effect {
        Effect::State(
            match outcome.verdict {
                DevVerdict::NotEnoughEvidence => "lack evidence",
                DevVerdict::Hold => "be held",
                DevVerdict::Spent => "be refused a held-out check",
                DevVerdict::Win => "go on to the held-out check",
            }
            .to_owned(),
        )
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Judged<V> {
    pub verdict: V,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DevVerdict {
    NotEnoughEvidence,
    Hold,
    /// The command is refused, and writes nothing.
    Spent,
    /// The held-out check follows.
    Win,
}

/// What the held-out check shows. It is asked only after a dev win, and on every held-out task.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct HeldOut {
    pub skill: String,
    pub tasks: usize,
    pub passed: usize,
}

impl Decision for HeldOut {
    const NAME: &'static str = "heldout";
    const NOUN: &'static str = "candidate";
    type Outcome = Judged<FinalVerdict>;

    fn effect(outcome: Self::Outcome) -> Effect {
        Effect::State(
            if outcome.verdict == FinalVerdict::Promote { "be promoted" } else { "be held" }
                .to_owned(),
        )
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FinalVerdict {
    Hold,
    /// It is staged for the operator.
    Promote,
}
