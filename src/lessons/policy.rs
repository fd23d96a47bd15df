//! The `lessons` policy as types.
//!
//! [`Qualify`] decides whether one rule is a lesson, and if not, why. [`Grading`] decides how the
//! block in one file stands against what a refresh would write.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::learning::policy::{RuleFacts, Tier};
use crate::policy::{Decision, DecisionSpec, Effect, ParamsSpec, Spec};

/// What the `lessons` policy's files may hold.
pub static SPEC: Spec = Spec {
    name: "lessons",
    about: "Which rules may stand in your agents' instruction files, once you approve them.",
    params: ParamsSpec::of::<Params>(),
    settings: &[],
    tables: &[],
    decisions: &[DecisionSpec::of::<Qualify>(), DecisionSpec::of::<Grading>()],
};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Params {
    /// The scopes whose rules may become lessons. `unscoped` stands for the rules without one.
    pub scopes: Vec<String>,
    /// The instruction files at the vault's root. Those that exist are the targets until a host is installed.
    pub vault_files: Vec<String>,
}

/// Whether a live rule is a lesson, and if not, the one reason. Whatever this says, a block holds
/// only text that has been approved for its file.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Qualify {
    pub preference: RuleFacts,
    /// What `learning.lesson` makes of its evidence.
    pub tier: Option<Tier>,
    /// What you last said of it.
    pub approval: Option<ApprovalFacts>,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ApprovalFacts {
    pub decision: Answer,
    /// Whether the rule's words and scope are still those that you were shown.
    pub same_text: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Answer {
    #[default]
    Approved,
    Denied,
}

impl Decision for Qualify {
    const NAME: &'static str = "qualify";
    const NOUN: &'static str = "preference";
    type Outcome = Qualification;

    fn effect(outcome: Qualification) -> Effect {
        Effect::State(
            outcome
                .blocked
                .map_or("be a lesson".to_owned(), |reason| format!("be blocked as {reason}")),
        )
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Qualification {
    /// The name of the reason. Without one, it is a lesson.
    pub blocked: Option<String>,
    /// The command or condition that would lift it, in which `${id}` is the rule's, `${scopes}` are the enabled ones and its own, and `${confidence}` is what it has of the high band's. Without one, the rule's `why`.
    #[schemars(regex(pattern = r"^([^$]|\$[^{]|\$\{(id|scopes|confidence)\})*$"))]
    pub lift: Option<String>,
}

/// How the block in one file stands against what a refresh would write.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Grading {
    pub block: BlockFacts,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct BlockFacts {
    pub present: bool,
    /// Whether it has a checksum, as every block does but the TypeScript o2b's.
    pub has_checksum: bool,
    /// Whether its words are those that the checksum is of.
    pub checksum_holds: bool,
    /// Its lines that are not lessons.
    pub other_lines: usize,
    /// Its lessons that a refresh would take out.
    pub surplus: usize,
    /// Whether its words are those that a refresh would write.
    pub same_text: bool,
}

impl Decision for Grading {
    const NAME: &'static str = "grade";
    const NOUN: &'static str = "block";
    type Outcome = Graded;

    fn effect(outcome: Graded) -> Effect {
        Effect::State(format!("be graded {}", outcome.grade))
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Graded {
    pub grade: Grade,
    /// Whether it is rewritten only with `--force`.
    #[serde(default)]
    pub edited: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Grade {
    Absent,
    StaleLessons,
    Drifted,
    Current,
}
