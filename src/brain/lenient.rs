//! Reading frontmatter values as people and editors really write them.
//!
//! Each function is for a record's `#[serde(deserialize_with = "…")]`. It accepts the harmless
//! variants of a value, such as `"true"` or `yes` for `true`. Those that read free text redact it.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_with::{DeserializeAs, DisplayFromStr};
use strum::VariantNames;

use super::Audience;
use crate::text::{self, line};

/// One of an enum's names, in any letter case.
pub fn choice<'de, D: Deserializer<'de>, T: FromStr + VariantNames>(
    deserializer: D,
) -> Result<T, D::Error> {
    struct Choice<T>(T);

    impl<T: FromStr + VariantNames> FromStr for Choice<T> {
        type Err = String;

        fn from_str(text: &str) -> Result<Self, String> {
            let parsed = text.trim().to_lowercase().parse().map(Self);
            parsed.map_err(|_| {
                format!("`{}` is not one of {}", line::shorten(text, 40), T::VARIANTS.join(", "))
            })
        }
    }

    DisplayFromStr::deserialize_as(deserializer).map(|Choice(value)| value)
}

/// `true` or `false`, also in quotes or as `yes` and `no`.
pub fn flag<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    struct Flag(bool);

    impl FromStr for Flag {
        type Err = &'static str;

        fn from_str(text: &str) -> Result<Self, Self::Err> {
            let is_blank = ["null", "~", ""].contains(&text.trim().to_lowercase().as_str());
            text::words::flag(text.trim())
                .or(is_blank.then_some(false))
                .map(Self)
                .ok_or("write true or false")
        }
    }

    DisplayFromStr::deserialize_as(deserializer).map(|Flag(value)| value)
}

/// A value that may be quoted or not, and absent, `null` or empty.
pub fn optional<'de, D, T>(deserializer: D) -> Result<Option<T>, D::Error>
where
    D: Deserializer<'de>,
    T: FromStr<Err: fmt::Display>,
{
    struct Optional<T>(Option<T>);

    impl<T: FromStr> FromStr for Optional<T> {
        type Err = T::Err;

        fn from_str(text: &str) -> Result<Self, T::Err> {
            let written = Some(text.trim())
                .filter(|text| !matches!(*text, "" | "~" | "null" | "Null" | "NULL"));
            written.map(str::parse).transpose().map(Self)
        }
    }

    DisplayFromStr::deserialize_as(deserializer).map(|Optional(value)| value)
}

/// A count, which is 0 when it is absent.
pub fn count<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    optional(deserializer).map(Option::unwrap_or_default)
}

/// A list of texts as they are written, or one text. Without quotes YAML reads `[[note]]` as a list in a list.
pub fn texts<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    fn flatten(value: Value) -> Vec<String> {
        match value {
            Value::Array(items) => items.into_iter().flat_map(flatten).collect(),
            Value::String(text) => vec![text],
            _ => Vec::new(),
        }
    }
    Value::deserialize(deserializer).map(flatten)
}

/// Like [`texts`], and redacted.
pub fn links<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    Ok(texts(deserializer)?.iter().map(|link| text::redact(link)).collect())
}

/// Like [`links`], for a key whose absence means something other than an empty list.
pub fn given_links<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Vec<String>>, D::Error> {
    links(deserializer).map(Some)
}

/// One redacted line of text. Refuses one that is empty, or longer than 4096 characters.
pub fn words<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    DisplayFromStr::deserialize_as(deserializer).map(|Words(words)| words)
}

/// Like [`words`], for a value that may be absent, `null` or empty.
pub fn optional_words<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<String>, D::Error> {
    optional(deserializer).map(|words| words.map(|Words(words)| words))
}

/// A record's id. File names are made from it, so it must be usable as one.
pub fn id<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    struct Id(String);

    impl FromStr for Id {
        type Err = &'static str;

        fn from_str(text: &str) -> Result<Self, Self::Err> {
            let is_unfit = |c: char| c.is_control() || r#"/\:*?"<>|`[]"#.contains(c);
            if text.is_empty() || text.len() > 220 || text.contains(is_unfit) {
                return Err("an id must be usable as a file name");
            }
            Ok(Self(text.to_owned()))
        }
    }

    DisplayFromStr::deserialize_as(deserializer).map(|Id(id)| id)
}

/// The audience that a record's project key names. Without the key, it is everyone.
pub fn audience<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Audience, D::Error> {
    optional_words(deserializer).map(Audience::from)
}

/// Words that we will show or copy. Even when a person typed them into the file, they become one
/// line without secrets.
#[derive(Debug)]
struct Words(String);

impl FromStr for Words {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const MAX_CHARS: usize = 4096;
        match line::single(&text::redact(text)) {
            words if words.is_empty() => Err("it is empty".to_owned()),
            words if words.chars().count() > MAX_CHARS => {
                Err(format!("it is longer than {MAX_CHARS} characters"))
            }
            words => Ok(Self(words)),
        }
    }
}
