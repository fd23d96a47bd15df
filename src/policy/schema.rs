//! JSON Schemas generated from Rust types, in a flat form.
//!
//! [`of`] gives the schema of one type, and [`for_file`] assembles that of a whole policy file.
//! Without `$ref`, `oneOf` or `anyOf`, a validation error points at one value, an editor completes
//! enum values, and every MCP host accepts the schema.
//!
//! The generic functions are compiled for some two hundred types, so they only call plain ones.

use itertools::Itertools;
use schemars::JsonSchema;
use schemars::generate::{SchemaGenerator, SchemaSettings};
use serde_json::{Map, Value, json};

use super::{DecisionSpec, Spec};

/// What the id of a policy rule or a row may look like.
const ID_PATTERN: &str = "^[A-Za-z0-9][A-Za-z0-9_.-]*$";

/// The flat schema of one type.
pub fn of<T: JsonSchema>() -> Value {
    flattened(inlined::<T>())
}

/// For an enum with data: the name, the doc comment and the flat schema of each variant.
pub fn of_variants<T: JsonSchema>() -> Vec<(String, Option<String>, Value)> {
    variants(&inlined::<T>())
}

fn variants(whole: &Value) -> Vec<(String, Option<String>, Value)> {
    let variants = whole["oneOf"].as_array().into_iter().flatten().filter_map(|variant| {
        let (name, schema) = variant["properties"].as_object()?.clone().into_iter().next()?;
        Some((name, variant["description"].as_str().map(str::to_owned), flattened(schema)))
    });
    variants.collect()
}

fn inlined<T: JsonSchema>() -> Value {
    inlining_generator().into_root_schema_for::<T>().to_value()
}

fn inlining_generator() -> SchemaGenerator {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    settings.into_generator()
}

fn flattened(mut schema: Value) -> Value {
    each_schema(&mut schema, &mut flatten);
    schema
}

/// Visits `schema` and the schemas inside it, innermost first.
pub fn each_schema(schema: &mut Value, visit: &mut impl FnMut(&mut Map<String, Value>)) {
    let Some(schema) = schema.as_object_mut() else {
        return;
    };
    for (keyword, value) in schema.iter_mut() {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(named)) => {
                named.values_mut().for_each(|inner| each_schema(inner, visit))
            }
            ("anyOf" | "oneOf", Value::Array(list)) => {
                list.iter_mut().for_each(|inner| each_schema(inner, visit))
            }
            ("items" | "additionalProperties", inner) => each_schema(inner, visit),
            _ => {}
        }
    }
    visit(schema);
}

fn flatten(schema: &mut Map<String, Value>) {
    for noise in ["title", "format", "default"] {
        schema.shift_remove(noise);
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
    if let Some(Value::Array(variants)) = schema.shift_remove("oneOf") {
        merge_variants(schema, &variants);
    }
    if let Some(Value::Array(choices)) = schema.shift_remove("anyOf") {
        merge_optional(schema, choices);
    }
}

/// An enum whose variants have doc comments: one `enum`, with the comments beside it.
fn merge_variants(schema: &mut Map<String, Value>, variants: &[Value]) {
    let mut values = Vec::new();
    let mut meanings = Vec::new();
    for variant in variants {
        let listed = variant["enum"].as_array().into_iter().flatten();
        for value in variant.get("const").into_iter().chain(listed) {
            values.push(value.clone());
            meanings.push(variant["description"].as_str().unwrap_or(""));
        }
    }
    schema.insert("type".into(), "string".into());
    schema.insert("enum".into(), values.into());
    schema.insert("enumDescriptions".into(), meanings.into());
}

/// An `Option`: the inner schema, which also allows null.
fn merge_optional(schema: &mut Map<String, Value>, choices: Vec<Value>) {
    let Some(Value::Object(mut inner)) =
        choices.into_iter().find(|choice| choice["type"] != "null")
    else {
        return;
    };
    inner["type"] = json!([inner["type"], "null"]);
    if let Some(Value::Array(values)) = inner.get_mut("enum") {
        values.push(Value::Null);
    }
    for (keyword, value) in inner {
        schema.entry(keyword).or_insert(value);
    }
}

/// The schema of a file of this policy, at any layer.
pub fn for_file(spec: &Spec) -> Value {
    // An emptied YAML section, such as `params:` with its lines commented out, is null.
    let mut params = for_params(spec);
    params["type"] = json!(["object", "null"]);
    let mut file = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": format!("o2b {} policy", spec.name),
        "description": spec.about,
        "type": "object",
        "required": ["policy"],
        "additionalProperties": false,
        "properties": {
            "policy": { "description": "The policy that this file belongs to.", "const": spec.name },
            "params": params,
        },
    });
    if !spec.decisions.is_empty() {
        file["properties"]["rules"] = rules(spec);
        file["properties"]["tests"] = json!({ "type": ["array", "null"], "items": test(spec) });
    }
    if !spec.tables.is_empty() {
        file["properties"]["tables"] = tables(spec);
    }
    file
}

