//! Reading a host's transcript: who said what, and which feedback calls were made.
//!
//! [`Format::read`] hands the JSON rows to the host's own module, which adds [`Entry`]s to a
//! [`Transcript`]. Hosts put much into a "user" message that the user never typed. Only what the
//! user did type is kept, as `typed` tells it. No tool result is, and no turn that was taken back.

mod claude;
mod codex;
mod copilot;
mod gemini;
mod typed;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use serde::Serialize;
use serde_json::Value;

use crate::env::time::Timestamp;
use crate::text;
pub use gemini::is_belied_by_log;
pub use typed::{opening_typed_by_user, typed_by_user};

/// A longer line is not parsed, and counts as a bad one.
pub const MAX_ROW_BYTES: usize = 16 * 1024 * 1024;
const FEEDBACK_TOOL: &str = "brain_feedback";

/// How hosts word the result of a call that the user did not let through.
static DENIED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("(?i)user (rejected|cancell?ed|denied|doesn't want)|(rejected|denied|aborted) by|permission.{0,80}denied|haven't granted")
        .expect("a tested pattern")
});

/// The host that wrote a transcript.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[derive(Serialize, strum::Display, strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Format {
    Claude,
    Codex,
    Gemini,
    Copilot,
}

/// One session, whichever host it came from.
#[derive(Debug, Default)]
pub struct Transcript {
    pub session_id: Option<String>,
    /// The folder that the session started in.
    pub cwd: Option<PathBuf>,
    /// The URL of that folder's remote, if the host has noted it.
    pub remote: Option<String>,
    pub entries: Vec<Entry>,
    /// The calls of every other tool.
    pub tool_uses: Vec<ToolUse>,
    /// The lines that are not JSON, as the last of a running session may be.
    pub bad_lines: Vec<usize>,
    /// Set if this file goes on from a point in another, whose later rows were taken back.
    pub rewind: Option<Rewind>,
}

/// When a session was taken back, and the first ordinal that no longer counts.
#[derive(Debug, Clone, Copy)]
pub struct Rewind {
    at: Option<Timestamp>,
    from_ordinal: u64,
}

/// One message or feedback call, with its line in the file.
#[derive(Debug)]
pub struct Entry {
    pub line: usize,
    pub at: Option<Timestamp>,
    pub said: Said,
    /// Its place in a session that spans files.
    ordinal: Option<u64>,
}

/// The words of the user or of the agent, or the agent's call of `brain_feedback`.
#[derive(Debug, Clone, PartialEq)]
pub enum Said {
    User(String),
    Assistant(String),
    Feedback { call_id: String, arguments: Value },
}

/// One call of a tool, as its host would have told a hook of it.
#[derive(Debug)]
pub struct ToolUse {
    pub id: String,
    pub at: Option<Timestamp>,
    pub tool: String,
    pub arguments: Value,
}

/// One line of a transcript.
struct Row {
    line: usize,
    value: Value,
}

impl Format {
    /// The format of the first row that shows one. `None` if `text` is no transcript.
    pub fn detect(text: &str) -> Option<Self> {
        let mut rows = text.lines().filter_map(parse);
        rows.find_map(|row| match row["type"].as_str().unwrap_or_default() {
            "session_meta" | "response_item" | "event_msg" => Some(Self::Codex),
            "user" | "assistant" if row["message"].is_object() => Some(Self::Claude),
            "attachment" if row["attachment"].is_object() => Some(Self::Claude),
            "session.start" | "user.message" => Some(Self::Copilot),
            _ => (row["sessionId"].is_string() && row["projectHash"].is_string())
                .then_some(Self::Gemini),
        })
    }

    /// Reads every row of `text`, which is the file at `path`. A row that does not parse goes to
    /// `bad_lines`, and costs no other.
    pub fn read(self, text: &str, path: &Path) -> Transcript {
        let mut bad_lines = Vec::new();
        let rows = (1..).zip(text.lines()).filter(|(_, row)| !row.trim().is_empty()).filter_map(
            |(line, row)| {
                let value = parse(row);
                bad_lines.extend(value.is_none().then_some(line));
                Some(Row { line, value: value? })
            },
        );
        let transcript = match self {
            Self::Claude => claude::read(rows),
            Self::Codex => codex::read(rows),
            Self::Gemini => gemini::read(rows, path),
            Self::Copilot => copilot::read(rows, path),
        };
        Transcript { bad_lines, ..transcript }
    }
}

