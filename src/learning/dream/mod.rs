//! The dream: waiting signals become rules, evidence moves rules on, and the digests follow.
//!
//! [`dream`] runs one on request, [`dream_if_due`] unasked, and [`preview`] without writing. Each
//! makes a `Pass`, which reads the log once, works on a `Draft` in memory, and ends in one plan
//! that can be rolled back. Everything is counted afresh from the files, so a second dream has
//! nothing to do.
//!
//! `recover` reconciles what devices and projects have learned apart, `review` weighs each rule
//! with the arithmetic of [`confidence`], and `report` tells what happened.

pub mod confidence;
mod recover;
mod report;
mod review;

use schemars::JsonSchema;
use serde::Deserialize;
use tracing::debug_span;

use super::digest;
use super::draft::Draft;
pub use super::news::{Happening, News};
use super::policy::{
    self, DreamAction, DreamRequest, FirstDevice, LastDream, Unasked, UnaskedAction,
};
use super::trials::Trials;
use crate::brain::log::{Ledger, Origin};
use crate::brain::operation::Tool;
use crate::brain::{Brain, first_free};
use crate::change::Plan;
use crate::env::Actor;
use crate::env::time::Timestamp;
use crate::error::Result;
pub use report::Report;

const MINUTES_PER_DAY: f64 = 24.0 * 60.0;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Request {
    /// Report what would change, and write nothing.
    pub dry_run: bool,
    /// Dream as of this ISO 8601 time. Any time but now makes it a dry run.
    pub now: Option<Timestamp>,
    /// The name to record.
    pub agent: Option<String>,
}

/// The MCP tool `brain_dream`.
pub fn tool() -> Tool {
    Tool::writing(
        "brain_dream",
        dream,
        "Count the evidence for each rule now. It runs by itself, so call it only if the user asks.",
    )
}

/// Runs a dream and commits it. It is only a dry run if the request or the `dream` decision says
/// so.
pub fn dream(brain: &mut Brain<'_>, request: &Request) -> Result<Report> {
    brain.lock_if(!request.dry_run)?.as_agent(request.agent.as_deref())?;
    let clock = brain.now;
    brain.now = request.now.unwrap_or(clock);
    let minutes_ahead = brain.now.days_since(clock) * MINUTES_PER_DAY;
    let facts = policy::Dream {
        request: DreamRequest {
            by: brain.context.actor,
            agent: brain.agent.clone(),
            minutes_ahead,
        },
    };
    brain.learning()?.policy.start_recording();
    let permission = brain.learning()?.decide(&brain.agent, facts)?;
    let is_preview = permission.outcome.action == DreamAction::Preview;

    let mut report = Pass::run(brain)?.finish(request.dry_run || is_preview)?;
    report.warnings.extend(is_preview.then(|| permission.rule.why.clone()));
    if let Some(primary) =
        brain.settings()?.primary_agent.as_ref().filter(|primary| **primary != brain.agent)
    {
        report
            .warnings
            .push(format!("the primary agent is {primary}, and this dream is by {}", brain.agent));
    }
    Ok(report)
}

/// What a dream would find now. Nothing is written.
pub fn preview(brain: &Brain<'_>) -> Result<Report> {
    let pass = Pass::run(brain)?;
    let is_due = pass.is_due()?;
    let is_changed = !pass.draft.plan_records(Plan::default()).is_empty();
    Ok(Report { is_due, ..Report::new(pass, is_changed) })
}

/// The dream that nobody asked for, which runs if the policy says that it is due on this device. It
/// looks first without the lock, so that a start with nothing to do holds nobody up.
pub fn dream_if_due(brain: &mut Brain<'_>) -> Result<()> {
    if preview(brain)?.is_due {
        let pass = Pass::run(brain.lock()?)?;
        if pass.is_due()? {
            pass.finish(false)?;
        }
    }
    Ok(())
}

/// One dream under way.
struct Pass<'a> {
    draft: Draft<'a>,
    ledger: Ledger,
    origins: &'a [Origin],
    trials: Trials,
}

impl<'a> Pass<'a> {
    /// Takes every step of a dream, in memory.
    fn run(brain: &'a Brain<'a>) -> Result<Self> {
        let _step = debug_span!("dream").entered();
        let mut draft = Draft::new(brain)?;
        let ledger = draft.ledger()?;
        draft.run_id = Some(first_free(&brain.now.format("dream-%Y-%m-%d-%H%M%S"), |id| {
            ledger.run_ids.contains(id)
        }));
        let damage = [draft.rules.damage(), draft.inbox.damage(), ledger.damage()];
        draft.warnings = damage.iter().flatten().map(ToString::to_string).collect();

        let mut pass =
            Self { origins: draft.origins()?, draft, ledger, trials: Trials::read(&brain.vault) };
        pass.recover_hidden_rules()?;
        pass.merge_twins()?;
        pass.draft.take_in(pass.draft.inbox.waiting().cloned().collect())?;
        pass.share_across_projects()?;
        pass.ledger.foresee(pass.draft.events());
        pass.review_challenges()?;
        pass.review_rules()?;
        Ok(pass)
    }

    /// Commits the pass, unless this is a dry run, and reports on it.
    fn finish(mut self, dry_run: bool) -> Result<Report> {
        let brain = self.draft.brain;
        let mut plan = self.draft.plan_records(Plan::default());
        // The log must show that the operator has dreamed, since that ends the pause after a rollback.
        let ends_pause = self.ledger.is_held && brain.context.actor == Actor::Operator && !dry_run;
        let is_changed = !plan.is_empty() || ends_pause;
        if is_changed {
            report::events(brain, &self.draft.news)
                .into_iter()
                .for_each(|event| self.draft.log(event));
            self.draft.plan_account(&mut plan)?;
        }
        self.draft.plan_digests(&mut plan, &self.ledger)?;

        if dry_run {
            // The plan holds the records of every project, so only the operator gets it.
            let plan =
                (brain.context.actor == Actor::Operator).then(|| (plan, brain.vault.clone()));
            return Ok(Report { plan, ..Report::new(self, is_changed) });
        }
        if is_changed {
            self.draft.write(plan)?;
        } else {
            brain.writer().commit(plan)?;
        }
        self.trials.forget_ended(&self.draft.rules);
        let log_path = is_changed.then(|| brain.log_path());
        Ok(Report { dry_run, log_path, ..Report::new(self, is_changed) })
    }

    /// Asks the `unasked` decision whether this device is to commit the pass.
    fn is_due(&self) -> Result<bool> {
        let brain = self.draft.brain;
        let agents = [Some(brain.agent.as_str()), brain.context.config.get("agent_name")];
        let facts = Unasked {
            unlisted: digest::unlisted(brain, &self.draft.rules)?,
            transitions: self
                .draft
                .news
                .iter()
                .filter(|news| news.happening.is_transition())
                .count(),
            rolled_back: self.ledger.is_held,
            primary_agent: brain.settings()?.primary_agent.clone(),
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
