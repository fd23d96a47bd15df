//! The `tools` policy as types: what an agent is offered, and what it may write.
//!
//! Its tables are the [`Profile`]s of MCP tools, and the [`Removed`] tools with what replaces each.
//! Its decisions are [`NoteWrite`], whether an agent may write a note, and [`SessionStep`], where a
//! request takes a write session.

use std::borrow::Cow;

use itertools::Itertools;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};

use super::{O2b, Wiring};
use crate::env::Context;
use crate::error::Result;
use crate::policy::{
    Act, Decision, DecisionSpec, Effect, Layer, ParamsSpec, Policy, Row, Spec, TableSpec,
};

/// The tool that describes and calls those that a profile does not list.
pub const ON_DEMAND: &str = "brain_tools";

/// The policy's params, tables and decisions.
pub static SPEC: Spec = Spec {
    name: "tools",
    about: "Which MCP tools an agent is offered, which commands it may run, and which notes it may write.",
    params: ParamsSpec::of::<Params>(),
    settings: &[],
    tables: &[TableSpec::of::<Profile>(), TableSpec::of::<Removed>()],
    decisions: &[DecisionSpec::of::<NoteWrite>(), DecisionSpec::of::<SessionStep>()],
};

/// The policy in force. Only the machine may set it, so the server needs no vault to say what it
/// offers.
pub fn load(context: &Context) -> Result<Policy> {
    context.policy(None, &SPEC)
}

/// Whether the operator has said which profile a server is to have.
pub fn is_profile_chosen(context: &Context) -> bool {
    let policy = context.machine_policy(&SPEC);
    policy
        .param_origins()
        .iter()
        .any(|param| param.name == "profile" && param.place.source.layer != Layer::BuiltIn)
}

/// The name of an MCP tool. Its schema lists them all, so lint catches a slip.
#[derive(Debug, Clone, Deserialize)]
pub struct ToolName(pub String);

impl JsonSchema for ToolName {
    fn schema_name() -> Cow<'static, str> {
        "ToolName".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let names = O2b::tools().iter().map(|tool| tool.name).collect_vec();
        schemars::json_schema!({ "type": "string", "enum": names })
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Params {
    /// The profile of a server that is given none by its flags.
    pub profile: String,
    /// The environment variables that hosts set in their agents' shells. With any of them, a
    /// command has an agent's rank and sight.
    pub agent_variables: Vec<String>,
    /// The environment variables in which a host gives the id of its session.
    pub session_variables: Vec<String>,
    /// The commands that an agent may run, each by its first words. It can never give consent.
    pub agent_commands: Vec<String>,
    /// How many of its latest note writes a device can undo.
    #[schemars(range(min = 1, max = 10000))]
    pub undoable_note_writes: usize,
    /// How long a write session stays open.
    #[schemars(range(min = 1, max = 365))]
    pub write_session_days: u32,
    /// How many texts it takes before it fails, unless it is opened with `retry_cap`.
    #[schemars(range(min = 1, max = 20))]
    pub write_session_attempts: u32,
    /// For how many calendar months a device keeps the receipts of its sessions' contexts.
    #[schemars(range(min = 1, max = 1200))]
    pub context_receipt_months: usize,
}

/// A set of tools. Its id is what `--tool-profile` takes.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    /// The name that the server gives itself.
    pub server_name: Option<String>,
    /// Without this, all of them.
    pub tools: Option<Vec<ToolName>>,
    /// It also has `brain_tools`, which describes and calls all the others.
    #[serde(default)]
    pub others_on_demand: bool,
}

impl Row for Profile {
    const TABLE: &'static str = "profiles";
}

/// A tool that is gone, by its name. It is not listed, and a call is told what to use instead.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Removed {
    /// The tool that replaces it.
    pub tool: ToolName,
    /// The `view` to give that tool.
    pub view: Option<String>,
}

impl Removed {
    /// The call that replaces it.
    pub fn call(&self) -> String {
        let view = self.view.as_ref().map(|view| format!(" with view: \"{view}\""));
        format!("{}{}", self.tool.0, view.unwrap_or_default())
    }
}

impl Row for Removed {
    const TABLE: &'static str = "removed";
}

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

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[derive(Serialize, Deserialize, JsonSchema, strum::Display)]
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