fn parse(row: &str) -> Option<Value> {
    (row.len() <= MAX_ROW_BYTES)
        .then(|| serde_json::from_str(&text::without_lone_surrogates(row)).ok())?
}

/// The texts of a message's content, which is a string or a list of blocks.
fn texts(content: &Value) -> impl Iterator<Item = &str> {
    let blocks = content.as_array().map_or(std::slice::from_ref(content), Vec::as_slice);
    blocks
        .iter()
        .filter(|block| block["thought"] != true)
        .filter_map(|block| block.as_str().or(block["text"].as_str()))
}

impl Said {
    /// What the user typed of these parts of a prompt, if anything.
    fn by_user<'t>(parts: impl Iterator<Item = &'t str>) -> Option<Self> {
        let text = parts.map(typed_by_user).join("\n\n");
        (!text.trim().is_empty()).then(|| Self::User(text.trim().to_owned()))
    }

    fn by_agent<'t>(mut parts: impl Iterator<Item = &'t str>) -> Option<Self> {
        let text = parts.join("\n\n");
        (!text.trim().is_empty()).then(|| Self::Assistant(text.trim().to_owned()))
    }

    /// A call of `brain_feedback`, under any prefix that the host gives it, and no other. Its
    /// arguments may be a string of JSON.
    fn call(name: &Value, call_id: &Value, arguments: &Value) -> Option<Self> {
        let prefix = name.as_str()?.strip_suffix(FEEDBACK_TOOL)?;
        let parsed = arguments.as_str().and_then(|text| serde_json::from_str(text).ok());
        (!prefix.ends_with(char::is_alphanumeric)).then(|| Self::Feedback {
            call_id: call_id.as_str().unwrap_or_default().to_owned(),
            arguments: parsed.unwrap_or_else(|| arguments.clone()),
        })
    }
}

impl Transcript {
    /// Sets the session's id and folder. The first row that has them wins.
    fn identify(&mut self, session_id: &Value, cwd: &Value) {
        self.session_id = self.session_id.take().or(session_id.as_str().map(str::to_owned));
        self.cwd = self.cwd.take().or(cwd.as_str().map(PathBuf::from));
    }

    fn push(&mut self, row: &Row, said: Option<Said>) {
        let at = row.value["timestamp"].as_str().and_then(|at| at.parse().ok());
        let ordinal = row.value["ordinal"].as_u64();
        self.entries.extend(said.map(|said| Entry { line: row.line, at, said, ordinal }));
    }

    /// Adds a call of any tool.
    fn push_call(&mut self, row: &Row, name: &Value, id: &Value, arguments: &Value) {
        match Said::call(name, id, arguments) {
            Some(feedback) => self.push(row, Some(feedback)),
            None => {
                self.push_tool_use(row, name.as_str().unwrap_or_default(), id, arguments.clone())
            }
        }
    }

    fn push_tool_use(&mut self, row: &Row, tool: &str, id: &Value, arguments: Value) {
        let id = id
            .as_str()
            .map_or_else(|| format!("line-{}-{}", row.line, self.tool_uses.len()), str::to_owned);
        let at = row.value["timestamp"].as_str().and_then(|at| at.parse().ok());
        self.tool_uses.push(ToolUse { id, at, tool: tool.to_owned(), arguments });
    }

    /// Removes the entries from `line` on.
    fn take_back_from(&mut self, line: usize) {
        self.entries.retain(|entry| entry.line < line);
    }

    /// Removes a feedback call that the user has refused. Replaying it would overrule them.
    fn drop_call(&mut self, call_id: &Value) {
        self.entries.retain(
            |entry| !matches!(&entry.said, Said::Feedback { call_id: id, .. } if call_id == id),
        );
    }

    /// As [`Self::drop_call`], if `result` says that the user refused the call.
    fn drop_if_denied(&mut self, call_id: &Value, result: &Value) {
        let is_call = |entry: &Entry| matches!(&entry.said, Said::Feedback { call_id: id, .. } if call_id == id);
        if self.entries.iter().rev().any(is_call) && is_denial(result) {
            self.drop_call(call_id);
        }
    }

    /// Removes what `later`, another file of the same session, has taken back.
    pub fn heed(&mut self, later: Rewind) {
        if self.rewind.is_none_or(|own| own.at < later.at) {
            self.entries
                .retain(|entry| entry.ordinal.is_none_or(|ordinal| ordinal < later.from_ordinal));
        }
    }
}

fn is_denial(result: &Value) -> bool {
    let result = result.to_string();
    !result.contains("signal_id") && DENIED.is_match(&result)
}
