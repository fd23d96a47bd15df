//! Copilot CLI's transcripts, `~/.copilot/session-state/<id>/events.jsonl`.
//!
//! A row is one event. A subagent's prompt, and the reason that a stop hook gave, are `user.message`
//! events too.

use std::collections::HashMap;
use std::path::Path;

use serde_json::Value;

use super::{Row, Said, Transcript, texts};
use crate::env::files;
use crate::text::Format;

/// Reads the rows of the file at `path`.
pub(super) fn read(rows: impl Iterator<Item = Row>, path: &Path) -> Transcript {
    let mut transcript = Transcript::default();
    let mut lines = HashMap::new();
    let mut hooks_reason = Value::Null;
    for row in rows {
        let data = &row.value["data"];
        lines.extend(row.value["id"].as_str().map(|id| (id.to_owned(), row.line)));
        let is_users = row.value["agentId"].is_null()
            && data["source"].as_str().is_none_or(|source| source == "user");
        match row.value["type"].as_str().unwrap_or_default() {
            "session.start" => transcript.identify(&data["sessionId"], &data["context"]["cwd"]),
            "hook.end" if data["output"]["decision"] == "block" => {
                hooks_reason = data["output"]["reason"].clone()
            }
            "user.message" if is_users && data["content"] != hooks_reason => {
                transcript.push(&row, Said::by_user(texts(&data["content"])))
            }
            "assistant.message" => {
                transcript.push(&row, Said::by_agent(texts(&data["content"])));
                for call in data["toolRequests"].as_array().into_iter().flatten() {
                    transcript.push_call(
                        &row,
                        &call["name"],
                        &call["toolCallId"],
                        &call["arguments"],
                    );
                }
            }
            "permission.completed"
                if data["result"]["kind"]
                    .as_str()
                    .is_some_and(|kind| kind.starts_with("denied")) =>
            {
                transcript.drop_call(&data["toolCallId"]);
                transcript.note_failure(&data["toolCallId"]);
                transcript.push_refusal(&row, Said::by_user(texts(&data["result"]["feedback"])));
            }
            "tool.execution_complete" => {
                transcript.drop_if_denied(&data["toolCallId"], &data["error"]);
                if data["success"] == false {
                    transcript.note_failure(&data["toolCallId"]);
                }
            }
            _ => {
                let line = data["upToEventId"].as_str().and_then(|id| lines.get(id));
                line.into_iter().for_each(|line| transcript.take_back_from(*line));
            }
        }
    }
    let workspace = files::read_lossy(&path.with_file_name("workspace.yaml"), files::MAX_BYTES);
    let workspace = Format::Yaml.parse(&workspace).unwrap_or_default();
    let folder = path.parent().and_then(Path::file_name).map(|name| name.to_string_lossy());
    transcript.identify(workspace.get("id").unwrap_or(&folder.into()), &workspace["cwd"]);
    transcript
}
