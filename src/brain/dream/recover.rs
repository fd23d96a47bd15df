//! A dream's first step: bringing back a rule that a sync conflict has hidden.
//!
//! Two devices that learn one topic before they sync give their rules one id, and only one file
//! survives. Each device's log still says which signal it made its rule of, and each signal has a
//! file of its own, so the other rule can be made again.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::Pass;
use crate::error::Result;
use crate::vault::log::Origin;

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
