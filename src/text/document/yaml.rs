//! Splicing YAML at the spans of its [`Outline`], in block or flow style as the file has it.
//!
//! [`splice`] works out one [`Replacement`] on a copy with `\n` line ends, and carries the changed
//! lines over to the original.

use std::ops::Range;

use itertools::Itertools;
use serde_json::Value;

use super::{Splice, nested};
use crate::text::{Outline, merge, yaml};

/// A span of the text, and what to write in its place.
type Replacement = (Range<usize>, String);

/// The edited text, or `None` if the document has no place for this splice.
pub(super) fn splice(original: &str, path: &[String], splice: Splice<'_>) -> Option<String> {
    let mut text = original.replace("\r\n", "\n");
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    let outline = Outline::from_yaml(&text);
    let mut parent = &outline;
    let mut rest = path;
    while let Some(inner) =
        parent.child(&rest[0]).filter(|inner| rest.len() > 1 && !inner.children.is_empty())
    {
        parent = inner;
        rest = &rest[1..];
    }
    let source = Source(&text);
    let index = parent.children.iter().position(|(key, _)| *key == rest[0]);
    let (span, written) = match (splice, index.map(|index| &parent.children[index].1)) {
        (Splice::Set(value), Some(old)) => source.replace(parent, old, &nested(&rest[1..], value)),
        (Splice::Set(value), None) => {
            source.add_entry(parent, &rest[0], &nested(&rest[1..], value))
        }
        (Splice::Remove, _) => source.remove(parent, index?),
        (Splice::Append(item), list) => source.append(list?, item),
        (Splice::SetItem(..), _) => return None,
        (Splice::RemoveItem(index), list) => source.remove(list?, index),
    };
    text.replace_range(span, &written);
    Some(merge::carry_over(original, &text))
}

/// Writes a one-line value in place of `old`. If `old` was empty or began on the next line, the
/// value goes right behind the colon.
pub fn replace_inline(text: &str, old: &Outline, written: &str) -> Replacement {
    let lead = &text[..old.span.start];
    let key = lead.trim_end();
    if key.ends_with(':') && (key == lead || lead[key.len()..].contains('\n')) {
        (key.len()..old.span.end, format!(" {written}"))
    } else {
        (old.span.clone(), written.to_owned())
    }
}

/// A text whose lines all end in `\n`.
struct Source<'a>(&'a str);

impl Source<'_> {
    fn line_start(&self, offset: usize) -> usize {
        self.0[..offset].rfind('\n').map_or(0, |at| at + 1)
    }

    fn line_end(&self, offset: usize) -> usize {
        self.0[offset..].find('\n').map_or(self.0.len(), |at| offset + at)
    }

    /// What stands before an entry on its line: its indent, and for an item its dash.
    fn lead(&self, entry: &Outline) -> &str {
        &self.0[self.line_start(start(entry))..start(entry)]
    }

    fn is_flow(&self, collection: &Outline) -> bool {
        self.0[collection.span.clone()].starts_with(['[', '{'])
    }

    /// Where the entry ends. The span of a block may take in the comments that follow it.
    fn end(&self, entry: &Outline) -> usize {
        entry
            .children
            .last()
            .filter(|_| !self.is_flow(entry))
            .map_or(entry.span.end, |(_, last)| self.end(last))
    }

    fn replace(&self, parent: &Outline, old: &Outline, value: &Value) -> Replacement {
        let is_block =
            value.as_object().is_some_and(|entries| !entries.is_empty()) && !self.is_flow(parent);
        match &old.key {
            Some(key) if is_block && old.span.is_empty() => {
                let end = self.line_end(key.end);
                (end..end, block(value, self.lead(old)))
            }
            Some(key) if is_block => {
                (key.end..self.end(old), format!(":{}", block(value, self.lead(old))))
            }
            _ => replace_inline(
                self.0,
                &Outline { span: old.span.start..self.end(old), ..Outline::default() },
                &flow(value),
            ),
        }
    }

    fn add_entry(&self, table: &Outline, key: &str, value: &Value) -> Replacement {
        let key = yaml::scalar(key);
        match table.children.last() {
            _ if self.is_flow(table) => self.add_to_flow(table, &format!("{key}: {}", flow(value))),
            Some((_, last)) => {
                let end = self.line_end(self.end(last));
                let indent = self.lead(last);
                (end..end, format!("\n{indent}{key}:{}", block(value, indent)))
            }
            None => (self.0.len()..self.0.len(), format!("{key}:{}\n", block(value, ""))),
        }
    }

    fn append(&self, list: &Outline, item: &Value) -> Replacement {
        match list.children.last().filter(|_| !self.is_flow(list)) {
            Some((_, last)) => {
                let end = self.line_end(self.end(last));
                (end..end, format!("\n{}{}", self.lead(last), flow(item)))
            }
            None => self.add_to_flow(list, &flow(item)),
        }
    }

    fn add_to_flow(&self, collection: &Outline, written: &str) -> Replacement {
        match collection.children.last() {
            Some((_, last)) => (last.span.end..last.span.end, format!(", {written}")),
            None => (collection.span.start + 1..collection.span.start + 1, written.to_owned()),
        }
    }

    fn remove(&self, collection: &Outline, index: usize) -> Replacement {
        let at = |index: usize| collection.children.get(index).map(|(_, entry)| entry);
        let entry = &collection.children[index].1;
        let span = match (index.checked_sub(1).and_then(at), at(index + 1)) {
            _ if !self.is_flow(collection) => {
                self.line_start(start(entry))..self.line_end(self.end(entry)) + 1
            }
            (Some(before), _) => before.span.end..entry.span.end,
            (None, Some(after)) => start(entry)..start(after),
            (None, None) => start(entry)..entry.span.end,
        };
        (span, String::new())
    }
}

fn start(entry: &Outline) -> usize {
    entry.key.as_ref().map_or(entry.span.start, |key| key.start)
}

/// What follows the colon of a key that stands at `indent`.
fn block(value: &Value, indent: &str) -> String {
    let indent = format!("{indent}  ");
    let entry = |(key, value): (&String, _)| {
        format!("\n{indent}{}:{}", yaml::scalar(key), block(value, &indent))
    };
    match value {
        Value::Object(entries) if !entries.is_empty() => entries.iter().map(entry).collect(),
        Value::Array(items) if items.iter().any(Value::is_object) => {
            items.iter().map(|item| format!("\n{indent}- {}", flow(item))).collect()
        }
        _ => format!(" {}", flow(value)),
    }
}

/// `value` on one line. Strings are always quoted, since the hosts' YAML 1.1 parsers read a bare
/// `no` as false.
fn flow(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", items.iter().map(flow).join(", ")),
        Value::Object(entries) => format!(
            "{{{}}}",
            entries
                .iter()
                .map(|(key, value)| format!("{}: {}", yaml::scalar(key), flow(value)))
                .join(", ")
        ),
        scalar => scalar.to_string(),
    }
}
