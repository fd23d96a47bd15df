//! `dream`, `rollback` and `maintenance`: running a dream, taking a run back, and the routine that
//! dreams and indexes.
//!
//! A dream's reply has up to three parts: the diff if it was asked for, a table of the news, and a
//! closing with the totals and the commands that undo it.

use std::collections::BTreeSet;

use itertools::Itertools;

use crate::brain::cursor::{self, Rest};
use crate::brain::{Brain, link};
use crate::cli::reply::{self, Paging, Reply, Table};
use crate::compat::maintenance::{self, Entry, Request, Response};
use crate::error::Result;
use crate::learning::dream::{self, Happening, Report};
use crate::learning::rollback;
use crate::text::line::{self, count, shell_word};

/// Weigh the evidence, let unused trial rules rest, and turn any waiting signals into rules
#[derive(Debug, clap::Args)]
pub struct DreamArgs {
    /// Show what would change, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// The same, with a diff of every file
    #[arg(long)]
    diff: bool,
    /// The name to record
    #[arg(long)]
    agent: Option<String>,
}

/// Runs a dream. `--diff` makes it a dry run.
pub fn dream(brain: &mut Brain<'_>, args: DreamArgs) -> Result<Reply> {
    let report = dream::dream(
        brain,
        &dream::Request { dry_run: args.dry_run || args.diff, now: None, agent: args.agent },
    )?;
    let diff = report
        .plan
        .as_ref()
        .filter(|_| args.diff)
        .map(|(plan, vault)| line::visible(&plan.diff(vault)));
    let parts = [diff.unwrap_or_default(), news_table(&report), closing(&report)];
    let text = parts.into_iter().filter(|part| !part.is_empty()).join("\n");
    Ok(Reply::new(&report, text).with_warnings(&report.warnings))
}

/// The news that is worth a row, each with the policy rule behind it.
fn news_table(report: &Report) -> String {
    // Routine: signals that were filed away are counted below, and pins hold every time.
    let routine =
        [Happening::Redundant, Happening::Archived, Happening::Kept, Happening::Discounted];
    let notable: Vec<_> =
        report.decisions.iter().filter(|news| !routine.contains(&news.happening)).collect();
    let mut table = Table::with_header(&["EVENT", "SUBJECT", "PROJECT", "POLICY RULE", "WHY"]);
    for news in &notable {
        let (policy_rule, why) = news
            .reason
            .as_ref()
            .map(|reason| (reason.to_string(), reason.why.as_str()))
            .unwrap_or_default();
        table.row([
            &news.happening.to_string(),
            &news.subject,
            news.audience.key().unwrap_or_default(),
            &policy_rule,
            why,
        ]);
    }
    if notable.is_empty() { String::new() } else { table.render() }
}

/// The totals, and how to drop a new rule or undo the whole dream.
fn closing(report: &Report) -> String {
    if !report.changed {
        return "Nothing to do.".to_owned();
    }
    let signals = format!(
        "{} processed, {} archived",
        count(report.moved_to_processed.len(), "signal"),
        report.archived.len()
    );
    let mut lines = vec![format!("{} updated; {signals}.", count(report.updated, "rule"))];
    let arrivals: BTreeSet<_> = report.new_unconfirmed.iter().chain(&report.made_global).collect();
    let is_live = |id: &&String| {
        report.retired.iter().all(|retired| link::slug(&retired.id) != link::slug(id))
    };
    if report.dry_run {
        lines.push("This was a dry run, and nothing was written.".to_owned());
    } else {
        lines.extend(
            arrivals
                .into_iter()
                .filter(is_live)
                .map(|id| format!("To drop {id}: o2b brain reject {}", shell_word(id))),
        );
        lines.extend(
            report
                .run_id
                .iter()
                .map(|run_id| format!("To undo this dream: o2b brain rollback {run_id}")),
        );
    }
    lines.join("\n")
}

/// Rolls one run back, shows what that would do, or lists the runs.
pub fn rollback(brain: &mut Brain<'_>, request: &rollback::Request) -> Result<Reply> {
    if request.list {
        return list_runs(brain);
    }
    let response = rollback::rollback(brain, request)?;
    let files = count(response.restored_files, "file");
    let text = match &response.diff {
        Some(diff) => format!(
            "{}\nRolling back {} would restore {files}. Nothing was written.",
            line::visible(diff),
            response.run_id
        ),
        None => format!("Rolled back {}: restored {files}.", response.run_id),
    };
    Ok(Reply::new(&response, text)
        .with_warnings(response.drift.iter().map(|path| format!("{path} has changed since"))))
}

fn list_runs(brain: &Brain<'_>) -> Result<Reply> {
    let runs = rollback::list(brain)?;
    let mut table = Table::with_header(&["RUN", "TIME", "FILES"]);
    runs.iter()
        .for_each(|run| table.row([&run.id, &run.created_at.to_string(), &run.files.to_string()]));
    Ok(Reply::new(
        &runs,
        if runs.is_empty() {
            "This device has nothing to roll back.".to_owned()
        } else {
            table.render()
        },
    ))
}

/// Do the routine work, or see when it was done
#[derive(Debug, clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Dream, then bring the index up to date; exits 1 if either fails
    Run {
        /// The name to record
        #[arg(long)]
        agent: Option<String>,
    },
    /// Show the journal of such runs, newest first
    Status(Paging),
}

/// Runs the routine work, or shows its journal.
pub fn maintenance(brain: &mut Brain<'_>, command: Command) -> Result<Reply> {
    let request = match command {
        Command::Run { agent } => Request::Run { agent },
        Command::Status(Paging { limit, cursor }) => {
            Request::Status(cursor::Paging { limit, cursor })
        }
    };
    let response = maintenance::maintenance(brain, &request)?;
    Ok(match &response {
        Response::Ran { tasks, errors } => {
            Reply::new(&response, task_table(tasks)).with_warnings(errors).passed(errors.is_empty())
        }
        Response::Journal { journal_total: 0, .. } => {
            Reply::new(&response, "There has been no run yet.")
        }
        Response::Journal { journal, journal_total, next_cursor } => {
            let rest = Rest { total: *journal_total, next_cursor: next_cursor.clone() };
            Reply::new(&response, reply::with_footer(task_table(journal), &rest))
        }
    })
}

fn task_table(entries: &[Entry]) -> String {
    let mut table = Table::with_header(&["TIME", "BY", "TASK", "RESULT"]);
    for Entry { ts, holder, verdict, task, ok, error, .. } in entries {
        let result = if *ok == Some(true) { "ok" } else { error.as_deref().unwrap_or(verdict) };
        table.row([&ts.to_string(), holder, task.as_deref().unwrap_or_default(), result]);
    }
    table.render()
}
