//! The one loader behind lint, test, explain and production.
//!
//! [`load`] checks each file and merges it, the built-in ones first. Then it checks what only the
//! merged policy can show. [`Scrutiny`] says how much is checked, and [`Loaded`] holds the policy
//! and every problem found.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::{Itertools, chain};
use serde_json::Value;
use tracing::{debug, debug_span};

use super::expression::{Evaluator, Type};
use super::file::{self, Param, RuleEntry};
use super::layering::Merged;
use super::moved::{self, Departures};
use super::validate::{Checker, check_value};
use super::{
    DecisionSpec, Layer, Policy, Problem, ProblemCode, Role, Source, Spec, TableEntry, TableSpec,
    reach, schema,
};
use crate::text::words;

/// How many policy rules one file may hold.
const MAX_RULES_PER_FILE: usize = 500;
/// How many problems are reported in one expression.
const MAX_PROBLEMS_PER_RULE: usize = 10;
/// How many globs and regular expressions one file may hold. Compiling them is the one costly
/// thing that an expression can do.
const MAX_PATTERNS_PER_FILE: usize = 200;

/// How much the loader checks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scrutiny {
    /// For files that have passed before, byte for byte.
    Nothing,
    /// Finds every error in the overrides. The built-in files are trusted: tests check them,
    /// which spares each start a schema compilation.
    Overrides,
    /// Checks the built-in files too, looks for warnings, and reads the tests.
    Everything,
}

impl Scrutiny {
    fn covers(self, layer: Layer) -> bool {
        self == Self::Everything || (self == Self::Overrides && layer != Layer::BuiltIn)
    }
}

/// The result of [`load`]. A usable policy may still come with warnings.
#[derive(Debug)]
pub struct Loaded {
    /// Present unless one of the problems is an error.
    pub policy: Option<Policy>,
    pub problems: Vec<Problem>,
}

impl Loaded {
    /// The policy without its warnings, or else every problem.
    pub fn into_result(self) -> Result<Policy, Vec<Problem>> {
        self.policy.ok_or(self.problems)
    }
}

/// Lays `overrides`, which are in layer order, over the built-in files of `spec`.
pub fn load(spec: &'static Spec, overrides: &[Arc<Source>], scrutiny: Scrutiny) -> Loaded {
    let _step = debug_span!("load_policy", name = spec.name).entered();
    debug!(overrides = ?overrides.iter().map(|source| &source.name).collect_vec());
    let is_thorough = scrutiny == Scrutiny::Everything;
    let built_in = spec.built_in().map(|file| Source::built_in(file, is_thorough)).collect_vec();
    let mut loader = Loader {
        spec,
        decisions: Vec::new(),
        tables: Vec::new(),
        scrutiny,
        evaluator: Evaluator::new(),
        file_checker: OnceCell::new(),
        merged: Merged::default(),
        garbled: BTreeSet::new(),
        problems: Vec::new(),
    };
    loader.defer_unchecked(&built_in, overrides);
    for source in &built_in {
        loader.add(source);
    }
    let catch_alls = loader.catch_alls();
    let departures = is_thorough.then(|| Departures::listed_in(&loader.merged));
    for source in overrides {
        loader.add(source);
    }
    if let Some(departures) = departures {
        loader.problems.extend(departures.mentions(spec, &loader.merged, overrides));
    }
    moved::drop_unfilled(&mut loader.merged);
    loader.finish(&catch_alls)
}

struct Loader {
    spec: &'static Spec,
    /// The decisions and the tables that are merged now.
    decisions: Vec<&'static DecisionSpec>,
    tables: Vec<&'static TableSpec>,
    scrutiny: Scrutiny,
    evaluator: Evaluator,
    file_checker: OnceCell<Checker>,
    merged: Merged,
    /// Decisions with a policy rule that the schema refused. Their order means little until it is
    /// mended.
    garbled: BTreeSet<String>,
    problems: Vec<Problem>,
}

impl Loader {
    /// Defers each decision in which there is nothing to check, and the tables of files that have passed.
    fn defer_unchecked(&mut self, built_in: &[Arc<Source>], overrides: &[Arc<Source>]) {
        let files = chain(built_in, overrides).filter(|source| source.role == Role::Policy);
        let files = files.cloned().collect_vec();
        let scrutiny = self.scrutiny;
        for decision in self.spec.decisions {
            let mut checked = files.iter().filter(|source| scrutiny.covers(source.layer));
            if scrutiny == Scrutiny::Everything
                || checked.any(|source| source.rules(decision.name).is_some())
            {
                self.decisions.push(decision);
            } else {
                self.merged.defer_rules(decision, files.clone());
            }
        }
        for table in self.spec.tables {
            // Deferred rows lose their order across tables, which `policy show` prints.
            if scrutiny == Scrutiny::Nothing {
                self.merged.defer_rows(table, files.clone());
            } else {
                self.tables.push(table);
            }
        }
    }

