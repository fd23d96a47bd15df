use super::consent::{self, Flags};
use super::reply::Reply;
use crate::change::consent::Verdict;
use crate::context::Context;
use crate::error::Result;
use crate::views::setup::{self, Request};

/// Make a vault if there is none, connect every host that is found, and protect the Brain
///
/// It shows one plan, and on a terminal asks once. The vault is the configured one, or else
/// ~/SecondBrain. One that --vault names becomes the configured one.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Connect this host, in place of those that are found; may be repeated
    #[arg(long, value_name = "HOST")]
    target: Vec<String>,
    /// Write no deny rules
    #[arg(long)]
    no_protect: bool,
    /// Replace a usage block that was edited by hand
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    consent: Flags,
}

pub fn run(context: &Context, args: Args, json: bool) -> Result<Reply> {
    let request = Request { targets: args.target, protect: !args.no_protect, force: args.force };
    let outcome = setup::setup(context, &request, &args.consent.request(json))?;
    let then = if outcome.preview.target.is_empty() {
        "connect a host with `o2b setup --target <host>`"
    } else {
        "start a new session of your agent"
    };
    let next = format!("Next, state a rule with `o2b brain teach \"<rule>\"`, and {then}.");
    let reply = consent::reply(context, &outcome);
    Ok(if matches!(outcome.verdict, Verdict::Written { .. }) {
        reply.followed_by(&next)
    } else {
        reply
    })
}
