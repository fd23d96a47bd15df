//! The `decision-models` policy as types.
//!
//! Its tables hold the routes ([`Preset`]) and their known thresholds ([`Profile`]). Its decisions
//! say in which mode a use runs ([`EffectiveMode`]), whether a call is sent ([`CostGate`]), and
//! whether a threshold is stored ([`Fit`]). The doc comments of these types are published in the
//! schema.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::policy::{Decision, DecisionSpec, Effect, ParamsSpec, Row, Spec, TableSpec};

/// What the interpreter needs to load `policies/decision-models.yaml`.
pub static SPEC: Spec = Spec {
    name: "decision-models",
    about: "Which decision models there are, when one is obeyed, and what it may cost.",
    params: ParamsSpec::of::<Params>(),
    settings: &[],
    tables: &[TableSpec::of::<Preset>(), TableSpec::of::<Profile>()],
    decisions: &[
        DecisionSpec::of::<EffectiveMode>(),
        DecisionSpec::of::<CostGate>(),
        DecisionSpec::of::<Fit>(),
    ],
};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Params {
    /// Without this, nothing is sent.
    pub enabled: bool,
    /// The id of a preset.
    pub provider: String,
    /// Each a use and its mode, such as `rerank:shadow`.
    pub uses: Vec<String>,
    /// Whether a route whose probabilities are generated text may be enforced, once it is fitted.
    pub allow_uncalibrated: bool,
    /// The endings by which a model id names no fixed version. Such an id is refused.
    pub floating_versions: Vec<String>,
    /// The one deadline of a call, with its retry.
    #[schemars(range(min = 1, max = 600_000))]
    pub timeout_ms: u64,
    /// The same in a hook.
    #[schemars(range(min = 1, max = 9000))]
    pub hook_budget_ms: u64,
    /// What a day may cost. 0 is no limit.
    #[schemars(range(min = 0))]
    pub cost_gate_usd: f64,
    /// How many calls of unknown cost a day may have. 0 is no limit.
    pub daily_call_cap: usize,
    /// The most that a chat route may generate.
    #[schemars(range(min = 16))]
    pub max_output_tokens: u32,
    /// How many search results, or pairs of rules, one request holds.
    #[schemars(range(min = 1, max = 50))]
    pub candidates: usize,
    /// A note that is opened within this many minutes of a call is that call's outcome.
    pub outcome_minutes: u32,
    /// The share of wrong actions that a fit may allow, without `--target`.
    #[schemars(range(min = 0.001, max = 0.999))]
    pub fit_target: f64,
}

/// A route. Its id is what `decision_model_provider` takes, and the config may replace its endpoint, limit and prices.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Preset {
    pub adapter: Adapter,
    pub base_url: Option<String>,
    /// A pinned model id.
    pub model: Option<String>,
    /// The variable that holds the key. Without one, only a loopback server can be used.
    pub env_key: Option<String>,
    /// That variable for hosts with these endings, where none is named.
    #[serde(default)]
    pub env_key_for: BTreeMap<String, String>,
    /// The id of its thresholds. Without one, `decision_model_threshold_profile` may name it.
    pub profile: Option<String>,
    /// Whether its probabilities are measured, and not generated as text.
    #[serde(default)]
    pub calibrated: bool,
    #[schemars(range(min = 512))]
    pub max_state_tokens: usize,
    /// The most that the config may raise that to. Without it, no more.
    pub state_token_ceiling: Option<usize>,
    #[schemars(range(min = 0))]
    pub input_price_usd_per_mtok: Option<f64>,
    /// For a chat route.
    #[schemars(range(min = 0))]
    pub output_price_usd_per_mtok: Option<f64>,
    pub licence_note: Option<String>,
}

impl Row for Preset {
    const TABLE: &'static str = "presets";
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Adapter {
    /// `<base>/v1/systemone`.
    Systemone,
    /// `<base>/v1/evaluate`.
    VercelEvaluate,
    /// `<base>/chat/completions`.
    LlmEmulation,
    /// `<base>/model/<id>/converse`.
    Converse,
}

/// The thresholds that a family of models is known to meet. A use that it does not name is untuned.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    /// For each use, its thresholds by name.
    #[serde(default)]
    pub tuned: BTreeMap<String, BTreeMap<String, f64>>,
}

impl Row for Profile {
    const TABLE: &'static str = "profiles";
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
#[derive(
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
    strum::VariantArray
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Use {
    /// The order of search results.
    #[default]
    Rerank,
    /// Whether those results answer the query.
    Answerable,
    /// Which notes the hook shows with a prompt.
    RecallInject,
    /// Whether two rules that read alike are one.
    Dedup,
    /// Whether two rules contradict each other.
    Tension,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, JsonSchema, strum::Display, strum::EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Mode {
    #[default]
    Off,
    /// It is asked and recorded, and changes nothing.
    Shadow,
    /// Its answer is applied.
    Enforce,
}

/// The mode that a use really runs in.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct EffectiveMode {
    pub purpose: Use,
    pub requested: Mode,
    pub provider: String,
    pub calibrated: bool,
    /// Where its thresholds come from, if it has any.
    pub tuned_by: Option<Tuning>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Tuning {
    Profile,
    /// `thresholds set`, or a fit on another route.
    Set,
    /// `thresholds fit`, on this route's own shadow data.
    Fit,
}

impl Decision for EffectiveMode {
    const NAME: &'static str = "mode";
    const NOUN: &'static str = "use";
    type Outcome = Moded;

    fn effect(outcome: Moded) -> Effect {
        Effect::State(if outcome.error {
            "be a config error".to_owned()
        } else {
            format!("run as {}", outcome.mode)
        })
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Moded {
    /// It is never more than was requested.
    pub mode: Mode,
    /// Reports the rule's `why` as an error of the config.
    #[serde(default)]
    pub error: bool,
}

/// Whether one more call is sent today.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CostGate {
    pub today: Spending,
    /// What its input would cost, if that is known.
    pub estimate_usd: Option<f64>,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Spending {
    pub usd: f64,
    /// The calls that were sent, and whose cost is unknown.
    pub unpriced_calls: usize,
}

impl Decision for CostGate {
    const NAME: &'static str = "cost_gate";
    const NOUN: &'static str = "call";
    type Outcome = Permit;

    fn effect(outcome: Permit) -> Effect {
        Effect::State(if outcome.allow { "be sent" } else { "be held back" }.to_owned())
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Permit {
    pub allow: bool,
}

/// Whether a threshold is good enough to be stored, and so enforced.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Fit {
    pub purpose: Use,
    /// The one-sided 95% Clopper-Pearson bound on the share of its actions that are wrong.
    pub error_bound: f64,
    pub target: f64,
    /// The samples on which it acts, and is wrong.
    pub wrong: usize,
    /// The samples, at any threshold, on which acting would have been wrong.
    pub contrary: usize,
}

impl Decision for Fit {
    const NAME: &'static str = "fit";
    const NOUN: &'static str = "threshold";
    type Outcome = Permit;

    fn effect(outcome: Permit) -> Effect {
        Effect::State(if outcome.allow { "be stored" } else { "be refused" }.to_owned())
    }
}
