use crate::brain::note::{self, Request};
use crate::cli::reply::Reply;
use crate::context::Context;
use crate::error::Result;

/// Add a line to today's log
#[derive(Debug, clap::Args)]
pub struct Args {
    /// What happened or was decided
    text: String,
    /// The name to record
    #[arg(long, alias = "as")]
    agent: Option<String>,
}

pub fn run(context: &Context, args: Args) -> Result<Reply> {
    let logged = note::note(context, &Request { text: args.text, agent: args.agent })?;
    Ok(Reply::new(&logged, format!("Logged in {}.", logged.log_path)))
}
