use std::path::PathBuf;

use super::reply::Reply;
use crate::context::Context;
use crate::error::Result;
use crate::views::report;

/// Write one HTML page of what has been learned, and what needs you
///
/// The page is self-contained, and shows the rules of every project.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Where to write it [default: in this device's cache]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn run(context: &Context, args: &Args) -> Result<Reply> {
    let response = report::report(context, args.output.as_deref())?;
    Ok(Reply::new(&response, format!("Open this file in a browser:\n{}", response.path.display())))
}
