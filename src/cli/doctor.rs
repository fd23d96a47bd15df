//! `o2b doctor`, which is also `o2b brain doctor`.
//!
//! [`run`] prints the findings of `status::doctor`, errors first, and picks the exit status. With
//! `--repair` it is a consent lane instead.

use itertools::Itertools;

use super::consent::{self, Flags};
use super::reply::{DIM, ERROR, Reply, Table, WARNING};
use crate::env::Context;
use crate::env::time::Timestamp;
use crate::error::{Code, Error, Result};
use crate::hosts::activity::Activity;
use crate::hosts::policy::{Gap, Grade};
use crate::meaning;
use crate::status::doctor::policy::Severity;
use crate::status::doctor::{self, Finding, Readiness, Request, repair};
use crate::text::line::{self, count};

const EXIT_STRICT: u8 = 2;
const EXIT_UNKNOWN: u8 = 6;

/// Check the vault, the policies and the hosts, and name the command that heals each fault
///
/// It exits 1 if it finds an error.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Exit 2 on a warning
    #[arg(long)]
    strict: bool,
    /// Also grade each instruction file and start each host's server; exits 6 if a file cannot be graded
    #[arg(long)]
    readiness: bool,
    /// Plan the repairs that need no judgment
    #[arg(long, conflicts_with_all = ["strict", "readiness"])]
    repair: bool,
    #[command(flatten)]
    consent: Flags,
}

/// Checks or repairs. An error outranks an ungraded file in the exit status, and that a warning.
pub fn run(context: &Context, args: &Args, json: bool) -> Result<Reply> {
    if args.repair {
        return Ok(consent::reply(context, &repair::repair(context, &args.consent.request(json))?));
    }
    if args.consent.is_given() {
        return Err(Error::new(Code::Usage, "only a repair can be applied").help("add --repair"));
    }
    let report = doctor::doctor(
        context,
        &Request { strict: args.strict, readiness: args.readiness, ..Request::default() },
    )?;
    let errors = report.errors.len();
    let warnings = report.warnings.len();
    let mut text =
        report.readiness.as_ref().map(|readiness| grades(context, readiness)).unwrap_or_default();
    text.extend(
        report
            .decision_model
            .iter()
            .map(|model| format!("decision_model: {}\n", line::single(model))),
    );
    // One that does not work is among the findings.
    if !matches!(report.embedding_model, meaning::Status::Unusable { .. }) {
        text.push_str(&format!("embedding_model: {}\n", report.embedding_model));
    }
    text.push_str(&activity(&report.hosts));
    text.extend(report.errors.iter().chain(&report.warnings).map(entry));
    text.push_str(&match errors + warnings {
        0 => "All is well.".to_owned(),
        _ => format!("\n{} and {}.", count(errors, "error"), count(warnings, "warning")),
    });
    let exit = match &report.readiness {
        _ if errors > 0 => 1,
        Some(readiness) if readiness.grade == Grade::Unknown => EXIT_UNKNOWN,
        _ if !report.ok => EXIT_STRICT,
        _ => 0,
    };
    Ok(Reply::new(&report, text).exiting(exit))
}

/// One finding, with its help and the command that heals it.
pub fn entry(finding: &Finding) -> String {
    let Finding { severity, code, message, help, command, .. } = finding;
    let style = if *severity == Severity::Error { ERROR } else { WARNING };
    let help = if help.is_empty() { String::new() } else { format!("  {}\n", line::single(help)) };
    format!(
        "{style}{severity}{style:#} {DIM}[{code}]{DIM:#} {}\n{help}  run: {}\n",
        line::single(message),
        line::visible(command).replace('\n', " ")
    )
}

/// When each host last did each thing, and the step for those that have yet to be tried.
fn activity(hosts: &[Activity]) -> String {
    if hosts.is_empty() {
        return String::new();
    }
    let when = |at: Option<Timestamp>| {
        at.map_or("never".to_owned(), |at| at.local().format("%Y-%m-%d %H:%M").to_string())
    };
    let mut table = Table::with_header(&["HOST", "RULES RECEIVED", "GUARD RAN", "FEEDBACK"]);
    for host in hosts {
        let guard = if host.has_hooks { when(host.guard_ran_at) } else { "no hooks".to_owned() };
        table.row([&host.target, &when(host.rules_received_at), &guard, &when(host.feedback_at)]);
    }
    let untried = hosts.iter().filter(|host| host.gap == Some(Gap::Untried)).collect_vec();
    let step = untried.first().map(|first| {
        let names = untried.iter().map(|host| &host.name).join(", ");
        line::single(&format!(
            "Not tried yet: {names}. {}",
            first.step.as_deref().unwrap_or_default()
        )) + "\n"
    });
    format!("{}{}\n", table.render(), step.unwrap_or_default())
}

fn grades(context: &Context, readiness: &Readiness) -> String {
    let mut table = Table::with_header(&["INSTRUCTION FILE", "GRADE", "FINDING"]);
    for audit in &readiness.files {
        table.row([&context.display(&audit.file), &audit.grade.to_string(), &audit.finding]);
    }
    format!("{}\n", table.render())
}