    fn add(&mut self, source: &Arc<Source>) {
        match (source.content(), source.role) {
            (Err(flaw), _) => self.problems.push(Problem::unreadable(source, flaw)),
            (Ok(content), Role::Settings) => self.add_settings(source, content),
            (Ok(content), Role::Policy) => self.add_policy(source, content),
        }
    }

    fn add_settings(&mut self, source: &Arc<Source>, content: &Value) {
        if self.scrutiny == Scrutiny::Everything {
            self.problems.extend(file::misspelt_settings(self.spec, source, content));
        }
        for mut param in file::settings(self.spec, source, content) {
            if let Some(known) = self.merged.param(&param.name) {
                param.value = file::read_like(&known.value, param.value);
            }
            // A setting that repeats the default is no choice.
            if self.merged.param(&param.name).is_some_and(|known| known.value == param.value) {
                continue;
            }
            if self.scrutiny.covers(source.layer) {
                let schema = schema::for_params(self.spec)["properties"][&param.name].take();
                let found = check_value(schema, &param.value, &param.place);
                if !found.is_empty() {
                    self.problems.extend(found);
                    continue;
                }
            }
            self.set_param(param);
        }
    }

    fn add_policy(&mut self, source: &Arc<Source>, content: &Value) {
        let mut entries = file::rules(&self.decisions, source);
        if let Some(extra) = entries.get(MAX_RULES_PER_FILE) {
            let message = format!("the file has more than {MAX_RULES_PER_FILE} rules");
            let help = "merge similar rules: `x in [...]` tests many values at once";
            return self.problems.push(Problem::new(
                ProblemCode::Schema,
                &extra.rule.place,
                message,
                help,
            ));
        }
        let mut params = Param::from_table(&content["params"], &source.root().join("params"));
        let mut rows: Vec<_> =
            self.tables.iter().flat_map(|table| TableEntry::stated(table, source)).collect();
        if self.scrutiny.covers(source.layer) {
            let refused = self.validate(source, content);
            params.retain(|param| !param.place.holds_any(&refused));
            rows.retain(|row| !row.place.holds_any(&refused));
            if self.refuse_costly(&entries) {
                return;
            }
            self.check_rules(&entries, &refused);
            entries.retain(|entry| !entry.rule.id.is_empty());
        }
        params.into_iter().for_each(|param| self.set_param(param));
        rows.into_iter().for_each(|row| self.merged.add_row(row, &mut self.problems));
        self.merged.add_rules(entries, &mut self.problems);
        if self.scrutiny == Scrutiny::Everything {
            self.merged.tests.extend(file::tests(self.spec, source, content));
        }
    }

    fn set_param(&mut self, param: Param) {
        self.problems.extend(self.merged.set_param(param));
    }

    /// Reports what the schema refuses, and returns the paths of those values.
    fn validate(&mut self, source: &Arc<Source>, content: &Value) -> Vec<Vec<String>> {
        let checker = self.file_checker.get_or_init(|| Checker::new(schema::for_file(self.spec)));
        let (paths, problems): (_, Vec<_>) =
            checker.check(content, &source.root()).into_iter().unzip();
        self.problems.extend(problems);
        paths
    }

    /// Reports a file with too many patterns, and returns whether it did.
    fn refuse_costly(&mut self, entries: &[RuleEntry]) -> bool {
        let mut patterns = 0;
        let extra = entries.iter().map(|entry| &entry.rule).find(|rule| {
            patterns += rule
                .condition(&self.evaluator)
                .and_then(Result::ok)
                .map_or(0, |compiled| compiled.patterns());
            patterns > MAX_PATTERNS_PER_FILE
        });
        self.problems.extend(extra.map(|rule| {
            let message = format!(
                "the file has more than {MAX_PATTERNS_PER_FILE} globs and regular expressions"
            );
            Problem::new(
                ProblemCode::ExpressionLimit,
                &rule.place.join("when"),
                message,
                "join similar ones: `a|b` in a regular expression, `{a,b}` in a glob",
            )
        }));
        extra.is_some()
    }

