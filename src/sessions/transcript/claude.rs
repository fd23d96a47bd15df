//! Claude Code's transcripts, in `~/.claude/projects/`.
//!
//! A row is one message. Its content is either a string, or a list of blocks: text, tool calls and
//! tool results. Rows form a tree, and a rewind deletes nothing: the next prompt takes the parent of
//! the one that was dropped.

use std::collections::HashMap;

use serde_json::Value;

use super::{Row, Said, Transcript, texts};

/// How far back a rewind is still noticed, in a transcript of very many prompts.
const MAX_REWIND_LINES: usize = 20_000;
/// How the result of a call starts if the user has refused it, and what stands before their reason.
pub(super) const REFUSAL: (&str, &str) = ("The user doesn't want to proceed", "the user said:");

/// Reads the rows that the host has not made up itself.
pub(super) fn read(rows: impl Iterator<Item = Row>) -> Transcript {
    let mut transcript = Transcript::default();
    // By its parent, the id and the line of each prompt that still counts.
    let mut prompts: HashMap<String, (String, usize)> = HashMap::new();
    for row in rows {
        let value = &row.value;
        if ["isMeta", "isCompactSummary", "isApiErrorMessage"]
            .iter()
            .any(|flag| value[flag] == true)
        {
            continue;
        }
        let content = &value["message"]["content"];
        let blocks = content.as_array().map_or(&[][..], Vec::as_slice);
        let is_users = value["isSidechain"] != true && is_human(value);
        match value["type"].as_str() {
            Some("assistant") => {
                transcript.push(&row, Said::by_agent(texts(content)));
                for block in blocks.iter().filter(|block| block["type"] == "tool_use") {
                    transcript.push_call(&row, &block["name"], &block["id"], &block["input"]);
                }
            }
            // Text beside a tool's result is the host's, such as the body of a skill.
            Some("user") if blocks.iter().any(|block| block["type"] == "tool_result") => {
                for block in blocks {
                    transcript.drop_if_denied(&block["tool_use_id"], &block["content"]);
                    if block["is_error"] == true {
                        transcript.note_failure(&block["tool_use_id"]);
                    }
                }
                let reason = value["userFeedback"]
                    .as_str()
                    .or_else(|| blocks.iter().find_map(reason_for_refusal));
                transcript.push_refusal(
                    &row,
                    Said::by_user(reason.into_iter().filter(|_| value["isSidechain"] != true)),
                );
            }
            Some("user") if is_users => {
                let said = Said::by_user(texts(content));
                if let Some(parent) = value.get("parentUuid").filter(|_| said.is_some()) {
                    let id = value["uuid"].to_string();
                    let dropped =
                        prompts.get(&parent.to_string()).filter(|(other, _)| *other != id);
                    if let Some(&(_, from)) = dropped {
                        transcript.take_back_from(from);
                        prompts.retain(|_, (_, line)| *line < from);
                    }
                    prompts.entry(parent.to_string()).or_insert((id, row.line));
                    if prompts.len() > 2 * MAX_REWIND_LINES {
                        prompts.retain(|_, (_, line)| *line + MAX_REWIND_LINES > row.line);
                    }
                }
                transcript.push(&row, said);
            }
            Some("attachment") if is_users && is_queued_prompt(&value["attachment"]) => {
                transcript.push(&row, Said::by_user(texts(&value["attachment"]["prompt"])));
            }
            _ => {}
        }
        transcript.identify(&value["sessionId"], &value["cwd"]);
    }
    transcript
}

/// Earlier releases, and `claude -p`, give no origin.
fn is_human(value: &Value) -> bool {
    value["origin"]["kind"].as_str().is_none_or(|kind| kind == "human")
}

/// Whether it is a message that the user typed in the middle of a turn.
fn is_queued_prompt(attachment: &Value) -> bool {
    attachment["type"] == "queued_command"
        && attachment["commandMode"].as_str().is_none_or(|mode| mode == "prompt")
        && attachment["isMeta"] != true
        && is_human(attachment)
}

/// What the user typed when they refused a call, without the host's words around it.
fn reason_for_refusal(result: &Value) -> Option<&str> {
    let text = texts(&result["content"])
        .next()
        .filter(|text| result["is_error"] == true && text.starts_with(REFUSAL.0))?;
    text.split_once(REFUSAL.1)?.1.split("\n\nNote: The user's next message").next()
}
