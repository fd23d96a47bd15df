//! Reading a host's transcript: who said what, and which feedback calls were made.
//!
//! [`read`] hands the JSON rows to the host's own module, which adds [`Entry`]s to a
//! [`Transcript`]. Hosts put much into a "user" message that the user never typed. Only what the
//! user did type is kept, as `typed` tells it. No tool result is, and no turn that was taken back.

mod claude;
mod codex;
mod copilot;
mod gemini;
mod typed;

use std::io::{self, BufRead, Read};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use serde::Serialize;
use serde_json::Value;

use crate::env::time::Timestamp;
use crate::text::{self, line};
pub use gemini::is_belied_by_log;
pub use typed::{opening_typed_by_user, typed_by_user};

/// A longer line is not parsed, and counts as a bad one.
pub const MAX_ROW_BYTES: usize = 16 * 1024 * 1024;
/// The most that is kept of all messages of one transcript, and of all its calls.
pub const MAX_TEXT_BYTES: usize = 6 * 1024 * 1024;
/// The most that is kept of one message, and of one argument of a call.
const MAX_MESSAGE_CHARS: usize = 500_000;
const MAX_ARGUMENT_CHARS: usize = 32_000;
/// What an entry or a call takes up beside its text.
const OVERHEAD_BYTES: usize = 400;
/// A shorter row is parsed, whatever it is.
const BULK_BYTES: usize = 4096;
const RESULT_TYPES: [&str; 5] = [
    r#""type":"tool_result""#,
    r#""type":"api-request-blob""#,
    r#""type":"function_call_output""#,
    r#""type":"custom_tool_call_output""#,
    r#""type":"tool.execution_complete""#,
];
/// How many entries back a call's result may look for its call.
const RECENT_ENTRIES: usize = 64;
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
    /// How many early messages were dropped, for [`MAX_TEXT_BYTES`].
    pub dropped: usize,
    entry_bytes: usize,
    tool_use_bytes: usize,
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
    /// Whether it is the reason that the user gave for refusing a call.
    pub is_refusal: bool,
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
    /// Whether the user refused it, or it failed.
    pub has_failed: bool,
    bytes: usize,
}

/// One line of a transcript.
struct Row {
    line: usize,
    value: Value,
}

impl Format {
    /// The format that one row shows, if it shows any.
    fn of(row: &Value) -> Option<Self> {
        match row["type"].as_str().unwrap_or_default() {
            "session_meta" | "response_item" | "event_msg" => Some(Self::Codex),
            "user" | "assistant" if row["message"].is_object() => Some(Self::Claude),
            "attachment" if row["attachment"].is_object() => Some(Self::Claude),
            "session.start" | "user.message" | "assistant.message" => Some(Self::Copilot),
            "user" | "gemini" if row["id"].is_string() && !row["content"].is_null() => {
                Some(Self::Gemini)
            }
            _ => (row["sessionId"].is_string() && row["projectHash"].is_string())
                .then_some(Self::Gemini),
        }
    }
}

/// Reads the transcript at `path` from `input`, one row at a time. The first row that shows a format
/// decides it, and without any this is no transcript. A row that does not parse goes to `bad_lines`,
/// and costs no other.
pub fn read(input: &mut dyn BufRead, path: &Path) -> io::Result<Option<(Format, Transcript)>> {
    let mut bad_lines = Vec::new();
    let mut failure = Ok(());
    let mut bytes = Vec::new();
    let lines = (1..).map_while(|line| {
        let has_row = read_row(input, &mut bytes).unwrap_or_else(|error| {
            failure = Err(error);
            false
        });
        let is_passed_over = bytes.trim_ascii().is_empty() || is_bulk(&bytes);
        has_row.then(|| (!is_passed_over).then(|| (line, parse(&bytes))))
    });
    let mut rows = lines.flatten().filter_map(|(line, value)| {
        bad_lines.extend(value.is_none().then_some(line));
        Some(Row { line, value: value? })
    });
    let first = rows.find_map(|row| Some((Format::of(&row.value)?, row)));
    let read = first.map(|(format, first)| {
        let rows = [first].into_iter().chain(rows);
        let transcript = match format {
            Format::Claude => claude::read(rows),
            Format::Codex => codex::read(rows),
            Format::Gemini => gemini::read(rows, path),
            Format::Copilot => copilot::read(rows, path),
        };
        (format, transcript)
    });
    failure
        .map(|()| read.map(|(format, transcript)| (format, Transcript { bad_lines, ..transcript })))
}

