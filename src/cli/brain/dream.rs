use std::collections::BTreeSet;

use crate::brain::dream::{self, Happening, Report, Request};
use crate::cli::reply::Reply;
use crate::cli::table::Table;
use crate::context::Context;
use crate::error::Result;
use crate::text::line::{self, count, shell_word};
use crate::vault::link;

/// Weigh the evidence, let unused trial rules rest, and turn any waiting signals into rules
#[derive(Debug, clap::Args)]
pub struct Args {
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

pub fn run(context: &Context, args: Args) -> Result<Reply> {
    let report = dream::dream(
        context,
        &Request { dry_run: args.dry_run || args.diff, now: None, agent: args.agent },
    )?;
    let diff = report
        .plan
        .as_ref()
        .filter(|_| args.diff)
        .map(|(plan, vault)| line::visible(&plan.diff(vault)));
    let parts = [diff.unwrap_or_default(), findings(&report), closing(&report)];
    let text = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n");
    Ok(Reply::new(&report, text).warning_of(&report.warnings))
}

fn findings(report: &Report) -> String {
    // Routine: signals that were filed away are counted below, and pins hold every time.
    let routine =
        [Happening::Redundant, Happening::Archived, Happening::Kept, Happening::Discounted];
    let notable: Vec<_> =
        report.decisions.iter().filter(|finding| !routine.contains(&finding.happening)).collect();
    let mut table = Table::with_header(&["EVENT", "SUBJECT", "PROJECT", "POLICY RULE", "WHY"]);
    for finding in &notable {
        let (rule, why) = finding
            .reason
            .as_ref()
            .map(|reason| (reason.to_string(), reason.why.as_str()))
            .unwrap_or_default();
        table.row([
            &finding.happening.to_string(),
            &finding.subject,
            finding.project.as_deref().unwrap_or_default(),
            &rule,
            why,
        ]);
    }
    if notable.is_empty() { String::new() } else { table.render() }
}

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
