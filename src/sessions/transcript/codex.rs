//! Codex's transcripts, which it calls rollouts, in `~/.codex/sessions/`.
//!
//! A `session_meta` row names the session. A `response_item` row is what the model was sent or said,
//! which includes much that Codex wrote itself. An `item_completed` event is what really happened.
//! Earlier releases wrote only the former, and code mode only the latter, so both are read, and the
//! events have the last word.

use std::collections::HashSet;

use itertools::Itertools;
use serde_json::{Value, json};

use super::{Rewind, Row, Said, Transcript, is_denial, texts};
use crate::text::line;

/// A transcript while it is read.
#[derive(Default)]
struct Reader {
    transcript: Transcript,
    /// Whether another agent, not the user, wrote the prompts.
    is_delegated: bool,
    /// The lines of the entries that have no event, or no `response_item`, so far.
    without_event: HashSet<usize>,
    without_item: HashSet<usize>,
    first_prompt_event: Option<usize>,
    /// The ids of the commands and patches so far, which an item and an event may both tell of.
    calls: HashSet<String>,
}

/// Reads the rows of one file.
pub(super) fn read(rows: impl Iterator<Item = Row>) -> Transcript {
    let mut reader = Reader::default();
    rows.for_each(|row| reader.add(&row));
    reader.drop_unconfirmed();
    reader.transcript
}

impl Reader {
    fn add(&mut self, row: &Row) {
        let payload = &row.value["payload"];
        let item = &payload["item"];
        let kind =
            if payload["type"] == "item_completed" { &item["type"] } else { &payload["type"] };
        self.add_tool_use(row, if item.is_object() { item } else { payload });
        match (row.value["type"].as_str().unwrap_or_default(), kind.as_str().unwrap_or_default()) {
            ("session_meta", _) if self.transcript.session_id.is_none() => self.open(row),
            ("response_item", "message") if payload["role"] == "user" => {
                self.add_item(row, Said::by_user(own_parts(payload)))
            }
            ("response_item", "message") if payload["role"] == "assistant" => {
                self.add_item(row, Said::by_agent(texts(&payload["content"])))
            }
            ("response_item", "function_call") => self.add_item(
                row,
                Said::call(&payload["name"], &payload["call_id"], &payload["arguments"]),
            ),
            ("response_item", "function_call_output") => {
                self.transcript.drop_if_denied(&payload["call_id"], &payload["output"])
            }
            ("event_msg", "UserMessage") => {
                self.add_event(row, Said::by_user(texts(&item["content"])));
                self.first_prompt_event.get_or_insert(row.line);
            }
            ("event_msg", "AgentMessage") => {
                self.add_event(row, Said::by_agent(texts(&item["content"])))
            }
            ("event_msg", "McpToolCall") => {
                let call = Said::call(&item["tool"], &item["id"], &item["arguments"]);
                if item["status"] == "declined"
                    || is_denial(&item["error"])
                    || is_denial(&item["result"])
                {
                    let twin = call.and_then(|call| self.twin(&self.without_event, &call));
                    self.transcript.entries.retain(|entry| Some(entry.line) != twin);
                } else {
                    self.add_event(row, call);
                }
            }
            // The summary comes just before, as a message of the agent.
            ("compacted", _) if self.first_prompt_event.is_some() => {
                self.transcript.entries.pop_if(|entry| {
                    self.without_event.contains(&entry.line)
                        && matches!(entry.said, Said::Assistant(_))
                });
            }
            ("event_msg", "thread_rolled_back") => {
                self.drop_unconfirmed();
                let prompts = self
                    .transcript
                    .entries
                    .iter()
                    .rev()
                    .filter(|entry| matches!(entry.said, Said::User(_)));
                let first = prompts
                    .take(payload["num_turns"].as_u64().unwrap_or(0) as usize)
                    .last()
                    .map(|entry| entry.line);
                first.into_iter().for_each(|line| self.transcript.take_back_from(line));
            }
            _ => {}
        }
    }

