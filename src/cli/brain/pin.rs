use crate::brain::overrule;
use crate::cli::reply::Reply;
use crate::context::Context;
use crate::error::Result;

pub fn run(context: &Context, name: &str, pinned: bool) -> Result<Reply> {
    let response = overrule::pin(context, name, pinned)?;
    let state = match (response.changed, pinned) {
        (true, true) => "is pinned, and will not retire on its own",
        (true, false) => "is unpinned, and may retire on its own",
        (false, true) => "was pinned already",
        (false, false) => "was not pinned",
    };
    Ok(Reply::new(&response, format!("{} {state}.", response.id)))
}
