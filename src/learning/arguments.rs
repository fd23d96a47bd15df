//! The parts of a command line that several requests share: [`Target`] and [`choice`].
//!
//! They are here because a request that derives `clap::Args` needs them, and no room may use `cli`.

use std::str::FromStr;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use strum::VariantNames;

// The rule that a verb acts on. A doc comment here would become the help of those verbs.
#[derive(Debug, clap::Args)]
#[group(required = true, multiple = false)]
pub struct Target {
    /// The rule's id, with or without `pref-`
    preference: Option<String>,
    /// The same, as an option
    #[arg(long)]
    id: Option<String>,
}

impl Target {
    pub fn named(id: &str) -> Self {
        Self { preference: Some(id.to_owned()), id: None }
    }

    /// The id that was given, in either way.
    pub fn name(&self) -> &str {
        self.preference.as_deref().or(self.id.as_deref()).unwrap_or_default()
    }
}

/// Parses one of an enum's names, and lists them in the help.
pub fn choice<T>() -> impl TypedValueParser<Value = T>
where
    T: FromStr<Err = strum::ParseError> + VariantNames + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(T::VARIANTS).try_map(|name| name.to_lowercase().parse())
}
