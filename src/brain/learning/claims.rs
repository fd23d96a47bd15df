//! The decisions on where agents' claims disagree or meet.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::policy::{Decision, Effect};

/// Whether an earlier value of a fact contests its latest, or has merely been replaced by it.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Contest {
    pub same_source: bool,
    pub same_agent: bool,
    pub days_apart: f64,
}

impl Decision for Contest {
    const NAME: &'static str = "contest";
    const NOUN: &'static str = "claim";
    type Outcome = Holds;

    fn effect(outcome: Holds) -> Effect {
        Effect::State(if outcome.holds { "be contested" } else { "stand" }.to_owned())
    }
}

/// Whether the claims of the last `claim_collision_days` about one entity are a collision.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Collide {
    /// How many different ones made them.
    pub agents: usize,
    /// How many different ones they name.
    pub sources: usize,
}

impl Decision for Collide {
    const NAME: &'static str = "collide";
    const NOUN: &'static str = "subject";
    type Outcome = Holds;

    fn effect(outcome: Holds) -> Effect {
        Effect::State(if outcome.holds { "be a collision" } else { "be no collision" }.to_owned())
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Holds {
    pub holds: bool,
}
