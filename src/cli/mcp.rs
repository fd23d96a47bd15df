//! `o2b mcp`: hands stdin and stdout to the MCP server.
//!
//! [`run`] settles which tools are on offer and starts the background upkeep. The `mcp` room does
//! the rest.

use super::reply::Reply;
use crate::env::Context;
use crate::error::Result;
use crate::error::{Code, Error};
use crate::mcp::{Folder, Offer, Server};
use crate::models;
use crate::status::upkeep;
use std::path::PathBuf;
use std::sync::Arc;

/// Serve the memory to an agent, as an MCP server on stdio
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Which tools to offer: full, daily, core, writer, or another profile of the tools policy
    #[arg(long, visible_alias = "scope", value_name = "PROFILE")]
    tool_profile: Option<String>,
    /// A folder of the project to serve [default: the host's first root, or else the working folder]
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
    /// Answer a refused call with an ordinary result, for a host that switches a server off after a few errors
    #[arg(long)]
    soft_errors: bool,
}

/// Serves until the client closes the connection.
pub fn run(context: &Context, args: &Args) -> Result<Reply> {
    let offer = Offer::load(context, args.tool_profile.as_deref())?.into();
    // Several hosts pass `${workspaceFolder}` on as it is written.
    let given = args.project.as_ref().filter(|folder| !folder.to_string_lossy().contains("${"));
    let folder = match given.map(|folder| context.resolve(folder)) {
        Some(folder) if folder.is_dir() => Folder::Given(folder),
        Some(other) => {
            return Err(Error::new(Code::NotFound, format!("{} is not a folder", other.display())));
        }
        None => Folder::Asked { started_in: context.cwd.clone(), answer: Arc::default() },
    };
    upkeep::start(context);
    Server {
        vault: context.vault_flag.as_ref().map(|vault| context.resolve(vault)),
        folder,
        now: context.fixed_now,
        offer,
        has_soft_errors: args.soft_errors,
        has_model: models::is_configured(context),
    }
    .serve_stdio()?;
    Ok(Reply::silent())
}
