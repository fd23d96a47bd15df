//! Reading a tool's arguments as real clients send them.
//!
//! Models fill the options that they do not use with `null` or `""`, and some hosts pass numbers and
//! lists on as strings. [`tidy`] mends that by the request's schema, before the request is read. What
//! it cannot mend it leaves, to be refused by name.

use serde_json::{Map, Value};

/// Gemini CLI adds this to every tool's schema, and then sends it along.
const HOSTS_OWN: &str = "wait_for_previous";

/// `arguments` as `schema` wants them, without those that are empty and optional.
pub fn tidy(mut arguments: Map<String, Value>, schema: &Value) -> Value {
    arguments.shift_remove(HOSTS_OWN);
    arguments.retain(|_, value| !value.is_null());
    conformed(arguments.into(), schema)
}

/// Whether `value` is what a model fills in for an argument that it has no use for.
pub fn is_filler(value: &Value) -> bool {
    is_blank(value)
        || *value == false
        || value.as_f64() == Some(0.0)
        || value.as_array().is_some_and(Vec::is_empty)
        || value.as_object().is_some_and(|keys| keys.values().all(is_filler))
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty())
}

fn conformed(value: Value, schema: &Value) -> Value {
    // An optional argument has its own type first, and then `null`.
    let wanted = schema["type"].as_str().or(schema["type"][0].as_str()).unwrap_or_default();
    match (retyped(value, wanted), schema["properties"].as_object()) {
        (Value::Array(items), _) => items
            .into_iter()
            .filter(|item| !item.is_null())
            .map(|item| conformed(item, &schema["items"]))
            .collect(),
        // An object without `properties` is the user's own, such as frontmatter, where null removes a key.
        (Value::Object(keys), Some(known)) => {
            let is_required = |name: &str| {
                schema["required"]
                    .as_array()
                    .is_some_and(|names| names.iter().any(|required| required == name))
            };
            let given = keys.into_iter().filter(|(name, value)| {
                !(known.contains_key(name) && is_blank(value) && !is_required(name))
            });
            given
                .map(|(name, value)| {
                    let value = conformed(value, known.get(&name).unwrap_or(&Value::Null));
                    (name, value)
                })
                .collect()
        }
        (value, _) => value,
    }
}

/// `value` in the JSON type `wanted`, if it is plain what was meant.
fn retyped(value: Value, wanted: &str) -> Value {
    let parsed = |text: &str| serde_json::from_str::<Value>(text.trim()).ok();
    let meant = match (&value, wanted) {
        (Value::String(text), "boolean") => parsed(&text.to_lowercase()).filter(Value::is_boolean),
        (Value::String(text), "integer" | "number") => {
            parsed(text).filter(Value::is_number).map(|number| retyped(number, wanted))
        }
        (Value::String(text), "object") => parsed(text).filter(Value::is_object),
        (Value::String(text), "array") => {
            // `[123]` is more likely a regular expression than a list.
            let is_list = |list: &Value| {
                list.as_array().is_some_and(|items| !items.iter().any(Value::is_number))
            };
            parsed(text).filter(is_list).or(Some(vec![value.clone()].into()))
        }
        (Value::Number(number), "integer") => number
            .as_f64()
            .filter(|float| number.is_f64() && float.fract() == 0.0)
            .map(|whole| (whole as i64).into()),
        (Value::Number(number), "string") => Some(number.to_string().into()),
        (Value::Array(items), "object") if items.is_empty() => Some(Map::new().into()),
        _ => None,
    };
    meant.unwrap_or(value)
}
