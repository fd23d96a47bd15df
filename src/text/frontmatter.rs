//! The YAML block at the top of a Markdown file: read as YAML defines it, edited by splices.
//!
//! [`read`] and [`keys`] parse it, and [`render`] writes a new one. [`edit`] applies [`Edit`]s and
//! keeps the user's comments, quoting and order of keys.

use std::ops::Range;

use itertools::Itertools;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{Flaw, Outline, Splices, document, line_ending, yaml};

/// One change to a top-level key.
#[derive(Debug, Clone)]
pub enum Edit<'k> {
    /// Sets a scalar in the quoting that the file used, adding the key at the end if it is new.
    Set(&'k str, Value),
    /// Sets a value as one line of JSON, for a reader that takes it as that.
    SetJson(&'k str, Value),
    Remove(&'k str),
    /// Puts an item first in a list, unless it is there already.
    Prepend(&'static str, String),
    /// Replaces one item of a list, if it is there.
    Swap {
        key: &'static str,
        old: &'static str,
        new: &'static str,
    },
}

/// The frontmatter as a `T`. A text without frontmatter is a flaw.
pub fn read<T: DeserializeOwned>(text: &str) -> Result<T, Flaw> {
    yaml::parse(&text[fences(text)?.0])
}

/// Every key and its value. A text without frontmatter has none.
pub fn keys(text: &str) -> Result<Map<String, Value>, Flaw> {
    fences(text).map_or(Ok(Map::new()), |(head, _)| keys_of(&text[head]))
}

/// The frontmatter with its fences, and the body. A text without frontmatter is all body.
pub fn split(text: &str) -> (&str, &str) {
    text.split_at(fences(text).map_or(0, |(_, body)| body))
}

/// A new file, in the flat style that the TypeScript o2b can read as well.
pub fn render<'a>(entries: impl IntoIterator<Item = (&'a str, Value)>, body: &str) -> String {
    let lines: String =
        entries.into_iter().map(|(key, value)| format!("{key}: {}\n", flow(&value))).collect();
    let gap = if body.is_empty() { "" } else { "\n" };
    format!("---\n{lines}---\n{gap}{body}")
}

/// Applies `edits`, each to a different key, then reads the result back to prove that it says
/// what was meant and that nothing else moved.
pub fn edit(text: &str, edits: &[Edit<'_>]) -> Result<String, Flaw> {
    let head = &text[fences(text)?.0];
    let values = keys_of(head)?;
    let mut editor =
        Editor { head, outline: Outline::from_yaml(head), values, splices: Splices::default() };
    for edit in edits {
        editor.apply(edit);
    }
    let edited = editor.splices.apply(text);
    if keys_of(&edited[fences(&edited)?.0]) != Ok(editor.values) {
        return Err(Flaw::whole(
            "the frontmatter cannot be edited safely; write one `key: value` per line, without YAML anchors",
        ));
    }
    Ok(edited)
}

/// Where the YAML lies, from the start of the file to its closing fence, and where the body starts.
fn fences(text: &str) -> Result<(Range<usize>, usize), Flaw> {
    let mut offset = 0;
    let mut opened = false;
    for line in text.split_inclusive('\n') {
        match line.trim_end() {
            "---" if opened => return Ok((0..offset, offset + line.len())),
            "---" => opened = true,
            "" => {}
            _ if opened => {}
            _ => break,
        }
        offset += line.len();
    }
    Err(Flaw::whole(if opened {
        "the frontmatter has no closing `---`"
    } else {
        "the file does not start with `---` and frontmatter"
    }))
}

fn keys_of(head: &str) -> Result<Map<String, Value>, Flaw> {
    match yaml::parse_value(head)? {
        Value::Object(values) => Ok(values),
        Value::Null => Ok(Map::new()),
        _ => Err(Flaw::whole("the frontmatter is not a list of `key: value` lines")),
    }
}

struct Editor<'a> {
    head: &'a str,
    outline: Outline,
    /// What the frontmatter should say once the splices are in.
    values: Map<String, Value>,
    splices: Splices,
}

impl Editor<'_> {
    fn apply(&mut self, edit: &Edit<'_>) {
        match edit {
            Edit::Set(key, value) => self.set(key, value.clone()),
            Edit::SetJson(key, value) => {
                self.write(key, value.clone(), |value, _| value.to_string())
            }
            Edit::Remove(key) => self.remove(key),
            Edit::Prepend(key, item) => self.prepend(key, item),
            Edit::Swap { key, old, new } => self.swap(key, old, new),
        }
    }

    fn set(&mut self, key: &str, value: Value) {
        self.write(key, value, restyle);
    }

    /// `style` is given the text that the value replaces, if that was a string.
    fn write(&mut self, key: &str, value: Value, style: fn(&Value, &str) -> String) {
        if self.values.get(key) == Some(&value) {
            return;
        }
        match self.outline.child(key) {
            Some(entry) => {
                let was_text = self.values.get(key).is_some_and(Value::is_string);
                let written =
                    style(&value, if was_text { &self.head[entry.span.clone()] } else { "" });
                let (span, written) = document::yaml::replace_inline(self.head, entry, &written);
                self.splices.replace(span, written);
            }
            None => {
                let line = format!(
                    "{}: {}{}",
                    yaml::scalar(key),
                    style(&value, ""),
                    line_ending(self.head)
                );
                self.splices.insert(self.head.len(), line);
            }
        }
        self.values.insert(key.to_owned(), value);
    }

    fn remove(&mut self, key: &str) {
        let Some(entry) = self.outline.child(key) else {
            return;
        };
        let start = entry.key.as_ref().map_or(entry.span.start, |key| key.start);
        let rest = self.head[entry.span.end..].split_inclusive('\n').next().unwrap_or("");
        // A comment at the end of the line is the user's, so it keeps the line.
        let end = entry.span.end + rest.find('#').unwrap_or(rest.len());
        self.splices.replace(start..end, "");
        self.values.remove(key);
    }

    fn prepend(&mut self, key: &str, item: &str) {
        let mut items = match self.values.get(key) {
            None | Some(Value::Null) => Vec::new(),
            Some(Value::Array(items)) => items.clone(),
            Some(single) => vec![single.clone()],
        };
        if items.iter().any(|present| present == item) {
            return;
        }
        items.insert(0, item.into());
        let list = self.outline.child(key);
        let Some((list, (_, first))) = list.and_then(|list| Some((list, list.children.first()?)))
        else {
            return self.set(key, items.into());
        };
        let separator = if self.head[list.span.clone()].starts_with('[') {
            ", ".to_owned()
        } else {
            let line_start = self.head[..first.span.start].rfind('\n').map_or(0, |at| at + 1);
            line_ending(self.head).to_owned() + &self.head[line_start..first.span.start]
        };
        self.splices.insert(first.span.start, format!("{}{separator}", yaml::scalar(item)));
        self.values.insert(key.to_owned(), items.into());
    }

    fn swap(&mut self, key: &str, old: &str, new: &str) {
        let (Some(Value::Array(items)), Some(list)) =
            (self.values.get_mut(key), self.outline.child(key))
        else {
            return;
        };
        for (item, (_, place)) in items.iter_mut().zip(&list.children) {
            if item == old {
                *item = new.into();
                let written = restyle(item, &self.head[place.span.clone()]);
                self.splices.replace(place.span.clone(), written);
            }
        }
    }
}

/// Writes `value` in the quoting of `old`, the text that it replaces.
fn restyle(value: &Value, old: &str) -> String {
    match (value.as_str(), old.chars().next()) {
        (Some(text), Some('\'')) => format!("'{}'", text.replace('\'', "''")),
        (Some(_), Some('"')) => value.to_string(),
        (Some(text), Some(_)) if yaml::reads_back_bare(text) => text.to_owned(),
        _ => flow(value),
    }
}

fn flow(value: &Value) -> String {
    match value {
        Value::String(text) => yaml::scalar(text),
        Value::Array(items) => format!("[{}]", items.iter().map(flow).join(", ")),
        other => other.to_string(),
    }
}
