//! `policy diff`: what would change if some policy files were in force. Nothing is written.
//!
//! [`diff`] loads each policy with and without the files. It puts two sets of questions to both:
//! those of the vault's live subjects, and those that this device has recorded. Answers that differ
//! in the same way are grouped into one [`Change`].

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use itertools::Itertools;
use serde::Serialize;
use serde_json::{Map, Value};

use super::{Entry, REGISTRY, lint};
use crate::brain::Brain;
use crate::env::{Context, decisions};
use crate::error::Result;
use crate::policy::{Asked, DecisionSpec, Effect, Layer, Policy, PolicyRule, Spec};
use crate::text::Format;
use crate::text::line::{self, count};

/// How the policies would differ, and how their answers would.
#[derive(Debug, Default, Serialize)]
pub struct Report {
    /// Where each given file was taken to go.
    pub placements: Vec<String>,
    /// How the policies themselves would differ.
    pub edits: Vec<String>,
    /// The changed params that no policy rule reads. They show only where they change some facts.
    pub unweighed: Vec<String>,
    pub live: Comparison,
    pub recorded: Comparison,
}

/// One set of questions, as both versions of the policies answer it.
#[derive(Debug, Default, Serialize)]
pub struct Comparison {
    /// How many decisions were compared.
    pub compared: usize,
    pub changes: Vec<Change>,
}

/// The subjects that would fare differently, in the same way and by the same policy rule.
#[derive(Debug, Serialize)]
pub struct Change {
    /// Such as "3 preferences would retire, by rule stale".
    pub summary: String,
    pub decision: String,
    /// The policy rule that would decide, unless the question would no longer come up.
    pub rule: Option<String>,
    /// The policy rule that decides at present, unless the question does not come up.
    pub rule_now: Option<String>,
    pub subjects: Vec<String>,
}

/// The answers about one subject in one decision: at present, and as proposed.
type Pair = [Vec<Asked>; 2];

/// Compares the layers in force with what they would be if `paths` were copied into `layer`.
pub fn diff(context: &Context, paths: &[PathBuf], layer: Option<Layer>) -> Result<Report> {
    let brain = Brain::open_unchecked(context)?;
    let lint::Proposal { before, after, placements } = lint::propose(context, paths, layer)?;
    let mut report = Report { placements, ..Report::default() };
    for Entry { spec, survey, .. } in &REGISTRY {
        let policies = [before.load(spec)?, after.load(spec)?];
        let edits = edits(&policies);
        if edits.is_empty() {
            continue;
        }
        report.edits.extend(edits);
        report.unweighed.extend(unweighed(&policies));

        let recorded = decisions::recent(&brain.vault, spec)
            .into_iter()
            .map(|recorded| replay(&policies, &recorded.asked));
        report.recorded.add(spec, &recorded.collect::<Result<Vec<_>>>()?);

        let mut live: BTreeMap<_, Pair> = BTreeMap::new();
        for (side, policy) in policies.into_iter().enumerate() {
            for asked in survey(&brain, policy)? {
                live.entry((asked.decision.clone(), asked.subject.clone())).or_default()[side]
                    .push(asked);
            }
        }
        report.live.add(spec, &live.into_values().collect_vec());
    }
    Ok(report)
}

/// Asks both versions a recorded question. A side is empty if the facts do not fit it.
fn replay(policies: &[Policy; 2], asked: &Asked) -> Result<Pair> {
    let mut pair = Pair::default();
    for (answers, policy) in pair.iter_mut().zip(policies) {
        let rule = policy.replay(asked).transpose()?.map(|trace| trace.deciding.rule);
        answers.extend(rule.map(|rule| Asked {
            rule: rule.id.clone(),
            outcome: rule.then.clone(),
            ..asked.clone()
        }));
    }
    Ok(pair)
}

fn unweighed([before, after]: &[Policy; 2]) -> Vec<String> {
    let old: Map<_, _> = before.params();
    let new: Map<_, _> = after.params();
    let conditions: Vec<_> = after
        .spec
        .decision_names()
        .flat_map(|decision| after.rules(decision))
        .filter_map(|rule| rule.when.as_deref())
        .collect();
    let is_read =
        |param: &str| conditions.iter().any(|when| when.contains(&format!("params.{param}")));
    old.keys().filter(|param| old[*param] != new[*param] && !is_read(param)).cloned().collect()
}

