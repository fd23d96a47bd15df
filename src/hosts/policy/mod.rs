//! The `hosts` policy as types: its params, its rows, and its two decisions.

mod decisions;
mod host;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use decisions::*;
pub use host::{Action, Edit, Host, SETTINGS};

use crate::policy::{DecisionSpec, ParamsSpec, Spec, TableSpec};

macro_rules! built_in {
    ($($name:literal),*) => {
        &[$((
            concat!("hosts/", $name, ".toml"),
            include_str!(concat!("../../../policies/hosts/", $name, ".toml")),
        )),*]
    };
}

pub static SPEC: Spec = Spec {
    name: "hosts",
    about: "Which agent hosts there are, and what install and protect write into their files.",
    built_in: built_in!(
        "common",
        "claude-code",
        "codex",
        "gemini-cli",
        "opencode",
        "copilot-cli",
        "documented"
    ),
    params: ParamsSpec::of::<Params>(),
    settings: &[],
    tables: &[TableSpec::of::<Host>()],
    decisions: &[DecisionSpec::of::<Detect>(), DecisionSpec::of::<Block>()],
};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Params {
    /// The name under which hosts know the MCP server.
    #[schemars(regex(pattern = "^[A-Za-z0-9-]+$"))]
    pub server_name: String,
    /// The tools that a host is told to run without asking.
    pub allowed_tools: Vec<String>,
    /// Variables that are written into the server's entry if they are set, since some hosts pass
    /// on nothing else.
    pub forwarded_env: Vec<String>,
    /// How long `install --check` waits for the server.
    #[schemars(range(min = 1, max = 120))]
    pub handshake_seconds: u64,
    /// The body of the usage block.
    pub usage: String,
}
