//! Laying one file over the files before it.
//!
//! The loader feeds each file's parts into one [`Merged`]. A param replaces the earlier value, and
//! a row replaces single fields. A policy rule replaces the one with its id; an override's new one
//! goes first, unless its `before` says where.
//!
//! A run asks few of the decisions and reads few of the tables. So the loader may leave those that
//! it need not check [`Deferred`].

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde_json::Value;

use super::file::{self, Param, RuleEntry};
use super::{
    DecisionSpec, Layer, Place, PolicyRule, Problem, ProblemCode, Role, Source, TableEntry,
    TableSpec, Test, moved,
};
use crate::text::{line, words};

/// The policy rules of some decisions, or the rows of some tables. Each list is merged when it is
/// first needed.
pub(super) type Deferred<T> = BTreeMap<&'static str, LazyCell<Vec<T>, Box<dyn FnOnce() -> Vec<T>>>>;

/// The policy as merged so far.
#[derive(Debug, Default)]
pub(super) struct Merged {
    pub params: Vec<Param>,
    pub rows: Vec<TableEntry>,
    pub tests: Vec<Test>,
    pub rules: BTreeMap<&'static str, Vec<PolicyRule>>,
    /// The decisions that `rules` lacks.
    pub deferred_rules: Deferred<PolicyRule>,
    /// The tables that `rows` lacks.
    pub deferred_rows: Deferred<TableEntry>,
    /// The last entry that named each policy rule, whether it added, replaced or dropped it.
    named: HashMap<(&'static str, String), Place>,
}

impl Merged {
    pub fn param(&self, name: &str) -> Option<&Param> {
        self.params.iter().find(|param| param.name == name)
    }

    /// Leaves the policy rules of `decision` until they are needed. `sources` must hold no error.
    pub fn defer_rules(&mut self, decision: &'static DecisionSpec, sources: Vec<Arc<Source>>) {
        let merge = move || {
            let mut merged = Self::default();
            for source in &sources {
                merged.add_rules(file::rules(&[decision], source), &mut Vec::new());
            }
            moved::drop_unfilled(&mut merged);
            merged.rules.remove(decision.name).unwrap_or_default()
        };
        self.deferred_rules.insert(decision.name, LazyCell::new(Box::new(merge)));
    }

    /// The same for the rows of `table`.
    pub fn defer_rows(&mut self, table: &'static TableSpec, sources: Vec<Arc<Source>>) {
        let merge = move || {
            let mut merged = Self::default();
            for row in sources.iter().flat_map(|source| TableEntry::stated(table, source)) {
                merged.add_row(row, &mut Vec::new());
            }
            merged.rows
        };
        self.deferred_rows.insert(table.name, LazyCell::new(Box::new(merge)));
    }

    /// Replaces the param. Returns a warning if another file of the same layer disagrees.
    pub fn set_param(&mut self, param: Param) -> Option<Problem> {
        set(&mut self.params, param)
    }

    /// Adds the row, or lays its fields over the row with the same id.
    pub fn add_row(&mut self, row: TableEntry, problems: &mut Vec<Problem>) {
        // Only an override restates a row.
        let is_built_in = row.place.source.layer == Layer::BuiltIn;
        let earlier = if is_built_in { &mut [] } else { &mut self.rows[..] };
        match earlier
            .iter_mut()
            .find(|known| known.table.name == row.table.name && known.id == row.id)
        {
            Some(known) => {
                let mut fields = known.fields().to_vec();
                for mut field in row.fields().iter().cloned() {
                    merge_by_key(&fields, &mut field);
                    problems.extend(set(&mut fields, field));
                }
                known.restate(fields, row.place);
            }
            None => self.rows.push(row),
        }
    }

    /// The entry that last named a policy rule, to blame if that one is dropped or changed.
    pub fn last_change(&self, decision: &str, id: &str) -> Option<&Place> {
        let named = self.named.iter().find(|((name, named), _)| *name == decision && named == id);
        named.map(|(_, place)| place)
    }

