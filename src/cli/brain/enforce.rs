//! `enforce` and `export`: the two consent lanes of a rule's check.

use crate::cli::consent::{self, Flags};
use crate::cli::reply::Reply;
use crate::env::Context;
use crate::error::Result;
use crate::guard::{enforce, export};
use crate::learning::arguments::Target;

/// Have a rule enforced: set what it forbids, and what a match leads to
///
/// An option may be repeated, and takes the place of the rule's patterns of that kind. The preview
/// shows how often the check would have fired in your imported sessions.
#[derive(Debug, clap::Args)]
pub struct EnforceArgs {
    #[command(flatten)]
    request: enforce::Request,
    #[command(flatten)]
    consent: Flags,
}

pub fn enforce(context: &Context, args: &EnforceArgs, json: bool) -> Result<Reply> {
    Ok(consent::reply(
        context,
        &enforce::enforce(context, &args.request, &args.consent.request(json))?,
    ))
}

/// Write a rule with its check into this repository, for your team
///
/// The file goes into .o2b/rules. It holds for a teammate who has run `o2b trust`, and `o2b check`
/// applies it in CI.
#[derive(Debug, clap::Args)]
pub struct ExportArgs {
    #[command(flatten)]
    rule: Target,
    #[command(flatten)]
    consent: Flags,
}

pub fn export(context: &Context, args: &ExportArgs, json: bool) -> Result<Reply> {
    Ok(consent::reply(
        context,
        &export::export(context, args.rule.name(), &args.consent.request(json))?,
    ))
}
