//! The `guard` policy as types.
//!
//! [`ToolCall`] decides whether a call goes ahead, waits for a backup or is denied.
//! [`ProtectedWrite`] decides whether an agent's file tool may write one file.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::policy::{Act, Decision, DecisionSpec, Effect, ParamsSpec, Setting, Spec};

/// What the `guard` policy's files may hold.
pub static SPEC: Spec = Spec {
    name: "guard",
    about: "Whether an agent's tool call goes ahead, waits for a backup, or is denied.",
    params: ParamsSpec::of::<Params>(),
    // The one key that a vault may set here: it can only add a backup.
    settings: &[Setting {
        path: &["host_settings_backup"],
        param: "host_settings_backup",
        stock: None,
    }],
    tables: &[],
    decisions: &[DecisionSpec::of::<ToolCall>(), DecisionSpec::of::<ProtectedWrite>()],
};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Params {
    /// Whether Claude Code's settings are backed up before an agent writes to them.
    pub host_settings_backup: bool,
    /// How many backups of each file are kept.
    #[schemars(range(min = 1, max = 10000))]
    pub backups_kept: usize,
}

/// What becomes of one tool call. A call that writes several files is also asked about for each
/// of them, and one denial stops it.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ToolCall {
    pub tool: ToolFacts,
}

impl Decision for ToolCall {
    const NAME: &'static str = "tool_call";
    const NOUN: &'static str = "call";
    type Outcome = Act<Action>;

    fn effect(outcome: Self::Outcome) -> Effect {
        let words = match outcome.action {
            Action::Allow => "go ahead",
            Action::Backup => "wait for a backup",
            Action::Deny => "be denied",
        };
        Effect::State(words.to_owned())
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ToolFacts {
    /// The host's id, such as `codex`.
    pub host: String,
    /// As that host names the tool.
    pub name: String,
    /// The files that it would write, by their full paths, both as named and with links resolved. Empty for a tool that only reads.
    pub paths: Vec<String>,
    /// The line that it would give to a shell. Empty for any other tool.
    pub command: String,
    /// The folder that the agent works in.
    pub cwd: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    /// It is left to the host's own permissions.
    Allow,
    /// So it is, once each file has been copied. If that fails, it is denied.
    Backup,
    /// The agent is told the rule's `why`.
    Deny,
}

/// Whether a file tool may write a file, in a host that `o2b brain protect` guards by a hook.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ProtectedWrite {
    pub file: FileFacts,
}

impl Decision for ProtectedWrite {
    const NAME: &'static str = "protected_write";
    const NOUN: &'static str = "file";
    type Outcome = Act<Access>;

    fn effect(outcome: Self::Outcome) -> Effect {
        let words = match outcome.action {
            Access::Allow => "be open to agents",
            Access::Deny => "be closed to agents",
        };
        Effect::State(words.to_owned())
    }
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FileFacts {
    pub path: String,
    /// Its path in the vault. Empty if it is outside.
    pub in_vault: String,
    /// Which of o2b's own places on this machine it is, or lies in.
    pub place: Option<OwnPlace>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OwnPlace {
    Config,
    Profiles,
    Policies,
    State,
    Cache,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    Allow,
    Deny,
}
