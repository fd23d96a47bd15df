//! The dream: waiting signals become rules, evidence moves rules on, and the digests follow.
//!
//! It reads the log once, works on a `Draft` in memory, and commits one plan that can be rolled
//! back. Everything is counted afresh from the files, so a second dream has nothing to do.

mod confidence;
mod recover;
mod report;
mod review;
mod share;
pub mod trajectory;
pub mod unasked;

use schemars::JsonSchema;
use serde::Deserialize;

pub use report::Report;

pub use super::finding::{Finding, Happening};

use super::Brain;
use super::draft::Draft;
use super::learning::{self, DreamAction, DreamRequest};
use super::trials::Trials;
use crate::change::Plan;
use crate::context::{Actor, Context};
use crate::error::Result;
use crate::time::Timestamp;
use crate::vault::first_free;
use crate::vault::log::Ledger;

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

/// One dream under way.
struct Pass<'a> {
    draft: Draft<'a>,
    ledger: Ledger,
    trials: Trials,
}

pub fn dream(context: &Context, request: &Request) -> Result<Report> {
    let mut brain = Brain::open(context, request.dry_run)?.as_agent(request.agent.as_deref())?;
    let clock = brain.now;
    brain.now = request.now.unwrap_or(clock);
    let minutes_ahead = brain.now.days_since(clock) * MINUTES_PER_DAY;
    let facts = learning::Dream {
        request: DreamRequest { by: context.actor, agent: brain.agent.clone(), minutes_ahead },
    };
    brain.learning()?.policy.start_recording();
    let permission = brain.learning()?.decide(&brain.agent, facts)?;
    let is_preview = permission.outcome.action == DreamAction::Preview;

    let mut report = Pass::run(&brain)?.finish(request.dry_run || is_preview)?;
    report.warnings.extend(is_preview.then(|| permission.rule.why.clone()));
    if let Some(primary) =
        brain.settings.primary_agent.as_ref().filter(|primary| **primary != brain.agent)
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

impl<'a> Pass<'a> {
    fn run(brain: &'a Brain<'a>) -> Result<Self> {
        let (mut draft, ledger) = (Draft::new(brain)?, brain.vault.ledger()?);
        draft.run_id = Some(first_free(&brain.now.format("dream-%Y-%m-%d-%H%M%S"), |id| {
            ledger.run_ids.contains(id)
        }));
        let damage = draft.rules.damage.iter().chain(&draft.inbox.damage).chain(&ledger.damage);
        draft.warnings = damage.map(ToString::to_string).collect();

        let mut pass = Self { draft, ledger, trials: Trials::read(&brain.vault.dirs) };
        pass.recover_hidden_rules()?;
        pass.merge_twins()?;
        pass.draft.take_in(pass.draft.inbox.waiting().cloned().collect())?;
        pass.share_across_projects()?;
        pass.ledger.foresee(pass.draft.events());
        pass.review_challenges()?;
        pass.review_rules()?;
        Ok(pass)
    }

    fn finish(mut self, dry_run: bool) -> Result<Report> {
        let brain = self.draft.brain;
        let mut plan = self.draft.plan_records(Plan::default());
        // The log must show that the operator has dreamed, since that ends the pause after a rollback.
        let ends_pause = self.ledger.is_held && brain.context.actor == Actor::Operator && !dry_run;
        let is_changed = !plan.is_empty() || ends_pause;
        if is_changed {
            report::events(brain, &self.draft.findings)
                .into_iter()
                .for_each(|event| self.draft.log(event));
            self.draft.plan_account(&mut plan)?;
        }
        self.draft.plan_digests(&mut plan, &self.ledger)?;

        if dry_run {
            // The plan holds the records of every project.
            let plan =
                (brain.context.actor == Actor::Operator).then(|| (plan, brain.vault.dirs.clone()));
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
}
