use crate::brain::adopt;
use crate::cli::reply::Reply;
use crate::context::Context;
use crate::error::Result;
use crate::text::line::count;

/// Move a project's rules to the one you are in, after a remote was renamed or a folder moved
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The project's old id, as `brain list` shows it
    project: String,
}

pub fn run(context: &Context, args: &Args) -> Result<Reply> {
    let response = adopt::adopt(context, &args.project)?;
    Ok(Reply::new(
        &response,
        format!(
            "Moved {} from {} to {}.",
            count(response.records, "record"),
            response.from,
            response.project
        ),
    ))
}
