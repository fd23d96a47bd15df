//! Claude Code's transcripts, in `~/.claude/projects/`.
//!
//! A row is one message. Its content is either a string, or a list of blocks: text, tool calls and
//! tool results.

use super::{Row, Transcript};

/// Adds what one row says to `transcript`. The rows that the host made up itself are skipped.
pub(super) fn add(transcript: &mut Transcript, row: &Row) {
    let value = &row.value;
    let is_generated =
        ["isMeta", "isCompactSummary", "isApiErrorMessage"].iter().any(|flag| value[flag] == true);
    if is_generated || !(value["type"] == "user" || value["type"] == "assistant") {
        return;
    }
    transcript.identify(&value["sessionId"], &value["cwd"]);
    transcript.is_delegated = value["isSidechain"] == true;

    let content = &value["message"]["content"];
    let blocks = content.as_array().map_or(&[][..], Vec::as_slice);
    // Text beside a tool's result is the host's, such as the body of a skill.
    if blocks.iter().all(|block| block["type"] != "tool_result") {
        let texts =
            blocks.iter().filter(|block| block["type"] == "text").map(|block| &block["text"]);
        transcript.add_message(
            row,
            &value["type"],
            texts.chain([content]).filter_map(|text| text.as_str()).collect(),
        );
    }
    for block in blocks {
        match block["type"].as_str() {
            Some("tool_use") if value["type"] == "assistant" => {
                transcript.add_call(row, &block["name"], &block["id"], block["input"].clone())
            }
            Some("tool_result") => {
                transcript.drop_if_denied(&block["tool_use_id"], &block["content"])
            }
            _ => {}
        }
    }
}
