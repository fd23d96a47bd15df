//! What lint checks in the `hosts` policy beyond its schema.
//!
//! [`faults`] checks the names and patterns that would switch a hook or a check off if they were
//! wrong. [`check_templates`] checks the `${…}` in one row.

use itertools::Itertools;
use serde_json::Value;

use super::{Dialect, Host};
use crate::policy::{Layer, Param, Policy, Problem, ProblemCode, RowProblem};
use crate::text::{template, words};

/// The problems with each `dialect`, `hook_host` and `rotating_folder` that an override sets.
pub fn faults(policy: &Policy) -> Vec<Problem> {
    let hosts = policy.rows::<Host>();
    let dialects = policy.rows::<Dialect>();
    let with_hooks =
        hosts.iter().filter(|(_, host)| host.dialect.is_some()).map(|(id, _)| id.as_str());
    let fields = policy.row_origins().iter().flat_map(|row| &row.fields);
    let overridden = policy
        .param_origins()
        .iter()
        .chain(fields)
        .filter(|param| param.place.source.layer != Layer::BuiltIn);
    let faults =
        overridden.filter_map(|param| match (param.name.as_str(), param.value.as_str()?) {
            ("dialect", name) => {
                unless_among(param, name, dialects.iter().map(|(id, _)| id.as_str()))
            }
            ("hook_host", name) => unless_among(param, name, with_hooks.clone()),
            ("rotating_folder", pattern) => regex_lite::Regex::new(pattern).err().map(|cause| {
                Problem::new(
                    ProblemCode::BadPattern,
                    &param.place,
                    cause.to_string(),
                    "write a regular expression",
                )
            }),
            _ => None,
        });
    faults.collect()
}

/// Given a variable's name, returns the message and the help if there is no such variable.
pub type Unknown<'a> = &'a dyn Fn(&str) -> Option<(String, String)>;

/// The malformed templates and unknown variables in every key and string of `value`, which stands
/// at `path` in its row.
pub fn check_templates(path: &[String], value: &Value, unknown: Unknown<'_>) -> Vec<RowProblem> {
    let inside =
        |step: String, value: &Value| check_templates(&[path, &[step]].concat(), value, unknown);
    match value {
        Value::String(text) => {
            let found = match template::names(text) {
                Ok(names) => names.into_iter().filter_map(unknown).collect_vec(),
                Err(cause) => vec![(cause, "write ${name} or ${name|filter}".to_owned())],
            };
            found
                .into_iter()
                .map(|(message, help)| RowProblem { path: path.to_vec(), message, help })
                .collect()
        }
        Value::Array(items) => items
            .iter()
            .enumerate()
            .flat_map(|(index, item)| inside(index.to_string(), item))
            .collect(),
        Value::Object(entries) => {
            let parts = entries.iter().flat_map(|(key, value)| {
                [inside(key.clone(), &key.as_str().into()), inside(key.clone(), value)]
            });
            parts.flatten().collect()
        }
        _ => Vec::new(),
    }
}

/// A problem at `param`, unless `name` is among the `known` ones.
fn unless_among<'a>(
    param: &Param,
    name: &str,
    known: impl Iterator<Item = &'a str> + Clone,
) -> Option<Problem> {
    known.clone().all(|known| known != name).then(|| {
        let message = format!("`{}` cannot be `{name}`", param.name);
        Problem::new(ProblemCode::BadRow, &param.place, message, words::suggest(name, known))
    })
}
