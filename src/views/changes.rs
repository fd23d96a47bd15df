//! The transitions of many rules, as one list.

use serde::Serialize;

use crate::brain::{Brain, transitions};
use crate::error::Result;
use crate::time::Timestamp;
use crate::vault::log::Ledger;
use crate::vault::preference::Preference;

#[derive(Debug, Serialize)]
pub struct Change {
    pub at: Timestamp,
    pub preference: String,
    pub principle: String,
    pub project: Option<String>,
    /// A status, or `global`.
    pub to: String,
    /// The policy rule that decided. Its facts are left out, since they may tell of other projects.
    pub rule: Option<String>,
}

/// Oldest first, without those that were rolled back.
pub fn of<'r>(
    brain: &Brain<'_>,
    ledger: &Ledger,
    rules: impl IntoIterator<Item = &'r Preference>,
) -> Result<Vec<Change>> {
    let (mut histories, mut changes) = (brain.vault.histories()?, Vec::new());
    for rule in rules.into_iter().filter(|rule| brain.sees(rule.project.as_deref())) {
        let history = histories.remove(rule.slug()).unwrap_or_default();
        let steps = transitions::of(rule, history, &ledger.rolled_back).into_iter();
        changes.extend(steps.filter(|step| !step.rolled_back).map(|step| Change {
            at: step.at,
            preference: rule.id.clone(),
            principle: rule.principle.clone(),
            project: rule.project.clone(),
            to: step.to,
            rule: step.reason.map(|reason| reason.to_string()),
        }));
    }
    changes.sort_by_key(|change| change.at);
    Ok(changes)
}
