//! `policy list`, `policy show` and `policy schema`: reading the policies.
//!
//! [`show()`] prints a policy with its overrides merged in, as TOML. A comment beside each value and
//! each policy rule says where it comes from.

use std::path::PathBuf;

use itertools::Itertools;
use serde_json::Value;

use crate::authoring;
use crate::authoring::show::{self, ShownParam, ShownRule};
use crate::cli::reply::{BOLD, DIM, Reply, Table};
use crate::env::Context;
use crate::error::Result;
use crate::policy::schema;
use crate::text::{Format, line};

/// Each policy with its decisions, who may set it, and its overrides.
pub fn list(context: &Context) -> Result<Reply> {
    let listing = show::list(context)?;
    let mut entries = listing.policies.iter().map(|policy| {
        let layers =
            if policy.vault_may_override { "the vault or the machine" } else { "the machine only" };
        let mut overrides = if policy.overrides.is_empty() {
            "none".to_owned()
        } else {
            policy.overrides.join(", ")
        };
        if !policy.valid {
            overrides.push_str(" (broken: run `o2b policy lint`)");
        }
        let details = Table::from_iter([
            ["Decisions", &policy.decisions.join(", ")],
            ["Set by", layers],
            ["Overrides", &overrides],
        ]);
        format!(
            "{BOLD}{}{BOLD:#}: {}\n{}",
            policy.name,
            policy.about,
            textwrap::indent(&details.render(), "  ")
        )
    });
    Ok(Reply::new(&listing, entries.join("\n")))
}

/// Print a policy as it is in force, as TOML, with where each value comes from
#[derive(Debug, clap::Args)]
pub struct ShowArgs {
    /// A policy, or one of its decisions or rows: learning, learning.review, hosts.codex
    name: String,
    /// Treat this policy file as in force; may be repeated
    #[arg(long, value_name = "PATH")]
    with: Vec<PathBuf>,
}

/// Prints a policy, or one decision or row of it, as it is in force.
pub fn show(context: &Context, args: &ShowArgs) -> Result<Reply> {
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
    text.extend(merged.rules.iter().map(policy_rule));
    Ok(Reply::new(&merged, text))
}

/// One `name = value` with its origin. A list of tables gets a line for each.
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
        rows.collect::<String>()
    )
}

fn with_origin(row: &str, origin: &str) -> String {
    format!("{row:<40}  {DIM}# {}{DIM:#}\n", line::single(origin))
}

fn policy_rule(rule: &ShownRule) -> String {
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
        rows.collect::<String>()
    )
}

/// Print a policy's JSON Schema, for editors and other validators
#[derive(Debug, clap::Args)]
pub struct SchemaArgs {
    /// The policy, such as learning
    policy: String,
}

/// Prints the JSON Schema of a policy's files.
pub fn schema(args: &SchemaArgs) -> Result<Reply> {
    Ok(Reply::verbatim(format!("{:#}", schema::for_file(authoring::find(&args.policy)?.spec))))
}
