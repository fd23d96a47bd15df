use crate::brain::overrule;
use crate::cli::reply::Reply;
use crate::context::Context;
use crate::error::Result;

pub fn run(context: &Context, name: &str) -> Result<Reply> {
    let response = overrule::share(context, name)?;
    let mut lines = vec![format!(
        "{} {} everywhere.",
        response.id,
        if response.changed { "now holds" } else { "already holds" }
    )];
    lines.extend(
        response
            .merged
            .iter()
            .map(|id| format!("{id} said the same in another project, and is now part of it.")),
    );
    Ok(Reply::new(&response, lines.join("\n")))
}
