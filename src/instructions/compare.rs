//! Holding the instructions of some files against the vault's rules.
//!
//! Instructions in the same words are one [`Line`], with the places of all of them. A [`Comparison`]
//! gives each line to the rule that came from it or says the same, pairs what is left with the rules
//! whose lines have gone, and calls the rest new. [`since_import`] makes one for the status and the
//! review.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::rc::Rc;

use itertools::Itertools;

use super::File;
use super::places::Finder;
use super::policy::{self, Params};
use crate::brain::Brain;
use crate::brain::rule::{RetiredReason, Rule, Source};
use crate::brain::tombstone::Tombstone;
use crate::env::Project;
use crate::error::Result;
use crate::hosts::Catalog;
use crate::learning::imported::{Change, Line};
use crate::learning::policy::Learning;
use crate::policy::{Asked, Policy};
use crate::text::erase;

/// What an import would do.
#[derive(Default)]
pub struct Comparison {
    pub changes: Vec<Change>,
    /// The live rules whose line is in none of their files.
    pub missing: Vec<Rule>,
    /// How many lines stay out, since their rule was rejected, replaced or forgotten.
    pub kept_out: usize,
}

impl<'a> Finder<'a> {
    /// For the operator's project. The vault's own folder is none.
    pub fn for_brain(brain: &Brain<'a>, policy: Policy) -> Self {
        let mut finder = Self::new(brain.context, policy, &brain.context.cwd);
        brain.device.id().clone_into(&mut finder.device);
        if finder.tree() == Some(&brain.vault.root) { finder.outside_any_project() } else { finder }
    }

    /// Compares the files that have been read.
    pub fn compare(&self, brain: &Brain<'_>) -> Result<Comparison> {
        let comparer = Comparer {
            learning: brain.learning()?,
            params: &self.reader.params,
            project: self.project(),
            files: &self.found.files,
        };
        let rules =
            brain.rules()?.all().filter(|rule| rule.home.is_global() || comparer.is_local(rule));
        Ok(comparer.compare(&rules.collect_vec(), &Tombstone::read_all(&brain.vault)?))
    }
}

/// What has become of the files that rules were imported from. No other file counts.
pub fn since_import(brain: &Brain<'_>) -> Result<Comparison> {
    let sources: BTreeSet<_> = brain.rules()?.all().flat_map(|rule| rule.source.files()).collect();
    if sources.is_empty() {
        return Ok(Comparison::default());
    }
    let mut finder = Finder::for_brain(brain, brain.policy(&policy::SPEC)?);
    let inside = sources
        .iter()
        .filter(|name| is_of_repository(name))
        .flat_map(|name| Path::new(name).ancestors().skip(1));
    let folders = inside
        .filter(|folder| *folder != Path::new(""))
        .unique()
        .filter_map(|folder| Some(finder.tree()?.join(folder)))
        .collect_vec();
    finder.read_all(&Catalog::load(brain.context, brain.vault.clone())?, &folders)?;
    let mut comparison = finder.compare(brain)?;
    comparison.changes.retain(|change| match change {
        Change::New(line) => line.source.files().any(|name| sources.contains(name)),
        Change::Edited { .. } | Change::Moved { .. } => true,
    });
    Ok(comparison)
}

/// Puts each line of this project's files to `policy`, for `policy explain` and `policy diff`.
pub fn survey(brain: &Brain<'_>, policy: Policy) -> Result<Vec<Asked>> {
    policy.start_recording();
    let mut finder = Finder::for_brain(brain, policy);
    finder.read_all(&Catalog::load(brain.context, brain.vault.clone())?, &finder.all_folders())?;
    Ok(finder.reader.policy.take_asked())
}

fn is_of_repository(name: &str) -> bool {
    !name.starts_with('~') && Path::new(name).is_relative()
}

struct Comparer<'c> {
    learning: &'c Learning,
    params: &'c Params,
    project: Option<&'c Project>,
    files: &'c [File],
}

