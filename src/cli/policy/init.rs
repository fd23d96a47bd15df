use super::LayerName;
use crate::authoring::overriding;
use crate::cli::reply::Reply;
use crate::context::Context;
use crate::error::Result;
use crate::text::Format;

/// Start an override file, with every param in comments and a schema for your editor
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The policy, such as learning
    policy: String,
    /// Where it goes; by default the vault, if that may set the policy
    #[arg(long)]
    layer: Option<LayerName>,
    /// Write YAML rather than TOML
    #[arg(long)]
    yaml: bool,
}

pub fn run(context: &Context, args: &Args) -> Result<Reply> {
    let format = if args.yaml { Format::Yaml } else { Format::Toml };
    let started = overriding::init(context, &args.policy, args.layer.map(Into::into), format)?;
    Ok(Reply::new(
        &started,
        format!("Wrote {}. It changes nothing until you edit it.", context.display(&started.path)),
    ))
}
