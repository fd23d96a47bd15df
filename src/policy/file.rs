//! The parts of one parsed file: its [`PolicyRule`]s, [`Param`]s and [`Test`]s.
//!
//! The functions here read leniently and leave complaints to the schema. The loader drops what the
//! schema refused and still checks the rest, so that one run reports every problem. A settings file
//! yields only params.

use std::cell::OnceCell;
use std::sync::Arc;

use itertools::Itertools;
use serde::Deserialize;
use serde_json::Value;

use super::expression::{Compiled, Evaluator};
use super::moved::Moved;
use super::{DecisionSpec, Place, Problem, ProblemCode, Setting, Source, Spec};
use crate::text::words;

/// One `when` and `then` of a decision. Without `when` it always matches, and is the catch-all.
#[derive(Debug)]
pub struct PolicyRule {
    pub id: String,
    pub when: Option<String>,
    pub then: Value,
    pub why: String,
    pub place: Place,
    /// Set on an entry that only holds the place of a policy rule.
    pub(super) moved: Option<Moved>,
    /// Compiled on first use: most commands try only a few policy rules.
    compiled: OnceCell<Result<Compiled, Problem>>,
}

impl PolicyRule {
    /// The `when` with its line breaks taken out, unless a comment in it needs them.
    pub fn when_unwrapped(&self) -> Option<String> {
        let when = self.when.as_deref()?.trim();
        Some(if when.contains("//") {
            when.to_owned()
        } else {
            when.lines().map(str::trim).join(" ")
        })
    }

    /// The condition, or `None` for a policy rule that always matches.
    pub(super) fn condition(&self, evaluator: &Evaluator) -> Option<Result<&Compiled, Problem>> {
        let when = self.when.as_deref()?;
        let compile = || {
            evaluator
                .compile(when)
                .map_err(|problem| problem.into_problem(&self.place.join("when"), when))
        };
        Some(self.compiled.get_or_init(compile).as_ref().map_err(Clone::clone))
    }
}

/// A policy rule as one file states it, with what it asks of the layers below.
#[derive(Debug)]
pub(super) struct RuleEntry {
    pub decision: &'static DecisionSpec,
    pub rule: PolicyRule,
    pub before: Option<String>,
    pub disabled: bool,
}

/// A named value and where it was set: a param, or a field of a row.
#[derive(Debug, Clone)]
pub struct Param {
    pub name: String,
    pub value: Value,
    pub place: Place,
}

impl Param {
    /// One param for each entry of `table`, which is written at `place`.
    pub(super) fn from_table(table: &Value, place: &Place) -> Vec<Self> {
        let entries = table.as_object().into_iter().flatten();
        entries
            .map(|(name, value)| Self {
                name: name.clone(),
                value: value.clone(),
                place: place.join(name),
            })
            .collect()
    }
}

/// One of a file's `[[tests]]`.
#[derive(Debug)]
pub struct Test {
    pub name: String,
    pub decision: &'static DecisionSpec,
    pub params: Value,
    pub facts: Value,
    /// The id of the policy rule that must decide.
    pub rule: Option<String>,
    /// Keys that the outcome must have, with their values.
    pub then: Option<Value>,
    pub place: Place,
}

/// The file's `[[tests]]`, without any that lack a name or a known decision.
pub(super) fn tests(spec: &Spec, source: &Arc<Source>, content: &Value) -> Vec<Test> {
    let written = content["tests"].as_array().into_iter().flatten().enumerate();
    let tests = written.filter_map(|(index, test)| {
        Some(Test {
            name: test["name"].as_str()?.to_owned(),
            decision: spec.decision(test["decision"].as_str()?)?,
            params: test["params"].clone(),
            facts: test["facts"].clone(),
            rule: test["expect"]["rule"].as_str().map(str::to_owned),
            then: test["expect"].get("then").cloned(),
            place: source.root().join("tests").join(index),
        })
    });
    tests.collect()
}

/// The params that the documented keys of a settings file set.
pub(super) fn settings(spec: &Spec, source: &Arc<Source>, content: &Value) -> Vec<Param> {
    let given = spec.settings.iter().filter_map(|setting| {
        let value = setting.path.iter().try_fold(content, |table, key| table.get(key))?;
        let is_stock = setting.stock.is_some_and(|stock| {
            read_like(&stock.into(), value.clone()).as_f64() == Some(stock.into())
        });
        (!value.is_null() && !is_stock).then(|| Param {
            name: setting.param.to_owned(),
            value: value.clone(),
            place: setting.path.iter().fold(source.root(), |place, key| place.join(key)),
        })
    });
    given.collect()
}

/// Reads a setting as the type of its `default`. Settings files are loosely typed: `"3"` is a
/// number there, and `1` may be a flag.
pub(super) fn read_like(default: &Value, value: Value) -> Value {
    let text = value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_owned());
    let read = match default {
        Value::Bool(_) => words::flag(&text).map(Value::Bool),
        _ => text.parse().ok().map(Value::Number),
    };
    read.unwrap_or(value)
}

/// Warns of each key that is a typo away from a setting. Other unknown keys are left alone.
pub(super) fn misspelt_settings(
    spec: &Spec,
    source: &Arc<Source>,
    content: &Value,
) -> Vec<Problem> {
    let places = content.as_object().into_iter().flatten().flat_map(|(block, keys)| {
        let place = source.root().join(block);
        let inner = keys.as_object().into_iter().flat_map(|keys| keys.keys());
        inner.map(|key| place.join(key)).collect_vec().into_iter().chain([place])
    });
    let misspelt = places.filter_map(|place| {
        let written = place.path().join(".");
        let distance = |meant: &String| strsim::osa_distance(meant, &words::fold(&written));
        let meant = spec.settings.iter().map(Setting::name).min_by_key(distance)?;
        let is_flat = place.path().len() == 1 && meant.contains('.');
        ((meant != written || is_flat) && distance(&meant) <= 2).then(|| {
            let message = format!("`{written}` is not a setting, and has no effect");
            let help = match meant.split_once('.').filter(|_| meant == written) {
                Some((block, key)) => format!("write `{block}:`, and `{key}:` indented below it"),
                None => format!("did you mean `{meant}`?"),
            };
            Problem::new(ProblemCode::MisspeltSetting, &place, message, help)
                .spanning(place.key_span())
        })
    });
    misspelt.collect()
}

/// The file's policy rules for each of `decisions` in turn, in the order written.
pub(super) fn rules(decisions: &[&'static DecisionSpec], source: &Arc<Source>) -> Vec<RuleEntry> {
    let mut entries = Vec::new();
    for decision in decisions {
        let Some(written) = source.rules(decision.name) else { continue };
        let list = source.root().join("rules").join(decision.name);
        for (index, rule) in written.as_array().into_iter().flatten().enumerate() {
            let text = |key: &str| rule[key].as_str().map(str::to_owned);
            entries.push(RuleEntry {
                decision,
                before: text("before"),
                disabled: rule["disabled"] == true,
                rule: PolicyRule {
                    id: text("id").unwrap_or_default(),
                    when: text("when"),
                    then: rule["then"].clone(),
                    why: text("why").unwrap_or_default(),
                    place: list.join(index),
                    moved: rule.get("moved").and_then(|moved| Moved::deserialize(moved).ok()),
                    compiled: OnceCell::new(),
                },
            });
        }
    }
    entries
}
