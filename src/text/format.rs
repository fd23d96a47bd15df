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
