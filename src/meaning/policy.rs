//! The `embeddings` policy as types: the models that there are, and which one is wanted.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{Code, Error, Result};
use crate::policy::{ParamsSpec, Policy, Row, Spec, TableSpec};
use crate::text::{line, words};

/// The value of `model` that takes the first model which is on this machine.
pub const AUTO: &str = "auto";

/// The param and the table of `policies/embeddings.toml`. It has no decision.
pub static SPEC: Spec = Spec {
    name: "embeddings",
    about: "The local models that find rules and notes by meaning.",
    params: ParamsSpec::of::<Params>(),
    settings: &[],
    tables: &[TableSpec::of::<Model>()],
    decisions: &[],
};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Params {
    /// A row of `models`; `auto` for the first one that is on this machine; or `off`.
    pub model: String,
}

/// A BERT model whose vector for a text is the mean of its tokens', as the hub has it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Model {
    /// What it is, and for whom.
    pub about: String,
    /// Its owner and name on the hub.
    #[schemars(regex(pattern = r"^\w[\w.-]*/\w[\w.-]*$"))]
    pub repository: String,
    /// The commit whose files are used.
    #[schemars(regex(pattern = "^[0-9a-f]{40}$"))]
    pub revision: String,
    pub licence: String,
    /// Its `model.safetensors`, in 32-bit floats.
    pub weights: Pin,
    /// Its `tokenizer.json`.
    pub tokenizer: Pin,
    /// `num_attention_heads` in its `config.json`.
    #[schemars(range(min = 1, max = 64))]
    pub heads: usize,
    /// How many tokens of one text it reads.
    #[schemars(range(min = 16, max = 512))]
    pub max_tokens: usize,
    /// The ids of the tokens that open and close a text.
    pub frame: [u32; 2],
    /// The cosine that counts as a likeness of 0, for a model that finds all texts somewhat alike.
    #[schemars(range(min = 0, max = 0.95))]
    pub chance: f32,
    /// What the model reads ahead of a rule, so that it takes "commit" and "branch" as a programmer does.
    pub rule_lead: String,
}

impl Model {
    /// A cosine on the scale that all models share, where 0 is no likeness and 1 is sameness.
    pub fn likeness(&self, cosine: f32) -> f64 {
        f64::from((cosine - self.chance) / (1.0 - self.chance)).clamp(0.0, 1.0)
    }
}

/// What a file must be, to be used.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Pin {
    pub bytes: u64,
    #[schemars(regex(pattern = "^[0-9a-f]{64}$"))]
    pub sha256: String,
}

impl Row for Model {
    const TABLE: &'static str = "models";
}

/// What the `model` param asks for.
#[derive(Debug, PartialEq, Eq)]
pub enum Wish {
    Off,
    Auto,
    Named(String),
}

impl Wish {
    pub fn from_policy(policy: &Policy) -> Self {
        let Params { model } = policy.params();
        match words::flag(&model) {
            Some(false) => Self::Off,
            Some(true) => Self::Auto,
            None if model == AUTO => Self::Auto,
            None => Self::Named(model),
        }
    }
}

/// The row called `name`, or an error that suggests one.
pub fn find(policy: &Policy, name: &str) -> Result<Model> {
    policy.row(name).ok_or_else(|| {
        let rows = policy.rows::<Model>();
        Error::new(Code::NotFound, format!("there is no embedding model `{}`", line::single(name)))
            .help(words::suggest(name, rows.iter().map(|(id, _)| id.as_str())))
    })
}
