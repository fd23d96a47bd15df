//! TOML and YAML, read into the one data model that JSON Schema describes.

use std::path::Path;

use serde_json::Value;

use super::{Flaw, Outline, yaml};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Toml,
    Yaml,
}

impl Format {
    /// The format that a file name promises, in any letter case.
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "toml" => Some(Self::Toml),
            "yaml" | "yml" => Some(Self::Yaml),
            _ => None,
        }
    }

    pub fn extension(self) -> &'static str {
        match self {
            Self::Toml => "toml",
            Self::Yaml => "yaml",
        }
    }

    /// What stands between a key and its value.
    pub fn separator(self) -> &'static str {
        match self {
            Self::Toml => " = ",
            Self::Yaml => ": ",
        }
    }

    /// A value on one line. Its keys need no quotes, and TOML has no way to write null.
    pub fn inline(self, value: &Value) -> String {
        match value {
            Value::Array(items) => format!(
                "[{}]",
                Vec::from_iter(items.iter().map(|item| self.inline(item))).join(", ")
            ),
            Value::Object(entries) => {
                let present = entries.iter().filter(|(_, value)| !value.is_null());
                let entries: Vec<_> = present
                    .map(|(key, value)| format!("{key}{}{}", self.separator(), self.inline(value)))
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

    pub fn parse(self, text: &str) -> Result<Value, Flaw> {
        match self {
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
            Self::Toml => Outline::of_toml(text),
            Self::Yaml => Outline::of_yaml(text),
        }
    }
}
