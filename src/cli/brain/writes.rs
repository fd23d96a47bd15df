use crate::cli::paging::{self, Paging};
use crate::cli::reply::Reply;
use crate::cli::table::Table;
use crate::context::Context;
use crate::error::Result;
use crate::notes::writes::{self, Filter, Request};
use crate::time::Timestamp;

/// List the notes that agents have written, newest first; `o2b undo <id>` takes one write back
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Only paths that start with this
    #[arg(long, value_name = "PREFIX")]
    path: Option<String>,
    /// Only this agent's
    #[arg(long)]
    agent: Option<String>,
    /// Only from this time on
    #[arg(long, value_name = "TIME")]
    since: Option<Timestamp>,
    #[command(flatten)]
    paging: Paging,
}

pub fn run(context: &Context, args: Args) -> Result<Reply> {
    let Args { path, agent, since, paging: Paging { limit, cursor } } = args;
    let filter = Filter { path, agent, since, limit, cursor, ..Filter::default() };
    let response = writes::writes(context, &Request::List(filter))?;
    let mut table = Table::with_header(&["ID", "TIME", "AGENT", "WHAT", "NOTE"]);
    for write in &response.writes {
        table.row([
            &write.id,
            &write.ts.to_string(),
            &write.agent,
            &write.op.to_string(),
            &write.path,
        ]);
    }
    let text =
        if response.writes.is_empty() { "There are none.".to_owned() } else { table.render() };
    Ok(Reply::new(&response, paging::with_footer(text, &response.rest)))
}
