//! Rewriting one file without what is erased, so that it still reads.
//!
//! Words go only from values, never from the keys, times and statuses that a format is made of. A row
//! or an item that is about a removed record goes whole. Any other mention of it keeps its place, and
//! loses the id.

use std::ops::Range;

use itertools::Itertools;
use serde_json::Value;

use super::erasure::Erasure;
use super::stored::{File, Writer};
use crate::brain::{layout, link};
use crate::env::time::Timestamp;
use crate::text::erase::Eraser;
use crate::text::{frontmatter, markdown};

/// The keys whose values o2b chooses, or must find again as they are.
const FIXED_KEYS: [&str; 31] = [
    "mode",
    "origin",
    "check",
    "o2b_check_mode",
    "kind",
    "h",
    "prev",
    "schema",
    "role",
    "field",
    "result",
    "outcome",
    "status",
    "_status",
    "sign",
    "op",
    "step",
    "decision",
    "action",
    "pinned",
    "project",
    layout::PROJECT_KEY,
    "visibility",
    "retired_reason",
    "_confidence",
    "urgency",
    "trigger_type",
    "origin_channel",
    "o2b_verb",
    "source_type",
    "device",
];
/// The keys that say which record an event is about.
const SUBJECT_KEYS: [&str; 2] = ["preference", "signal"];

/// Edits the files of one erasure.
pub struct Editor<'e> {
    pub erasure: &'e Erasure,
    pub eraser: &'e Eraser,
}

/// How a file is laid out.
enum Layout {
    JsonLines,
    Json(Value),
    Text,
}

impl Layout {
    fn of(file: &File) -> Self {
        match file.path.extension().and_then(|extension| extension.to_str()) {
            Some("jsonl") => Self::JsonLines,
            Some("json") => serde_json::from_str(&file.text).map_or(Self::Text, Self::Json),
            _ => Self::Text,
        }
    }
}

/// The texts that a file holds: each string of its JSON, or else all of it.
pub fn texts(file: &File) -> Vec<String> {
    fn collect(value: Value, texts: &mut Vec<String>) {
        match value {
            Value::String(text) => texts.push(text),
            Value::Array(items) => items.into_iter().for_each(|item| collect(item, texts)),
            Value::Object(keys) => keys.into_iter().for_each(|(_, item)| collect(item, texts)),
            _ => {}
        }
    }
    let mut texts = Vec::new();
    match Layout::of(file) {
        Layout::JsonLines => file
            .text
            .lines()
            .for_each(|row| collect(serde_json::from_str(row).unwrap_or(row.into()), &mut texts)),
        Layout::Json(value) => collect(value, &mut texts),
        Layout::Text => texts.push(file.text.clone()),
    }
    texts
}

