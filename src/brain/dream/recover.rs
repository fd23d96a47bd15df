//! A dream's first step: making one rulebook of what two devices have learned apart.
//!
//! Two devices that learn one topic before they sync give their rules one id, and only one file
//! survives. Each device's log still says which signal it made its rule of, and each signal has a
//! file of its own, so the other rule can be made again. Two devices that learn the same words under
//! two topics have two files, which become one rule.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::Pass;
use crate::error::Result;
use crate::vault::log::Origin;
use crate::vault::preference::Preference;

impl Pass<'_> {
    pub(super) fn recover_hidden_rules(&mut self) -> Result<()> {
        for id in self.hidden_signals() {
            if let Some(signal) = self.draft.inbox.find(&id) {
                let relearned = self.draft.relearn(&signal);
                self.draft.unless_damaged(relearned)?;
            }
        }
        Ok(())
    }

    pub(super) fn merge_twins(&mut self) -> Result<()> {
        let draft = &mut self.draft;
        if draft.learning.meets_by_topic() {
            return Ok(());
        }
        let mut twins: BTreeMap<_, Vec<Preference>> = BTreeMap::new();
        // One that was written by hand, or learned by its topic, was meant to stand by itself.
        for rule in draft
            .rules
            .live()
            .filter(|rule| !rule.claims_its_topic() && rule.expiration_date.is_none())
        {
            let words = draft.learning.wording(&rule.principle);
            twins
                .entry((words, &rule.home, &rule.project, &rule.scope))
                .or_default()
                .push(rule.clone());
        }
        for mut twins in twins.into_values().filter(|twins| twins.len() > 1).collect::<Vec<_>>() {
            // Every device must keep the same one.
            twins.sort_by_key(|rule| (!rule.pinned, rule.seniority()));
            let mut others = twins[1..].iter().filter(|twin| !twin.pinned);
            let merged =
                others.try_fold(twins[0].clone(), |kept, twin| draft.merge(&kept, twin, None));
            draft.unless_damaged(merged)?;
        }
        Ok(())
    }

    fn hidden_signals(&self) -> Vec<String> {
        let rules = &self.draft.rules;
        let holds = |origin: &Origin| {
            rules.get(&origin.slug).is_some_and(|rule| rule.cites(&origin.signal_id))
        };
        let mut holders: HashMap<&str, &str> = HashMap::new();
        let mut by_signal: BTreeMap<&str, Vec<&Origin>> = BTreeMap::new();
        for origin in &self.ledger.origins {
            by_signal.entry(&origin.signal_id).or_default().push(origin);
            if holds(origin) {
                holders.insert(&origin.slug, &origin.device);
            }
        }
        // A rule that is merely gone was deleted by hand, or has not arrived yet.
        let is_displaced = |origin: &&Origin| {
            !holds(origin)
                && holders.get(origin.slug.as_str()).is_some_and(|device| *device != origin.device)
        };
        let waiting: HashSet<_> =
            self.draft.inbox.waiting().map(|signal| signal.id.as_str()).collect();
        let hidden = by_signal.into_iter().filter(|(id, origins)| {
            origins.iter().all(is_displaced)
                && !self.ledger.repeats.contains(*id)
                && !waiting.contains(id)
        });
        hidden.map(|(id, _)| id.to_owned()).collect()
    }
}
