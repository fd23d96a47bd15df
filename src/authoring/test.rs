//! `policy test`: running the `[[tests]]` of policy files through the evaluator that production
//! uses.
//!
//! Each test's facts are traced, and the deciding policy rule and its outcome are compared with
//! what the test expects. The [`Report`] also lists the policy rules that no test reached.

use std::collections::HashSet;
use std::path::PathBuf;

use serde::Serialize;
use serde_json::Value;

use super::{Entry, REGISTRY, lint};
use crate::env::Context;
use crate::error::Result;
use crate::policy::{self, Layer, Policy, Problem, ProblemCode, Scrutiny, Step, Test};

/// The results for all policies together.
#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub passed: usize,
    pub failed: usize,
    pub failures: Vec<Problem>,
    /// How many policy rules the tested files hold.
    pub rules: usize,
    /// The policy rules of those files that decided no test.
    pub unreached: Vec<Unreached>,
}

/// A policy rule that decided no test.
#[derive(Debug, Serialize)]
pub struct Unreached {
    pub decision: String,
    pub rule: String,
    pub origin: String,
}

/// Runs the tests of the files at `paths`. With no paths, runs those of every layer in force.
///
/// The built-in tests always run against the built-in policy rules alone: an override is meant to
/// change what they expect.
pub fn test(context: &Context, paths: &[PathBuf]) -> Result<Report> {
    let overrides = lint::gather(context, paths)?;
    let strays = overrides.strays();
    if !strays.is_empty() {
        return Err(strays.into());
    }
    let mut report = Report::default();
    for Entry { spec, .. } in &REGISTRY {
        let load = |sources: &[_]| policy::load(spec, sources, Scrutiny::Everything).into_result();
        if paths.is_empty() {
            report.add(&load(&[])?, |layer| layer == Layer::BuiltIn);
        }
        report.add(&load(&overrides.sources_for(spec))?, |layer| layer != Layer::BuiltIn);
    }
    Ok(report)
}

impl Report {
    /// Runs the tests, and counts the policy rules, of the layers that `is_tested` admits.
    fn add(&mut self, policy: &Policy, is_tested: fn(Layer) -> bool) {
        let mut reached = HashSet::new();
        for test in policy.tests().iter().filter(|test| is_tested(test.place.source.layer)) {
            let failure = match policy.trace(test.decision, &test.facts, &test.params, &test.place)
            {
                Ok(trace) => {
                    reached.insert((test.decision.name, &trace.deciding.rule.id));
                    mismatch(test, &trace.deciding)
                }
                Err(problem) => Some(Problem {
                    message: format!("test \"{}\": {}", test.name, problem.message),
                    ..problem
                }),
            };
            self.passed += usize::from(failure.is_none());
            self.failures.extend(failure);
        }
        self.failed = self.failures.len();

        for decision in policy.spec.decision_names() {
            for rule in
                policy.rules(decision).iter().filter(|rule| is_tested(rule.place.source.layer))
            {
                self.rules += 1;
                if !reached.contains(&(decision, &rule.id)) {
                    let decision = format!("{}.{decision}", policy.spec.name);
                    self.unreached.push(Unreached {
                        decision,
                        rule: rule.id.clone(),
                        origin: rule.place.to_string(),
                    });
                }
            }
        }
    }
}

/// The failure, if the test expects another policy rule or outcome than `deciding` gave.
fn mismatch(test: &Test, deciding: &Step<'_>) -> Option<Problem> {
    let rule = deciding.rule;
    let (key, complaint) = match (&test.rule, &test.then) {
        (Some(id), _) if *id != rule.id => {
            ("rule", format!("expected rule `{id}`, but `{}` decided", rule.id))
        }
        (_, Some(then)) if !holds(then, &rule.then) => {
            ("then", format!("expected {then}, but `{}` gave {}", rule.id, rule.then))
        }
        _ => return None,
    };
    let read: Vec<_> =
        deciding.read.iter().map(|(path, value)| format!("{path} = {value}")).collect();
    let grounds =
        if read.is_empty() { "no earlier rule matched".to_owned() } else { read.join(", ") };
    let help = format!("`{}` is at {}, and decided because {grounds}", rule.id, rule.place);
    Some(Problem::new(
        ProblemCode::TestFailed,
        &test.place.join("expect").join(key),
        format!("test \"{}\": {complaint}", test.name),
        help,
    ))
}

/// Whether the outcome has each expected key with its value. Expecting `{}` means an empty one.
fn holds(expected: &Value, outcome: &Value) -> bool {
    let is_same = |left: &Value, right: &Value| {
        left == right || left.as_f64().is_some_and(|number| right.as_f64() == Some(number))
    };
    match expected.as_object().filter(|keys| !keys.is_empty()) {
        Some(keys) => keys.iter().all(|(key, value)| is_same(value, &outcome[key])),
        None => expected == outcome,
    }
}
