//! `o2b search`: finding notes, and looking after the index.

mod expand;
mod index;
mod query;
mod status;

use super::reply::Reply;
use crate::context::Context;
use crate::error::Result;
use crate::index::Start;

/// Find notes, rules and log entries
#[derive(Debug, clap::Args)]
#[group(skip)]
#[command(subcommand_negates_reqs = true, disable_help_subcommand = true)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    query: query::Args,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// The same as without a verb, for words that start with one
    Query(query::Args),
    Expand(expand::Args),
    /// Bring the index up to date now. Every search does that too
    Index,
    /// Build the index anew
    Reindex,
    /// Show where the index is and what it holds
    Status,
}

pub fn run(context: &Context, args: Args) -> Result<Reply> {
    match args.command.unwrap_or(Command::Query(args.query)) {
        Command::Query(args) => query::run(context, args),
        Command::Expand(args) => expand::run(context, args),
        Command::Index => index::run(context, Start::FromWhatIsThere),
        Command::Reindex => index::run(context, Start::FromNothing),
        Command::Status => status::run(context),
    }
}