impl Comparer<'_> {
    fn is_local(&self, rule: &Rule) -> bool {
        rule.home.project().zip(self.project).is_some_and(|(id, project)| project.is(id))
    }

    /// `rules` are the global ones and the project's.
    fn compare(&self, rules: &[&Rule], tombstones: &[Tombstone]) -> Comparison {
        let forgotten: HashSet<_> =
            tombstones.iter().flat_map(|tombstone| &tombstone.lines).collect();
        let mut comparison = Comparison::default();
        let mut present = HashSet::new();
        let mut unknown = Vec::new();
        for line in self.lines() {
            let twins =
                rules.iter().filter(|rule| self.has_words(rule, &line.source.words)).collect_vec();
            present.extend(twins.iter().map(|rule| &rule.id));
            let is_beside = |rule: &Rule| rule.home.is_global() == line.audience.is_global();
            let holding = twins.iter().filter(|rule| is_beside(rule) || rule.home.is_global());
            match holding
                .filter(|rule| rule.is_live() || keeps_its_words_out(rule))
                .min_by_key(|rule| (!rule.is_live(), !is_beside(rule)))
            {
                Some(rule) if rule.is_live() && is_beside(rule) => {
                    comparison.changes.extend(self.moved(rule, line))
                }
                Some(rule) => {
                    comparison.kept_out +=
                        usize::from(!rule.is_live() && rule.merged_into().is_none())
                }
                None if line.source.marks().any(|mark| forgotten.contains(&mark)) => {
                    comparison.kept_out += 1
                }
                None => unknown.push(line),
            }
        }

        // A rule that has been shared still names its project's file, which says nothing of it here.
        let is_within_reach = |rule: &Rule| {
            rule.source.files().next().is_some()
                && (self.is_local(rule) || !rule.source.files().any(is_of_repository))
        };
        let mut missing = rules
            .iter()
            .copied()
            .filter(|rule| rule.is_live() && is_within_reach(rule) && !present.contains(&rule.id))
            .collect_vec();
        for (rule, index) in
            self.edits(&missing, &unknown).into_iter().sorted_by_key(|(_, index)| *index).rev()
        {
            comparison
                .changes
                .push(Change::Edited { id: rule.id.clone(), line: unknown.remove(index) });
            missing.retain(|other| other.id != rule.id);
        }
        comparison.changes.extend(unknown.into_iter().map(Change::New));
        comparison.missing = missing.into_iter().cloned().collect();
        comparison
    }

    /// The instructions of all files, with twins made one. A project's twin of a global line is left out.
    fn lines(&self) -> Vec<Line> {
        let mut lines: Vec<(Rc<[String]>, Line)> = Vec::new();
        for file in self.files.iter().sorted_by_key(|file| &file.audience) {
            for instruction in &file.instructions {
                let wording = self.learning.wording(&instruction.words);
                let place = format!("{}:{}", file.name, instruction.line);
                match lines.iter_mut().find(|(known, _)| *known == wording) {
                    Some((_, twin)) if twin.audience == file.audience => {
                        twin.source.widen(&file.scope);
                        twin.source.places.push(place);
                        twin.is_memory &= instruction.is_memory;
                        twin.occasion.take_if(|_| file.occasion.is_none());
                    }
                    Some(_) => {}
                    None => {
                        let source = Source {
                            places: vec![place],
                            words: instruction.words.clone(),
                            scope: file.scope.clone(),
                            seen_on: file.seen_on.clone(),
                        };
                        lines.push((
                            wording,
                            Line {
                                source,
                                audience: file.audience.clone(),
                                is_memory: instruction.is_memory,
                                occasion: file.occasion.clone(),
                            },
                        ));
                    }
                }
            }
        }
        lines.into_iter().map(|(_, line)| line).collect()
    }

    /// Whether `rule` says `words`, or came from a line that does. Some of them may have been forgotten since.
    fn has_words(&self, rule: &Rule, words: &str) -> bool {
        [&rule.principle, &rule.source.words].into_iter().any(|own| {
            self.learning.wording(own) == self.learning.wording(words)
                || (own.contains(erase::FORGOTTEN)
                    && own.replace(erase::FORGOTTEN, "").contains(char::is_alphabetic)
                    && erase::recover(own, words).is_some())
        })
    }

    /// The change that gives `rule` the places of `line`, if it needs one. A file that is not here may
    /// well be on another device, and keeps its place.
    fn moved(&self, rule: &Rule, mut line: Line) -> Option<Change> {
        let elsewhere = rule
            .source
            .places
            .iter()
            .filter(|place| self.files.iter().all(|file| file.name != Source::file_of(place)));
        let kept = elsewhere.cloned().collect_vec();
        if !kept.is_empty() {
            line.source.widen(&rule.source.scope);
        }
        line.source.places.extend(kept);
        let is_same = line.source.places.iter().sorted().eq(rule.source.places.iter().sorted())
            && line.source.scope.iter().sorted().eq(rule.source.scope.iter().sorted());
        if rule.source.words.contains(erase::FORGOTTEN) || rule.principle.contains(erase::FORGOTTEN)
        {
            line.source.words.clone_from(&rule.source.words);
        }
        (!is_same).then(|| Change::Moved { id: rule.id.clone(), line })
    }

    /// Pairs rules with the indexes of the lines that are their edits, the closest first. Words that the
    /// user has since given a rule are not overwritten, and nor are those of another branch or device.
    fn edits<'r>(&self, missing: &[&'r Rule], unknown: &[Line]) -> Vec<(&'r Rule, usize)> {
        let as_imported = missing
            .iter()
            .filter(|rule| self.learning.is_same_rule(&rule.principle, &rule.source.words));
        let pairs = as_imported.cartesian_product(unknown.iter().enumerate()).filter_map(
            |(rule, (index, line))| {
                line.source.files().find(|name| {
                    line.source.seen_on == rule.source.seen_on && rule.source.files().contains(name)
                })?;
                let is_in_place =
                    line.source.places.iter().any(|place| rule.source.places.contains(place));
                let least = if is_in_place {
                    self.params.edit_overlap_in_place
                } else {
                    self.params.edit_overlap
                };
                let overlap = self.learning.overlap(&rule.source.words, &line.source.words);
                (overlap >= least).then_some((overlap, *rule, index))
            },
        );
        let mut edits: Vec<(&Rule, usize)> = Vec::new();
        for (_, rule, index) in pairs.sorted_by(|a, b| b.0.total_cmp(&a.0)) {
            if edits.iter().all(|(other, taken)| other.id != rule.id && *taken != index) {
                edits.push((rule, index));
            }
        }
        edits
    }
}

/// Whether a retired rule stands against importing its words again. One that time alone retired does not.
fn keeps_its_words_out(rule: &Rule) -> bool {
    rule.is_rejected()
        || rule.has_retired_as(RetiredReason::Rebutted)
        || rule.merged_into().is_some()
        || !rule.source.places.is_empty()
}
