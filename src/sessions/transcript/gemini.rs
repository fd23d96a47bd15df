//! Gemini CLI's transcripts, in `~/.gemini/tmp/<project>/chats/`.
//!
//! The file is a log of changes to one record: a header, messages that may be written again, and
//! rows that amend or rewind. It is replayed first, and what is left is read.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::typed::REFERENCED_FILES;
use super::{MAX_TEXT_BYTES, OVERHEAD_BYTES, Row, Said, Transcript, texts};
use crate::env::files;
use crate::text::line;

/// How the texts start that Gemini CLI itself sends as messages of the user.
const HOSTS_OPENINGS: [&str; 3] = [
    "Here is the user's editor context",
    "Here is a summary of changes in the user's editor context",
    "I ran the following shell command:",
];

/// Reads the rows of the file at `path`.
pub(super) fn read(rows: impl Iterator<Item = Row>, path: &Path) -> Transcript {
    let (header, messages) = replay(rows);
    let mut transcript = Transcript::default();
    transcript.identify(&header["sessionId"], &Value::Null);
    let root = read_beside(path, ".project_root");
    transcript.cwd = root.map(|root| PathBuf::from(root.trim()));

    let logged = logged_prompts(path, header["sessionId"].as_str().unwrap_or_default());
    let was_typed = |text: &&str| {
        (logged.is_empty() || logged.iter().any(|prompt| text.contains(prompt)))
            && !HOSTS_OPENINGS.iter().any(|opening| text.starts_with(opening))
    };
    let mut last_prompt = String::new();
    for row in &messages {
        let message = &row.value;
        let shown = message.get("displayContent").filter(|shown| !shown.is_null());
        let content = shown.unwrap_or(&message["content"]);
        if message["type"] == "user" && header["kind"] != "subagent" {
            let parts = texts(content).take_while(|text| !text.starts_with(REFERENCED_FILES));
            let Some(Said::User(prompt)) = Said::by_user(parts.filter(was_typed)) else { continue };
            // What a stop hook says is shown as the prompt before it.
            let is_sent = prompt.starts_with('/')
                || texts(&message["content"]).any(|text| text.contains(&prompt));
            if is_sent || prompt != last_prompt {
                last_prompt.clone_from(&prompt);
                transcript.push(row, Some(Said::User(prompt)));
            }
        } else if message["type"] == "gemini" {
            transcript.push(row, Said::by_agent(texts(content)));
            let calls = message["toolCalls"].as_array().into_iter().flatten();
            for call in
                calls.filter(|call| call["status"] != "cancelled" && header["kind"] != "subagent")
            {
                transcript.push_call(row, &call["name"], &call["id"], &call["args"]);
                transcript.drop_if_denied(&call["id"], &call["result"]);
            }
        }
    }
    transcript
}

/// Whether the log of the session at `path` shows that the user typed something else than `prompt`.
/// The words of a stop hook, and those that a command expands to, reach a hook as any prompt does.
pub fn is_belied_by_log(path: &Path, session: &str, prompt: &str) -> bool {
    logged_prompts(path, session).last().is_some_and(|typed| !prompt.contains(typed))
}

/// What the user typed in `session`. Only an interactive one is logged.
fn logged_prompts(path: &Path, session: &str) -> Vec<String> {
    let log = read_beside(path, "logs.json").unwrap_or_default();
    let entries: Vec<Value> = serde_json::from_str(&log).unwrap_or_default();
    let own = entries.iter().filter(|entry| entry["sessionId"] == session);
    own.filter_map(|entry| Some(entry["message"].as_str()?.trim().to_owned())).collect()
}

/// A file in the folder of the project that the transcript at `path` is of.
fn read_beside(path: &Path, name: &str) -> Option<String> {
    let mut folders = path.ancestors().skip(1).take(3);
    let project = folders.find(|folder| folder.join(".project_root").is_file())?;
    Some(files::read_lossy(&project.join(name), files::MAX_BYTES))
}

