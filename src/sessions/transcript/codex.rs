//! Codex's transcripts, which it calls rollouts, in `~/.codex/sessions/`.
//!
//! A `session_meta` row names the session. Each `response_item` row is a message, a tool call or a
//! tool result.

use serde_json::Value;

use super::{Row, Transcript};

/// Adds what one row says to `transcript`.
pub(super) fn add(transcript: &mut Transcript, row: &Row) {
    let item = &row.value["payload"];
    match (row.value["type"].as_str(), item["type"].as_str()) {
        (Some("session_meta"), _) => {
            transcript.identify(&item["id"], &item["cwd"]);
            transcript.is_delegated |= item["source"].get("subagent").is_some();
        }
        (Some("response_item"), Some("message")) => {
            transcript.add_message(row, &item["role"], texts(item))
        }
        (Some("response_item"), Some("function_call")) => {
            let arguments =
                item["arguments"].as_str().and_then(|text| serde_json::from_str(text).ok());
            transcript.add_call(
                row,
                &item["name"],
                &item["call_id"],
                arguments.unwrap_or_default(),
            );
        }
        (Some("response_item"), Some("function_call_output")) => {
            transcript.drop_if_denied(&item["call_id"], &item["output"])
        }
        _ => {}
    }
}

/// The parts of a message, without those that Codex added. Recent versions of Codex say where each
/// part came from. In earlier ones, the instruction files are known by their heading.
fn texts(message: &Value) -> Vec<&str> {
    let kinds = &message["internal_chat_message_metadata_passthrough"]["content_item_kinds"];
    let parts = message["content"].as_array().into_iter().flatten().enumerate();
    let own = parts.filter(|(index, _)| {
        message["role"] != "user"
            || kinds[index].as_str().is_none_or(|kind| kind.starts_with("user."))
    });
    own.filter_map(|(_, part)| part["text"].as_str())
        .filter(|text| !text.starts_with("# AGENTS.md instructions"))
        .collect()
}
