use crate::brain::upgrade;
use crate::cli::reply::Reply;
use crate::context::Context;
use crate::error::Result;
use crate::text::line::{self, count};

const EXIT_PENDING: u8 = 2;

/// Bring _BRAIN.md up to date, as the start of a session does
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Write it; without this it is only shown
    #[arg(long, conflicts_with_all = ["check", "dry_run"])]
    apply: bool,
    /// Exit 2 if there is something to add
    #[arg(long)]
    check: bool,
    /// The default
    #[arg(long, hide = true)]
    dry_run: bool,
    /// Accepted for scripts written for the TypeScript o2b; there is no prompt
    #[arg(long, hide = true)]
    yes: bool,
}

pub fn run(context: &Context, args: &Args) -> Result<Reply> {
    let response = upgrade::upgrade(context, args.apply)?;
    let (diff, files) = (line::visible(&response.diff), count(response.pending, "file"));
    let text = match &response.run_id {
        Some(run_id) => {
            format!("{diff}\nUpgraded {files}. {}", super::undo_line(run_id))
        }
        None if response.pending == 0 && !response.errors.is_empty() => {
            "Mend that, and run it again.".to_owned()
        }
        None if response.pending == 0 => "There is nothing to add.".to_owned(),
        None => format!("{diff}\nThis would upgrade {files}. Nothing was written: add --apply."),
    };
    let exit = if args.check && response.pending > 0 {
        EXIT_PENDING
    } else {
        u8::from(!response.errors.is_empty())
    };
    Ok(Reply::new(&response, text).warning_of(&response.errors).exiting(exit))
}
