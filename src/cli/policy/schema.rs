use crate::authoring;
use crate::cli::reply::Reply;
use crate::error::Result;
use crate::policy::schema;

/// Print a policy's JSON Schema, for editors and other validators
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The policy, such as learning
    policy: String,
}

pub fn run(args: &Args) -> Result<Reply> {
    Ok(Reply::verbatim(format!("{:#}", schema::for_file(authoring::find(&args.policy)?.spec))))
}
