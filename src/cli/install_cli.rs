use std::path::PathBuf;

use serde_json::json;

use super::reply::Reply;
use super::table::Table;
use crate::context::Context;
use crate::error::Result;
use crate::hosts::links::{self, Change};

/// Link o2b, o2b-hook and vault-log to this program
///
/// It never replaces a real file, another tool's link, or a link to an install that stays where it
/// is. It exits 1 if one of those has a name.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The folder for the links [default: ~/.local/bin]
    #[arg(long, value_name = "DIR")]
    bindir: Option<PathBuf>,
}

pub fn run(context: &Context, args: &Args) -> Result<Reply> {
    let folder =
        args.bindir.as_ref().map_or_else(|| context.dirs.links(), |folder| context.resolve(folder));
    let links = links::install(context, &folder)?;
    let rows = links
        .iter()
        .map(|link| [context.display(&link.path), link.change.to_string(), link.why.clone()]);
    let is_whole = links.iter().all(|link| link.change != Change::Left);
    let advice = if is_whole {
        ""
    } else {
        "To use this o2b there, remove what was left and run this again."
    };
    let is_on_path =
        std::env::split_paths(context.env("PATH").unwrap_or_default()).any(|named| named == folder);
    let warning =
        (!is_on_path).then(|| format!("{} is not on your PATH", context.display(&folder)));
    let text = format!("{}{advice}", Table::from_iter(rows).render());
    Ok(Reply::new(&json!({ "links": links }), text).warning_of(warning).passed(is_whole))
}
