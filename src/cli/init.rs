use super::reply::Reply;
use crate::brain::init::{self, Request};
use crate::context::Context;
use crate::error::Result;

/// Make a vault and its Brain, and use it on this machine
///
/// Without --vault it is the configured vault, or else ~/SecondBrain. An existing folder, such as
/// an Obsidian vault, keeps all that it has.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// A name for this installation
    #[arg(long)]
    name: Option<String>,
    /// The name that records carry when none is given
    #[arg(long)]
    agent_name: Option<String>,
    /// Saved for the TypeScript o2b; our times are UTC
    #[arg(long)]
    timezone: Option<String>,
}

pub fn run(context: &Context, args: Args) -> Result<Reply> {
    let response = init::init(
        context,
        &Request { name: args.name, agent_name: args.agent_name, timezone: args.timezone },
    )?;
    let done = if response.created.is_empty() { "Found" } else { "Made" };
    let text = format!(
        "{done} a Brain in {}.\n{} names it as this machine's vault.\n\nNext, connect your agents and state a rule:\n  o2b setup\n  o2b brain teach \"Keep each commit to one change\"",
        context.display(&response.vault),
        context.display(&context.dirs.config_file),
    );
    Ok(Reply::new(&response, text))
}
