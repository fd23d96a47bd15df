//! `o2b policy`: tools for the people who write policies.

mod lint;
mod schema;

use super::reply::Reply;
use crate::context::Context;
use crate::error::Result;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    Lint(lint::Args),
    Schema(schema::Args),
}

pub fn run(context: &Context, command: Command) -> Result<Reply> {
    match command {
        Command::Lint(args) => lint::run(context, &args),
        Command::Schema(args) => schema::run(&args),
    }
}