fn rules(spec: &Spec) -> Value {
    let lists =
        spec.decisions.iter().map(|decision| (decision.name.to_owned(), rule_list(decision)));
    json!({
        "description": "For each decision, ordered rules. The first that matches decides.",
        "type": ["object", "null"],
        "additionalProperties": false,
        "properties": lists.collect::<Map<_, _>>(),
    })
}

/// A file may set any number of a row's fields. Whether the row is whole shows after layering.
fn tables(spec: &Spec) -> Value {
    let tables = spec.tables.iter().map(|table| {
        let rows = json!({
            "type": "object",
            "propertyNames": { "pattern": ID_PATTERN },
            "additionalProperties": partial((table.row_schema)()),
        });
        (table.name.to_owned(), rows)
    });
    json!({
        "description": "Rows of data, by table and id. A row is laid over the one with its id, field by field.",
        "type": ["object", "null"],
        "additionalProperties": false,
        "properties": tables.collect::<Map<_, _>>(),
    })
}

/// The schema of the params, of which a file may set any number.
pub fn for_params(spec: &Spec) -> Value {
    partial((spec.params.schema)())
}

/// `schema` with none of its keys required.
fn partial(mut schema: Value) -> Value {
    if let Some(schema) = schema.as_object_mut() {
        schema.shift_remove("required");
    }
    schema
}

fn rule_list(decision: &DecisionSpec) -> Value {
    json!({
        "description": (decision.facts_schema)()["description"],
        "type": "array",
        "items": {
            "type": "object",
            "required": ["id"],
            "additionalProperties": false,
            "properties": {
                "id": {
                    "description": "Names the rule. It replaces the rule of an earlier layer with this id.",
                    "type": "string",
                    "pattern": ID_PATTERN,
                },
                "when": { "description": "A rhai expression over the facts and params. Without it, the rule always matches.", "type": "string" },
                "then": (decision.outcome_schema)(),
                "why": { "description": "The reason, shown wherever the rule decides.", "type": "string" },
                "before": { "description": "The id of the rule to stand before. Without it, a new rule goes first.", "type": "string" },
                "disabled": { "description": "Drops the rule of an earlier layer with this id.", "type": "boolean" },
                "moved": {
                    "description": "In a built-in file: holds the place of a rule that has gone to the file `to`, with its `params`.",
                    "type": "object",
                    "required": ["to"],
                },
            },
            "if": { "required": ["disabled"], "properties": { "disabled": { "const": true } } },
            "else": { "if": { "required": ["moved"] }, "else": { "required": ["then"] } },
        },
    })
}

/// The schema of one of the `[[tests]]`. Its `decision` picks the types of its facts and outcome.
fn test(spec: &Spec) -> Value {
    let typed_parts = spec.decisions.iter().map(|decision| {
        json!({
            "if": { "required": ["decision"], "properties": { "decision": { "const": decision.name } } },
            "then": {
                "properties": {
                    "facts": (decision.facts_schema)(),
                    "expect": { "properties": { "then": partial((decision.outcome_schema)()) } },
                },
            },
        })
    });
    json!({
        "type": "object",
        "required": ["name", "decision", "expect"],
        "additionalProperties": false,
        "properties": {
            "name": { "type": "string" },
            "decision": { "enum": spec.decision_names().collect_vec() },
            "params": for_params(spec),
            "facts": { "description": "Laid over the decision's sample facts." },
            "expect": {
                "description": "The rule that must decide, the outcome that it must give, or both.",
                "type": "object",
                "minProperties": 1,
                "additionalProperties": false,
                "properties": { "rule": { "type": "string" }, "then": {} },
            },
        },
        "allOf": typed_parts.collect_vec(),
    })
}
