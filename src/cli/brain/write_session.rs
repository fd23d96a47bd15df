use crate::cli::paging::{self, Paging};
use crate::cli::reply::Reply;
use crate::cli::table::Table;
use crate::context::Context;
use crate::cursor;
use crate::error::Result;
use crate::notes::session::{self, Envelope, Named, Request, Response};
use crate::text::line;

/// Review the notes that agents write in steps
#[derive(Debug, clap::Subcommand)]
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

pub fn run(context: &Context, command: Command) -> Result<Reply> {
    let ask = |request| session::session(context, &request);
    let response = match command {
        Command::List(Paging { limit, cursor }) => {
            ask(Request::List(cursor::Paging { limit, cursor }))
        }
        Command::Show { session_id } => ask(Request::Status(Named { session_id })),
        Command::Abandon { session_id } => ask(Request::Abandon(Named { session_id })),
        Command::Approve { session_id } => {
            session::approve(context, &session_id).map(Response::One)
        }
    }?;
    let text = match &response {
        Response::Listed { sessions, .. } if sessions.is_empty() => "There are none.".to_owned(),
        Response::Listed { sessions, rest } => paging::with_footer(table(sessions), rest),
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
