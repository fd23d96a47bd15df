//! The decisions of the `tools` policy: which notes an agent may write, and how a write session goes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::policy::{Act, Decision, Effect};

/// Whether a note may be written. Whatever this says, no write reaches `Brain/`, a dot-folder, an
/// ignored path, a private page, or anything outside the vault.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NoteWrite {
    pub note: NoteFacts,
    pub agent: String,
    pub way: Way,
}

/// Whether the write is one call, or goes through a write session.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Way {
    #[default]
    Direct,
    Session,
}

impl Decision for NoteWrite {
    const NAME: &'static str = "note_write";
    const NOUN: &'static str = "note";
    type Outcome = Act<Permission>;

    fn effect(outcome: Self::Outcome) -> Effect {
        match outcome.action {
            Permission::Allow => Effect::Nothing,
            Permission::Refuse => Effect::event("be closed to agents"),
        }
    }
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NoteFacts {
    /// Relative to the vault, in lower case.
    pub path: String,
    /// The last part of that.
    pub name: String,
    pub exists: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Permission {
    Allow,
    Refuse,
}

/// Where a request takes a write session. Whatever this says, no agent can `approve`.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SessionStep {
    pub verb: SessionVerb,
    pub session: SessionFacts,
    /// How many checks the submitted text fails.
    pub objections: usize,
}

impl Decision for SessionStep {
    const NAME: &'static str = "session_step";
    const NOUN: &'static str = "write session";
    type Outcome = SessionMove;

    fn effect(outcome: SessionMove) -> Effect {
        Effect::State(outcome.to.map_or("refuse that".to_owned(), |to| format!("move to {to}")))
    }
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SessionVerb {
    #[default]
    Submit,
    Approve,
    Abandon,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SessionFacts {
    pub status: SessionStatus,
    /// Its note, relative to the vault and in lower case.
    pub path: String,
    pub agent: String,
    /// How many texts it has been given, with the one that is submitted now.
    pub attempts: u32,
    /// How many it was opened to take.
    pub retry_cap: u32,
    /// Whether it was opened to wait for the user's approval.
    pub require_review: bool,
}

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum SessionStatus {
    #[default]
    NeedsLlmStep,
    NeedsCorrection,
    NeedsReview,
    Done,
    Failed,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SessionMove {
    /// Its new status, of which `done` writes the note. Without one, the request is refused.
    pub to: Option<SessionStatus>,
}
