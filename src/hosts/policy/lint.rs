//! Names and patterns in the `hosts` policy that would switch a hook or a check off if they were wrong.
//!
//! What lint checks in the `${…}` of a row.

use itertools::Itertools;
use serde_json::Value;

use super::{Dialect, Host};
use crate::policy::{Layer, Param, Policy, Problem, ProblemCode, RowProblem};
use crate::text::{template, words};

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

/// For a variable that does not exist, the message and the help.
pub type Unknown<'a> = &'a dyn Fn(&str) -> Option<(String, String)>;

/// Checks every key and string of `value`, which stands at `path`.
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
