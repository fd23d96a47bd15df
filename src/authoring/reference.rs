//! `policy reference`: every param, fact, outcome, function and problem code, as one Markdown page.
//!
//! The descriptions come from the schemas, and so from the doc comments of the Rust types. The
//! defaults come from the built-in files.

use itertools::Itertools;
use serde_json::Value;
use strum::{EnumMessage, IntoEnumIterator};

use super::REGISTRY;
use crate::env::overrides::Overrides;
use crate::error::Result;
use crate::policy::{DecisionSpec, HELPERS, Policy, ProblemCode, TableSpec, Type, schema};
use crate::text::{Format, line};

/// Longer defaults are for `o2b policy show` to print.
const MAX_DEFAULT_CHARS: usize = 80;

/// The whole page. No override has a say in it.
pub fn reference() -> Result<String> {
    let mut page = "# Policy reference\n\nThe output of `o2b policy reference`. [Policies](policies.md) explains the format.\n".to_owned();
    for entry in &REGISTRY {
        page.push_str(&policy(&Overrides::default().load(entry.spec)?));
    }
    page.push_str("\n## Functions\n\nEach can also be called as a method: `x.len()`.\n");
    page.push_str(&table(
        ["Call", "Gives"],
        HELPERS.iter().map(|helper| [format!("`{}`", helper.usage), helper.about.to_owned()]),
    ));
    page.push_str("\n## Problem codes\n");
    let codes = ProblemCode::iter().map(|code| {
        [
            format!("`{code}`"),
            code.severity().to_string(),
            code.get_documentation().unwrap_or_default().to_owned(),
        ]
    });
    page.push_str(&table(["Code", "Severity", "Meaning"], codes));
    Ok(page)
}

fn policy(policy: &Policy) -> String {
    let spec = policy.spec;
    let described = schema::for_params(spec);
    let params = policy.param_origins().iter().map(|param| {
        let setting = spec.settings.iter().find(|setting| setting.param == param.name);
        [
            format!("`{}`", param.name),
            format!("`{}`", line::shorten(&Format::Toml.inline(&param.value), MAX_DEFAULT_CHARS)),
            setting.map(|setting| format!("`{}`", setting.name())).unwrap_or_default(),
            meaning(&described["properties"][&param.name]),
        ]
    });
    let mut text = format!(
        "\n## {}\n\n{}\n{}",
        spec.name,
        spec.about,
        table(["Param", "Default", "Setting", "Meaning"], params)
    );
    text.extend(spec.tables.iter().map(|table| rows(policy, table)));
    text.extend(spec.decisions.iter().map(|decision| self::decision(policy, decision)));
    text
}

fn rows(policy: &Policy, spec: &TableSpec) -> String {
    let row = (spec.row_schema)();
    let rows = policy.table(spec.name);
    format!(
        "\n### {}: tables.{}\n\n{}\n\nBuilt-in rows: {}.\n{}",
        policy.spec.name,
        spec.name,
        row["description"].as_str().unwrap_or_default(),
        rows.map(|row| format!("`{}`", row.id)).join(", "),
        table(["Field", "Type", "Meaning"], fields("", &row)),
    )
}

fn decision(policy: &Policy, decision: &DecisionSpec) -> String {
    let facts = (decision.facts_schema)();
    let rules = policy.rules(decision.name).iter().map(|rule| format!("`{}`", rule.id)).join(", ");
    format!(
        "\n### {}.{}\n\n{}\n\nBuilt-in rules, in order: {}.\n{}{}",
        policy.spec.name,
        decision.name,
        facts["description"].as_str().unwrap_or_default(),
        rules,
        table(["Fact", "Type", "Meaning"], fields("", &facts)),
        table(["Outcome", "Type", "Meaning"], fields("", &(decision.outcome_schema)())),
    )
}

/// A row for each value in `schema`. Lists with the same kind of item have it described once.
fn fields(prefix: &str, schema: &Value) -> Vec<[String; 3]> {
    let mut rows = Vec::new();
    let mut item_shapes = Vec::new();
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let path = format!("{prefix}{name}");
        let found = Type::from_schema(field);
        if !matches!(found, Type::Record(_)) || field["properties"].is_null() {
            rows.push([format!("`{path}`"), type_name(&found), meaning(field)]);
        }
        rows.extend(fields(&format!("{path}."), field));
        if !item_shapes.contains(&&field["items"]) {
            item_shapes.push(&field["items"]);
            rows.extend(fields(&format!("{path}[]."), &field["items"]));
        }
    }
    rows
}

fn type_name(found: &Type) -> String {
    match found {
        Type::Optional(present) => format!("{}, or absent", type_name(present)),
        Type::Choice(values) => values.iter().map(|value| format!("`{value}`")).join(", "),
        Type::List(item) => format!("list of {}", type_name(item)),
        Type::Int => "whole number".to_owned(),
        Type::Record(_) => "group".to_owned(),
        other => other.to_string().trim_start_matches("a ").to_owned(),
    }
}

/// The description of a value, followed by that of each of its choices.
fn meaning(schema: &Value) -> String {
    let listed = |key: &str| schema[key].as_array().into_iter().flatten().filter_map(Value::as_str);
    let values =
        listed("enum").zip(listed("enumDescriptions")).filter(|(_, meaning)| !meaning.is_empty());
    let own = schema["description"].as_str().map(str::to_owned);
    own.into_iter().chain(values.map(|(value, meaning)| format!("`{value}`: {meaning}"))).join(" ")
}

fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let row = |cells: [String; N]| {
        format!(
            "| {} |\n",
            cells.map(|cell| cell.replace('\n', " ").replace('|', "\\|")).join(" | ")
        )
    };
    format!(
        "\n{}|{}\n{}",
        row(header.map(str::to_owned)),
        "---|".repeat(N),
        rows.into_iter().map(row).collect::<String>()
    )
}
