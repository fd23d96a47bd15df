//! JSON, TOML and YAML, read into the one data model that JSON Schema describes.
//!
//! A [`Format`] parses a text into a `serde_json::Value`, finds its [`Outline`], and prints values.
//! So the code above it is written once for all three.

use std::path::Path;

use itertools::Itertools;
use jsonc_parser::ParseOptions;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Flaw, Outline, encoding, yaml};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[derive(Serialize, Deserialize, JsonSchema, strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Format {
    /// With comments and trailing commas.
    Json,
    Toml,
    Yaml,
}

/// Most hosts allow comments in their JSON, and some allow JSON5. None allows a missing comma.
pub(super) const JSON_DIALECT: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_loose_object_property_names: true,
    allow_trailing_commas: true,
    allow_missing_commas: false,
    allow_single_quoted_strings: true,
    allow_hexadecimal_numbers: true,
    allow_unary_plus_numbers: true,
    allow_bare_decimal_point_numbers: true,
    allow_non_finite_numbers: true,
    allow_extended_string_escapes: true,
};

impl Format {
    /// The format that a file name promises, in any letter case.
    pub fn from_path(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "json" | "jsonc" | "json5" => Some(Self::Json),
            "toml" => Some(Self::Toml),
            "yaml" | "yml" => Some(Self::Yaml),
            _ => None,
        }
    }

    pub fn extension(self) -> &'static str {
        match self {
            Self::Json => "json",
            Self::Toml => "toml",
            Self::Yaml => "yaml",
        }
    }

    /// What stands between a key and its value.
    pub fn separator(self) -> &'static str {
        match self {
            Self::Toml => " = ",
            Self::Json | Self::Yaml => ": ",
        }
    }

    /// A value on one line of TOML or YAML. TOML has no way to write null.
    pub fn inline(self, value: &Value) -> String {
        match value {
            Value::Array(items) => {
                format!("[{}]", items.iter().map(|item| self.inline(item)).join(", "))
            }
            Value::Object(entries) => {
                let present = entries.iter().filter(|(_, value)| !value.is_null());
                let entries: Vec<_> = present
                    .map(|(key, value)| {
                        format!("{}{}{}", self.key(key), self.separator(), self.inline(value))
                    })
                    .collect();
                if entries.is_empty() {
                    "{}".to_owned()
                } else {
                    format!("{{ {} }}", entries.join(", "))
                }
            }
            // Both formats have single quotes, which spare an expression its backslashes.
            Value::String(text)
                if text.contains(['"', '\\'])
                    && !text.contains(|c: char| c == '\'' || c.is_control()) =>
            {
                format!("'{text}'")
            }
            scalar => scalar.to_string(),
        }
    }

    /// A key, in quotes if it needs them.
    pub fn key(self, key: &str) -> String {
        let is_bare = key.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        if is_bare && !key.is_empty() && self != Self::Json {
            key.to_owned()
        } else {
            Value::from(key).to_string()
        }
    }

    /// A table as a whole document.
    pub fn print(self, table: &Value) -> String {
        match self {
            Self::Json => format!("{table:#}\n"),
            Self::Toml => toml::to_string(table).unwrap_or_default(),
            Self::Yaml => yaml::print(table),
        }
    }

    /// The value of a whole document, or the first place where it does not parse.
    pub fn parse(self, text: &str) -> Result<Value, Flaw> {
        match self {
            Self::Json => jsonc_parser::parse_to_serde_value(&encoding::hide(text), &JSON_DIALECT)
                .map_err(|error| Flaw::at(text, error.range().start, error.kind().to_string())),
            Self::Toml => toml::from_str(text).map_err(|error| {
                let offset = error.span().map_or(0, |span| span.start);
                Flaw::at(text, offset, error.message().trim())
            }),
            Self::Yaml => yaml::parse_value(text),
        }
    }

    /// Where each value stands in `text`, which [`Self::parse`] has accepted.
    pub fn outline(self, text: &str) -> Outline {
        match self {
            Self::Json => Outline::from_json(text),
            Self::Toml => Outline::from_toml(text),
            Self::Yaml => Outline::from_yaml(text),
        }
    }
}
