use super::consent::{self, Flags};
use super::reply::Reply;
use crate::context::Context;
use crate::error::Result;
use crate::views::undo;

/// Reverse one receipt or one agent's write of a note, and keep what has changed since
#[derive(Debug, clap::Args)]
#[command(arg_required_else_help = true)]
pub struct Args {
    /// An id from `o2b receipts` or `o2b brain writes`
    receipt: String,
    #[command(flatten)]
    consent: Flags,
}

pub fn run(context: &Context, args: &Args, json: bool) -> Result<Reply> {
    Ok(consent::reply(context, &undo::undo(context, &args.receipt, &args.consent.request(json))?))
}
