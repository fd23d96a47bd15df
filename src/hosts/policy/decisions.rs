//! The questions that the `hosts` policy answers, each as its facts and its outcome.
//!
//! [`Detect`] asks whether a host is on this machine, and [`Block`] whether a usage block is ours
//! to change. [`Readiness`] grades an instruction file, [`Link`] asks whether to repoint a
//! link, and [`Use`] whether a host's sessions get what was installed.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::policy::{Act, Decision, Effect};

/// Whether a host counts as found, which is what `o2b setup` goes by.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Detect {
    pub host: HostFacts,
}

impl Decision for Detect {
    const NAME: &'static str = "detect";
    const NOUN: &'static str = "host";
    type Outcome = Detected;

    fn effect(outcome: Self::Outcome) -> Effect {
        Effect::State(if outcome.found { "be found" } else { "be passed over" }.to_owned())
    }
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct HostFacts {
    pub id: String,
    /// Those of its `programs` that are on the PATH.
    pub programs: Vec<String>,
    /// Those of its `signs` that exist.
    pub signs: Vec<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Detected {
    pub found: bool,
}

/// Whether the usage block in a file may be rewritten or removed.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Block {
    pub block: BlockFacts,
    /// `--force` was given.
    pub force: bool,
}

impl Decision for Block {
    const NAME: &'static str = "block";
    const NOUN: &'static str = "block";
    type Outcome = Act<BlockAction>;

    fn effect(outcome: Self::Outcome) -> Effect {
        match outcome.action {
            BlockAction::Write => Effect::Nothing,
            BlockAction::Refuse => Effect::event("be refused as edited by hand"),
        }
    }
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct BlockFacts {
    pub path: String,
    /// Of the words in the file's block.
    pub hash: String,
    /// Of the words of `params.usage`.
    pub usage_hash: String,
    /// Whether a lock has an entry for the file.
    pub locked: bool,
    /// The hash in that entry. The TypeScript o2b recorded none.
    pub locked_hash: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum BlockAction {
    Write,
    /// Stop the whole plan as `user-modified-block`.
    Refuse,
}

/// How `o2b doctor` grades an instruction file.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Readiness {
    /// Whether the host that would read the file is on this machine.
    pub host_found: bool,
    pub file: InstructionFile,
}

impl Decision for Readiness {
    const NAME: &'static str = "readiness";
    const NOUN: &'static str = "file";
    type Outcome = Graded;

    fn effect(outcome: Graded) -> Effect {
        Effect::State(format!("be graded {}", outcome.grade))
    }
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct InstructionFile {
    pub path: String,
    pub state: FileState,
    /// The words of its usage block. Empty without one.
    pub block: String,
    /// The files with a usage block that a host stops reading once this one exists, and that this one does not import.
    pub hides: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum FileState {
    #[default]
    Absent,
    Unreadable,
    /// Its markers are repeated, unpaired or reversed.
    Malformed,
    NoBlock,
    Block,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Graded {
    pub grade: Grade,
}

/// The gravest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Grade {
    Fail,
    Unknown,
    Pass,
    Skipped,
}

/// Whether one of the names `o2b`, `o2b-hook` and `vault-log` is pointed at the running o2b.
/// Whatever this says, a real file is never replaced.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Link {
    pub link: LinkFacts,
    /// `o2b install-cli` asks, and not the start of a session.
    pub asked: bool,
}

impl Decision for Link {
    const NAME: &'static str = "link";
    const NOUN: &'static str = "link";
    type Outcome = Act<LinkAction>;

    fn effect(outcome: Self::Outcome) -> Effect {
        match outcome.action {
            LinkAction::Point => Effect::event("be pointed at this o2b"),
            LinkAction::Leave => Effect::Nothing,
        }
    }
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LinkFacts {
    pub state: LinkState,
    /// Where it points, in full.
    pub target: String,
    /// Whether the version in that path is later than the one in the running program's.
    pub newer: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum LinkState {
    #[default]
    Missing,
    /// It leads to nothing.
    Dangling,
    /// It leads to another program.
    Elsewhere,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum LinkAction {
    Point,
    Leave,
}

/// Whether a host's sessions get their rules and run the guard, which is what `o2b doctor` goes by.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Use {
    /// Whether it has hooks, or a plugin that runs them.
    pub has_hooks: bool,
    /// For how many of our hooks it has a record of trust, and for how many none.
    pub trusted_hooks: usize,
    pub untrusted_hooks: usize,
    pub seconds_since: Ages,
}

impl Decision for Use {
    const NAME: &'static str = "use";
    const NOUN: &'static str = "host";
    type Outcome = Usage;

    fn effect(outcome: Usage) -> Effect {
        Effect::State(
            outcome.gap.map_or("have no gap".to_owned(), |gap| format!("have the gap {gap}")),
        )
    }
}

/// How long ago each thing last happened on this device. It is `()` for one that never has.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Ages {
    /// o2b wrote its server entry. It is `()` for a host that has o2b as a plugin of its own kind.
    pub install: Option<f64>,
    /// The file of the hooks that it must trust changed.
    pub hooks_changed: Option<f64>,
    /// It wrote to a transcript.
    pub transcript: Option<f64>,
    /// Its agent called one of our tools.
    pub tool_call: Option<f64>,
    /// A session was given its rules.
    pub rules: Option<f64>,
    /// It ran the hook at a session's start, a prompt or a turn's end.
    pub hook: Option<f64>,
    /// It ran the hook before a tool call.
    pub guard: Option<f64>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Usage {
    pub gap: Option<Gap>,
    /// What the user does about it. For a gap in `hooks`, the host's own `hooks_step` comes first.
    pub step: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Gap {
    /// Nothing is known to be wrong, and no session has shown that it works.
    Untried,
    /// It does not run our hooks, or not all. The doctor reports that.
    Hooks,
    /// Its agent works without the rules. The doctor reports that.
    Rules,
}
