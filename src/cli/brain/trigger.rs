//! `o2b brain trigger`: finding what needs attention, and answering it.
//!
//! Every verb is a variant of one request of `triggers::operations`. Triggers are printed as cards,
//! each with its reason and its next step.

use crate::brain::Brain;
use crate::brain::trigger::{Status, Trigger};
use crate::cli::reply::{BOLD, DIM, Reply};
use crate::error::Result;
use crate::learning::arguments::choice;
use crate::models::Consulted;
use crate::text::line::{self, count};
use crate::triggers::operations::{self, Listing, Report, Request, Response};

/// The width that a card's reason is wrapped to, before it is indented.
const WIDTH: usize = 98;

/// Find what needs your attention, and answer it
#[derive(Debug, clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Look for contradictions, stale rules, conflicts and loose ends
    Scan,
    /// Show the open triggers
    List(Filter),
    /// Show those that are answered, snoozed or expired
    History(Filter),
    /// Keep one open, and out of the morning brief
    #[command(alias = "acknowledge")]
    Ack(Named),
    /// Say that you have dealt with one
    Act(Named),
    /// Silence one until its finding changes
    Dismiss(Named),
    /// Silence one for good
    Suppress(Named),
    /// Take that back
    Unsuppress(Named),
    /// Silence one for a few days, or until its finding changes
    Snooze(Named),
    /// Wake one now
    Unsnooze(Named),
}

#[derive(Debug, clap::Args)]
pub struct Filter {
    /// Only those with this status
    #[arg(long, value_parser = choice::<Status>())]
    status: Option<Status>,
}

#[derive(Debug, clap::Args)]
pub struct Named {
    /// The trigger's id, or the start of it
    id: String,
}

/// Runs one verb of `trigger`.
pub fn run(brain: &mut Brain<'_>, command: Command) -> Result<Reply> {
    let request = match command {
        Command::Scan => Request::Scan {},
        Command::List(Filter { status }) => Request::List { status },
        Command::History(Filter { status }) => Request::History { status },
        Command::Ack(Named { id }) => Request::Acknowledge { id },
        Command::Act(Named { id }) => Request::Act { id },
        Command::Dismiss(Named { id }) => Request::Dismiss { id },
        Command::Suppress(Named { id }) => Request::Suppress { id },
        Command::Unsuppress(Named { id }) => Request::Unsuppress { id },
        Command::Snooze(Named { id }) => Request::Snooze { id },
        Command::Unsnooze(Named { id }) => Request::Unsnooze { id },
    };
    let response = operations::trigger(brain, &request)?;
    Ok(match &response {
        Response::Scan(report) => {
            let failures = report.failed_sources.iter().map(|failure| {
                format!("the source `{}` failed: {}", failure.source, failure.error)
            });
            Reply::new(&response, scanned(report)).with_warnings(
                failures
                    .chain(report.decision_model.iter().filter_map(Consulted::warning))
                    .chain(report.unreadable.iter().map(ToString::to_string)),
            )
        }
        Response::List(Listing { triggers, unreadable, .. })
        | Response::History(Listing { triggers, unreadable, .. }) => {
            let text = if triggers.is_empty() {
                "There are none. `o2b brain trigger scan` looks for new ones.".to_owned()
            } else {
                cards(triggers)
            };
            Reply::new(&response, text).with_warnings(unreadable)
        }
        Response::Moved { trigger, .. } => {
            Reply::new(&response, format!("{} is {}.", trigger.id, standing(trigger)))
        }
    })
}

/// The new triggers, the totals, and a line for each that was skipped, woken or has expired.
fn scanned(report: &Report) -> String {
    let skips = report.skipped.iter().map(|skip| {
        format!(
            "\n{} is skipped as {}.",
            line::single(skip.id.as_ref().unwrap_or(&skip.cooldown_key)),
            line::single(&skip.reason)
        )
    });
    let woken = report.woken.iter().map(|id| format!("\n{id} has changed, and is awake again."));
    let lapsed =
        report.lapsed.iter().map(|id| format!("\n{id} is no longer found, and has expired."));
    let modes = report
        .decision_model
        .iter()
        .flat_map(|consulted| &consulted.modes)
        .map(|mode| format!("\nDecision model, {mode}"));
    let changes: String = skips.chain(woken).chain(lapsed).chain(modes).collect();
    format!(
        "{}{}: {} new.{changes}",
        cards(&report.created),
        count(report.candidates, "finding"),
        report.created.len()
    )
}

/// One card for each trigger, the most urgent first.
fn cards(triggers: &[Trigger]) -> String {
    let mut triggers: Vec<_> = triggers.iter().collect();
    triggers.sort_by_key(|trigger| trigger.urgency);
    let cards = triggers.into_iter().map(|trigger| {
        let Trigger { id, kind, urgency, reason, suggested_action, .. } = trigger;
        let reason = textwrap::indent(&textwrap::fill(reason, WIDTH), "  ");
        format!("{BOLD}{id}{BOLD:#}  {kind}, {urgency}, {}\n{reason}\n  {DIM}Next:{DIM:#} {suggested_action}\n\n", standing(trigger))
    });
    cards.collect()
}

fn standing(trigger: &Trigger) -> String {
    match (trigger.status, trigger.snoozed_until) {
        (Status::Snoozed, Some(until)) => format!("snoozed until {until}"),
        (status, _) => status.to_string(),
    }
}