/// One line for each param, row and policy rule that differs.
fn edits([before, after]: &[Policy; 2]) -> Vec<String> {
    let name = before.spec.name;
    let old_params: Map<_, _> = before.params();
    let new_params: Map<_, _> = after.params();
    let params = old_params.iter().filter(|(param, old)| new_params[*param] != **old);
    let mut edits: Vec<_> = params
        .map(|(param, old)| {
            format!(
                "{name}.{param}: {} → {}",
                line::shorten(&Format::Toml.inline(old), 80),
                line::shorten(&Format::Toml.inline(&new_params[param]), 80)
            )
        })
        .collect();

    edits.extend(row_edits(before, after));
    for decision in before.spec.decision_names() {
        let old = before.rules(decision);
        let new = after.rules(decision);
        let mut note = |rule: &PolicyRule, fate: &str| {
            edits.push(format!("{name}.{decision}: rule {} {fate}", rule.id))
        };
        let shared = |ours: &[PolicyRule], theirs: &[PolicyRule]| {
            ours.iter()
                .filter(|rule| theirs.iter().any(|other| other.id == rule.id))
                .map(|rule| rule.id.clone())
                .collect_vec()
        };
        for rule in new {
            match old.iter().find(|other| other.id == rule.id) {
                None => note(rule, "added"),
                Some(other)
                    if (other.when_unwrapped(), &other.then)
                        != (rule.when_unwrapped(), &rule.then) =>
                {
                    note(rule, "changed")
                }
                Some(_) => {}
            }
        }
        old.iter()
            .filter(|rule| new.iter().all(|other| other.id != rule.id))
            .for_each(|rule| note(rule, "dropped"));
        if shared(old, new) != shared(new, old) {
            edits.push(format!("{name}.{decision}: rules reordered"));
        }
    }
    edits
}

fn row_edits(before: &Policy, after: &Policy) -> Vec<String> {
    let by_name = |policy: &Policy| {
        let named = policy.row_origins().map(|row| {
            (format!("{}.{}: row {}", policy.spec.name, row.table.name, row.id), row.value())
        });
        named.collect::<BTreeMap<_, _>>()
    };
    let old = by_name(before);
    let new = by_name(after);
    let edit = |name: &String| match (old.get(name), new.get(name)) {
        (Some(old), Some(new)) => {
            let fields = [old, new].into_iter().filter_map(Value::as_object).flat_map(Map::keys);
            let mut changed = fields.filter(|field| old[field] != new[field]).sorted().dedup();
            (old != new).then(|| format!("{name} changed in {}", changed.join(", ")))
        }
        (None, _) => Some(format!("{name} added")),
        (_, None) => Some(format!("{name} dropped")),
    };
    old.keys().chain(new.keys()).sorted().dedup().filter_map(edit).collect()
}

impl Comparison {
    /// Counts the pairs, and adds one change for each way in which they differ.
    fn add(&mut self, spec: &Spec, pairs: &[Pair]) {
        self.compared += pairs.len();
        for decision in spec.decisions {
            let mut groups: BTreeMap<Difference, BTreeSet<&str>> = BTreeMap::new();
            for pair in pairs {
                let Some(first) =
                    pair.iter().flatten().next().filter(|asked| asked.decision == decision.name)
                else {
                    continue;
                };
                for difference in differences(decision, pair) {
                    groups.entry(difference).or_default().insert(&first.subject);
                }
            }
            self.changes.extend(groups.into_iter().map(
                |(Difference { words, rule, rule_now }, subjects)| Change {
                    summary: format!(
                        "{} would {words}{}",
                        count(subjects.len(), decision.noun),
                        rule.as_ref().map(|rule| format!(", by rule {rule}")).unwrap_or_default()
                    ),
                    decision: format!("{}.{}", spec.name, decision.name),
                    subjects: subjects.into_iter().map(str::to_owned).collect(),
                    rule,
                    rule_now,
                },
            ));
        }
    }
}

/// One way in which a subject would fare differently. `words` follow "would".
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Difference {
    words: String,
    rule: Option<String>,
    rule_now: Option<String>,
}

/// What would newly happen to a subject, or else what no longer would.
fn differences(decision: &DecisionSpec, [before, after]: &Pair) -> Vec<Difference> {
    let effect = |asked: &Asked| {
        if asked.is_overruled { Effect::Nothing } else { (decision.effect)(&asked.outcome) }
    };
    let only_in = |ours: &[Asked], theirs: &[Asked]| {
        let is_news = |own: &Effect| {
            theirs.iter().all(|other| effect(other) != *own)
                && !(matches!(own, Effect::State(_)) && theirs.is_empty())
        };
        let effects = ours
            .iter()
            .map(|asked| (effect(asked), asked.rule.clone()))
            .filter(|(own, _)| is_news(own));
        effects.filter_map(|(own, rule)| Some((own.words()?.to_owned(), rule))).collect_vec()
    };
    let last_rule = |answers: &[Asked]| answers.last().map(|asked| asked.rule.clone());
    let gained = only_in(after, before);
    let lost = only_in(before, after);
    if gained.is_empty() {
        let rule = after.last().filter(|asked| !asked.is_overruled).map(|asked| asked.rule.clone());
        return lost
            .into_iter()
            .map(|(words, rule_now)| Difference {
                words: format!("no longer {words}"),
                rule: rule.clone(),
                rule_now: Some(rule_now),
            })
            .collect();
    }
    let instead = lost.last().map(|(words, _)| format!(" rather than {words}")).unwrap_or_default();
    gained
        .into_iter()
        .map(|(words, rule)| Difference {
            words: format!("{words}{instead}"),
            rule: Some(rule),
            rule_now: last_rule(before),
        })
        .collect()
}
