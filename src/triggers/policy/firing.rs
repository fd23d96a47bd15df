//! What fires: one decision for each kind of subject, all with the same outcome.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::brain::learning::PreferenceFacts;
use crate::policy::{Decision, Effect};
use crate::vault::trigger::Urgency;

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
    pub preference: PreferenceFacts,
    /// Days since it retired, if it has.
    pub retired_days: Option<f64>,
}

/// What two confirmed rules fire that hold in one place and scope, and share `pair_overlap` of their words.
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