impl Editor<'_> {
    /// The text of `file` as it is to be.
    pub fn edited(&self, file: &File) -> String {
        match Layout::of(file) {
            Layout::JsonLines => markdown::lines(&file.text)
                .map(|row| self.row(row.text, &file.text[row.span]))
                .collect(),
            Layout::Json(value) => {
                let edited = self.value(value.clone());
                if edited == value { file.text.clone() } else { format!("{edited:#}\n") }
            }
            Layout::Text if file.writer == Writer::O2b => {
                let text = self.without_items(&self.without_events(&file.text));
                self.without_ids(&self.eraser.erase_outside(&text, &fixed_parts(&text)))
            }
            Layout::Text => self.text(&file.text),
        }
    }

    /// Whether anything that is erased is in `text`.
    pub fn finds(&self, text: &str) -> bool {
        self.erasure.is_mentioned_in(text) || self.eraser.finds(text)
    }

    /// One row of JSONL, given without and with its line end. Empty if it goes.
    fn row(&self, row: &str, whole: &str) -> String {
        let Ok(value) = serde_json::from_str::<Value>(row) else { return self.text(whole) };
        let is_about_one = SUBJECT_KEYS
            .iter()
            .filter_map(|key| value["payload"][key].as_str())
            .any(|subject| self.erasure.removes(link::target(subject)));
        if is_about_one || self.erasure.is_of_removed_session(&value) {
            return String::new();
        }
        let edited = self.value(value.clone());
        if edited == value { whole.to_owned() } else { format!("{edited}{}", &whole[row.len()..]) }
    }

    fn value(&self, value: Value) -> Value {
        match value {
            Value::String(text) if text.parse::<Timestamp>().is_ok() => text.into(),
            Value::String(text) => self.text(&text).into(),
            Value::Array(items) => {
                let is_about_one = |item: &Value| {
                    let names = [item, &item["id"], &item["prefId"]];
                    names
                        .iter()
                        .filter_map(|name| name.as_str())
                        .any(|name| self.erasure.is_mentioned_in(name))
                };
                items
                    .into_iter()
                    .filter(|item| !is_about_one(item))
                    .map(|item| self.value(item))
                    .collect()
            }
            Value::Object(keys) => keys
                .into_iter()
                .map(|(key, item)| {
                    let is_fixed = item.as_str().is_some_and(|text| is_fixed(&key, text));
                    let item = if is_fixed { item } else { self.value(item) };
                    (key, item)
                })
                .collect(),
            other => other,
        }
    }

    fn text(&self, text: &str) -> String {
        self.without_ids(&self.eraser.erase(&self.without_items(text)))
    }

    /// A Markdown log without the events that are about a removed record or session.
    fn without_events(&self, text: &str) -> String {
        let is_log = frontmatter::split(text).0.contains("kind: brain-log");
        let is_about_one = |row: &&str| match row
            .strip_prefix("- ")
            .and_then(|entry| entry.trim_end().split_once(": "))
        {
            Some(("session_id", id)) => self.erasure.sessions.iter().any(|session| session == id),
            Some((key, subject)) => {
                SUBJECT_KEYS.contains(&key) && self.erasure.removes(link::target(subject))
            }
            None => false,
        };
        let rows = text.split_inclusive('\n').collect_vec();
        let events = rows.chunk_by(|_, next| !next.starts_with("## "));
        events
            .filter(|event| !(is_log && event.iter().any(is_about_one)))
            .flatten()
            .copied()
            .collect()
    }

    /// `text` without the list items that start with a removed record, such as a lesson.
    fn without_items(&self, text: &str) -> String {
        let is_about_one = |row: &&str| {
            let item = row.trim_start().strip_prefix("- ").unwrap_or_default();
            self.erasure.is_mentioned_in(item.split([' ', '|']).next().unwrap_or_default())
        };
        text.split_inclusive('\n').filter(|row| !is_about_one(row)).collect()
    }

    /// `text` with one name in place of the ids of all removed records.
    fn without_ids(&self, text: &str) -> String {
        let names = text.split_inclusive(|c: char| !c.is_alphanumeric() && !"-_".contains(c));
        let renamed = names.map(|part| {
            let name = part.trim_end_matches(|c: char| !c.is_alphanumeric());
            match name.split_once('-').filter(|_| self.erasure.removes(name)) {
                Some((kind, _)) => format!("{kind}-forgotten{}", &part[name.len()..]).into(),
                None => std::borrow::Cow::Borrowed(part),
            }
        });
        renamed.collect()
    }
}

/// Under such a key too, a sentence or a link is made of the user's words.
fn is_fixed(key: &str, value: &str) -> bool {
    FIXED_KEYS.contains(&key) && !value.contains([' ', '['])
}

/// The spans of a record or a log that its format is made of: headings, keys, and fixed values.
fn fixed_parts(text: &str) -> Vec<Range<usize>> {
    let head = frontmatter::split(text).0;
    let is_log = head.contains("kind: brain-log");
    let parts = markdown::lines(text).filter_map(|row| {
        let is_in_head = row.span.start < head.len();
        let entry = if is_in_head {
            Some(row.text)
        } else {
            row.text.strip_prefix("- ").filter(|_| is_log)
        };
        let pair =
            entry.and_then(|entry| entry.split_once(':')).filter(|(key, _)| !key.contains(' '));
        let Some((key, value)) = pair else {
            let opening = if is_log { "## " } else { "## Project: " };
            return row.text.starts_with(opening).then_some(row.span);
        };
        let value = value.trim().trim_matches(['"', '\'']);
        let is_count = key.starts_with('_') && value.parse::<f64>().is_ok();
        let is_ours = is_count
            || is_fixed(key, value)
            || ["positive", "negative", "true", "false"].contains(&value)
            || value.parse::<Timestamp>().is_ok();
        Some(if is_ours {
            row.span
        } else {
            row.span.start..row.span.start + row.text.find(':')?
        })
    });
    parts.collect()
}
