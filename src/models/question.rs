//! Typed questions, and the one validator of their answers, whichever route gave them.
//!
//! A [`Question`] asks yes or no (a *noul*), or for a choice among options. An adapter puts it on
//! the wire, and the raw reply becomes an [`Answer`] only if it is valid as it stands.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::{Map, Value, json};

/// How far from 1 the probabilities of a choice may sum.
const SUM_TOLERANCE: f64 = 0.02;
/// Two probabilities that are this close count as equal.
const TIE_TOLERANCE: f64 = 1e-9;

/// One question about the state. Its words are ours, never the user's: it points into the state by
/// a path in backticks.
#[derive(Debug, Clone)]
pub struct Question {
    pub id: String,
    instructions: String,
    /// Each option of a choice, with what it means. Without any, it asks yes or no.
    options: &'static [(&'static str, &'static str)],
}

/// A valid answer. Every probability is from 0 to 1, and a `choice` is a likeliest option.
#[derive(Debug, Clone, PartialEq)]
pub enum Answer {
    /// The probability of yes.
    Noul(f64),
    Choice {
        choice: &'static str,
        probabilities: BTreeMap<&'static str, f64>,
    },
}

impl Question {
    /// A yes-or-no question.
    pub fn noul(id: impl Into<String>, instructions: impl Into<String>) -> Self {
        Self::choice(id, instructions, &[])
    }

    /// A question with `options`, each an id and what it means.
    pub fn choice(
        id: impl Into<String>,
        instructions: impl Into<String>,
        options: &'static [(&'static str, &'static str)],
    ) -> Self {
        Self { id: id.into(), instructions: instructions.into(), options }
    }

    /// The question as JSON. `noul` is what the route calls a yes-or-no question.
    pub(super) fn wire(&self, noul: &str) -> Value {
        if self.options.is_empty() {
            return json!({ "type": noul, "instructions": self.instructions });
        }
        let criteria: Value = self.options.iter().copied().collect();
        json!({ "type": "choice", "instructions": self.instructions, "criteria": criteria })
    }

    /// The JSON Schema of its answer, for a chat route.
    pub(super) fn schema(&self) -> Value {
        let number = || json!({ "type": "number" });
        if self.options.is_empty() {
            return strict_object([("noul", number())]);
        }
        let ids = || self.options.iter().map(|(id, _)| *id);
        let choice = json!({ "type": "string", "enum": ids().collect_vec() });
        strict_object([
            ("probabilities", strict_object(ids().map(|id| (id, number())))),
            ("choice", choice),
        ])
    }

    /// Reads a raw answer. `None` if it is malformed or its numbers do not add up: nothing is
    /// clamped or normalised.
    pub(super) fn validate(&self, item: &Value) -> Option<Answer> {
        let item = item.as_object()?;
        let types: &[&str] =
            if self.options.is_empty() { &["noul", "boolean"] } else { &["choice"] };
        if item.get("type").is_some_and(|stated| types.iter().all(|name| stated != name)) {
            return None;
        }
        if self.options.is_empty() {
            return ["noul", "probability", "p"]
                .iter()
                .find_map(|key| item.get(*key))
                .and_then(probability)
                .map(Answer::Noul);
        }
        let option = |name: &str| self.options.iter().map(|(id, _)| *id).find(|id| *id == name);
        let given = item
            .get("probabilities")?
            .as_object()?
            .iter()
            .map(|(name, value)| option(name).zip(probability(value)));
        let probabilities: BTreeMap<_, _> = given.collect::<Option<_>>()?;
        let (likeliest, most) = probabilities.iter().max_by(|a, b| a.1.total_cmp(b.1))?;
        let choice =
            item.get("choice").map_or(Some(*likeliest), |named| option(named.as_str()?))?;
        let is_sound = (probabilities.values().sum::<f64>() - 1.0).abs()
            <= SUM_TOLERANCE + TIE_TOLERANCE
            && most - probabilities.get(choice)? <= TIE_TOLERANCE;
        is_sound.then_some(Answer::Choice { choice, probabilities })
    }
}

fn probability(value: &Value) -> Option<f64> {
    value.as_f64().filter(|number| (0.0..=1.0).contains(number))
}

/// An object with exactly these keys, as the strict modes of chat routes demand.
pub(super) fn strict_object<'a>(properties: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    let properties: Map<_, _> =
        properties.into_iter().map(|(key, schema)| (key.to_owned(), schema)).collect();
    json!({ "type": "object", "required": properties.keys().collect_vec(), "properties": properties, "additionalProperties": false })
}
