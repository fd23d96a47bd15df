//! A tool call, in terms that are the same for every host.
//!
//! A [`Dialect`] reads a [`Call`] out of what its host sends to a hook, or writes into a transcript.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::policy::{Dialect, Pointer};
use crate::brain::tools::ON_DEMAND;
use crate::text::patch;

/// What one tool call would do, as the agent has put it.
#[derive(Debug, Clone, Default, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Call {
    pub host: String,
    pub tool: String,
    /// The line that it would give to a shell. Empty for any other tool.
    pub command: String,
    /// The folder to run that line in, if it is not the session's.
    pub folder: Option<String>,
    pub edits: Vec<Edit>,
    /// The files that it names, also if it only reads them.
    pub named: Vec<String>,
}

/// One file that a file tool would write.
#[derive(Debug, Clone, Hash, Serialize, Deserialize)]
pub struct Edit {
    pub path: String,
    /// What it would put in.
    pub text: String,
    /// Whether that is all of the file, and so may repeat what is there.
    pub is_whole: bool,
}

impl Dialect {
    /// The tool call in the payload of a hook.
    pub fn call(&self, host: &str, payload: &Value) -> Option<Call> {
        let fields = &self.fields;
        let tool = texts(payload, &fields.tool).next()?;
        let is_among = |tools: &[String]| tools.iter().any(|name| name == tool);
        let first = |pointers| texts(payload, pointers).next().map(str::to_owned);
        let named = texts(payload, &fields.paths).map(str::to_owned).collect_vec();

        let mut edits = Vec::new();
        if is_among(&self.writing_tools) {
            let lines = |pointers| texts(payload, pointers).flat_map(str::lines);
            let text = patch::new_lines(lines(&fields.old_text), lines(&fields.new_text));
            let is_whole = lines(&fields.old_text).next().is_none();
            edits.extend(named.iter().map(|path| Edit {
                path: path.clone(),
                text: text.clone(),
                is_whole,
            }));
        }
        if is_among(&self.patch_tools) {
            let changes = texts(payload, &fields.patch).flat_map(patch::changes);
            edits.extend(changes.map(|change| Edit {
                text: change.new_text(),
                path: change.path,
                is_whole: false,
            }));
        }
        Some(Call {
            host: host.to_owned(),
            tool: self
                .behind_on_demand(payload)
                .map_or_else(|| tool.to_owned(), |inner| tool.replace(ON_DEMAND, inner)),
            command: first(&fields.command)
                .filter(|_| is_among(&self.shell_tools))
                .unwrap_or_default(),
            folder: first(&fields.folder),
            edits,
            named,
        })
    }

    /// The arguments of the call in `payload`, if it is one of our on-demand tool.
    pub fn on_demand_arguments<'p>(&self, payload: &'p Value) -> Option<&'p Value> {
        texts(payload, &self.fields.tool).next().filter(|tool| tool.ends_with(ON_DEMAND))?;
        self.fields.arguments.iter().find_map(|Pointer(pointer)| payload.pointer(pointer))
    }

    /// The tool that such a call runs. A guard rule knows the call by that tool's name.
    fn behind_on_demand<'p>(&self, payload: &'p Value) -> Option<&'p str> {
        let arguments = self.on_demand_arguments(payload)?;
        arguments["tool"].as_str().filter(|_| arguments["action"] != "describe")
    }

    /// `payload`, with the tool's arguments as an object even if they came as a string of JSON.
    pub fn unpacked(&self, mut payload: Value) -> Value {
        for Pointer(pointer) in &self.fields.arguments {
            if let Some(arguments) = payload.pointer_mut(pointer)
                && let Some(parsed @ Value::Object(_)) =
                    arguments.as_str().and_then(|text| serde_json::from_str(text).ok())
            {
                *arguments = parsed;
            }
        }
        payload
    }

    /// The call of `tool` with these arguments, as a transcript has it.
    pub fn call_with(&self, host: &str, tool: &str, arguments: Value) -> Option<Call> {
        let keys = [&self.fields.tool, &self.fields.arguments]
            .map(|pointers| Some(pointers.first()?.0[1..].to_owned()));
        let payload = keys.into_iter().flatten().zip([tool.into(), arguments]).collect();
        self.call(host, &self.unpacked(payload))
    }
}

/// The strings that `pointers` lead to in `payload`, without the empty ones. A `*` is each item of a list.
pub fn texts<'p>(payload: &'p Value, pointers: &[Pointer]) -> impl Iterator<Item = &'p str> {
    let values = pointers.iter().flat_map(|Pointer(pointer)| {
        let Some((list, inside)) = pointer.split_once("/*") else {
            return payload.pointer(pointer).into_iter().collect_vec();
        };
        let items = payload.pointer(list).and_then(Value::as_array).into_iter().flatten();
        items.filter_map(|item| item.pointer(inside)).collect()
    });
    values.filter_map(Value::as_str).filter(|text| !text.is_empty())
}
