//! `o2b mcp`: hands stdin and stdout to the MCP server.
//!
//! [`run`] settles which tools are on offer and starts the background upkeep. The `mcp` room does
//! the rest.

use super::reply::Reply;
use crate::env::Context;
use crate::error::Result;
use crate::mcp::{Offer, Server};
use crate::models;
use crate::status::upkeep;

/// Serve the memory to an agent, as an MCP server on stdio
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Which tools to offer: full, core, writer, or another profile of the tools policy
    #[arg(long, visible_alias = "scope", value_name = "PROFILE")]
    tool_profile: Option<String>,
}

/// Serves until the client closes the connection.
pub fn run(context: &Context, args: &Args) -> Result<Reply> {
    let offer = Offer::load(context, args.tool_profile.as_deref())?.into();
    upkeep::start(context);
    Server {
        vault: context.vault_flag.clone(),
        now: context.fixed_now,
        offer,
        has_model: models::is_configured(context),
    }
    .serve_stdio()?;
    Ok(Reply::silent())
}
