//! A loaded [`Policy`], and how it decides: the first policy rule that matches gives the outcome.
//!
//! A feature passes typed facts to [`Policy::decide`] and gets a [`Decided`]. The authoring tools
//! pass facts as JSON to [`Policy::trace`], or an earlier [`Asked`] to [`Policy::replay`], and get
//! a [`Trace`]. All three run the same loop, so what a test shows is what production does.

use std::cell::{LazyCell, RefCell};

use rhai::{Dynamic, Scope};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tracing::debug;

use super::expression::Evaluator;
use super::layering::Merged;
use super::spec::Typed;
use super::{
    Decision, DecisionSpec, Param, Place, PolicyRule, Problem, ProblemCode, Reason, Row, SUBJECTS,
    Spec, TableEntry, Test, Trace,
};

/// One policy with all its layers merged. Each of its decisions ends in a catch-all, so every
/// question has an answer.
#[derive(Debug)]
pub struct Policy {
    pub spec: &'static Spec,
    pub(super) evaluator: Evaluator,
    merged: Merged,
    params: Value,
    /// Holds the params throughout, and the facts while a decision runs.
    scope: RefCell<Scope<'static>>,
    /// The questions since [`Self::start_recording`]. `None` while nothing is recorded.
    asked: RefCell<Option<Vec<Asked>>>,
    skips_failures: bool,
}

/// One question that was put to a policy, and its answer.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Asked {
    pub decision: String,
    pub subject: String,
    pub facts: Value,
    pub rule: String,
    pub outcome: Value,
    /// Whether another decision keeps this answer from taking effect.
    #[serde(skip)]
    pub is_overruled: bool,
}

impl Asked {
    /// The outcome as its Rust type. `None` if the question was put to a decision other than `D`.
    pub fn outcome_of<D: Decision>(&self) -> Option<D::Outcome> {
        D::Outcome::deserialize(&self.outcome).ok().filter(|_| self.decision == D::NAME)
    }
}

/// An answer, with the policy rule that gave it.
#[derive(Debug)]
pub struct Decided<'a, D: Decision> {
    pub outcome: D::Outcome,
    pub rule: &'a PolicyRule,
    policy: &'a Policy,
    facts: D,
}

impl<D: Decision> Decided<'_, D> {
    /// Which policy rule decided on which facts, in a form that can be stored.
    pub fn reason(&self) -> Reason {
        let Self { policy, rule, facts, .. } = self;
        Trace::new(policy, D::NAME, rule, json!(facts), &policy.params).reason()
    }
}

impl Policy {
    pub(super) fn new(
        spec: &'static Spec,
        evaluator: Evaluator,
        merged: Merged,
        params: Typed,
    ) -> Self {
        let scope = RefCell::new(scope_with(params.script));
        Self {
            spec,
            evaluator,
            merged,
            params: params.json,
            scope,
            asked: RefCell::default(),
            skips_failures: false,
        }
    }

    /// Treats a policy rule that fails at run time as not matching, so that it cannot take the
    /// later ones down with it.
    pub fn skipping_failures(self) -> Self {
        Self { skips_failures: true, ..self }
    }

    /// The merged params, as the type that the spec was declared with.
    pub fn params<P: DeserializeOwned>(&self) -> P {
        P::deserialize(&self.params).expect("the loader read the params as this type")
    }

    /// The policy rules of `decision`, in the order in which they are tried.
    pub fn rules(&self, decision: &str) -> &[PolicyRule] {
        let deferred = || self.merged.deferred_rules.get(decision).map(LazyCell::force);
        self.merged.rules.get(decision).or_else(deferred).map_or(&[], Vec::as_slice)
    }

    /// The rows of one table with their ids, in the order in which they were first named.
    pub fn rows<R: Row>(&self) -> Vec<(String, R)> {
        self.table(R::TABLE).map(|entry| (entry.id.clone(), entry.typed())).collect()
    }

    /// The row with this id in the table of `R`.
    pub fn row<R: Row>(&self, id: &str) -> Option<R> {
        self.table(R::TABLE).find(|entry| entry.id == id).map(TableEntry::typed)
    }

    /// The rows of one table, with where each field was last set.
    pub fn table(&self, name: &'static str) -> impl Iterator<Item = &TableEntry> {
        let rows = self.merged.deferred_rows.get(name).map_or(&self.merged.rows, LazyCell::force);
        rows.iter().filter(move |entry| entry.table.name == name)
    }

    /// The same for every table: in the order of their files, or under `Scrutiny::Nothing` table by table.
    pub fn row_origins(&self) -> impl Iterator<Item = &TableEntry> {
        self.merged.rows.iter().chain(self.merged.deferred_rows.values().flat_map(LazyCell::force))
    }

    /// Each param as it was last set, and where.
    pub fn param_origins(&self) -> &[Param] {
        &self.merged.params
    }

    /// The `[[tests]]` of every layer. Only `Scrutiny::Everything` loads them.
    pub fn tests(&self) -> &[Test] {
        &self.merged.tests
    }

    /// Starts to keep each question and its answer, for [`Self::take_asked`].
    pub fn start_recording(&self) {
        self.asked.borrow_mut().get_or_insert_default();
    }

