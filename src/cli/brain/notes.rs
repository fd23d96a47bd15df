//! `writes` and `write-session`: the operator's view of the notes that agents write.
//!
//! [`writes`] lists what has been written. [`write_session`] reviews a note that an agent builds in
//! steps, and is where the operator approves it.

use crate::brain::{Brain, cursor};
use crate::cli::reply::{self, Paging, Reply, Table};
use crate::compat::write_session::{self, Envelope, Named, Request, Response};
use crate::env::time::When;
use crate::error::Result;
use crate::notes::target::{self, Filter};
use crate::text::line;

/// List the notes that agents have written, newest first; `o2b undo <id>` takes one write back
#[derive(Debug, clap::Args)]
pub struct WritesArgs {
    /// Only paths that start with this
    #[arg(long, value_name = "PREFIX")]
    path: Option<String>,
    /// Only this agent's
    #[arg(long)]
    agent: Option<String>,
    /// Only from this time on
    #[arg(long, value_name = "TIME")]
    since: Option<When>,
    #[command(flatten)]
    paging: Paging,
}

/// One page of the agents' writes.
pub fn writes(brain: &Brain<'_>, args: WritesArgs) -> Result<Reply> {
    let WritesArgs { path, agent, since, paging: Paging { limit, cursor } } = args;
    let filter = Filter { path, agent, since, limit, cursor, ..Filter::default() };
    let response = target::writes(brain, &target::Request::List(filter))?;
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
    Ok(Reply::new(&response, reply::with_footer(text, &response.rest)))
}

/// Review the notes that agents write in steps
#[derive(Debug, clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// List the sessions, newest first
    List(Paging),
    /// Show one, with the text that waits for you
    Show { session_id: String },
    /// Write that text to its note
    Approve { session_id: String },
    /// End a session, and write nothing
    Abandon { session_id: String },
}

/// Lists, shows, approves or abandons write sessions.
pub fn write_session(brain: &mut Brain<'_>, command: Command) -> Result<Reply> {
    let mut call = |request| write_session::session(brain, &request);
    let response = match command {
        Command::List(Paging { limit, cursor }) => {
            call(Request::List(cursor::Paging { limit, cursor }))
        }
        Command::Show { session_id } => call(Request::Status(Named { session_id })),
        Command::Abandon { session_id } => call(Request::Abandon(Named { session_id })),
        Command::Approve { session_id } => {
            write_session::approve(brain, &session_id).map(Response::One)
        }
    }?;
    let text = match &response {
        Response::Listed { sessions, .. } if sessions.is_empty() => "There are none.".to_owned(),
        Response::Listed { sessions, rest } => reply::with_footer(table(sessions), rest),
        Response::One(session) => {
            let undo = session
                .write_id
                .as_ref()
                .map(|id| format!("To take it back: o2b undo {id} --apply"));
            let more = session.pending_text.as_deref().map(line::visible).or(undo);
            format!("{}\n{}", table(std::slice::from_ref(session)), more.unwrap_or_default())
        }
    };
    Ok(Reply::new(&response, text))
}

fn table(sessions: &[Envelope]) -> String {
    let mut table = Table::with_header(&["SESSION", "STATUS", "WHY", "NOTE"]);
    for Envelope { session_id, status, fail_reason, target_path, .. } in sessions {
        table.row([
            session_id,
            &status.to_string(),
            fail_reason.as_deref().unwrap_or_default(),
            target_path,
        ]);
    }
    table.render()
}