    /// An override's test must expect a policy rule that exists. A built-in test runs against the
    /// built-in policy rules, whatever has become of them since.
    fn check_tests(&mut self) {
        for test in
            self.merged.tests.iter().filter(|test| test.place.source.layer != Layer::BuiltIn)
        {
            let rules = self.merged.rules.get(test.decision.name).into_iter().flatten();
            let ids: Vec<_> = rules.map(|rule| rule.id.as_str()).collect();
            if let Some(id) = test.rule.as_deref().filter(|id| !ids.contains(id)) {
                let place = test.place.join("expect").join("rule");
                let message = format!("`{}` has no rule `{id}`", test.decision.name);
                self.problems.push(Problem::new(
                    ProblemCode::UnknownRule,
                    &place,
                    message,
                    words::suggest(id, ids),
                ));
            }
        }
    }

    /// Type-checks each `when`, and asks for a `why`. `refused` is what [`Self::validate`]
    /// returned.
    fn check_rules(&mut self, entries: &[RuleEntry], refused: &[Vec<String>]) {
        for group in entries.chunk_by(|a, b| a.decision.name == b.decision.name) {
            let decision = group[0].decision;
            let mut names = (decision.facts_schema)();
            names["properties"]["params"] = (self.spec.params.schema)();
            let names = Type::from_schema(&names);
            for RuleEntry { rule, disabled, .. } in group {
                if rule.place.holds_any(refused) {
                    self.garbled.insert(decision.name.to_owned());
                } else if rule.why.is_empty()
                    && !disabled
                    && rule.moved.is_none()
                    && self.scrutiny == Scrutiny::Everything
                {
                    let message = format!("rule `{}` has no `why`", rule.id);
                    let help = "add a sentence: it is shown wherever the rule decides";
                    self.problems.push(Problem::new(
                        ProblemCode::MissingWhy,
                        &rule.place.join("id"),
                        message,
                        help,
                    ));
                }
                match (rule.condition(&self.evaluator), &rule.when) {
                    (Some(Ok(compiled)), Some(when)) => {
                        let found = compiled.check(&names).into_iter().take(MAX_PROBLEMS_PER_RULE);
                        self.problems.extend(
                            found.map(|problem| {
                                problem.into_problem(&rule.place.join("when"), when)
                            }),
                        );
                    }
                    (Some(Err(problem)), _) => self.problems.push(problem),
                    _ => {}
                }
            }
        }
    }

    /// The id of each decision's last policy rule.
    fn catch_alls(&self) -> Vec<String> {
        let last = |name| self.merged.rules.get(name).and_then(|rules| rules.last());
        self.decisions
            .iter()
            .map(|decision| last(decision.name).map(|rule| rule.id.clone()).unwrap_or_default())
            .collect()
    }

    /// Checks the merged policy as a whole, and builds it unless there is an error.
    fn finish(mut self, catch_alls: &[String]) -> Loaded {
        let names = self.decisions.iter().map(|decision| decision.name);
        for (name, catch_all) in names.zip(catch_alls) {
            if self.garbled.contains(name) {
                continue;
            }
            let rules = self.merged.rules.get(name).map_or(&[][..], Vec::as_slice);
            let blame =
                self.merged.last_change(name, catch_all).expect("each built-in decision has rules");
            self.problems.extend(reach::check_ending(name, rules, blame));
            if self.scrutiny == Scrutiny::Everything {
                self.problems.extend(reach::shadowed(rules, &self.evaluator));
            }
        }

        self.check_tests();
        for row in &self.merged.rows {
            if self.scrutiny.covers(row.place.source.layer) {
                self.problems.extend(row.check());
            }
        }

        // The schema is compiled only once some file has needed checking.
        let is_scrutinised = self.file_checker.get().is_some();
        let Self { spec, evaluator, merged, mut problems, .. } = self;
        let values: Value =
            merged.params.iter().map(|param| (param.name.clone(), param.value.clone())).collect();
        let params = (spec.params.conform)(&values);
        let is_usable = |problems: &[Problem]| !problems.iter().any(Problem::is_error);
        let policy = match params {
            _ if !is_usable(&problems) => None,
            Ok(params) => Some(Policy::new(spec, evaluator, merged, params)),
            Err(cause) => {
                problems.push(misfit(&merged.params, cause));
                None
            }
        };
        if let Some(policy) = policy.as_ref().filter(|_| is_scrutinised) {
            problems.extend((spec.params.problems)(policy));
        }
        problems.sort_by_key(Problem::order);
        Loaded { policy: policy.filter(|_| is_usable(&problems)), problems }
    }
}

/// The problem of a param that the schema admits and its type does not, such as a number that is too large.
fn misfit(params: &[Param], cause: String) -> Problem {
    let name = cause.split([':', '.', '[']).next();
    let param = params.iter().find(|param| Some(param.name.as_str()) == name);
    let place = &param.expect("the cause starts with the path of a param").place;
    Problem::new(ProblemCode::Schema, place, cause, "if it is a number, write a smaller one")
}
