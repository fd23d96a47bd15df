//! What lint checks in the `${…}` of a row.

use serde_json::Value;

use crate::policy::Fault;
use crate::text::template;

/// For a variable that does not exist, the message and the help.
pub type Unknown<'a> = &'a dyn Fn(&str) -> Option<(String, String)>;

/// Checks every key and string of `value`, which stands at `path`.
pub fn check_templates(path: &[String], value: &Value, unknown: Unknown<'_>) -> Vec<Fault> {
    let inside =
        |step: String, value: &Value| check_templates(&[path, &[step]].concat(), value, unknown);
    match value {
        Value::String(text) => {
            let found = match template::names(text) {
                Ok(names) => Vec::from_iter(names.into_iter().filter_map(unknown)),
                Err(cause) => vec![(cause, "write ${name} or ${name|filter}".to_owned())],
            };
            found
                .into_iter()
                .map(|(message, help)| Fault { path: path.to_vec(), message, help })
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
