use crate::brain::overrule;
use crate::cli::reply::Reply;
use crate::context::Context;
use crate::error::Result;

pub fn run(context: &Context, name: &str, pinned: bool) -> Result<Reply> {
    let response = overrule::pin(context, name, pinned)?;
    let state = match (response.changed, pinned) {
        (true, true) => "is pinned, and stays until you say otherwise",
        (true, false) => "is unpinned",
        (false, true) => "was pinned already",
        (false, false) => "was not pinned",
    };
    let mut lines = vec![format!("{} {state}.", response.id)];
    lines.extend(response.replaced.iter().map(|id| format!("It now stands in place of {id}.")));
    lines.extend(
        response.rejected.iter().map(|id| format!("{id} would have replaced it, and is rejected.")),
    );
    Ok(Reply::new(&response, lines.join("\n")))
}
