//! `policy list` and `policy show`: the policies as they are in force.
//!
//! [`list`] names each policy and its overrides. [`show`] gives one policy's merged params, rows
//! and policy rules, each with the [`Origin`] that last set it.

use std::path::PathBuf;

use serde::Serialize;
use serde_json::Value;

use super::{Entry, REGISTRY, lint};
use crate::env::Context;
use crate::env::overrides::lowest_layer;
use crate::error::Result;
use crate::policy::{Layer, Param, Place};

/// Every policy, in the order of the registry.
#[derive(Debug, Serialize)]
pub struct Listing {
    pub policies: Vec<Listed>,
}

/// One policy at a glance.
#[derive(Debug, Serialize)]
pub struct Listed {
    pub name: &'static str,
    pub about: &'static str,
    pub vault_may_override: bool,
    pub decisions: Vec<&'static str>,
    /// The files in force that may change it, in the order in which they apply.
    pub overrides: Vec<String>,
    /// Whether the policy loads with those files.
    pub valid: bool,
}

/// Lists the policies. One with a broken override is marked, and is no error.
pub fn list(context: &Context) -> Result<Listing> {
    let overrides = lint::gather(context, &[])?;
    let listed = |Entry { spec, .. }: &Entry| Listed {
        name: spec.name,
        about: spec.about,
        vault_may_override: lowest_layer(spec.name) == Layer::Vault,
        decisions: spec.decision_names().collect(),
        overrides: overrides.sources_for(spec).iter().map(|source| source.name.clone()).collect(),
        valid: overrides.load(spec).is_ok(),
    };
    Ok(Listing { policies: REGISTRY.iter().map(listed).collect() })
}

/// One policy after layering, or the part of it that was asked for.
#[derive(Debug, Serialize)]
pub struct Merged {
    pub policy: &'static str,
    pub params: Vec<ShownParam>,
    pub rows: Vec<ShownRow>,
    pub rules: Vec<ShownRule>,
}

/// Where a value was last set.
#[derive(Debug, Serialize)]
pub struct Origin {
    pub layer: String,
    /// `file:line`
    pub origin: String,
}

/// A param, or a field of a row.
#[derive(Debug, Serialize)]
pub struct ShownParam {
    pub name: String,
    pub value: Value,
    #[serde(flatten)]
    pub from: Origin,
}

/// A row, whose fields may come from different layers.
#[derive(Debug, Serialize)]
pub struct ShownRow {
    pub table: &'static str,
    pub id: String,
    pub fields: Vec<ShownParam>,
}

/// A policy rule, with its `when` on one line where that is possible.
#[derive(Debug, Serialize)]
pub struct ShownRule {
    pub decision: &'static str,
    pub id: String,
    pub when: Option<String>,
    pub then: Value,
    pub why: String,
    #[serde(flatten)]
    pub from: Origin,
}

/// The merged policy, as if the files `with` were in force too. `name` is a policy, or
/// `policy.part` for one decision or one row alone.
pub fn show(context: &Context, name: &str, with: &[PathBuf]) -> Result<Merged> {
    let (name, only) = name.split_once('.').map_or((name, None), |(name, part)| (name, Some(part)));
    let entry = super::find(name)?;
    let policy = lint::propose(context, with, None)?.after.load(entry.spec)?;
    let row_ids = policy.row_origins().map(|row| row.id.as_str());
    let parts: Vec<_> =
        row_ids.chain(entry.spec.decisions.iter().map(|decision| decision.name)).collect();
    if let Some(part) = only.filter(|part| !parts.contains(part)) {
        return Err(super::unknown("decision or row", part, parts));
    }
    let is_shown = |part: &str| only.is_none_or(|only| only == part);
    let origin =
        |place: &Place| Origin { layer: place.source.layer.to_string(), origin: place.to_string() };
    let shown = |param: &Param| ShownParam {
        name: param.name.clone(),
        value: param.value.clone(),
        from: origin(&param.place),
    };

    let params = policy.param_origins().iter().filter(|_| only.is_none()).map(shown);
    let rows = policy.row_origins().filter(|row| is_shown(&row.id)).map(|row| ShownRow {
        table: row.table.name,
        id: row.id.clone(),
        fields: row.fields().iter().map(shown).collect(),
    });
    let decisions = entry.spec.decision_names().filter(|decision| is_shown(decision));
    let rules = decisions.flat_map(|decision| {
        policy.rules(decision).iter().map(move |rule| ShownRule {
            decision,
            id: rule.id.clone(),
            when: rule.when_unwrapped(),
            then: rule.then.clone(),
            why: rule.why.clone(),
            from: origin(&rule.place),
        })
    });
    Ok(Merged {
        policy: entry.spec.name,
        params: params.collect(),
        rows: rows.collect(),
        rules: rules.collect(),
    })
}
