use super::consent::Flags;
use super::install;
use super::reply::Reply;
use crate::context::Context;
use crate::error::Result;
use crate::hosts::operations::{Operation, Request};
use crate::lessons::check;
use crate::text::Format;

/// Remove from a host's files what install put there
///
/// The vault stays, and so does protection: `o2b brain unprotect` removes that.
#[derive(Debug, clap::Args)]
#[command(arg_required_else_help = true)]
pub struct Args {
    /// The host, such as claude-code; `o2b install` shows which have it
    #[arg(long, value_name = "HOST")]
    target: String,
    /// Remove a usage block that was edited by hand
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    consent: Flags,
}

pub fn run(context: &Context, args: Args, json: bool) -> Result<Reply> {
    let request =
        Request { operation: Operation::Uninstall, target: args.target, force: args.force };
    let reply = install::apply(context, &request, &args.consent, json, Format::Json)?;
    Ok(match check::lessons_stay(context) {
        Some(notice) => reply.followed_by(&notice),
        None => reply,
    })
}
