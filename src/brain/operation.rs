//! How an operation declares itself to agents.
//!
//! An operation is one function from a typed request to a typed response. Beside it stands its
//! [`Tool`]: its name, its description and what it can do to the vault. Each room lists its tools in
//! its `mod.rs`, and the MCP door serves those lists.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Brain;
use crate::env::Context;
use crate::error::{Error, Result};
use crate::policy::schema;
use crate::text::{self, line};

/// What a tool can do to the vault. Hosts decide by this whether to ask the user first.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Reads,
    /// It adds records, or makes changes that can be rolled back.
    Records,
    /// It can replace text.
    Overwrites,
}

/// What a reply holds beside our own words.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Replies {
    Plain,
    /// Text that anyone may have written. It is marked as data, and names no folder of this machine.
    Quotes,
    /// Such text, that the agent may edit and write back. Its paths stay as they are.
    Source,
    /// Text that the agent is meant to follow. It names no folder of this machine.
    Guidance,
}

type Call = dyn Fn(&Context, Value) -> Result<Value> + Send + Sync;
/// The name, the description and the schema of one variant of a request.
pub type Variant = (String, Option<String>, Value);

/// An operation behind a name and a description, with its types erased.
#[derive(Clone)]
pub struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    pub effect: Effect,
    pub replies: Replies,
    /// Whether it may ask a decision model, and so reach beyond this machine.
    pub asks_model: bool,
    /// The argument that picks the variant, if the request is an enum.
    pub selector: Option<&'static str>,
    /// The JSON Schema of the request.
    pub schema: fn() -> Value,
    /// The variants of the request, if it is an enum.
    pub variants: fn() -> Vec<Variant>,
    /// Reads the request from JSON, runs the operation, and gives its response as JSON.
    pub call: Arc<Call>,
}

/// What a tool's arguments are read as.
pub trait Request: DeserializeOwned + JsonSchema + 'static {}

impl<T: DeserializeOwned + JsonSchema + 'static> Request for T {}

/// The request of a tool that takes none.
#[derive(Debug, serde::Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(description = "")]
pub struct NoArguments {}

impl Tool {
    /// An operation that only reads. It cannot lock the Brain, and so cannot write.
    pub fn reading<In: Request, Out: Serialize + 'static>(
        name: &'static str,
        operation: fn(&Brain<'_>, &In) -> Result<Out>,
        description: &'static str,
    ) -> Self {
        let run = move |context: &Context, request: &In| operation(&Brain::open(context)?, request);
        Self::without_brain(name, run, description)
    }

    /// An operation that adds records. [`Self::overwriting`] marks one that can do more.
    pub fn writing<In: Request, Out: Serialize + 'static>(
        name: &'static str,
        operation: fn(&mut Brain<'_>, &In) -> Result<Out>,
        description: &'static str,
    ) -> Self {
        let run =
            move |context: &Context, request: &In| operation(&mut Brain::open(context)?, request);
        Self {
            effect: Effect::Records,
            replies: Replies::Plain,
            ..Self::without_brain(name, run, description)
        }
    }

    /// An operation that reads, and must answer even when no sound Brain can be opened.
    pub fn without_brain<In: Request, Out: Serialize>(
        name: &'static str,
        operation: impl Fn(&Context, &In) -> Result<Out> + Send + Sync + 'static,
        description: &'static str,
    ) -> Self {
        let call = move |context: &Context, arguments: Value| {
            let request = serde_path_to_error::deserialize(arguments).map_err(refusal)?;
            Ok(json!(operation(context, &request)?))
        };
        Self {
            name,
            description,
            effect: Effect::Reads,
            replies: Replies::Quotes,
            asks_model: false,
            selector: None,
            schema: schema::of::<In>,
            variants: schema::of_variants::<In>,
            call: Arc::new(call),
        }
    }

    /// Marks a tool that can replace text, so that hosts ask the user first.
    pub fn overwriting(self) -> Self {
        Self { effect: Effect::Overwrites, ..self }
    }

    /// Marks a tool that may ask a decision model.
    pub fn asking_a_model(self) -> Self {
        Self { asks_model: true, ..self }
    }

    /// For a request that is an enum: `selector` is the argument that names the variant.
    pub fn by(self, selector: &'static str) -> Self {
        Self { selector: Some(selector), ..self }
    }

    /// Says what the tool's replies hold, where that differs from the constructor's default.
    pub fn replying(self, replies: Replies) -> Self {
        Self { replies, ..self }
    }
}

/// The error for arguments that do not fit the request. It may quote them, so it is redacted.
fn refusal(error: serde_path_to_error::Error<serde_json::Error>) -> Error {
    Error::invalid(line::shorten(&text::redact(&error.to_string()), 400))
}