    /// Keeps what `ask` asks out of the recording, since it is only imagined.
    pub fn unrecorded<T>(&self, ask: impl FnOnce() -> T) -> T {
        let recording = self.asked.take();
        let answer = ask();
        self.asked.replace(recording);
        answer
    }

    /// Ends the recording, and returns it.
    pub fn take_asked(&self) -> Vec<Asked> {
        self.asked.take().unwrap_or_default()
    }

    /// Answers with the first policy rule that matches `facts`. `subject` names what the facts are
    /// about, for the recording and the debug output.
    pub fn decide<D: Decision>(&self, subject: &str, facts: D) -> Result<Decided<'_, D>, Problem> {
        let script_facts = rhai::serde::to_dynamic(&facts).expect("facts are plain data");
        self.evaluator.anchor(facts.anchors());
        let rule = self.first_match(D::NAME, script_facts, &mut self.scope.borrow_mut())?;
        self.note(D::NAME, subject, rule, &|| json!(facts));
        let outcome =
            D::Outcome::deserialize(&rule.then).map_err(|cause| unfit_outcome(rule, &cause))?;
        Ok(Decided { outcome, rule, policy: self, facts })
    }

    /// Puts a question and its answer into the debug output, and into the recording if one runs.
    fn note(&self, decision: &str, subject: &str, rule: &PolicyRule, facts: &dyn Fn() -> Value) {
        debug!(target: SUBJECTS, subject, policy_rule = rule.id, file = rule.place.source.name, then = %rule.then, "{}.{decision}", self.spec.name);
        if let Some(asked) = self.asked.borrow_mut().as_mut() {
            asked.push(Asked {
                decision: decision.to_owned(),
                subject: subject.to_owned(),
                facts: facts(),
                rule: rule.id.clone(),
                outcome: rule.then.clone(),
                is_overruled: false,
            });
        }
    }

    /// Decides on JSON facts, such as a test's, and tells how. `facts` are laid over the decision's
    /// sample, and `params` over the policy's own. A value of the wrong type is reported at
    /// `place`.
    pub fn trace(
        &self,
        decision: &DecisionSpec,
        facts: &Value,
        params: &Value,
        place: &Place,
    ) -> Result<Trace<'_>, Problem> {
        let misfit = |cause| {
            Problem::new(ProblemCode::Schema, place, cause, "see `o2b policy schema` for the types")
        };
        let facts = if facts.is_null() { &json!({}) } else { facts };
        let facts = (decision.conform_facts)(facts, self).map_err(misfit)?;
        self.evaluator.anchor(facts.anchors);
        let mut all_params = self.params.clone();
        for (name, value) in params.as_object().into_iter().flatten() {
            all_params[name] = value.clone();
        }
        let params = (self.spec.params.conform)(&all_params).map_err(misfit)?;
        let rule = self.first_match(decision.name, facts.script, &mut scope_with(params.script))?;
        Ok(Trace::new(self, decision.name, rule, facts.json, &params.json))
    }

    /// Asks a recorded question again, perhaps of another version of the policy. `None` if the
    /// decision is gone, or the facts do not fit its type.
    pub fn replay(&self, asked: &Asked) -> Option<Result<Trace<'_>, Problem>> {
        let decision = self.spec.decision(&asked.decision)?;
        let facts = (decision.conform_facts)(&asked.facts, self).ok()?;
        self.evaluator.anchor(facts.anchors);
        let rule = self.first_match(decision.name, facts.script, &mut self.scope.borrow_mut());
        Some(rule.map(|rule| Trace::new(self, decision.name, rule, facts.json, &self.params)))
    }

    fn first_match(
        &self,
        decision: &str,
        facts: Dynamic,
        scope: &mut Scope<'_>,
    ) -> Result<&PolicyRule, Problem> {
        // Keep `params`, and drop the facts of the previous question.
        scope.rewind(1);
        for (name, value) in facts.cast::<rhai::Map>() {
            scope.push_constant_dynamic(name.as_str(), value);
        }
        for rule in self.rules(decision) {
            let Some(condition) = rule.condition(&self.evaluator) else {
                return Ok(rule);
            };
            match self.evaluator.evaluate(condition?, scope) {
                Ok(true) => return Ok(rule),
                Ok(false) => {}
                Err(_) if self.skips_failures => {}
                Err(problem) => {
                    return Err(problem.into_problem(
                        &rule.place.join("when"),
                        rule.when.as_deref().unwrap_or(""),
                    ));
                }
            }
        }
        unreachable!("the loader refuses a decision without a catch-all")
    }
}

fn scope_with(params: Dynamic) -> Scope<'static> {
    let mut scope = Scope::new();
    scope.push_constant_dynamic("params", params);
    scope
}

/// The problem of a `then` that the schema admits and the outcome's type does not.
fn unfit_outcome(rule: &PolicyRule, cause: &serde_json::Error) -> Problem {
    let help = "see `o2b policy schema` for the outcome's types";
    Problem::new(ProblemCode::Schema, &rule.place.join("then"), cause.to_string(), help)
}
