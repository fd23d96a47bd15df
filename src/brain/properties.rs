//! A note's properties, as far as its frontmatter can be read.
//!
//! People write frontmatter by hand, so [`read`] saves what it can of broken YAML. Two questions
//! have their own functions: [`is_private`], which errs on the side of privacy, and [`date`], which
//! finds the day that a note is about.

use chrono::{Datelike, NaiveDate};
use serde_json::{Map, Value};

use crate::env::time::When;
use crate::text::{Flaw, frontmatter, line, words};

/// The properties that may date a note. The first that holds a date counts.
const DATE_KEYS: [&str; 3] = ["date", "created_at", "created"];
/// The spellings of a day that leave no doubt which number is the day and which the month.
const SPELLINGS: [&str; 10] = [
    "%Y-%m-%d",
    "%Y.%m.%d",
    "%Y_%m_%d",
    "%Y/%m/%d",
    "%Y%m%d",
    "%Y年%m月%d日",
    "%B %d, %Y",
    "%B %d %Y",
    "%d %B %Y",
    "%d %B, %Y",
];
/// Digits that would give a year outside this range are not a date.
const YEARS: std::ops::Range<i32> = 1900..2200;

/// A note's properties, as far as they can be read.
pub fn read(note: &str) -> Map<String, Value> {
    frontmatter::keys(note).unwrap_or_else(|_| loose_keys(frontmatter::split(note).0))
}

/// The scalars under `key`, in any letter case, as text.
pub fn values_of<'p>(
    properties: &'p Map<String, Value>,
    key: &'p str,
) -> impl Iterator<Item = String> {
    let named = properties.iter().filter(move |(name, _)| words::same(name, key));
    named.flat_map(|(_, value)| scalars(value))
}

/// A scalar, or each scalar of a list, as text. A mapping has none.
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
    let is_dashes = |row: &str| row.trim().chars().all(|c| "-–—".contains(c));
    let head = match frontmatter::split(note).0 {
        "" if opening.starts_with("---") || opening.lines().next().is_some_and(is_dashes) => note,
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

/// What can be saved of frontmatter that is not YAML. Each key is parsed by itself; if that fails
/// too, the rest of its line is taken as text.
pub(super) fn loose_keys(head: &str) -> Map<String, Value> {
    let rows: Vec<_> = head.lines().filter(|row| row.trim_end() != "---").collect();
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

/// The day that a note is about: from its properties, or else from the start of its `name`.
pub fn date(properties: &Map<String, Value>, name: &str) -> Option<When> {
    stated_dates(properties).find_map(|written| parse_date(&written)).or_else(|| leading_day(name))
}

/// A flaw if the note states a date that cannot be read, which would put it into the wrong
/// searches. A template's placeholder, a year or a month is not taken for a date.
pub(super) fn date_flaw(text: &str, properties: &Map<String, Value>) -> Option<Flaw> {
    let written = stated_dates(properties).find(|written| {
        written.starts_with(|c: char| c.is_ascii_digit()) && written.len() > "2026-06".len()
    })?;
    stated_dates(properties).all(|written| parse_date(&written).is_none()).then(|| {
        let message = format!(
            "the date `{}` is not clear, and is ignored; write it like 2026-06-15",
            line::brief(&written, 40)
        );
        Flaw::at(text, text.find(&written).unwrap_or(0), message)
    })
}

fn stated_dates(properties: &Map<String, Value>) -> impl Iterator<Item = String> {
    let written = DATE_KEYS.iter().flat_map(|key| values_of(properties, key));
    written.map(|written| written.trim_matches(['[', ']', '“', '”', '‘', '’', ' ']).to_owned())
}

fn parse_date(written: &str) -> Option<When> {
    written.parse().ok().or_else(|| leading_day(&written.replace('–', "-")))
}

/// The day that `text` starts with, as in `2026-06-15 standup`.
fn leading_day(text: &str) -> Option<When> {
    let mut days =
        SPELLINGS.iter().filter_map(|spelling| NaiveDate::parse_and_remainder(text, spelling).ok());
    // A number that merely starts like a date is none, unless the rest of it is a time of day.
    let is_whole = |rest: &str| {
        let more_digits = rest.bytes().take_while(u8::is_ascii_digit).count();
        text.len() - rest.len() >= "20260615".len()
            && [0, "0930".len(), "093000".len()].contains(&more_digits)
    };
    days.find(|(day, rest)| YEARS.contains(&day.year()) && is_whole(rest))
        .map(|(day, _)| When::Day(day))
}