    /// Adds a command or a patch, under the name by which Codex tells its hooks of one, or any other call as it is.
    fn add_tool_use(&mut self, row: &Row, item: &Value) {
        let parsed =
            item["arguments"].as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
        let arguments = parsed.as_ref().unwrap_or(item);
        let (tool, text) =
            match (item["type"].as_str(), arguments.get("cmd").or(arguments.get("command"))) {
                (Some("FileChange"), _) => ("apply_patch", as_patch(&item["changes"])),
                _ if item["name"] == "apply_patch" => {
                    ("apply_patch", texts(&arguments["input"]).collect())
                }
                (Some("function_call" | "CommandExecution"), Some(Value::String(line))) => {
                    ("Bash", line.clone())
                }
                (Some("function_call" | "CommandExecution"), Some(words)) => {
                    ("Bash", texts(words).map(line::shell_word).join(" "))
                }
                (Some("function_call"), None) if parsed.is_some() => {
                    let name = item["name"].as_str().unwrap_or_default();
                    return self.transcript.push_tool_use(
                        row,
                        name,
                        &item["call_id"],
                        arguments.clone(),
                    );
                }
                _ => return,
            };
        let id = item.get("call_id").unwrap_or(&item["id"]);
        if id.is_null() || self.calls.insert(id.to_string()) {
            let folder = arguments["workdir"]
                .as_str()
                .or(item["cwd"].as_str())
                .map(|folder| folder.trim_start_matches("file://"));
            self.transcript.push_tool_use(
                row,
                tool,
                id,
                json!({ "command": text, "workdir": folder }),
            );
        }
    }

    /// Reads the first header. A subagent's file repeats its parent's further down.
    fn open(&mut self, row: &Row) {
        let header = &row.value["payload"];
        self.transcript.identify(&header["id"], &header["cwd"]);
        self.transcript.remote = header["git"]["repository_url"].as_str().map(str::to_owned);
        self.is_delegated =
            header["source"].get("subagent").is_some() || header["thread_source"] == "subagent";
        let at = row.value["timestamp"].as_str().and_then(|at| at.parse().ok());
        let end = header["history_base"]["end_ordinal_exclusive"].as_u64();
        self.transcript.rewind = end.map(|from_ordinal| Rewind { at, from_ordinal });
    }

    fn add_item(&mut self, row: &Row, said: Option<Said>) {
        let Some(said) = said else { return };
        match self.twin(&self.without_item, &said) {
            Some(line) => drop(self.without_item.remove(&line)),
            None => {
                self.without_event.insert(row.line);
                self.push(row, said);
            }
        }
    }

    fn add_event(&mut self, row: &Row, said: Option<Said>) {
        let Some(said) = said else { return };
        match self.twin(&self.without_event, &said) {
            Some(line) => drop(self.without_event.remove(&line)),
            None => {
                self.without_item.insert(row.line);
                self.push(row, said);
            }
        }
    }

    fn push(&mut self, row: &Row, said: Said) {
        self.transcript.push(
            row,
            Some(said).filter(|said| !(self.is_delegated && matches!(said, Said::User(_)))),
        );
    }

    /// The line, among `lines`, of a recent entry that says the same.
    fn twin(&self, lines: &HashSet<usize>, said: &Said) -> Option<usize> {
        const RECENT: usize = 16;
        let is_same = |other: &Said| match (other, said) {
            (Said::Feedback { arguments: one, .. }, Said::Feedback { arguments: other, .. }) => {
                one == other
            }
            (other, _) => other == said,
        };
        let mut recent = self.transcript.entries.iter().rev().take(RECENT);
        recent
            .find(|entry| lines.contains(&entry.line) && is_same(&entry.said))
            .map(|entry| entry.line)
    }

    /// Where a file has events, a prompt without one is Codex's own, and in a subagent's file
    /// anything without one is a copy of its parent's.
    fn drop_unconfirmed(&mut self) {
        let Some(first) = self.first_prompt_event else { return };
        self.transcript.entries.retain(|entry| {
            !self.without_event.contains(&entry.line)
                || if entry.line < first {
                    !self.is_delegated
                } else {
                    !matches!(entry.said, Said::User(_))
                }
        });
    }
}

/// The parts of a user's message, without those that Codex added. Recent releases say where each
/// part came from. In earlier ones, the instruction files are known by their heading.
fn own_parts(message: &Value) -> impl Iterator<Item = &str> {
    let kinds = &message["internal_chat_message_metadata_passthrough"]["content_item_kinds"];
    let parts = message["content"].as_array().into_iter().flatten().enumerate();
    let own = parts
        .filter(|(index, _)| kinds[index].as_str().is_none_or(|kind| kind.starts_with("user.")));
    own.filter_map(|(_, part)| part["text"].as_str())
        .filter(|text| !text.starts_with("# AGENTS.md instructions"))
}

/// The files of a `FileChange` item, in the `apply_patch` format.
fn as_patch(changes: &Value) -> String {
    let files = changes.as_object().into_iter().flatten().map(|(path, change)| {
        let content =
            texts(&change["content"]).filter(|_| change["type"] == "add").flat_map(str::lines);
        let added = content
            .map(|row| format!("+{row}\n"))
            .chain(texts(&change["unified_diff"]).map(str::to_owned));
        format!("*** Update File: {path}\n{}\n", added.collect::<String>())
    });
    files.collect()
}
