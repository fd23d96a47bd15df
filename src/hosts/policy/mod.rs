//! The `hosts` policy as types, and what lint checks in it beyond its schema.
//!
//! [`SPEC`] ties together the [`Params`], a table of `host` rows, a table of `dialect` rows for their
//! hooks, and the `decisions`. The doc comments on these types are the text of the policy's schema and
//! reference. Lint also checks the names and patterns that would switch a hook off if they were wrong,
//! and the `${…}` in each row.

mod decisions;
mod dialect;
mod host;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::policy::{
    DecisionSpec, Layer, Param, ParamsSpec, Policy, Problem, ProblemCode, RowProblem, Spec,
    TableSpec,
};
use crate::text::{template, words};
pub use decisions::*;
pub use dialect::{Dialect, Fields, Pointer, Tell};
pub use host::{Action, Edit, Host, Reading, SETTINGS, Trust};

/// What the `hosts` policy's files may hold.
pub static SPEC: Spec = Spec {
    name: "hosts",
    about: "Which agent hosts there are, what install and protect write into their files, and how their hooks speak.",
    params: ParamsSpec::of::<Params>().checked_by(problems),
    settings: &[],
    tables: &[TableSpec::of::<Host>(), TableSpec::of::<Dialect>()],
    decisions: &[
        DecisionSpec::of::<Detect>(),
        DecisionSpec::of::<Block>(),
        DecisionSpec::of::<Readiness>(),
        DecisionSpec::of::<Link>(),
        DecisionSpec::of::<Use>(),
    ],
};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Params {
    /// The name under which hosts know the MCP server.
    #[schemars(regex(pattern = "^[A-Za-z0-9-]+$"))]
    pub server_name: String,
    /// The profile of the `tools` policy that a host's server is started with, unless you have set `tools.profile`.
    pub profile: String,
    /// The tools that a host is told to run without asking.
    pub allowed_tools: Vec<String>,
    /// Variables that are written into the server's entry if they are set, since some hosts pass
    /// on nothing else.
    pub forwarded_env: Vec<String>,
    /// The shell that the commands of hooks are written for.
    pub hook_shell: Shell,
    /// How long a host may be at work without running a hook, before the doctor reports that.
    pub silent_seconds: f64,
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

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Shell {
    /// PowerShell on Windows, and POSIX elsewhere.
    Native,
    Posix,
    Powershell,
}

impl Shell {
    pub fn is_powershell(self) -> bool {
        self == Self::Powershell || (self == Self::Native && cfg!(windows))
    }
}

/// The problems with each `dialect`, `hook_host` and `rotating_folder` that an override sets.
pub fn problems(policy: &Policy) -> Vec<Problem> {
    let hosts = policy.rows::<Host>();
    let dialects = policy.rows::<Dialect>();
    let with_hooks =
        hosts.iter().filter(|(_, host)| host.dialect.is_some()).map(|(id, _)| id.as_str());
    let fields = policy.row_origins().flat_map(|row| row.fields());
    let overridden = policy
        .param_origins()
        .iter()
        .chain(fields)
        .filter(|param| param.place.source.layer != Layer::BuiltIn);
    let faults =
        overridden.filter_map(|param| match (param.name.as_str(), param.value.as_str()?) {
            ("dialect", name) => {
                unless_among(param, name, dialects.iter().map(|(id, _)| id.as_str()))
            }
            ("hook_host", name) => unless_among(param, name, with_hooks.clone()),
            ("rotating_folder", pattern) => regex_lite::Regex::new(pattern).err().map(|cause| {
                Problem::new(
                    ProblemCode::BadPattern,
                    &param.place,
                    cause.to_string(),
                    "write a regular expression",
                )
            }),
            _ => None,
        });
    faults.collect()
}

/// Given a variable's name, returns the message and the help if there is no such variable.
pub type Unknown<'a> = &'a dyn Fn(&str) -> Option<(String, String)>;

/// The malformed templates and unknown variables in every key and string of `value`, which stands
/// at `path` in its row.
pub fn check_templates(path: &[String], value: &Value, unknown: Unknown<'_>) -> Vec<RowProblem> {
    let inside =
        |step: String, value: &Value| check_templates(&[path, &[step]].concat(), value, unknown);
    match value {
        Value::String(text) => {
            let found = match template::names(text) {
                Ok(names) => names.into_iter().filter_map(unknown).collect_vec(),
                Err(cause) => vec![(cause, "write ${name} or ${name|filter}".to_owned())],
            };
            found
                .into_iter()
                .map(|(message, help)| RowProblem { path: path.to_vec(), message, help })
                .collect()
        }
        Value::Array(items) => items
            .iter()
            .enumerate()
            .flat_map(|(index, item)| inside(index.to_string(), item))
            .collect(),
        Value::Object(entries) => {
            let parts = entries.iter().flat_map(|(key, value)| {
                [inside(key.clone(), &key.as_str().into()), inside(key.clone(), value)]
            });
            parts.flatten().collect()
        }
        _ => Vec::new(),
    }
}

/// A problem at `param`, unless `name` is among the `known` ones.
fn unless_among<'a>(
    param: &Param,
    name: &str,
    known: impl Iterator<Item = &'a str> + Clone,
) -> Option<Problem> {
    known.clone().all(|known| known != name).then(|| {
        let message = format!("`{}` cannot be `{name}`", param.name);
        Problem::new(ProblemCode::BadRow, &param.place, message, words::suggest(name, known))
    })
}
