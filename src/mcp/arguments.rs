//! A tool's arguments: their flat schema, and reading them as the operation's request.
//!
//! A tool with several operations takes an enum. On the wire it is flat, with one argument that
//! selects the variant: [`nest`] turns `{"view": "daily", "date": …}` into `{"daily": {"date":
//! …}}`. Each variant still refuses the arguments of the others.

use rmcp::model::JsonObject;
use serde_json::{Map, Value, json};

use crate::brain::arguments::{is_filler, tidy};
use crate::brain::operation::Tool;
use crate::brain::operation::Variant;
use crate::error::{Error, Result};
use crate::policy::schema;
use crate::text::words;

/// The JSON Schema of the tool's arguments, as one flat object.
pub fn schema(tool: &Tool) -> Value {
    let mut input = tool.selector.map_or_else(tool.schema, |selector| merged(tool, selector));
    schema::each_schema(&mut input, &mut simplify);
    input
}

/// The flat arguments in the shape of the request.
pub fn nest(tool: &Tool, mut arguments: JsonObject) -> Result<Value> {
    let Some(selector) = tool.selector else { return Ok(tidy(arguments, &(tool.schema)())) };
    let given = arguments.shift_remove(selector).filter(|value| !is_filler(value));
    let variants = (tool.variants)();
    let (name, _, schema) = selected_variant(&variants, selector, given.as_ref())?;
    // The flat schema lists the arguments of all variants, so a model may fill in the others' too.
    let takes = |schema: &Value, argument: &str| schema["properties"].get(argument).is_some();
    arguments.retain(|argument, value| {
        takes(schema, argument)
            || !is_filler(value)
            || !variants.iter().any(|(.., other)| takes(other, argument))
    });
    Ok(json!({ name: tidy(arguments, schema) }))
}

/// One schema with the arguments of all variants. The selector's description says what each variant
/// takes, with `*` on what it needs.
fn merged(tool: &Tool, selector: &str) -> Value {
    let mut names = Vec::new();
    let mut forms = Vec::new();
    let mut properties = Map::from_iter([(selector.to_owned(), Value::Null)]);
    for (name, about, variant) in (tool.variants)() {
        let mut taken = Vec::new();
        for (argument, schema) in variant["properties"].as_object().into_iter().flatten() {
            let is_needed = variant["required"]
                .as_array()
                .is_some_and(|needed| needed.contains(&json!(argument)));
            taken.push(format!("{argument}{}", if is_needed { "*" } else { "" }));
            properties.entry(argument).or_insert_with(|| schema.clone());
        }
        let about = about.map(|about| format!(": {about}")).unwrap_or_default();
        forms.push(format!("{name}({}){about}", taken.join(", ")));
        names.push(name);
    }
    properties[selector] = json!({ "type": "string", "enum": names });
    let mut input =
        json!({ "type": "object", "properties": properties, "additionalProperties": false });
    if names.len() > 1 {
        input["properties"][selector]["description"] = forms.join("\n").into();
        input["required"] = json!([selector]);
    }
    input
}

/// Rewrites one schema so that every host takes it. Some refuse a list of types, or an object
/// without properties. An optional argument is simply one that is not required.
fn simplify(schema: &mut JsonObject) {
    if let Some(Value::Array(types)) = schema.get("type") {
        schema["type"] = types[0].clone();
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if schema.get("type").is_some_and(|name| name == "object") {
        schema.entry("properties").or_insert(json!({}));
    }
    // These tell only the width of an integer type, and every request would carry them.
    schema.shift_remove("minimum");
    schema.shift_remove("maximum");
}

/// The variant that the selector's value names. A tool with only one needs no selector.
fn selected_variant<'v>(
    variants: &'v [Variant],
    selector: &str,
    given: Option<&Value>,
) -> Result<&'v Variant> {
    let typed = given.and_then(Value::as_str).unwrap_or_default();
    let named = variants
        .iter()
        .find(|(name, ..)| name == typed || (given.is_none() && variants.len() == 1));
    named.ok_or_else(|| {
        let what = if given.is_some() { "is not known" } else { "is missing" };
        Error::invalid(format!("the `{selector}` {what}"))
            .help(words::suggest(typed, variants.iter().map(|(name, ..)| name.as_str())))
    })
}
