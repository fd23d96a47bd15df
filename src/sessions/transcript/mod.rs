//! Reading a host's transcript: who said what, and which feedback calls were made.
//!
//! [`Format::read`] hands each JSON row to `claude` or `codex`, which add [`Entry`]s to a
//! [`Transcript`]. Hosts put much into a "user" message that the user never typed. Only what the
//! user did type is kept, and no tool result is.

mod claude;
mod codex;

use std::path::PathBuf;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use serde::Serialize;
use serde_json::Value;

use crate::env::time::Timestamp;
use crate::text;

/// A longer line is not parsed, and counts as a bad one.
pub const MAX_ROW_BYTES: usize = 16 * 1024 * 1024;

/// How hosts word the result of a call that the user did not let through.
static DENIED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("(?i)user (rejected|cancell?ed|denied|doesn't want)|(rejected|denied|aborted) by|permission.{0,80}denied|haven't granted")
        .expect("a tested pattern")
});

/// The opening of an element that hosts add to a user's words, at the start of a line.
static WRAPPER: LazyLock<Regex> = LazyLock::new(|| {
    let names = "system-reminder|(?:local-)?command-[a-z]+|bash-[a-z]+|ide_[a-z_]+|task-notification|[a-z_-]+-hook";
    Regex::new(&format!(r"(?m)^[ \t]*<({names})>")).expect("a tested pattern")
});
/// A part of a message that is one element, such as `<environment_context>`, or a host's own remark.
static INJECTED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s)\A\s*(?:<[a-z]+(?:[-_][a-z]+)+[^>\n]*>\n.*</[a-z]+(?:[-_][a-z]+)+>|\[Request interrupted by user[^\]]*\])\s*\z")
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
}

/// One session, whichever host it came from.
#[derive(Debug, Default)]
pub struct Transcript {
    pub session_id: Option<String>,
    /// The folder that the session started in.
    pub cwd: Option<PathBuf>,
    pub entries: Vec<Entry>,
    /// The lines that are not JSON, as the last of a running session may be.
    pub bad_lines: Vec<usize>,
    /// Whether another agent, not the user, wrote the prompts.
    is_delegated: bool,
}

/// One message or feedback call, with its line in the file.
#[derive(Debug)]
pub struct Entry {
    pub line: usize,
    pub at: Option<Timestamp>,
    pub said: Said,
}

/// The words of the user or of the agent, or the agent's call of `brain_feedback`.
#[derive(Debug)]
pub enum Said {
    User(String),
    Assistant(String),
    Feedback { call_id: String, arguments: Value },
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
        rows.find_map(|row| match row["type"].as_str()? {
            "session_meta" | "response_item" => Some(Self::Codex),
            "user" | "assistant" if row["message"].is_object() => Some(Self::Claude),
            _ => None,
        })
    }

    /// Reads every row. One that does not parse goes to `bad_lines`, and costs no other.
    pub fn read(self, text: &str) -> Transcript {
        let mut transcript = Transcript::default();
        for (line, row) in (1..).zip(text.lines()).filter(|(_, row)| !row.trim().is_empty()) {
            match (parse(row), self) {
                (Some(value), Self::Claude) => claude::add(&mut transcript, &Row { line, value }),
                (Some(value), Self::Codex) => codex::add(&mut transcript, &Row { line, value }),
                (None, _) => transcript.bad_lines.push(line),
            }
        }
        transcript
    }
}

fn parse(row: &str) -> Option<Value> {
    (row.len() <= MAX_ROW_BYTES)
        .then(|| serde_json::from_str(&text::without_lone_surrogates(row)).ok())?
}

impl Transcript {
    /// Sets the session's id and folder. The first row that has them wins.
    fn identify(&mut self, session_id: &Value, cwd: &Value) {
        self.session_id = self.session_id.take().or(session_id.as_str().map(str::to_owned));
        self.cwd = self.cwd.take().or(cwd.as_str().map(PathBuf::from));
    }

    fn push(&mut self, row: &Row, said: Said) {
        let at = row.value["timestamp"].as_str().and_then(|at| at.parse().ok());
        self.entries.push(Entry { line: row.line, at, said });
    }

    fn add_message(&mut self, row: &Row, role: &Value, parts: Vec<&str>) {
        let (text, said): (_, fn(String) -> Said) = match role.as_str() {
            Some("user") if !self.is_delegated => {
                (parts.into_iter().map(typed_by_user).join("\n\n"), Said::User)
            }
            Some("assistant") => (parts.join("\n\n"), Said::Assistant),
            _ => return,
        };
        if !text.trim().is_empty() {
            self.push(row, said(text.trim().to_owned()));
        }
    }

    /// Keeps a call of `brain_feedback`, under any prefix that the host gives it, and no other.
    fn add_call(&mut self, row: &Row, name: &Value, call_id: &Value, arguments: Value) {
        let tool = name.as_str().and_then(|name| name.rsplit("__").next()?.rsplit('.').next());
        if tool == Some("brain_feedback") {
            self.push(
                row,
                Said::Feedback {
                    call_id: call_id.as_str().unwrap_or_default().to_owned(),
                    arguments,
                },
            );
        }
    }

    /// Removes a feedback call if `result` says that the user refused it. Replaying it would
    /// overrule them.
    fn drop_if_denied(&mut self, call_id: &Value, result: &Value) {
        let is_call = |entry: &Entry| matches!(&entry.said, Said::Feedback { call_id: id, .. } if call_id == id);
        if let Some(index) = self.entries.iter().rposition(is_call) {
            let result = result.to_string();
            if !result.contains("signal_id") && DENIED.is_match(&result) {
                self.entries.remove(index);
            }
        }
    }
}

/// `text` without the elements that a host has wrapped its own additions in.
pub fn typed_by_user(mut text: &str) -> String {
    let mut kept = String::new();
    while let Some(opening) = WRAPPER.captures(text) {
        let start = opening.get_match().start();
        let closing = format!("</{}>", &opening[1]);
        kept.push_str(&text[..start]);
        text = text[start..].split_once(&closing).map_or("", |(_, rest)| rest);
    }
    kept.push_str(text);
    if INJECTED.is_match(&kept) { String::new() } else { kept }
}

/// `prompt` from where the user's own words start, after the context that an editor has put in
/// front. A file that is quoted in that context may imitate its end, so the last such end counts.
pub fn opening_typed_by_user(prompt: &str) -> &str {
    let prompt = prompt.trim_start();
    let behind = if prompt.starts_with("<ide_") {
        prompt.rsplit_once("</ide_").and_then(|(_, rest)| rest.split_once('>'))
    } else if prompt.starts_with("# Context from my IDE setup:") {
        prompt.rsplit_once("## My request for Codex:")
    } else {
        return prompt;
    };
    behind.map_or("", |(_, typed)| typed)
}
