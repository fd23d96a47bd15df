use super::{Target, place};
use crate::brain::overrule::{self, Reject};
use crate::cli::reply::Reply;
use crate::context::Context;
use crate::error::Result;

/// Retire a rule, and keep it from being learned again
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
    let place = place(response.project.as_deref());
    let mut lines = vec![format!(
        "Rejected; it is kept as {}, and will not be learned again {place}.",
        response.id
    )];
    lines.extend(
        response.restored.iter().map(|id| format!("{id}, which it had replaced, is back.")),
    );
    Ok(Reply::new(&response, lines.join("\n")))
}