    /// Applies the policy rules of one file, in their order.
    pub fn add_rules(&mut self, entries: Vec<RuleEntry>, problems: &mut Vec<Problem>) {
        let mut moves = Vec::new();
        let mut added_in_front: HashMap<&str, usize> = HashMap::new();
        for RuleEntry { decision, rule, before, disabled } in entries {
            let layer = rule.place.source.layer;
            let id_place = rule.place.join("id");
            let earlier = self.named.insert((decision.name, rule.id.clone()), id_place.clone());
            if let Some(earlier) = earlier.filter(|earlier| earlier.source.layer == layer) {
                let message = format!("the id `{}` is also used at {earlier}", rule.id);
                problems.push(Problem::new(
                    ProblemCode::DuplicateId,
                    &id_place,
                    message,
                    "give each rule its own id",
                ));
                continue;
            }

            let rules = self.rules.entry(decision.name).or_default();
            if let Some(before) = before.filter(|_| !disabled) {
                moves.push((decision.name, rule.id.clone(), before, rule.place.join("before")));
            }
            match (position(rules, &rule.id), disabled) {
                (Some(index), true) => drop(rules.remove(index)),
                (None, true) => problems.push(dangling(
                    ProblemCode::DanglingDisabled,
                    &id_place,
                    &rule.id,
                    rules,
                )),
                (Some(index), false) => rules[index] = rule,
                (None, false) if layer == Layer::BuiltIn => rules.push(rule),
                (None, false) => {
                    let added = added_in_front.entry(decision.name).or_default();
                    rules.insert(*added, rule);
                    *added += 1;
                }
            }
        }
        self.move_rules(moves, problems);
    }

    /// Carries out each `before`. Moves come last, so that `before` may name a policy rule further
    /// down the same file. The one that is named moves first, or the other would be left behind.
    fn move_rules(
        &mut self,
        mut moves: Vec<(&'static str, String, String, Place)>,
        problems: &mut Vec<Problem>,
    ) {
        while !moves.is_empty() {
            let settled = |(decision, _, before, _): &(&str, String, String, Place)| {
                !moves.iter().any(|(other, id, ..)| other == decision && id == before)
            };
            // `None` means that the remaining moves form a cycle.
            let next = moves.iter().position(settled);
            let (decision, id, before, place) = moves.remove(next.unwrap_or(0));
            let rules = self.rules.entry(decision).or_default();
            match (position(rules, &id), position(rules, &before)) {
                (Some(from), Some(to)) if next.is_some() => {
                    let rule = rules.remove(from);
                    rules.insert(to - usize::from(from < to), rule);
                }
                (_, Some(_)) => {
                    let message = format!("`before = \"{before}\"` leads back to this rule");
                    problems.push(Problem::new(
                        ProblemCode::DanglingBefore,
                        &place,
                        message,
                        "name a rule that stays where it is",
                    ));
                }
                (_, None) => {
                    problems.push(dangling(ProblemCode::DanglingBefore, &place, &before, rules))
                }
            }
        }
    }
}

/// A field that is a table keeps the keys that a later layer does not name.
fn merge_by_key(known: &[Param], field: &mut Param) {
    let layer = field.place.source.layer;
    let earlier = known
        .iter()
        .find(|earlier| earlier.name == field.name && earlier.place.source.layer != layer);
    if let (Some(Value::Object(earlier)), Value::Object(later)) =
        (earlier.map(|earlier| &earlier.value), &mut field.value)
    {
        *later = earlier.clone().into_iter().chain(std::mem::take(later)).collect();
    }
}

fn set(known: &mut Vec<Param>, param: Param) -> Option<Problem> {
    let Some(earlier) = known.iter_mut().find(|earlier| earlier.name == param.name) else {
        known.push(param);
        return None;
    };
    let rivals = earlier.place.source.layer == param.place.source.layer
        && earlier.place.source.role == Role::Policy;
    let problem = (rivals && earlier.value != param.value).then(|| {
        let value = line::shorten(&earlier.value.to_string(), 60);
        let message = format!("`{}` is also set at {}, to {value}", param.name, earlier.place);
        Problem::new(
            ProblemCode::DuplicateParam,
            &param.place,
            message,
            "set it in one file of this folder",
        )
    });
    *earlier = param;
    problem
}

fn position(rules: &[PolicyRule], id: &str) -> Option<usize> {
    rules.iter().position(|rule| rule.id == id)
}

fn dangling(code: ProblemCode, place: &Place, id: &str, rules: &[PolicyRule]) -> Problem {
    let help = words::suggest(id, rules.iter().map(|rule| rule.id.as_str()));
    Problem::new(code, place, format!("this decision has no rule `{id}`"), help)
}
