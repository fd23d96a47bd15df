//! The `hosts` policy as types.
//!
//! [`SPEC`] ties them together: the [`Params`], a table of `host` rows, a table of `dialect` rows
//! for their hooks, and the `decisions`. `lint` has the checks that a schema cannot make. The doc
//! comments on these types are the text of the policy's schema and reference.

mod decisions;
mod dialect;
mod host;
mod lint;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::policy::{DecisionSpec, ParamsSpec, Spec, TableSpec};
pub use decisions::*;
pub use dialect::{Dialect, Fields, Pointer, Tell};
pub use host::{Action, Edit, Host, SETTINGS};

/// What the `hosts` policy's files may hold.
pub static SPEC: Spec = Spec {
    name: "hosts",
    about: "Which agent hosts there are, what install and protect write into their files, and how their hooks speak.",
    params: ParamsSpec::of::<Params>().checked_by(lint::faults),
    settings: &[],
    tables: &[TableSpec::of::<Host>(), TableSpec::of::<Dialect>()],
    decisions: &[
        DecisionSpec::of::<Detect>(),
        DecisionSpec::of::<Block>(),
        DecisionSpec::of::<Readiness>(),
        DecisionSpec::of::<Link>(),
    ],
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
    /// A regular expression for a folder that an update deletes. No host's file may name one.
    pub rotating_folder: String,
    /// The folders of a vault that hosts load skills from.
    pub skill_folders: Vec<String>,
    /// The host that a hook takes its caller for, without `--host`.
    pub hook_host: String,
    /// What an agent is told after its first write of a session. If empty, nothing.
    pub reminder: String,
    /// Whether each prompt is answered with the notes that match it.
    pub recall_inject: bool,
    /// How long that search may take.
    #[schemars(range(min = 1, max = 9000))]
    pub recall_milliseconds: u64,
}
