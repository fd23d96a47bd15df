//! Where a rule stands, and how it came to retire.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::time::Timestamp;

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    /// On trial: shown to agents, and not yet applied.
    #[default]
    Unconfirmed,
    /// In force.
    Confirmed,
    /// Still shown, but violated as often as it is applied.
    Quarantine,
    /// It went unused through its trial. It is not shown until it is said again.
    Resting,
    /// No longer shown.
    Retired,
}

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Band {
    #[default]
    Low,
    Medium,
    High,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Trend {
    New,
    Strengthening,
    Stable,
    Weakening,
    Stale,
}

/// The reasons that the TypeScript o2b accepts in a retired record.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum RetiredReason {
    #[default]
    ExpiredUnconfirmed,
    StaleNoEvidence,
    Rebutted,
    QuarantineViolated,
    SupersededByContext,
    UserRejected,
    MergedInto,
}

/// What a dream works out about a preference from its evidence.
#[derive(Debug, Clone, PartialEq)]
pub struct Standing {
    pub status: Status,
    pub confirmed_at: Option<Timestamp>,
    pub applied: u32,
    pub violated: u32,
    pub restated: u32,
    pub last_evidence_at: Option<Timestamp>,
    pub band: Band,
    pub confidence: f64,
}

#[derive(Debug, Clone)]
pub struct Retirement {
    pub reason: RetiredReason,
    pub at: Timestamp,
    /// A link to the log that tells of it.
    pub by: String,
    pub superseded_by: Option<String>,
    pub user_reason: Option<String>,
}