/// Reads the next line into `bytes`, or of a longer one just enough to refuse it. False at the end.
fn read_row(input: &mut dyn BufRead, bytes: &mut Vec<u8>) -> io::Result<bool> {
    bytes.clear();
    let length = input.take(MAX_ROW_BYTES as u64 + 1).read_until(b'\n', bytes)?;
    if length > MAX_ROW_BYTES && !bytes.ends_with(b"\n") {
        input.skip_until(b'\n')?;
    }
    Ok(length > 0)
}

/// Whether a row is the long result of a tool that was let run. Most of a transcript is, and we keep none.
fn is_bulk(row: &[u8]) -> bool {
    if row.len() < BULK_BYTES || !row.trim_ascii_end().ends_with(b"}") {
        return false;
    }
    let opening = String::from_utf8_lossy(&row[..BULK_BYTES / 4]);
    RESULT_TYPES.iter().any(|kind| opening.contains(kind)) && !opening.contains(claude::REFUSAL.0)
}

fn parse(row: &[u8]) -> Option<Value> {
    let row = str::from_utf8(row).ok().filter(|row| row.len() <= MAX_ROW_BYTES)?;
    serde_json::from_str(&text::without_lone_surrogates(row)).ok()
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
        let text = parts
            .map(|part| typed_by_user(&part[..part.floor_char_boundary(4 * MAX_MESSAGE_CHARS)]))
            .join("\n\n");
        (!text.trim().is_empty()).then(|| Self::User(line::shorten(text.trim(), MAX_MESSAGE_CHARS)))
    }

    fn by_agent<'t>(mut parts: impl Iterator<Item = &'t str>) -> Option<Self> {
        let text = parts.join("\n\n");
        (!text.trim().is_empty())
            .then(|| Self::Assistant(line::shorten(text.trim(), MAX_MESSAGE_CHARS)))
    }

    fn bytes(&self) -> usize {
        OVERHEAD_BYTES
            + match self {
                Self::User(text) | Self::Assistant(text) => text.len(),
                Self::Feedback { arguments, .. } => arguments.to_string().len(),
            }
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
        let Some(said) = said else { return };
        self.entry_bytes += said.bytes();
        self.entries.push(Entry { line: row.line, at, said, ordinal, is_refusal: false });
        if self.entry_bytes > MAX_TEXT_BYTES {
            self.make_room();
        }
    }

    /// Drops the agent's earliest messages, and if that is not enough, the user's.
    fn make_room(&mut self) {
        let count = self.entries.len();
        let mut bytes = self.entries.iter().map(|entry| entry.said.bytes()).sum::<usize>();
        for spares_the_user in [true, false] {
            self.entries.retain(|entry| {
                let is_spared = spares_the_user && !matches!(entry.said, Said::Assistant(_));
                let stays = is_spared || bytes <= MAX_TEXT_BYTES / 8 * 7;
                bytes -= if stays { 0 } else { entry.said.bytes() };
                stays
            });
        }
        self.entry_bytes = bytes;
        self.dropped += count - self.entries.len();
    }

    /// Adds what the user typed when they refused a call.
    fn push_refusal(&mut self, row: &Row, reason: Option<Said>) {
        self.push(row, reason);
        if let Some(entry) = self.entries.last_mut().filter(|entry| entry.line == row.line) {
            entry.is_refusal = true;
        }
    }

    fn note_failure(&mut self, call_id: &Value) {
        let mut recent = self.tool_uses.iter_mut().rev().take(RECENT_ENTRIES);
        if let Some(used) = recent.find(|used| *call_id == used.id) {
            used.has_failed = true;
        }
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

    fn push_tool_use(&mut self, row: &Row, tool: &str, id: &Value, mut arguments: Value) {
        text::each_string(&mut arguments, &|text| line::shorten(text, MAX_ARGUMENT_CHARS));
        let id = id
            .as_str()
            .map_or_else(|| format!("line-{}-{}", row.line, self.tool_uses.len()), str::to_owned);
        let at = row.value["timestamp"].as_str().and_then(|at| at.parse().ok());
        let bytes = OVERHEAD_BYTES + arguments.to_string().len();
        self.tool_use_bytes += bytes;
        self.tool_uses.push(ToolUse {
            id,
            at,
            tool: tool.to_owned(),
            arguments,
            has_failed: false,
            bytes,
        });
        if self.tool_use_bytes > MAX_TEXT_BYTES / 2 {
            let earliest = self.tool_uses.drain(..self.tool_uses.len().div_ceil(4));
            self.tool_use_bytes -= earliest.map(|used| used.bytes).sum::<usize>();
        }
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
        if self.entries.iter().rev().take(RECENT_ENTRIES).any(is_call) && is_denial(result) {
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
