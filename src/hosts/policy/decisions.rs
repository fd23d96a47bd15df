//! Whether a host is on this machine, and whether a block in a file is ours to change.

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
