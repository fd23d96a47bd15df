use crate::brain::init::{self, BrainRequest};
use crate::cli::reply::Reply;
use crate::cli::table::Table;
use crate::context::Context;
use crate::error::Result;

/// Add a Brain to a vault, without making it this machine's vault
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Put _brain.yaml and _BRAIN.md back as they were when new; `brain rollback` undoes it
    #[arg(long)]
    force: bool,
    /// The agent that is meant to run dreams
    #[arg(long, value_name = "NAME")]
    primary_agent: Option<String>,
}

pub fn run(context: &Context, args: Args) -> Result<Reply> {
    let response = init::init_brain(
        context,
        &BrainRequest { primary_agent: args.primary_agent, force: args.force },
    )?;
    let groups = [
        ("created", &response.created),
        ("overwritten", &response.overwritten),
        ("kept", &response.skipped),
    ];
    let files = Table::from_iter(
        groups.iter().flat_map(|(fate, names)| names.iter().map(|name| [*fate, name])),
    );
    Ok(Reply::new(
        &response,
        format!("The Brain is in {}.\n{}", context.display(&response.vault), files.render()),
    ))
}
