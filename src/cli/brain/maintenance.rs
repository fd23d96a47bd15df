use crate::cli::paging::{self, Paging};
use crate::cli::reply::Reply;
use crate::cli::table::Table;
use crate::context::Context;
use crate::cursor::{self, Rest};
use crate::error::Result;
use crate::views::maintenance::{self, Entry, Request, Response};

/// Do the routine work, or see when it was done
#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Dream, then bring the index up to date; exits 1 if either fails
    Run {
        /// The name to record
        #[arg(long)]
        agent: Option<String>,
    },
    /// Show the journal of such runs, newest first
    Status(Paging),
}

pub fn run(context: &Context, command: Command) -> Result<Reply> {
    let request = match command {
        Command::Run { agent } => Request::Run { agent },
        Command::Status(Paging { limit, cursor }) => {
            Request::Status(cursor::Paging { limit, cursor })
        }
    };
    let response = maintenance::maintenance(context, &request)?;
    Ok(match &response {
        Response::Ran { tasks, errors } => {
            Reply::new(&response, table(tasks)).warning_of(errors).passed(errors.is_empty())
        }
        Response::Journal { journal_total: 0, .. } => {
            Reply::new(&response, "There has been no run yet.")
        }
        Response::Journal { journal, journal_total, next_cursor } => {
            let rest = Rest { total: *journal_total, next_cursor: next_cursor.clone() };
            Reply::new(&response, paging::with_footer(table(journal), &rest))
        }
    })
}

fn table(entries: &[Entry]) -> String {
    let mut table = Table::with_header(&["TIME", "BY", "TASK", "RESULT"]);
    for Entry { ts, holder, verdict, task, ok, error, .. } in entries {
        let result = if *ok == Some(true) { "ok" } else { error.as_deref().unwrap_or(verdict) };
        table.row([&ts.to_string(), holder, task.as_deref().unwrap_or_default(), result]);
    }
    table.render()
}