/// The header and the messages, as the last row leaves them. A message keeps the line on which it
/// first stood.
fn replay(rows: impl Iterator<Item = Row>) -> (Value, Vec<Row>) {
    let mut header = Value::Null;
    let mut messages: Vec<Row> = Vec::new();
    // A compression adds a summary and copies of the last messages, and then removes the originals.
    let mut is_compressing = false;
    let mut ids = HashSet::new();
    let mut bytes = 0;
    for Row { line, mut value } in rows {
        drop_results(&mut value);
        if is_compressing || starts_with(&value, "<state_snapshot>") {
            is_compressing = value["$patch"].is_null() && value["$set"]["messages"].is_null();
        } else if let Some(id) = value.get("$rewindTo") {
            messages.truncate(place(&messages, id).unwrap_or(0));
        } else if let Some(patch) = value.get("$patch") {
            apply(patch, &mut messages);
        } else if value["id"].is_string() {
            let is_new = ids.insert(value["id"].to_string());
            bytes += size(&value);
            match Some(&value["id"]).filter(|_| !is_new).and_then(|id| place(&messages, id)) {
                Some(index) => messages[index].value = value,
                None => messages.push(Row { line, value }),
            }
            if bytes > MAX_TEXT_BYTES * 2 {
                bytes = messages.iter().map(|message| size(&message.value)).sum();
                while bytes > MAX_TEXT_BYTES * 3 / 2 {
                    bytes -= messages
                        .drain(..messages.len().div_ceil(8))
                        .map(|message| size(&message.value))
                        .sum::<usize>();
                }
            }
        } else if value.is_object() {
            let changes = if value["$set"].is_object() { &mut value["$set"] } else { &mut value };
            if let Value::Array(all) = changes["messages"].take() {
                let line_of = |value: &Value| {
                    place(&messages, &value["id"]).map_or(line, |index| messages[index].line)
                };
                ids.extend(all.iter().map(|value| value["id"].to_string()));
                messages =
                    all.into_iter().map(|value| Row { line: line_of(&value), value }).collect();
            }
            amend(&mut header, changes);
        }
    }
    (header, messages)
}

/// Cuts what tools have returned down to what shows a refusal, since the messages are held until the end.
fn drop_results(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_results),
        Value::Object(keys) => {
            for (key, inner) in keys {
                if ["result", "resultDisplay", "functionResponse", "thoughts"]
                    .contains(&key.as_str())
                {
                    *inner = line::shorten(&inner.to_string(), 400).into();
                } else {
                    drop_results(inner);
                }
            }
        }
        _ => {}
    }
}

/// About what a message takes up once it is parsed.
fn size(message: &Value) -> usize {
    4 * OVERHEAD_BYTES + message.to_string().len()
}

/// Applies one `$patch`. A resume removes a prompt that has a hook's context in front, which the user
/// did not take back.
fn apply(patch: &Value, messages: &mut Vec<Row>) {
    for update in patch["updates"].as_array().into_iter().flatten().chain([patch]) {
        if let Some(index) = place(messages, &update["id"]) {
            amend(&mut messages[index].value, update);
        }
    }
    let removed = patch["removeIds"].as_array().map_or(&[][..], Vec::as_slice);
    messages.retain(|Row { value, .. }| {
        !removed.contains(&value["id"]) || starts_with(value, "<hook_context>")
    });
}

fn place(messages: &[Row], id: &Value) -> Option<usize> {
    messages.iter().rposition(|message| message.value["id"] == *id)
}

fn starts_with(message: &Value, opening: &str) -> bool {
    message["type"] == "user"
        && texts(&message["content"]).next().is_some_and(|text| text.starts_with(opening))
}

/// An update of a call has only its id and what is new.
fn amend(record: &mut Value, changes: &Value) {
    for (key, value) in changes.as_object().into_iter().flatten() {
        match (&mut record[key], value) {
            (Value::Array(calls), Value::Array(updates)) if key == "toolCalls" => {
                for update in updates {
                    match calls.iter_mut().find(|call| call["id"] == update["id"]) {
                        Some(call) if call.is_object() => amend(call, update),
                        _ => calls.push(update.clone()),
                    }
                }
            }
            (old, _) => *old = value.clone(),
        }
    }
}
