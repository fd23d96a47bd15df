use super::{Target, place};
use crate::brain::overrule::{self, Reject};
use crate::cli::reply::Reply;
use crate::context::Context;
use crate::error::Result;

/// Retire a rule, and keep its topic from being learned again
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// Why, for the record
    #[arg(long, allow_hyphen_values = true)]
    reason: Option<String>,
    /// Reject it even if it is pinned
    #[arg(long)]
    yes: bool,
}

pub fn run(context: &Context, args: Args) -> Result<Reply> {
    let response = overrule::reject(
        context,
        &Reject { id: args.target.name(), reason: args.reason, even_if_pinned: args.yes },
    )?;
    let text = format!(
        "Rejected; it is kept as {}. Signals for it are now ignored {}.",
        response.id,
        place(response.project.as_deref())
    );
    Ok(Reply::new(&response, text))
}
