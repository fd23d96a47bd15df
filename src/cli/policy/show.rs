use std::path::PathBuf;

use serde_json::Value;

use crate::authoring::show::{self, ShownParam, ShownRule};
use crate::cli::reply::{DIM, Reply};
use crate::context::Context;
use crate::error::Result;
use crate::text::{Format, line};

/// Print a policy as it is in force, as TOML, with where each value comes from
#[derive(Debug, clap::Args)]
pub struct Args {
    /// A policy, or one of its decisions or rows: learning, learning.review, hosts.codex
    name: String,
    /// Treat this policy file as in force; may be repeated
    #[arg(long, value_name = "PATH")]
    with: Vec<PathBuf>,
}

pub fn run(context: &Context, args: &Args) -> Result<Reply> {
    let merged = show::show(context, &args.name, &args.with)?;
    let mut text = format!("policy = \"{}\"\n", merged.policy);
    if !merged.params.is_empty() {
        text.push_str("\n[params]\n");
    }
    text.extend(merged.params.iter().map(param));
    for row in &merged.rows {
        text.push_str(&format!("\n[tables.{}.{}]\n", row.table, Format::Toml.key(&row.id)));
        text.extend(row.fields.iter().map(param));
    }
    text.extend(merged.rules.iter().map(rule));
    Ok(Reply::new(&merged, text))
}

/// A list of tables gets a line for each.
fn param(param: &ShownParam) -> String {
    let tables = param.value.as_array().filter(|items| items.iter().any(Value::is_object));
    let Some(tables) = tables else {
        let row = format!("{} = {}", param.name, Format::Toml.inline(&param.value));
        return with_origin(&row, &param.from.origin);
    };
    let rows = tables.iter().map(|table| format!("  {},\n", Format::Toml.inline(table)));
    format!(
        "{}{}]\n",
        with_origin(&format!("{} = [", param.name), &param.from.origin),
        String::from_iter(rows)
    )
}

fn with_origin(row: &str, origin: &str) -> String {
    format!("{row:<40}  {DIM}# {}{DIM:#}\n", line::single(origin))
}

fn rule(rule: &ShownRule) -> String {
    let entries = [
        ("id", Some(rule.id.as_str().into())),
        ("when", rule.when.as_deref().map(Into::into)),
        ("then", Some(rule.then.clone())),
        ("why", Some(rule.why.as_str().into())),
    ];
    let rows = entries
        .into_iter()
        .filter_map(|(key, value)| Some(format!("{key} = {}\n", Format::Toml.inline(&value?))));
    format!(
        "\n{}{}",
        with_origin(&format!("[[rules.{}]]", rule.decision), &rule.from.origin),
        String::from_iter(rows)
    )
}
