//! A note's properties, as far as its frontmatter can be read.

use serde_json::{Map, Value};

use crate::text::{frontmatter, words};

/// The scalars under `key`, in any letter case, as text.
pub fn values_of<'p>(
    properties: &'p Map<String, Value>,
    key: &'p str,
) -> impl Iterator<Item = String> {
    let named = properties.iter().filter(move |(name, _)| words::same(name, key));
    named.flat_map(|(_, value)| scalars(value))
}

pub fn scalars(value: &Value) -> Vec<String> {
    match value {
        Value::Null | Value::Object(_) => Vec::new(),
        Value::Array(items) => items.iter().flat_map(scalars).collect(),
        Value::String(text) => vec![text.clone()],
        other => vec![other.to_string()],
    }
}

/// Whether the note says `visibility: private`. Broken frontmatter must not make it public.
pub fn is_private(note: &str) -> bool {
    let opening = note.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    // An editor may have turned the three hyphens into a dash.
    let is_rule = |row: &str| row.trim().chars().all(|c| "-–—".contains(c));
    let head = match frontmatter::split(note).0 {
        "" if opening.starts_with("---") || opening.lines().next().is_some_and(is_rule) => note,
        head => head,
    };
    let lower = head.to_ascii_lowercase();
    let is_key = |rest: &str| {
        rest.trim_start_matches(|c: char| c.is_whitespace() || "\"'".contains(c))
            .starts_with([':', '：', '='])
    };
    let says_so = |keys: Map<String, Value>| {
        let mut named = keys.iter().filter(|(key, _)| words::same(key.trim(), "visibility"));
        named.any(|(_, value)| {
            scalars(value).iter().any(|value| value.to_lowercase().contains("private"))
        })
    };
    let is_stated = lower
        .rfind("private")
        .is_some_and(|end| lower[..end].split("visibility").skip(1).any(is_key))
        && frontmatter::keys(head).ok().filter(|keys| !keys.is_empty()).is_none_or(says_so);
    is_stated || (lower.contains("priv") && lower.lines().any(is_misspelt_mark))
}

/// One slip in `visibility: private` must not publish the page.
fn is_misspelt_mark(row: &str) -> bool {
    let slips = |typed: &str, meant| strsim::osa_distance(typed.trim(), meant);
    let pair = row.split_once(':').filter(|_| row.len() < 32 && !row.starts_with(' '));
    pair.is_some_and(|(key, value)| slips(key, "visibility") + slips(value, "private") == 1)
}

/// A note's properties, as far as they can be read.
pub fn of(note: &str) -> Map<String, Value> {
    frontmatter::keys(note).unwrap_or_else(|_| loose_keys(frontmatter::split(note).0))
}

/// What can be saved of frontmatter that is not YAML: each key that is by itself, or else its line as text.
pub(super) fn loose_keys(head: &str) -> Map<String, Value> {
    let rows = Vec::from_iter(head.lines().filter(|row| row.trim_end() != "---"));
    let entries = rows
        .chunk_by(|_, next| next.is_empty() || next.starts_with([' ', '\t', '-', '#']))
        .filter_map(|entry| {
            let as_text = || {
                let (key, value) = entry[0].split_once(": ")?;
                Some((key.to_owned(), value.trim().trim_matches(['"', '\'']).into()))
            };
            let parsed = frontmatter::keys(&format!("---\n{}\n---\n", entry.join("\n")));
            parsed.map_or_else(|_| as_text(), |keys| keys.into_iter().next())
        });
    entries.collect()
}
