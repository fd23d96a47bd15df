//! How a feature declares its policy: Rust types in, and the interpreter needs nothing else.
//!
//! A [`Spec`] lists the params, tables and [`Decision`]s. Each `of::<T>()` erases a type to a few
//! function pointers, so that one loader serves every policy and a spec can be a `static`.

use rhai::Dynamic;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Policy, Problem, TableSpec, schema};
use crate::text::pattern::path::Anchors;

/// Every file of `policies/`, in path order.
const BUILT_IN: &[BuiltIn] = include!(concat!(env!("OUT_DIR"), "/built_in.rs"));

/// A question that a policy answers. The implementing type is the question's facts.
///
/// Facts are observations, never a verdict. Each struct among them takes
/// `#[serde(default, deny_unknown_fields)]`, and its `Default` is the sample that the facts of a
/// policy test are laid over. Doc comments become the schema's descriptions and the reference.
pub trait Decision: Serialize + DeserializeOwned + JsonSchema + Default {
    /// The decision's key under `rules` in a policy file.
    const NAME: &'static str;
    /// What one subject of the decision is called, such as "call".
    const NOUN: &'static str;
    /// The type of each policy rule's `then`.
    type Outcome: DeserializeOwned + JsonSchema;

    /// What an outcome means for its subject, for `policy diff` to put into words.
    fn effect(outcome: Self::Outcome) -> Effect;

    /// Adds to the facts of a test those that follow from them, such as the commands of a line.
    fn fill_in(&mut self, _: &Policy) {}

    /// The folders that relative globs are read from, if the facts have full paths.
    fn anchors(&self) -> Option<Anchors> {
        None
    }
}

/// The words that follow "would" in a sentence about a subject.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Effect {
    Nothing,
    /// Something happens to it, such as "retire". That is news even if it was not asked before.
    Event(String),
    /// It is put in a class, such as "be rated high". That is news only against another class.
    State(String),
}

impl Effect {
    pub fn event(words: impl Into<String>) -> Self {
        Self::Event(words.into())
    }

    /// `None` if nothing would happen.
    pub fn words(&self) -> Option<&str> {
        match self {
            Self::Nothing => None,
            Self::Event(words) | Self::State(words) => Some(words),
        }
    }
}

// The outcome of a decision that only picks one of several actions. A doc comment here would
// become the description of every such outcome.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Act<A> {
    pub action: A,
}

/// Everything that the interpreter knows about one policy.
#[derive(Debug)]
pub struct Spec {
    pub name: &'static str,
    pub about: &'static str,
    pub params: ParamsSpec,
    pub settings: &'static [Setting],
    pub tables: &'static [TableSpec],
    pub decisions: &'static [DecisionSpec],
}

/// A file of `policies/`, as `build.rs` embeds it.
#[derive(Debug)]
pub struct BuiltIn {
    /// Its path in that folder.
    pub name: &'static str,
    pub text: &'static str,
    /// Present for a TOML file.
    pub(super) parsed: Option<Parsed>,
}

/// A built-in file without its tests, as JSON. It is in parts, so that a run reads only those that it needs.
#[derive(Debug)]
pub(super) struct Parsed {
    /// All but the tables and the policy rules.
    pub json: &'static str,
    pub rows: &'static [ParsedRow],
    pub rules: &'static [ParsedRules],
}

/// The list of one decision's policy rules.
#[derive(Debug)]
pub(super) struct ParsedRules {
    pub decision: &'static str,
    pub json: &'static str,
}

#[derive(Debug)]
pub(super) struct ParsedRow {
    pub table: &'static str,
    pub id: &'static str,
    pub json: &'static str,
}

impl Spec {
    /// This policy's built-in files in path order: `guard.toml`, say, or everything in `hosts/`.
    pub fn built_in(&self) -> impl Iterator<Item = &'static BuiltIn> {
        BUILT_IN.iter().filter(|file| file.name.split(['/', '.']).next() == Some(self.name))
    }

    pub fn decision(&self, name: &str) -> Option<&'static DecisionSpec> {
        self.decisions.iter().find(|decision| decision.name == name)
    }

    pub fn decision_names(&self) -> impl Iterator<Item = &'static str> {
        self.decisions.iter().map(|decision| decision.name)
    }
}

/// A key of a settings file that sets a param.
#[derive(Debug)]
pub struct Setting {
    /// The keys that lead to it.
    pub path: &'static [&'static str],
    pub param: &'static str,
    /// A value that programs have written into the file unasked, and that so counts as unset.
    pub stock: Option<u32>,
}

impl Setting {
    /// The dotted path, as messages write it.
    pub fn name(&self) -> String {
        self.path.join(".")
    }
}

/// A value that has been through its Rust type: missing facts are filled in, and a float
/// written as `30` is a float again.
#[derive(Debug, Clone)]
pub(super) struct Typed {
    pub json: Value,
    pub script: Dynamic,
    pub anchors: Option<Anchors>,
}

type Conform = fn(&Value) -> Result<Typed, String>;

fn conform<T: Serialize + DeserializeOwned>(value: &Value) -> Result<Typed, String> {
    Typed::new(&read::<T>(value)?, None)
}

fn conform_facts<D: Decision>(value: &Value, policy: &Policy) -> Result<Typed, String> {
    let mut facts: D = read(value)?;
    facts.fill_in(policy);
    Typed::new(&facts, facts.anchors())
}

fn read<T: DeserializeOwned>(value: &Value) -> Result<T, String> {
    serde_path_to_error::deserialize(value).map_err(|error| error.to_string())
}

impl Typed {
    fn new(typed: &impl Serialize, anchors: Option<Anchors>) -> Result<Self, String> {
        Ok(Self {
            json: serde_json::to_value(typed).map_err(|error| error.to_string())?,
            script: rhai::serde::to_dynamic(typed).map_err(|error| error.to_string())?,
            anchors,
        })
    }
}

/// A policy's params with their type erased.
#[derive(Debug)]
pub struct ParamsSpec {
    pub schema: fn() -> Value,
    pub(super) conform: Conform,
    pub(super) problems: fn(&Policy) -> Vec<Problem>,
}

impl ParamsSpec {
    /// For params of type `P`, whose defaults stand in the built-in file.
    pub const fn of<P: Serialize + DeserializeOwned + JsonSchema>() -> Self {
        Self { schema: schema::of::<P>, conform: conform::<P>, problems: |_| Vec::new() }
    }

    /// `problems` finds what only the merged policy can show, such as a name that no row has.
    pub const fn checked_by(self, problems: fn(&Policy) -> Vec<Problem>) -> Self {
        Self { problems, ..self }
    }
}

/// A [`Decision`] with its types erased.
#[derive(Debug)]
pub struct DecisionSpec {
    pub name: &'static str,
    pub facts_schema: fn() -> Value,
    pub outcome_schema: fn() -> Value,
    pub noun: &'static str,
    pub effect: fn(&Value) -> Effect,
    pub(super) conform_facts: fn(&Value, &Policy) -> Result<Typed, String>,
}

impl DecisionSpec {
    pub const fn of<D: Decision>() -> Self {
        Self {
            name: D::NAME,
            facts_schema: schema::of::<D>,
            outcome_schema: schema::of::<D::Outcome>,
            noun: D::NOUN,
            effect: |outcome| D::Outcome::deserialize(outcome).map_or(Effect::Nothing, D::effect),
            conform_facts: conform_facts::<D>,
        }
    }
}
