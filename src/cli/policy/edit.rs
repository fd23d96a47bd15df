//! `policy init` and `policy set`: writing an override file.
//!
//! `authoring::overriding` chooses the layer and edits the file. The replies here say where it is.

use super::LayerName;
use crate::authoring::overriding;
use crate::cli::reply::Reply;
use crate::env::Context;
use crate::error::Result;
use crate::text::Format;

/// Start an override file, with every param in comments and a schema for your editor
#[derive(Debug, clap::Args)]
pub struct InitArgs {
    /// The policy, such as learning
    policy: String,
    /// Where it goes; by default the vault, if that may set the policy
    #[arg(long)]
    layer: Option<LayerName>,
    /// Write YAML rather than TOML
    #[arg(long)]
    yaml: bool,
}

/// Starts an override file that changes nothing yet.
pub fn init(context: &Context, args: &InitArgs) -> Result<Reply> {
    let format = if args.yaml { Format::Yaml } else { Format::Toml };
    let started = overriding::init(context, &args.policy, args.layer.map(Into::into), format)?;
    Ok(Reply::new(
        &started,
        format!("Wrote {}. It changes nothing until you edit it.", context.display(&started.path)),
    ))
}

/// Set a param in an override file, keeping the file's comments
#[derive(Debug, clap::Args)]
pub struct SetArgs {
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

/// Sets one param, and warns if that will have no effect.
pub fn set(context: &Context, args: &SetArgs) -> Result<Reply> {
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
    .with_warnings(shadowed.chain(moved)))
}
