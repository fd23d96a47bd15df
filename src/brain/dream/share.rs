//! The step of a dream in which a rule that several projects have in the same words may become global.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::{Finding, Happening, Pass};
use crate::error::Result;
use crate::vault::preference::{PRIVATE, Preference};

impl Pass<'_> {
    pub(super) fn share_across_projects(&mut self) -> Result<()> {
        let learning = self.draft.learning;
        let mut groups: BTreeMap<_, Vec<Preference>> = BTreeMap::new();
        for rule in self.draft.rules.live() {
            if rule.project.as_ref().is_none_or(|id| id == PRIVATE) {
                continue;
            }
            let key = if learning.meets_by_topic() {
                format!("{} {}", rule.topic, self.draft.sign_of(rule)?)
            } else {
                learning.wording(&rule.principle).join(" ")
            };
            groups.entry(key).or_default().push(rule.clone());
        }
        for mut rules in groups.into_values() {
            // The best established copy leads, and is the one that is kept.
            rules.sort_by_key(|rule| (rule.pinned, Reverse(rule.applied_count), rule.created_at));
            while let Some(leader) = rules.first() {
                let principle = leader.principle.clone();
                let copies: Vec<_> = rules
                    .extract_if(.., |rule| learning.is_same_rule(&rule.principle, &principle))
                    .collect();
                let shared = self.share(&copies);
                self.draft.unless_damaged(shared)?;
            }
        }
        Ok(())
    }

    fn share(&mut self, copies: &[Preference]) -> Result<()> {
        let draft = &mut self.draft;
        let Some(reason) = draft.weigh_sharing(&copies.iter().collect::<Vec<_>>(), None)? else {
            return Ok(());
        };
        let mut global = draft.make_global(&copies[0], Some(&reason))?;
        draft.findings.push(Finding::of_rule(Happening::MadeGlobal, &global).by(reason.clone()));
        for copy in copies[1..].iter().filter(|copy| !copy.pinned) {
            global = draft.merge(&global, copy, Some(&reason))?;
        }
        Ok(())
    }
}
