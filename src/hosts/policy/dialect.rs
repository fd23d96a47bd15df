//! How a host words what it sends to a hook, and what it takes for an answer.
//!
//! A [`Dialect`] is one row of the `hosts` policy. The hook door reads each payload by its JSON
//! pointers, and fills in its templates to reply.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::check_templates;
use crate::policy::{Row, RowProblem};
use crate::text::words;

/// The variables that the template of a reply may use.
const VARIABLES: [&str; 2] = ["event", "text"];

/// The payloads and replies of one or more hosts' hooks. A host's row names it as its `dialect`.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Dialect {
    /// What the host calls each moment. A hook that is called at another says nothing.
    pub events: Events,
    /// Where in the payload each thing is, as JSON pointers.
    pub fields: Fields,
    /// The tools that write the file at `fields.paths`.
    pub writing_tools: Vec<String>,
    /// The tools that apply the patch at `fields.patch`.
    #[serde(default)]
    pub patch_tools: Vec<String>,
    /// The tools that run the line at `fields.command`.
    pub shell_tools: Vec<String>,
    /// The reply that shows `${text}` to the model. `${event}` is the moment's name.
    pub context: BTreeMap<String, Value>,
    /// The reply that denies a call, with `${text}` as the reason.
    pub deny: BTreeMap<String, Value>,
    /// The reply that has the user asked about a call. Without it, the call is denied.
    pub ask: Option<BTreeMap<String, Value>>,
    /// The reply that lets a call run without the user being asked.
    pub allow: Option<BTreeMap<String, Value>>,
    /// The host takes `context` along with a call that goes ahead.
    #[serde(default)]
    pub hears_before_tool: bool,
    /// The keys of a reply that show `${text}` to the user, if the host can.
    pub notice: Option<BTreeMap<String, Value>>,
    /// Whether those keys are a line of their own, ahead of the reply.
    #[serde(default)]
    pub notice_apart: bool,
    /// The signs that a session's start only continues one, as after a resume or a compaction.
    #[serde(default)]
    pub continued: Vec<Tell>,
    /// Of those, the signs of a compaction.
    #[serde(default)]
    pub compacted: Vec<Tell>,
    /// Of those, the signs that the conversation still holds what its start was sent.
    #[serde(default)]
    pub resumed: Vec<Tell>,
    /// The signs of an agent that is not given the host's instruction files.
    #[serde(default)]
    pub uninstructed: Vec<Tell>,
    /// The signs that another agent wrote the prompt.
    #[serde(default)]
    pub subagent: Vec<Tell>,
    /// The signs that a program, and no person, is running the host.
    #[serde(default)]
    pub headless: Vec<Tell>,
    /// The most characters of context that arrive whole.
    #[schemars(range(min = 1000))]
    pub context_chars: Option<usize>,
    /// The host takes no context in reply to a prompt.
    #[serde(default)]
    pub deaf_at_prompt: bool,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Events {
    pub session_start: String,
    pub subagent_start: Option<String>,
    /// The host is about to ask the user whether a tool may run.
    pub permission: Option<String>,
    pub prompt: String,
    pub before_tool: String,
    pub after_tool: String,
    /// The agent has finished its answer.
    pub turn_end: Option<String>,
    pub compaction: Option<String>,
    pub session_end: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fields {
    #[serde(default)]
    pub event: Vec<Pointer>,
    pub session: Vec<Pointer>,
    /// For a host whose `session_start` comes with every prompt: a flag that is true for the first.
    #[serde(default)]
    pub first_prompt: Vec<Pointer>,
    pub cwd: Vec<Pointer>,
    pub prompt: Vec<Pointer>,
    /// The agent's last answer, at the end of a turn.
    #[serde(default)]
    pub answer: Vec<Pointer>,
    /// The path of the session's transcript.
    #[serde(default)]
    pub transcript: Vec<Pointer>,
    pub tool: Vec<Pointer>,
    pub paths: Vec<Pointer>,
    #[serde(default)]
    pub patch: Vec<Pointer>,
    pub command: Vec<Pointer>,
    /// The folder that the command is run in.
    #[serde(default)]
    pub folder: Vec<Pointer>,
    /// What a writing tool puts in. A `*` is each item of a list.
    #[serde(default)]
    pub new_text: Vec<Pointer>,
    /// What that replaces. Without any, the new text is the whole file.
    #[serde(default)]
    pub old_text: Vec<Pointer>,
    /// All of a tool's arguments, which may come as a string of JSON.
    #[serde(default)]
    pub arguments: Vec<Pointer>,
}

/// A text by which a host tells something. It holds if the text is there, and starts as given.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tell {
    /// Where it is in the payload.
    pub field: Option<Pointer>,
    /// Or the environment variable that holds it.
    pub variable: Option<String>,
    /// Or where it is in the first row of the transcript.
    pub transcript: Option<Pointer>,
    /// The texts of which it starts with one. Without any, it may be any text.
    #[serde(default)]
    pub starts: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Pointer(#[schemars(regex(pattern = "^/"))] pub String);

impl Row for Dialect {
    const TABLE: &'static str = "dialects";

    fn problems(&self) -> Vec<RowProblem> {
        let mut faults = Vec::new();
        let optional = [("notice", &self.notice), ("ask", &self.ask)]
            .into_iter()
            .filter_map(|(field, reply)| Some((field, json!(reply.as_ref()?))));
        for (field, reply) in [("context", json!(self.context)), ("deny", json!(self.deny))]
            .into_iter()
            .chain(optional)
        {
            let path = vec![field.to_owned()];
            let unknown = |name: &str| {
                (!VARIABLES.contains(&name)).then(|| {
                    (format!("there is no variable `{name}` here"), words::suggest(name, VARIABLES))
                })
            };
            let found = check_templates(&path, &reply, &unknown);
            if found.is_empty() && !reply.to_string().contains("${text}") {
                faults.push(RowProblem {
                    path,
                    message: "this reply tells the agent nothing".to_owned(),
                    help: "put `${text}` in it".to_owned(),
                });
            }
            faults.extend(found);
        }
        faults
    }
}
