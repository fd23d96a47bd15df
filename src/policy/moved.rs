//! Built-in policy rules that have moved to a file which the operator may put in force.
//!
//! The built-in file keeps a placeholder, an entry with `moved`, for each. So an override that
//! names the policy rule still loads, and one that states it again gets its place in the order.
//! [`Departures`] warns of such mentions, and [`drop_unfilled`] removes the placeholders that are
//! left once all layers are merged.

use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;
use serde::Deserialize;
use serde_json::Value;

use super::file::{self, Param};
use super::layering::Merged;
use super::{Layer, Place, Problem, ProblemCode, Role, Source, Spec};
use crate::text::words;

/// Where a policy rule went.
#[derive(Debug, Clone, Deserialize)]
pub struct Moved {
    to: String,
    /// The params that no other built-in policy rule reads.
    #[serde(default)]
    params: Vec<String>,
}

/// The policy rules that the built-in files say have moved, by decision and id.
pub(super) struct Departures(Vec<(&'static str, String, Moved)>);

impl Departures {
    /// Collects the placeholders. Call it while `merged` holds the built-in files alone.
    pub fn listed_in(merged: &Merged) -> Self {
        let rules = merged.rules.iter().flat_map(|(decision, rules)| {
            rules.iter().filter_map(|rule| Some((*decision, rule.id.clone(), rule.moved.clone()?)))
        });
        Self(rules.collect())
    }

    /// A warning for each place in `overrides` that names a moved policy rule or param. There is
    /// none once their new home is in force, under its own name or any other.
    pub fn mentions(
        &self,
        spec: &Spec,
        merged: &Merged,
        overrides: &[Arc<Source>],
    ) -> Vec<Problem> {
        let is_home = |source: &Arc<Source>| {
            let name = Path::new(&source.name).file_name();
            self.0.iter().any(|(.., moved)| Path::new(&moved.to).file_name() == name)
        };
        let are_all_filled = merged.rules.values().flatten().all(|rule| rule.moved.is_none());
        if are_all_filled || overrides.iter().any(is_home) {
            return Vec::new();
        }
        let set = merged.params.iter().filter(|param| param.place.source.role == Role::Settings);
        let mut problems: Vec<_> = set.filter_map(|param| self.param_warning(param)).collect();
        for source in overrides.iter().filter(|source| source.role == Role::Policy) {
            if let Ok(content) = source.content() {
                problems.extend(self.in_file(spec, source, content));
            }
        }
        problems
    }

    fn in_file(&self, spec: &Spec, source: &Arc<Source>, content: &Value) -> Vec<Problem> {
        let entries = file::rules(&spec.decisions.iter().collect_vec(), source);
        // It is the built-in file itself, given as a path.
        if entries.iter().any(|entry| entry.rule.moved.is_some()) {
            return Vec::new();
        }
        let params = Param::from_table(&content["params"], &source.root().join("params"));
        let mut problems: Vec<_> =
            params.iter().filter_map(|param| self.param_warning(param)).collect();
        for entry in &entries {
            let place = &entry.rule.place;
            for (key, id) in [("id", Some(&entry.rule.id)), ("before", entry.before.as_ref())] {
                problems.extend(self.rule_warning(entry.decision.name, id, &place.join(key)));
            }
            let when = entry.rule.when.as_deref().unwrap_or_default();
            for (name, moved) in self.params() {
                if words::occurrences(when, &format!("params.{name}")).next().is_some() {
                    problems.push(moved.warning("param", name, &place.join("when")));
                }
            }
        }
        for test in file::tests(spec, source, content) {
            let place = test.place.join("expect").join("rule");
            problems.extend(self.rule_warning(test.decision.name, test.rule.as_ref(), &place));
        }
        problems
    }

    fn params(&self) -> impl Iterator<Item = (&String, &Moved)> {
        self.0.iter().flat_map(|(.., moved)| moved.params.iter().map(move |name| (name, moved)))
    }

    fn param_warning(&self, param: &Param) -> Option<Problem> {
        let (name, moved) = self.params().find(|(name, _)| **name == param.name)?;
        Some(moved.warning("param", name, &param.place).spanning(param.place.key_span()))
    }

    fn rule_warning(&self, decision: &str, id: Option<&String>, place: &Place) -> Option<Problem> {
        let (_, id, moved) =
            self.0.iter().find(|(own, known, _)| *own == decision && Some(known) == id)?;
        Some(moved.warning("rule", id, place))
    }
}

impl Moved {
    fn warning(&self, noun: &str, name: &str, place: &Place) -> Problem {
        let message = format!("the {noun} `{name}` has moved to {}", self.to);
        let help = "to have it as it was, copy that file among your policies; or stop naming it";
        Problem::new(ProblemCode::Moved, place, message, help)
    }
}

/// Drops the entries that only hold a place, and the overrides' tests that expect one to decide.
pub(super) fn drop_unfilled(merged: &mut Merged) {
    let Merged { rules, tests, .. } = merged;
    tests.retain(|test| {
        let mut own = rules.get(test.decision.name).into_iter().flatten();
        test.place.source.layer == Layer::BuiltIn
            || !own.any(|rule| rule.moved.is_some() && test.rule.as_ref() == Some(&rule.id))
    });
    rules.values_mut().for_each(|rules| rules.retain(|rule| rule.moved.is_none()));
}
