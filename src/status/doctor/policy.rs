//! The `doctor` policy as types.
//!
//! Its one decision, [`Weigh`], is given what a check has observed: an [`Ailment`] and its
//! [`Condition`]. It answers with a [`Severity`], or with none to drop the observation.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::policy::{Decision, DecisionSpec, Effect, ParamsSpec, Spec};

/// What the `doctor` policy's files may hold.
pub static SPEC: Spec = Spec {
    name: "doctor",
    about: "Whether a finding of the doctor is an error, a warning, or not reported.",
    params: ParamsSpec::of::<Params>(),
    settings: &[],
    tables: &[],
    decisions: &[DecisionSpec::of::<Weigh>()],
};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Params {
    /// The codes of the findings that are not reported.
    pub ignored: Vec<Ailment>,
}

/// How grave one finding is.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Weigh {
    pub finding: FindingFacts,
}

impl Decision for Weigh {
    const NAME: &'static str = "weigh";
    const NOUN: &'static str = "finding";
    type Outcome = Weight;

    fn effect(outcome: Weight) -> Effect {
        let words = match outcome.severity {
            Some(Severity::Error) => "be an error",
            Some(Severity::Warning) => "be a warning",
            None => "go unreported",
        };
        Effect::State(words.to_owned())
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FindingFacts {
    pub code: Ailment,
    /// What the check saw of the thing.
    pub condition: Condition,
    /// The file, as the finding names it.
    pub path: Option<String>,
    pub message: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[derive(Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Ailment {
    #[default]
    Config,
    InvalidPolicy,
    Unreadable,
    ConflictCopy,
    NeedsOperator,
    LogChain,
    Index,
    Upkeep,
    DecisionModel,
    EmbeddingModel,
    HostDrift,
    HostSilent,
    BrokenLink,
    UsageBlock,
    LessonsBlock,
    RemovedToolReference,
    StoredSecret,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Condition {
    /// It cannot be read, loaded or run.
    Unusable,
    /// A server was started, and did not answer.
    Unreachable,
    /// A policy's test, or an instruction file's readiness check, fails.
    Failing,
    /// It is there, and not as expected.
    #[default]
    Amiss,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Weight {
    /// Without one, the finding is not reported.
    pub severity: Option<Severity>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    /// `o2b doctor` exits 1.
    Error,
    /// It exits 0, or 2 under `--strict`.
    Warning,
}
