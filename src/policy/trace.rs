//! How a decision came about: the policy rules tried, and the values that each of them read.
//!
//! A [`Trace`] is worked out after the decision and only on request, so deciding pays nothing for
//! it. `policy explain` prints a whole trace, and records store the shorter [`Reason`].

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Policy, PolicyRule};

/// One policy rule that was tried.
#[derive(Debug)]
pub struct Step<'a> {
    pub rule: &'a PolicyRule,
    /// The facts and params that its condition read, by dotted path.
    pub read: Map<String, Value>,
}

/// The policy rules that did not match, in order, and then the one that decided.
#[derive(Debug)]
pub struct Trace<'a> {
    /// `policy.decision`
    pub decision: String,
    pub passed: Vec<Step<'a>>,
    pub deciding: Step<'a>,
}

/// The part of a [`Trace`] that is worth keeping.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Reason {
    /// `policy.decision`
    pub decision: String,
    pub rule: String,
    pub why: String,
    pub facts: Map<String, Value>,
}

impl<'a> Trace<'a> {
    /// Retraces the policy rules of `decision` up to `deciding`, which is known to match.
    pub(super) fn new(
        policy: &'a Policy,
        decision: &str,
        deciding: &'a PolicyRule,
        mut facts: Value,
        params: &Value,
    ) -> Self {
        facts["params"] = params.clone();
        let mut scope = rhai::Scope::new();
        for (name, value) in facts.as_object().into_iter().flatten() {
            scope.push_constant_dynamic(
                name,
                rhai::serde::to_dynamic(value).expect("facts are plain data"),
            );
        }
        let mut step = |rule: &'a PolicyRule| {
            let condition = rule.condition(&policy.evaluator).and_then(Result::ok);
            let paths = condition
                .into_iter()
                .flat_map(|condition| policy.evaluator.reads(condition, &mut scope));
            let read = paths.map(|path| {
                let value = path.split('.').fold(&facts, |value, field| &value[field]);
                (path, rounded(value))
            });
            Step { rule, read: read.collect() }
        };
        let passed = policy.rules(decision).iter().take_while(|rule| rule.id != deciding.id);
        Self {
            decision: format!("{}.{decision}", policy.spec.name),
            passed: passed.map(&mut step).collect(),
            deciding: step(deciding),
        }
    }

    /// Keeps the deciding policy rule, and the values that led to it.
    pub fn reason(self) -> Reason {
        let Step { rule, mut read } = self.deciding;
        if rule.when.is_none() {
            // A catch-all reads nothing. It decides by what the policy rules before it read.
            read = self.passed.into_iter().flat_map(|step| step.read).collect();
        }
        Reason {
            decision: self.decision,
            rule: rule.id.clone(),
            why: rule.why.clone(),
            facts: read,
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.decision, self.rule)
    }
}

/// Ages are fractions of days, and nobody wants sixteen digits of one.
fn rounded(value: &Value) -> Value {
    match value.as_f64() {
        Some(number) if value.is_f64() => ((number * 1e4).round() / 1e4).into(),
        _ => value.clone(),
    }
}
