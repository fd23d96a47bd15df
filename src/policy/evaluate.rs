//! A loaded policy, and the one evaluator: the first rule that matches decides.

use std::cell::RefCell;

use rhai::{Dynamic, Scope};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::expression::Expression;
use super::layering::Merged;
use super::spec::Typed;
use super::{Decision, Problem, ProblemCode, Reason, Rule, Spec, Trace};

#[derive(Debug)]
pub struct Policy {
    pub spec: &'static Spec,
    pub(super) expression: Expression,
    pub(super) merged: Merged,
    pub(super) params: Value,
    /// Holds the params throughout, and the facts while a decision runs.
    scope: RefCell<Scope<'static>>,
}

/// An answer, with the rule that gave it.
#[derive(Debug)]
pub struct Decided<'a, D: Decision> {
    pub outcome: D::Outcome,
    pub rule: &'a Rule,
    policy: &'a Policy,
    facts: D,
}

impl<D: Decision> Decided<'_, D> {
    /// Which rule decided on which facts, in a form that can be stored.
    pub fn reason(&self) -> Reason {
        let facts = serde_json::to_value(&self.facts).expect("facts are plain data");
        Trace::new(self.policy, D::NAME, self.rule, facts).reason()
    }
}

impl Policy {
    pub(super) fn new(
        spec: &'static Spec,
        expression: Expression,
        merged: Merged,
        params: Typed,
    ) -> Self {
        let mut scope = Scope::new();
        scope.push_constant_dynamic("params", params.script);
        Self { spec, expression, merged, params: params.json, scope: RefCell::new(scope) }
    }

    /// The merged params, as the type that the spec was declared with.
    pub fn params<P: DeserializeOwned>(&self) -> P {
        P::deserialize(&self.params).expect("the loader read the params as this type")
    }

    pub fn rules(&self, decision: &str) -> &[Rule] {
        self.merged.rules.get(decision).map_or(&[], Vec::as_slice)
    }

    pub fn decide<D: Decision>(&self, facts: D) -> Result<Decided<'_, D>, Problem> {
        let script_facts = rhai::serde::to_dynamic(&facts).expect("facts are plain data");
        let rule = self.first_match(D::NAME, script_facts)?;
        let outcome = D::Outcome::deserialize(&rule.then).map_err(|cause| {
            let help = "see `o2b policy schema` for the outcome's types";
            Problem::new(ProblemCode::Schema, &rule.place.join("then"), cause.to_string(), help)
        })?;
        Ok(Decided { outcome, rule, policy: self, facts })
    }

    pub(super) fn first_match(&self, decision: &str, facts: Dynamic) -> Result<&Rule, Problem> {
        let mut scope = self.scope.borrow_mut();
        scope.rewind(1);
        for (name, value) in facts.cast::<rhai::Map>() {
            scope.push_constant_dynamic(name.as_str(), value);
        }
        for rule in self.rules(decision) {
            let Some(condition) = rule.condition(&self.expression) else {
                return Ok(rule);
            };
            match self.expression.evaluate(condition?, &mut scope) {
                Ok(true) => return Ok(rule),
                Ok(false) => {}
                Err(slip) => {
                    return Err(slip.into_problem(
                        &rule.place.join("when"),
                        rule.when.as_deref().unwrap_or(""),
                    ));
                }
            }
        }
        unreachable!("the loader refuses a decision without a catch-all")
    }
}
