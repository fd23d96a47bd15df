//! Holding a value against a JSON Schema, and saying what is wrong in an author's terms.
//!
//! A [`Checker`] turns each of the validator's errors into a [`Problem`] with a span and a remedy,
//! such as "did you mean" or "remove the quotes".

use jsonschema::error::{TypeKind, ValidationErrorKind as Kind};
use jsonschema::{JsonType, ValidationError, Validator};
use serde_json::Value;

use super::{Place, Problem, ProblemCode};
use crate::text::{line, words};

/// How many departures from the schema are reported for one file.
const MAX_PROBLEMS: usize = 200;

/// What is wrong with `value`, which is written at `place`.
pub fn check_value(schema: Value, value: &Value, place: &Place) -> Vec<Problem> {
    Checker::new(schema).check(value, place).into_iter().map(|(_, problem)| problem).collect()
}

/// A compiled schema. Compiling is the slow part, so the loader keeps one for all its files.
pub struct Checker {
    schema: Value,
    validator: Validator,
}

impl Checker {
    pub fn new(schema: Value) -> Self {
        let validator = jsonschema::draft202012::new(&schema)
            .expect("schemas are generated from types, and tested");
        Self { schema, validator }
    }

    /// Every way in which `value`, written at `root`, departs from the schema, each with the
    /// path of the value at fault.
    pub fn check(&self, value: &Value, root: &Place) -> Vec<(Vec<String>, Problem)> {
        let mut found = Vec::new();
        for error in self.validator.iter_errors(value).take(MAX_PROBLEMS) {
            let steps = error.instance_path().into_iter();
            let place = steps.fold(root.clone(), |place, step| place.join(step));
            if let Kind::AdditionalProperties { unexpected } = error.kind() {
                for key in unexpected.iter().take(MAX_PROBLEMS.saturating_sub(found.len())) {
                    let place = place.join(key);
                    found.push((place.path(), self.unknown_key(&error, &place, key)));
                }
            } else if !found.iter().any(|(path, _)| *path == place.path())
                || matches!(error.kind(), Kind::Required { .. })
            {
                // A wrong type fails `enum` as well, and one report is enough.
                found.push((place.path(), self.wrong_value(&error, &place)));
            }
        }
        found
    }

    /// The schema that holds the keyword which failed.
    fn schema_of(&self, error: &ValidationError<'_>) -> &Value {
        let pointer = error.schema_path().as_str();
        let parent = pointer.rsplit_once('/').map_or("", |(parent, _)| parent);
        self.schema.pointer(parent).unwrap_or(&Value::Null)
    }

    fn unknown_key(&self, error: &ValidationError<'_>, place: &Place, key: &str) -> Problem {
        let (code, noun) = match place.path().iter().rev().nth(1).map(String::as_str) {
            Some("params") => (ProblemCode::UnknownParam, "param"),
            Some("rules") => (ProblemCode::UnknownDecision, "decision"),
            _ => (ProblemCode::UnknownKey, "key"),
        };
        let known = self.schema_of(error)["properties"].as_object();
        let known = known.into_iter().flat_map(|known| known.keys().map(String::as_str));
        let help = match &self.schema["properties"]["params"]["properties"][key] {
            Value::Object(_) if code == ProblemCode::UnknownKey => {
                format!("`{key}` is a param: put it under `params`")
            }
            _ => words::suggest(key, known),
        };
        Problem::new(code, place, format!("unknown {noun} `{}`", line::shorten(key, 60)), help)
            .spanning(place.key_span())
    }

    fn wrong_value(&self, error: &ValidationError<'_>, place: &Place) -> Problem {
        let schema = self.schema_of(error);
        let name = match &place.path()[..] {
            [] => "the file".to_owned(),
            [.., list, index] if index.parse::<usize>().is_ok() => {
                format!("this entry of `{list}`")
            }
            [.., key] => format!("`{key}`"),
        };
        let value = error.instance();
        let shown = line::shorten(&value.to_string(), 60);
        let choices = || schema["enum"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let (message, help) = match error.kind() {
            Kind::Required { property } => {
                let key = property.as_str().unwrap_or_default();
                (format!("{name} has no `{key}`"), format!("add `{key}`"))
            }
            Kind::Enum { .. } | Kind::Type { .. } if schema.get("enum").is_some() => (
                format!("{name} cannot be {shown}"),
                words::suggest(value.as_str().unwrap_or_default(), choices()),
            ),
            Kind::Type { kind } => {
                let wanted = match kind {
                    TypeKind::Single(wanted) => Some(*wanted),
                    TypeKind::Multiple(wanted) => {
                        wanted.iter().find(|wanted| *wanted != JsonType::Null)
                    }
                };
                let noun = wanted.map_or("absent", type_noun);
                (format!("{name} must be {noun}, not {shown}"), type_help(wanted, value))
            }
            Kind::Minimum { limit } => {
                (format!("{name} is too small: {shown}"), format!("use at least {limit}"))
            }
            Kind::Maximum { limit } => {
                (format!("{name} is too large: {shown}"), format!("use at most {limit}"))
            }
            Kind::Pattern { pattern } => {
                (format!("{name} cannot be {shown}"), format!("it must match {pattern}"))
            }
            _ => (
                format!("{name}: {}", line::shorten(&error.to_string(), 120)),
                schema["description"].as_str().unwrap_or("see `o2b policy schema`").to_owned(),
            ),
        };
        Problem::new(ProblemCode::Schema, place, message, help)
    }
}

fn type_noun(wanted: JsonType) -> &'static str {
    match wanted {
        JsonType::Array => "a list",
        JsonType::Boolean => "true or false",
        JsonType::Integer => "a whole number",
        JsonType::Null => "absent",
        JsonType::Number => "a number",
        JsonType::Object => "a table",
        JsonType::String => "a string",
    }
}

fn type_help(wanted: Option<JsonType>, value: &Value) -> String {
    let unquoted = value.as_str().and_then(|text| text.parse::<Value>().ok());
    match (wanted, value) {
        (Some(JsonType::Array), Value::Object(_)) => {
            "start each entry with `[[double brackets]]` in TOML, or with `- ` in YAML".to_owned()
        }
        (Some(JsonType::String), Value::Bool(_) | Value::Number(_)) => {
            "put it in quotes".to_owned()
        }
        (Some(JsonType::Integer | JsonType::Number | JsonType::Boolean), _)
            if unquoted.is_some() =>
        {
            "remove the quotes".to_owned()
        }
        _ => format!("write {} here", wanted.map_or("nothing", type_noun)),
    }
}
