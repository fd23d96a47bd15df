use crate::cli::consent::Flags;
use crate::cli::install;
use crate::cli::reply::Reply;
use crate::context::Context;
use crate::error::Result;
use crate::hosts::operations::{Operation, Request};
use crate::text::Format;

// Shared by protect and unprotect. A doc comment here would become the help of both.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The host, such as claude-code or codex
    #[arg(long, value_name = "HOST")]
    target: String,
    #[command(flatten)]
    consent: Flags,
}

pub fn run(context: &Context, operation: Operation, args: Args, json: bool) -> Result<Reply> {
    let request = Request { operation, target: args.target, force: false };
    install::apply(context, &request, &args.consent, json, Format::Json)
}
