//! `${name}` and `${name|filter}` in the strings of a value.
//!
//! [`names`] lists a template's variables, so that it can be checked. [`fill`] and [`fill_text`]
//! put in their values. There is one pass, so a `${` in a value stays text.

use itertools::Itertools;
use serde_json::Value;

use super::{line, words};

/// How a variable is written into the text around it.
#[derive(Debug, Clone, Copy, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
enum Filter {
    /// A pattern, in the manner of gitignore, that matches just this text.
    Glob,
    /// A regular expression that matches just this text, or any one item of a list.
    Regex,
    /// One word of a shell command for each item.
    Shell,
}

enum Part<'a> {
    Text(&'a str),
    Variable(&'a str, Option<Filter>),
}

fn parse(template: &str) -> Result<Vec<Part<'_>>, String> {
    let mut parts = Vec::new();
    let mut rest = template;
    while let Some((text, opened)) = rest.split_once("${") {
        let (inside, after) = opened.split_once('}').ok_or("a `${` is never closed")?;
        let (name, filter) = inside.split_once('|').map_or((inside, None), |(a, b)| (a, Some(b)));
        let filter = filter.map(|filter| {
            filter.parse().map_err(|_| {
                let known = <Filter as strum::VariantNames>::VARIANTS.iter().copied();
                format!("there is no filter `{filter}`; {}", words::suggest(filter, known))
            })
        });
        parts.extend([Part::Text(text), Part::Variable(name, filter.transpose()?)]);
        rest = after;
    }
    parts.push(Part::Text(rest));
    parts.retain(|part| !matches!(part, Part::Text("")));
    Ok(parts)
}

/// The variables that `template` names, or why it cannot be read.
pub fn names(template: &str) -> Result<Vec<&str>, String> {
    let names = parse(template)?.into_iter().filter_map(|part| match part {
        Part::Variable(name, _) => Some(name),
        Part::Text(_) => None,
    });
    Ok(names.collect())
}

/// Gives a variable's value, or `None` if it is not set.
pub type Lookup<'a> = &'a dyn Fn(&str) -> Option<Value>;

/// Fills in the keys and strings of `template`. A string that is one variable and nothing else
/// becomes that variable's value, of whatever type. `None` if a variable is not set, but a key
/// that ends in `?` is only left out then.
pub fn fill(template: &Value, lookup: Lookup<'_>) -> Option<Value> {
    match template {
        Value::String(text) => match parse(text).ok()?[..] {
            [Part::Variable(name, None)] => lookup(name),
            _ => fill_text(text, lookup).map(Value::String),
        },
        Value::Array(items) => items.iter().map(|item| fill(item, lookup)).collect(),
        Value::Object(entries) => entries
            .iter()
            .filter_map(|(key, value)| match key.strip_suffix('?') {
                Some(key) => Some(Some((fill_text(key, lookup)?, fill(value, lookup)?))),
                None => Some(fill_text(key, lookup).zip(fill(value, lookup))),
            })
            .collect(),
        other => Some(other.clone()),
    }
}

/// Like [`fill`], where only text will do. Without a filter, a list stands for its first item.
pub fn fill_text(template: &str, lookup: Lookup<'_>) -> Option<String> {
    let filled = parse(template).ok()?.into_iter().map(|part| {
        let (name, filter) = match part {
            Part::Text(text) => return Some(text.to_owned()),
            Part::Variable(name, filter) => (name, filter),
        };
        let value = lookup(name)?;
        let items = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
        let mut items = items.iter().filter_map(Value::as_str);
        Some(match filter {
            None => items.next()?.to_owned(),
            Some(Filter::Glob) => glob_literal(items.next()?),
            Some(Filter::Regex) => {
                format!("(?:{})", items.map(regex_literal).join("|"))
            }
            Some(Filter::Shell) => items.map(line::shell_word).join(" "),
        })
    });
    filled.collect()
}

/// A glob has no drives, so `C:/Users` becomes `/c/Users`, as Claude Code has it.
fn glob_literal(text: &str) -> String {
    let literal = escaped(text, r"\*?[]");
    match literal.split_once(":/") {
        Some((drive, rest)) if drive.len() == 1 => format!("/{}/{rest}", drive.to_lowercase()),
        _ => literal,
    }
}

/// Only what JavaScript accepts behind a backslash in every mode.
fn regex_literal(text: &str) -> String {
    escaped(text, r"\^$.*+?()[]{}|")
}

fn escaped(text: &str, special: &str) -> String {
    text.chars().flat_map(|c| special.contains(c).then_some('\\').into_iter().chain([c])).collect()
}
