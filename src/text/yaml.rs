//! Reading and writing YAML values. No other module knows which parser we use.
//!
//! A small YAML file can cost a parser much time and memory, by deep nesting or by aliases. So
//! [`parse`] measures a document that could be past a limit before it builds anything.

use std::cell::Cell;
use std::fmt;

use serde::de::{self, DeserializeOwned, DeserializeSeed};
use serde_json::Value;
use yaml_edit::SyntaxKind;

use super::Flaw;

/// How deep lists and mappings may nest.
const MAX_DEPTH: usize = 64;
/// How large a document may be once each alias is replaced by a copy of its anchor.
const MAX_EXPANDED_BYTES: usize = 512 * 1024;

/// The document as a `T`. One that nests too deeply or expands too far is a flaw.
pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T, Flaw> {
    refuse_deep_brackets(text)?;
    if may_be_excessive(text) {
        Measure::check(text)?;
    }
    serde_yaml::from_str(text).map_err(|error| flaw(text, &error))
}

/// Parses any document, with merge keys applied and a repeated key refused.
pub fn parse_value(text: &str) -> Result<Value, Flaw> {
    let mut value: serde_yaml::Value = parse(text)?;
    value.apply_merge().map_err(|error| flaw(text, &error))?;
    serde_json::to_value(value).map_err(|error| Flaw::whole(error.to_string()))
}

/// Writes a string bare where that reads back as the same string, else in double quotes.
pub fn scalar(text: &str) -> String {
    let simple = |c: char| c.is_ascii_alphanumeric() || "_./- ".contains(c);
    if text.chars().all(simple) && reads_back_bare(text) {
        text.to_owned()
    } else {
        Value::from(text).to_string()
    }
}

/// A whole document.
pub(super) fn print(value: &Value) -> String {
    serde_yaml::to_string(value).unwrap_or_default()
}

pub(super) fn reads_back_bare(text: &str) -> bool {
    serde_yaml::from_str::<serde_yaml::Value>(text).is_ok_and(|value| value.as_str() == Some(text))
}

/// The parser takes quadratic time in open brackets, so a lexer counts them first.
/// Ordinary documents have too few to need it.
fn refuse_deep_brackets(text: &str) -> Result<(), Flaw> {
    if text.bytes().filter(|byte| b"[{".contains(byte)).count() <= MAX_DEPTH {
        return Ok(());
    }
    let mut offset = 0;
    let mut open = 0_usize;
    for (kind, token) in yaml_edit::lex(text) {
        match kind {
            SyntaxKind::LEFT_BRACKET | SyntaxKind::LEFT_BRACE => open += 1,
            SyntaxKind::RIGHT_BRACKET | SyntaxKind::RIGHT_BRACE => open = open.saturating_sub(1),
            _ => {}
        }
        if open > MAX_DEPTH {
            return Err(Flaw::at(text, offset, too_deep()));
        }
        offset += token.len();
    }
    Ok(())
}

/// Only aliases make a document larger than its text, and each level of nesting takes a mark.
fn may_be_excessive(text: &str) -> bool {
    let levels =
        text.bytes().filter(|byte| b"[{:?".contains(byte)).count() + text.matches("- ").count();
    levels > MAX_DEPTH || (text.contains('*') && text.contains('&'))
}

fn too_deep() -> String {
    format!("nested deeper than {MAX_DEPTH} levels")
}

/// Walks a document with its aliases expanded, building nothing, and stops at either limit.
#[derive(Clone, Copy)]
struct Measure<'a> {
    depth: usize,
    size: &'a Cell<usize>,
}

impl Measure<'_> {
    fn check(text: &str) -> Result<(), Flaw> {
        let size = Cell::new(0);
        let root = Measure { depth: 0, size: &size };
        root.deserialize(serde_yaml::Deserializer::from_str(text))
            .map_err(|error| flaw(text, &error))
    }

    fn add<E: de::Error>(self, bytes: usize) -> Result<(), E> {
        self.size.set(self.size.get() + bytes + 1);
        if self.size.get() > MAX_EXPANDED_BYTES {
            return Err(E::custom(format!(
                "YAML aliases expand past {} KiB",
                MAX_EXPANDED_BYTES / 1024
            )));
        }
        Ok(())
    }

    fn descend<E: de::Error>(self) -> Result<Self, E> {
        if self.depth == MAX_DEPTH {
            return Err(E::custom(too_deep()));
        }
        self.add(1).map(|()| Self { depth: self.depth + 1, ..self })
    }
}

impl<'de> DeserializeSeed<'de> for Measure<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! visit_scalars {
    ($($method:ident($($scalar:ty)?)),*) => {$(
        fn $method<E: de::Error>(self $(, _: $scalar)?) -> Result<(), E> {
            self.add(1)
        }
    )*};
}

impl<'de> de::Visitor<'de> for Measure<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a value without a YAML `!tag`")
    }

    visit_scalars!(
        visit_unit(),
        visit_none(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64)
    );

    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        self.add(text.len())
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let inner = self.descend()?;
        while items.next_element_seed(inner)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let inner = self.descend()?;
        while entries.next_entry_seed(inner, inner)?.is_some() {}
        Ok(())
    }
}

/// The parser's error, reworded for the file's author.
fn flaw(text: &str, error: &serde_yaml::Error) -> Flaw {
    // The parser has a bound on aliases of its own, which a small document meets before ours.
    let message = error
        .to_string()
        .replace("repetition limit exceeded", "YAML aliases expand past the limit on repetition");
    let Some(at) = error.location() else {
        return Flaw::whole(message);
    };
    if let Some(first @ ('@' | '`' | '%')) =
        text.get(at.index()..).and_then(|rest| rest.chars().next())
        && message.contains("cannot start any token")
    {
        return Flaw::at(
            text,
            at.index(),
            format!("a value that starts with {first} must be in quotes"),
        );
    }
    let place = format!(" at line {} column {}", at.line(), at.column());
    let message = message.replacen(&place, "", 1);
    // The parser puts the path of the value first, which deep nesting makes unreadable.
    let cause = message.split_once(": ").filter(|(path, _)| path.len() > 60);
    Flaw::at(text, at.index(), cause.map_or(message.as_str(), |(_, cause)| cause))
}
