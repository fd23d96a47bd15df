//! A dream's second step: a rule that several projects have learned may become global.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::{Finding, Happening, Pass};
use crate::brain::learning::{Share, ShareAction, SharedRule};
use crate::error::Result;
use crate::vault::preference::{PRIVATE, Preference, RetiredReason, Status};

impl Pass<'_> {
    pub(super) fn share_across_projects(&mut self) -> Result<()> {
        let is_of_project =
            |rule: &Preference| rule.project.as_ref().is_some_and(|id| id != PRIVATE);
        let mut by_topic: BTreeMap<_, Vec<Preference>> = BTreeMap::new();
        for rule in self.draft.rules.live().filter(|rule| is_of_project(rule)) {
            by_topic.entry(rule.topic.clone()).or_default().push(rule.clone());
        }
        for mut rules in by_topic.into_values() {
            // The best established copy leads, and is the one that is kept.
            rules.sort_by_key(|rule| (rule.pinned, Reverse(rule.applied_count), rule.created_at));
            while !rules.is_empty() {
                let mut copies = vec![rules.remove(0)];
                for other in std::mem::take(&mut rules) {
                    if self.is_copy(&copies[0], &other)? {
                        copies.push(other)
                    } else {
                        rules.push(other)
                    }
                }
                self.share(&copies)?;
            }
        }
        Ok(())
    }

    fn is_copy(&self, rule: &Preference, other: &Preference) -> Result<bool> {
        let draft = &self.draft;
        Ok(draft.learning.is_same_rule(&rule.principle, &other.principle)
            && draft.sign_of(rule)? == draft.sign_of(other)?)
    }

    fn share(&mut self, copies: &[Preference]) -> Result<()> {
        let (leader, others) = copies.split_first().expect("a rule is its own first copy");
        let sharing = self.draft.learning.decide(
            &leader.id,
            Share {
                rule: SharedRule {
                    topic: leader.topic.to_string(),
                    scopes: copies.iter().filter_map(|copy| copy.scope.clone()).collect(),
                    projects: copies
                        .iter()
                        .map(|copy| &copy.project)
                        .collect::<BTreeSet<_>>()
                        .len(),
                    confirmed: copies
                        .iter()
                        .filter(|copy| copy.status == Status::Confirmed)
                        .count(),
                    pinned: copies.iter().filter(|copy| copy.pinned).count(),
                    global_rules: self.draft.rules.rule_on(&leader.topic, None).iter().len(),
                    global_rejections: self.draft.rejected(&leader.topic, None).len(),
                },
            },
        )?;
        if sharing.outcome.action == ShareAction::Local
            || self.draft.rules.doubt_about(&leader.topic, None).is_some()
        {
            return Ok(());
        }
        let made_global = self.draft.make_global(leader, Some(sharing.reason()));
        let Some(global) = self.unless_damaged(made_global) else {
            return Ok(());
        };
        self.findings.push(Finding::of_rule(Happening::MadeGlobal, &global).by(sharing.reason()));
        for copy in others.iter().filter(|copy| !copy.pinned) {
            let merged = self.draft.merge(&global, copy, Some(sharing.reason()));
            if let Some(retired) = self.unless_damaged(merged) {
                self.ledger.merge(global.slug(), copy.slug());
                self.findings.push(
                    Finding::of_rule(Happening::Retired, &retired)
                        .noting(RetiredReason::MergedInto)
                        .by(sharing.reason()),
                );
            }
        }
        Ok(())
    }
}
