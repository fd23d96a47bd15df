//! `o2b brain lessons`: approved rules in instruction files.
//!
//! `candidates` and `check` only read, and print a table. The other verbs become an `Operation` of
//! `lessons::lanes`, which is a consent lane.

use crate::brain::Brain;
use crate::cli::consent::{self, Flags};
use crate::cli::reply::{Reply, Table};
use crate::error::Result;
use crate::lessons::check::{self, Candidates};
use crate::lessons::lanes::{self, Operation};

/// Put proven rules into your agents' instruction files
#[derive(Debug, clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Show which rules are lessons, and for each other rule the one thing in its way
    #[command(visible_alias = "list")]
    Candidates,
    /// Approve a rule's present words, and write them into the instruction files
    Approve {
        /// The rule's id, with or without `pref-`
        preference: String,
        /// A host, a file at the vault's root, or a path; may be repeated [default: the files that install owns]
        #[arg(long)]
        target: Vec<String>,
        #[command(flatten)]
        writing: Writing,
    },
    /// Keep a rule out of the instruction files, and take it out of those that have it
    Deny {
        /// The rule's id, with or without `pref-`
        preference: String,
        #[command(flatten)]
        writing: Writing,
    },
    /// Bring the blocks that exist up to date; it makes none
    RefreshBlocks(Writing),
    /// Grade each block against what a refresh would write; exits 1 unless all are current
    Check,
}

#[derive(Debug, clap::Args)]
pub struct Writing {
    /// Replace a block that was edited by hand
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    consent: Flags,
}

/// Runs one verb of `lessons`.
pub fn run(brain: &Brain<'_>, command: Command, json: bool) -> Result<Reply> {
    let (operation, Writing { force, consent }) = match command {
        Command::Candidates => return check::candidates(brain).map(|found| candidates(&found)),
        Command::Check => return grades(brain),
        Command::Approve { preference: name, target: targets, writing } => {
            (Operation::Approve { name, targets }, writing)
        }
        Command::Deny { preference: name, writing } => (Operation::Deny { name }, writing),
        Command::RefreshBlocks(writing) => (Operation::Refresh, writing),
    };
    Ok(consent::reply(
        brain.context,
        &lanes::run(brain.context, &operation, force, &consent.request(json))?,
    ))
}

/// The lessons first, then each other rule with what blocks it.
fn candidates(found: &Candidates) -> Reply {
    let mut table = Table::with_header(&["ID", "SCOPE", "STATE", "TO LIFT IT"]);
    for candidate in found.promotable.iter().chain(&found.blocked) {
        let (state, lift) = candidate
            .blocked
            .as_ref()
            .map_or(("lesson", ""), |blocked| (&blocked.reason, &blocked.lift));
        table.row([
            &candidate.pref_id,
            candidate.scope.as_deref().unwrap_or_default(),
            state,
            lift,
        ]);
    }
    let has_rules = !found.promotable.is_empty() || !found.blocked.is_empty();
    let text = if has_rules { table.render() } else { "There are no rules yet.".to_owned() };
    Reply::new(found, text).with_warnings(&found.unreadable)
}

/// Grades each block. It fails if one needs healing or a file is unreadable.
fn grades(brain: &Brain<'_>) -> Result<Reply> {
    let checked = check::check(brain)?;
    let mut table = Table::with_header(&["FILE", "GRADE", "TO HEAL IT", "WHY"]);
    for block in &checked.blocks {
        table.row([
            brain.context.display(&block.file).as_str(),
            &block.grade.to_string(),
            block.heal.as_deref().unwrap_or_default(),
            if block.heal.is_some() { block.why.as_str() } else { "" },
        ]);
    }
    let text = if checked.blocks.is_empty() && checked.unreadable.is_empty() {
        "No file has a lessons block, and none should.".to_owned()
    } else {
        table.render()
    };
    let is_current =
        checked.unreadable.is_empty() && checked.blocks.iter().all(|block| block.heal.is_none());
    Ok(Reply::new(&checked, text).with_warnings(&checked.unreadable).passed(is_current))
}
