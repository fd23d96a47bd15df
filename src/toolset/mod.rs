//! The `tools` policy: which MCP tools an agent is offered, what answers for those that are gone,
//! and which notes it may write.

mod writing;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::VariantArray;

pub use writing::*;

use crate::context::Context;
use crate::context::policies::Overrides;
use crate::error::{Code, Error, Result};
use crate::policy::{DecisionSpec, ParamsSpec, Policy, Row, Spec, TableSpec};
use crate::text::{line, words};

pub static SPEC: Spec = Spec {
    name: "tools",
    about: "Which MCP tools an agent is offered, which commands it may run, and which notes it may write.",
    built_in: &[("tools.toml", include_str!("../../policies/tools.toml"))],
    params: ParamsSpec::of::<Params>(),
    settings: &[],
    tables: &[TableSpec::of::<Profile>(), TableSpec::of::<Removed>()],
    decisions: &[DecisionSpec::of::<NoteWrite>(), DecisionSpec::of::<SessionStep>()],
};

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::IntoStaticStr,
    strum::EnumString,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ToolName {
    BrainFeedback,
    BrainApplyEvidence,
    BrainNote,
    BrainContext,
    BrainPinnedContext,
    BrainQuery,
    BrainDream,
    BrainSearch,
    BrainSearchExpand,
    BrainFileContext,
    BrainBacklinks,
    BrainUnlinkedMentions,
    SecondBrainQuery,
    BrainCreateNote,
    BrainUpdateNote,
    BrainAppendNote,
    BrainWrites,
    BrainWriteSession,
    BrainScaffoldStub,
    BrainBrief,
    BrainAnalytics,
    SchemaInspect,
    BrainEventTrace,
    BrainAgentQuery,
    BrainAgentDiff,
    BrainTruth,
    BrainDecision,
    BrainSessionGrep,
    BrainSessionExpand,
    BrainContextReceipts,
    BrainGenerationReports,
    BrainTrigger,
    BrainMaintenance,
    BrainSkillProposals,
    BrainSkillRewriteStatus,
    ListSkills,
    GetSkill,
    BrainDoctor,
    PolicyExplain,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Params {
    /// The profile of a server that is given none by its flags.
    pub profile: String,
    /// The environment variables that hosts set in their agents' shells. With any of them, a
    /// command has an agent's rank and sight.
    pub agent_variables: Vec<String>,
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
}

impl Row for Profile {
    const TABLE: &'static str = "profiles";
}

/// A tool that is gone, by its name. It is not listed, and a call is told what to use instead.
#[derive(Debug, Deserialize, JsonSchema)]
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
        format!("{}{}", <&str>::from(self.tool), view.unwrap_or_default())
    }
}

impl Row for Removed {
    const TABLE: &'static str = "removed";
}

/// Only the machine may set this policy, so the server needs no vault to say what it offers.
pub fn load(context: &Context) -> Result<Policy> {
    context.policy(None, &SPEC)
}

/// The params. A broken override must not make an agent the operator, so the built-in ones then hold.
pub fn params_or_built_in(context: &Context) -> Result<Params> {
    Ok(load(context).or_else(|_| Overrides::default().load(&SPEC))?.params())
}

/// What one server offers.
#[derive(Debug)]
pub struct Offer {
    pub profile: String,
    pub server_name: Option<String>,
    pub tools: Vec<ToolName>,
    pub removed: Vec<(String, Removed)>,
}

impl Offer {
    /// `flag` is the profile that the server was started with, if any.
    pub fn of(context: &Context, flag: Option<&str>) -> Result<Self> {
        let policy = load(context)?;
        let profile = flag.map_or_else(|| policy.params::<Params>().profile, str::to_owned);
        let mut rows = policy.rows::<Profile>();
        let Some(found) = rows.iter().position(|(id, _)| words::same(id, &profile)) else {
            let error = Error::new(
                Code::Usage,
                format!("there is no tool profile `{}`", line::single(&profile)),
            );
            return Err(
                error.help(words::suggest(&profile, rows.iter().map(|(id, _)| id.as_str())))
            );
        };
        let (profile, Profile { server_name, tools }) = rows.swap_remove(found);
        let tools = tools.unwrap_or_else(|| ToolName::VARIANTS.to_vec());
        Ok(Self { profile, server_name, tools, removed: policy.rows() })
    }

    /// The tool called `name`, or why it cannot be called.
    pub fn find(&self, name: &str) -> Result<ToolName> {
        let (known, shown) = (name.parse().ok(), line::brief(name, 80));
        if let Some(tool) = known.filter(|tool| self.tools.contains(tool)) {
            return Ok(tool);
        }
        if let Some((_, removed)) = self.removed.iter().find(|(removed, _)| removed == name) {
            return Err(Error::invalid(format!("{shown} was removed"))
                .help(format!("call {}", removed.call())));
        }
        let help = match known {
            Some(_) => format!(
                "it is not in the `{}` profile; the user can start `o2b mcp --tool-profile full`",
                self.profile
            ),
            None => words::suggest(name, self.tools.iter().map(<&str>::from)),
        };
        Err(Error::new(Code::NotFound, format!("there is no tool `{shown}`")).help(help))
    }
}
