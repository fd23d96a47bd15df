//! The verbs for the Brain as a whole: `init`, `upgrade`, `protect` and `unprotect`.
//!
//! The first two write inside the vault. The last two write a host's deny rules, and so are consent
//! lanes.

use crate::brain::init::{self, BrainRequest};
use crate::brain::{Brain, upgrade};
use crate::cli::consent::Flags;
use crate::cli::hosts;
use crate::cli::reply::{Reply, Table};
use crate::env::Context;
use crate::error::Result;
use crate::hosts::{Operation, Request};
use crate::text::Format;
use crate::text::line::{self, count};

const EXIT_PENDING: u8 = 2;

/// Add a Brain to a vault, without making it this machine's vault
#[derive(Debug, clap::Args)]
pub struct InitArgs {
    /// Put _brain.yaml and _BRAIN.md back as they were when new; `brain rollback` undoes it
    #[arg(long)]
    force: bool,
    /// The agent that is meant to run dreams
    #[arg(long, value_name = "NAME")]
    primary_agent: Option<String>,
}

/// Adds a Brain to the vault, and lists what became of each file.
pub fn init(context: &Context, args: InitArgs) -> Result<Reply> {
    let response = init::init_brain(
        context,
        &BrainRequest { primary_agent: args.primary_agent, force: args.force },
    )?;
    let groups = [
        ("created", &response.created),
        ("overwritten", &response.overwritten),
        ("kept", &response.skipped),
    ];
    let files: Table =
        groups.iter().flat_map(|(fate, names)| names.iter().map(|name| [*fate, name])).collect();
    Ok(Reply::new(
        &response,
        format!("The Brain is in {}.\n{}", context.display(&response.vault), files.render()),
    ))
}

/// Bring _BRAIN.md up to date, as the start of a session does
#[derive(Debug, clap::Args)]
pub struct UpgradeArgs {
    /// Write it; without this it is only shown
    #[arg(long, conflicts_with_all = ["check", "dry_run"])]
    apply: bool,
    /// Exit 2 if there is something to add
    #[arg(long)]
    check: bool,
    /// The default
    #[arg(long, hide = true)]
    dry_run: bool,
    /// Accepted for scripts written for the TypeScript o2b; there is no prompt
    #[arg(long, hide = true)]
    yes: bool,
}

/// Shows the upgrade as a diff, and with `--apply` writes it.
pub fn upgrade(brain: &mut Brain<'_>, args: &UpgradeArgs) -> Result<Reply> {
    let response = upgrade::upgrade(brain, args.apply)?;
    let diff = line::visible(&response.diff);
    let files = count(response.pending, "file");
    let text = match &response.run_id {
        Some(run_id) => {
            format!("{diff}\nUpgraded {files}. {}", super::undo_line(run_id))
        }
        None if response.pending == 0 && !response.errors.is_empty() => {
            "Mend that, and run it again.".to_owned()
        }
        None if response.pending == 0 => "There is nothing to add.".to_owned(),
        None => format!("{diff}\nThis would upgrade {files}. Nothing was written: add --apply."),
    };
    let exit = if args.check && response.pending > 0 {
        EXIT_PENDING
    } else {
        u8::from(!response.errors.is_empty())
    };
    Ok(Reply::new(&response, text).with_warnings(&response.errors).exiting(exit))
}

// Shared by protect and unprotect. A doc comment here would become the help of both.
#[derive(Debug, clap::Args)]
pub struct ProtectArgs {
    /// The host, such as claude-code or codex
    #[arg(long, value_name = "HOST")]
    target: String,
    #[command(flatten)]
    consent: Flags,
}

/// Writes or removes a host's deny rules, as `operation` says.
pub fn protect(
    context: &Context,
    operation: Operation,
    args: ProtectArgs,
    json: bool,
) -> Result<Reply> {
    let request = Request { operation, target: args.target, force: false, project: None };
    hosts::apply(context, &request, &args.consent, json, Format::Json)
}
