//! The steps of a dream that make one rulebook of what devices and projects have learned apart.
//!
//! Two devices that learn one topic before they sync give their rules one id, and only one file
//! survives. Each device's log still says which signal it made its rule of, and each signal has a
//! file of its own, so `recover_hidden_rules` can make the other rule again. Two devices that learn
//! the same words under two topics have two files, which `merge_twins` makes one rule. A rule that
//! several projects have in the same words may become global, in `share_across_projects`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use itertools::Itertools;

use super::{Happening, News, Pass};
use crate::brain::log::{Kind, Origin};
use crate::brain::rule::Rule;
use crate::env::overrides::Overrides;
use crate::error::Result;
use crate::learning::policy::{Learning, SPEC};

impl Pass<'_> {
    /// Makes again each rule whose file was lost to another device's rule of the same id.
    pub(super) fn recover_hidden_rules(&mut self) -> Result<()> {
        for origin in self.hidden_origins() {
            let recovered = self.recover(&origin);
            self.draft.unless_damaged(recovered)?;
        }
        Ok(())
    }

    /// An origin of each signal whose rule has lost its file to another.
    fn hidden_origins(&self) -> Vec<Origin> {
        let rules = &self.draft.rules;
        let holds = |origin: &Origin| {
            rules.get(&origin.slug).is_some_and(|rule| rule.cites(&origin.signal_id))
        };
        let mut holders: HashMap<&str, &str> = HashMap::new();
        let mut by_signal: BTreeMap<&str, Vec<&Origin>> = BTreeMap::new();
        for origin in self.origins {
            by_signal.entry(&origin.signal_id).or_default().push(origin);
            if holds(origin) {
                holders.insert(&origin.slug, &origin.device);
            }
        }
        // A rule that is merely gone was deleted by hand, or has not arrived yet.
        let is_displaced = |origin: &&Origin| {
            let is_taken =
                holders.get(origin.slug.as_str()).is_some_and(|device| *device != origin.device);
            let is_mixed =
                || rules.get(&origin.slug).is_some_and(|rule| self.source_of(rule).is_some());
            !holds(origin) && (is_taken || is_mixed() || rules.is_misfiled(&origin.slug))
        };
        let waiting: HashSet<_> =
            self.draft.inbox.waiting().map(|signal| signal.id.as_str()).collect();
        let hidden = by_signal.into_iter().filter(|(id, origins)| {
            origins.iter().all(is_displaced) && !self.ledger.is_repeat(id) && !waiting.contains(id)
        });
        hidden.filter_map(|(_, origins)| origins.last().copied().cloned()).collect()
    }

    /// Learns one lost rule again from its signal, and points its device's replacements at it.
    fn recover(&mut self, hidden: &Origin) -> Result<()> {
        let Some(signal) = self.draft.inbox.find(&hidden.signal_id) else { return Ok(()) };
        let usurper = self.draft.rules.get(&hidden.slug).cloned();
        if let Some(mixture) = usurper.as_ref().filter(|rule| rule.is_live())
            && let Some(source) = self.source_of(mixture).cloned()
        {
            self.draft.retire_into(&source, mixture, None)?;
        }
        self.draft.relearn(&signal)?;

        let made = self.draft.filed.get(&signal.id).and_then(|filed| filed.rule.as_deref());
        let made = made.and_then(|slug| self.draft.rules.get(slug)).cloned();
        let Some(made) = made.filter(|made| made.slug() != hidden.slug) else { return Ok(()) };
        self.draft
            .log_about(&made, Kind::Promote, |event| event.with("recovers", hidden.link.clone()));
        let Some(usurper) = usurper else { return Ok(()) };
        // Where the losing device replaced this id, it meant its own rule and not the usurper.
        let its_own = self.origins.iter().filter(|origin| origin.device == hidden.device);
        for origin in its_own {
            let rule = self
                .draft
                .rules
                .get(&origin.slug)
                .filter(|rule| rule.is_live() && rule.cites(&origin.signal_id));
            let Some(rule) = rule.filter(|rule| !rule.claims_its_topic()).cloned() else {
                continue;
            };
            let is_challenger =
                self.draft.rules.challenged_by(&rule).iter().any(|old| old.id == usurper.id);
            if is_challenger || self.draft.stands_in_for(&rule, &usurper) {
                let rule = self.draft.unlink_replaced(&rule, &usurper)?;
                let rule = self.draft.withdraw_challenge(&rule, &usurper)?;
                self.draft.replace(&rule, &made, &rule.audience, false)?;
            }
        }
        Ok(())
    }

    /// The other rule whose lines stand in the file of `rule`. Git can take a new rule for a retired
    /// one renamed, and merge the other device's version of that into it.
    fn source_of(&self, rule: &Rule) -> Option<&Rule> {
        let cited: Vec<_> =
            self.origins.iter().filter(|origin| rule.cites(&origin.signal_id)).collect();
        let is_its_own = cited.iter().any(|origin| origin.slug == rule.slug());
        let sources = cited.iter().filter_map(|origin| self.draft.rules.get(&origin.slug));
        sources.filter(|_| !is_its_own).find(|source| !source.is_live())
    }

    /// Merges the live rules that have the same words, project and scope.
    pub(super) fn merge_twins(&mut self) -> Result<()> {
        let draft = &mut self.draft;
        if draft.learning.meets_by_topic() {
            return Ok(());
        }
        let mut twins: BTreeMap<_, Vec<Rule>> = BTreeMap::new();
        // One that was written by hand, or learned by its topic, was meant to stand by itself.
        for rule in draft
            .rules
            .live()
            .filter(|rule| !rule.claims_its_topic() && rule.expiration_date.is_none())
        {
            let words = draft.learning.wording(&rule.principle);
            twins
                .entry((words, &rule.home, &rule.audience, &rule.scope))
                .or_default()
                .push(rule.clone());
        }
        for mut twins in twins.into_values().filter(|twins| twins.len() > 1).collect_vec() {
            // Every device must keep the same one.
            twins.sort_by_key(|rule| (!rule.pinned, rule.seniority()));
            let mut others = twins[1..].iter().filter(|twin| !twin.pinned);
            let merged =
                others.try_fold(twins[0].clone(), |kept, twin| draft.merge(&kept, twin, None));
            draft.unless_damaged(merged)?;
        }
        Ok(())
    }

    /// Groups the projects' rules that say the same, and asks `share` about each group.
    pub(super) fn share_across_projects(&mut self) -> Result<()> {
        let learning = self.draft.learning;
        let mut groups: BTreeMap<_, Vec<Rule>> = BTreeMap::new();
        for rule in self.draft.rules.live() {
            if rule.audience.project().is_none() {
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

    /// Makes the first of `copies` global if the policy agrees, and merges the unpinned others into
    /// it.
    fn share(&mut self, copies: &[Rule]) -> Result<()> {
        let draft = &mut self.draft;
        let Some(reason) = draft.weigh_sharing(&copies.iter().collect_vec(), None)? else {
            return Ok(());
        };
        // Part of the floor: no override may hand every project the words of one alone.
        let built_in = Learning::new(Overrides::default().load(&SPEC)?);
        let is_seconded = copies.iter().any(|other| {
            other.audience != copies[0].audience
                && built_in.is_same_rule(&other.principle, &copies[0].principle)
        });
        if !is_seconded {
            return Ok(());
        }
        let mut global = draft.make_global(&copies[0], Some(&reason))?;
        draft.news.push(News::about_rule(Happening::MadeGlobal, &global).by(reason.clone()));
        for copy in copies[1..].iter().filter(|copy| !copy.pinned) {
            global = draft.merge(&global, copy, Some(&reason))?;
        }
        Ok(())
    }
}
