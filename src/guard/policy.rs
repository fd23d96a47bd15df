//! The `guard` policy as types.
//!
//! [`ToolCall`] is the decision of the guard rules, and [`Matched`] says what follows when a rule's check
//! matches. [`Wanted`] picks the rules that should have one. [`ProtectedWrite`] decides whether an agent's
//! file tool may write one file.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::facts::Seen;
use super::shell::program::Program;
use crate::brain::check::Mode;
use crate::brain::team::TeamRule;
use crate::policy::{
    Act, Decision, DecisionSpec, Effect, ParamsSpec, Policy, Setting, Spec, TableSpec,
};
use crate::text::pattern::command::Command;
use crate::text::pattern::path::Anchors;

/// What the `guard` policy's files may hold.
pub static SPEC: Spec = Spec {
    name: "guard",
    about: "Whether an agent's tool call goes ahead, waits for a backup or for the user, or is stopped.",
    params: ParamsSpec::of::<Params>(),
    // The one key that a vault may set here: it can only add a backup.
    settings: &[Setting {
        path: &["host_settings_backup"],
        param: "host_settings_backup",
        stock: None,
    }],
    tables: &[TableSpec::of::<TeamRule>(), TableSpec::of::<Program>()],
    decisions: &[
        DecisionSpec::of::<ToolCall>(),
        DecisionSpec::of::<Matched>(),
        DecisionSpec::of::<Wanted>(),
        DecisionSpec::of::<ProtectedWrite>(),
    ],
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
/// of them, and the strictest answer holds.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ToolCall {
    pub tool: ToolFacts,
    /// How many checks that ask or deny hold here, by the user's approval or trust.
    pub approved_checks: usize,
}

impl Decision for ToolCall {
    const NAME: &'static str = "tool_call";
    const NOUN: &'static str = "call";
    type Outcome = Act<Action>;

    fn effect(outcome: Self::Outcome) -> Effect {
        outcome.action.effect()
    }

    fn fill_in(&mut self, policy: &Policy) {
        self.tool.fill_in(policy);
    }

    fn anchors(&self) -> Option<Anchors> {
        Some(self.tool.anchors())
    }
}

/// What follows when the check of a rule matches a call. In a test that gives no `check.mode`, the
/// rows of `tables.checks` are tried, or the one that `check.id` names.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Matched {
    pub check: CheckFacts,
    pub tool: ToolFacts,
}

impl Decision for Matched {
    const NAME: &'static str = "check";
    const NOUN: &'static str = "check";
    type Outcome = Act<Action>;

    fn effect(outcome: Self::Outcome) -> Effect {
        outcome.action.effect()
    }

    fn fill_in(&mut self, policy: &Policy) {
        self.tool.fill_in(policy);
        let seen = Seen::given(self.tool.clone());
        let rows = policy.rows::<TeamRule>().into_iter().filter(|_| self.check.mode.is_none());
        let matching = rows.filter(|(id, row)| {
            (self.check.id.is_empty() || *id == self.check.id)
                && seen.breach(&row.check, true).is_some()
        });
        if let Some((id, row)) = matching.max_by_key(|(_, row)| row.check.mode()) {
            self.check = CheckFacts { id, mode: Some(row.check.mode()), is_approved: true };
        }
    }

    fn anchors(&self) -> Option<Anchors> {
        Some(self.tool.anchors())
    }
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CheckFacts {
    /// That of its rule, or of its row.
    pub id: String,
    /// The mode that it asks for. Absent only in a test that no row matches.
    pub mode: Option<Mode>,
    /// Whether the operator has approved it on this machine, or trusted its file.
    pub is_approved: bool,
}

/// Whether a rule without a check is listed as wanting one.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Wanted {
    /// How often it was reported broken.
    pub violated: usize,
    /// How often the user had to say it again.
    pub restated: usize,
    pub applied: usize,
}

impl Decision for Wanted {
    const NAME: &'static str = "wants_check";
    const NOUN: &'static str = "preference";
    type Outcome = Act<WantedAction>;

    fn effect(outcome: Self::Outcome) -> Effect {
        match outcome.action {
            WantedAction::Suggest => Effect::event("be listed as wanting a check"),
            WantedAction::Leave => Effect::Nothing,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum WantedAction {
    Suggest,
    Leave,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ToolFacts {
    /// The host's id, such as `codex`.
    pub host: String,
    /// As that host names the tool.
    pub name: String,
    /// The files that it would write, by their full paths, both as named and with links resolved. They include those of a shell line, and what is in a folder that it moves or deletes.
    pub paths: Vec<String>,
    /// The line that it would give to a shell. Empty for any other tool.
    pub command: String,
    /// The folder that the agent works in.
    pub cwd: String,
    /// Each simple command that the line would run, for `runs`. A test gets them, and their paths, from `command`.
    pub commands: Vec<Command>,
    /// The lines that an edit, a patch or a redirection would add.
    pub new_text: String,
    /// The git branch that is checked out. Empty if none is.
    pub branch: String,
    /// The top of the repository that `cwd` is in, or else `cwd`.
    pub root: String,
    /// The tops of any other repositories that it would write in, such as a submodule.
    pub other_roots: Vec<String>,
    /// The user's home folder.
    pub home: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    /// It is left to the host's own permissions.
    Allow,
    /// So it is, once each file has been copied. If that fails, it is denied.
    Backup,
    /// So it is, and the match is recorded.
    Observe,
    /// It is stopped with the reason. The same call again, in that session, goes through.
    Remind,
    /// The user is asked. Where the host cannot ask, it is denied, and the agent is told to ask.
    Ask,
    /// The agent is told the reason.
    Deny,
}

impl Action {
    /// `None` if it has nothing against the call.
    pub fn mode(self) -> Option<Mode> {
        match self {
            Self::Allow | Self::Backup => None,
            Self::Observe => Some(Mode::Observe),
            Self::Remind => Some(Mode::Remind),
            Self::Ask => Some(Mode::Ask),
            Self::Deny => Some(Mode::Deny),
        }
    }

    fn effect(self) -> Effect {
        let words = match self {
            Self::Allow => "go ahead",
            Self::Backup => "wait for a backup",
            Self::Observe => "be recorded",
            Self::Remind => "be stopped once",
            Self::Ask => "wait for the user",
            Self::Deny => "be denied",
        };
        Effect::State(words.to_owned())
    }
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
