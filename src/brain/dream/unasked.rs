//! The dream that nobody asked for, which runs if the policy says that it is due on this device.

use super::Pass;
use crate::brain::learning::{FirstDevice, LastDream, Unasked, UnaskedAction};
use crate::brain::{Brain, digest};
use crate::context::Context;
use crate::error::Result;

/// It looks first without the lock, so that a start with nothing to do holds nobody up.
pub fn dream_if_due(context: &Context) -> Result<()> {
    if super::preview(&Brain::read(context)?)?.is_due {
        let brain = Brain::write(context)?;
        let pass = Pass::run(&brain)?;
        if pass.is_due()? {
            pass.finish(false)?;
        }
    }
    Ok(())
}

impl Pass<'_> {
    pub(super) fn is_due(&self) -> Result<bool> {
        let brain = self.draft.brain;
        let agents = [Some(brain.agent.as_str()), brain.context.config.get("agent_name")];
        let facts = Unasked {
            unlisted: digest::unlisted(brain, &self.draft.rules)?,
            transitions: self
                .draft
                .findings
                .iter()
                .filter(|finding| finding.happening.is_transition())
                .count(),
            rolled_back: self.ledger.is_held,
            primary_agent: brain.settings.primary_agent.clone(),
            agents: agents.into_iter().flatten().map(str::to_owned).collect(),
            last_dream: self.ledger.last_dream.as_ref().map(|last| LastDream {
                age_hours: brain.now.days_since(last.at) * 24.0,
                agent: last.agent.clone(),
                here: last.device == brain.device.id(),
            }),
            first_device: self.ledger.founder.as_ref().map(|founder| FirstDevice {
                idle_hours: brain.now.days_since(founder.last_seen) * 24.0,
                here: founder.device == brain.device.id(),
            }),
        };
        Ok(self.draft.learning.decide("this device", facts)?.outcome.action == UnaskedAction::Dream)
    }
}
