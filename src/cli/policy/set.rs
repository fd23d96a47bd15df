use super::LayerName;
use crate::authoring::overriding;
use crate::cli::reply::Reply;
use crate::context::Context;
use crate::error::Result;
use crate::text::Format;

/// Set a param in an override file, keeping the file's comments
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Such as learning.candidate_threshold
    #[arg(value_name = "POLICY.PARAM")]
    param: String,
    /// The value; for a list, its items with commas between them
    #[arg(allow_negative_numbers = true)]
    value: String,
    /// Where to set it; by default where it is set now, or else as `policy init` would choose
    #[arg(long)]
    layer: Option<LayerName>,
}

pub fn run(context: &Context, args: &Args) -> Result<Reply> {
    let set = overriding::set(context, &args.param, &args.value, args.layer.map(Into::into))?;
    let shadowed = set
        .shadowed_by
        .iter()
        .map(|place| format!("this has no effect here, since {place} sets it too"));
    let moved =
        set.moved.iter().map(|moved| format!("this has no effect by itself, since {moved}"));
    Ok(Reply::new(
        &set,
        format!(
            "Set {} to {} in {}.",
            set.param,
            Format::Toml.inline(&set.value),
            context.display(&set.path)
        ),
    )
    .warning_of(shadowed.chain(moved)))
}
