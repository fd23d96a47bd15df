use crate::brain::rollback::{self, Request};
use crate::cli::reply::Reply;
use crate::cli::table::Table;
use crate::context::Context;
use crate::error::Result;
use crate::text::line::{self, count};

/// Take back one dream, upgrade or change to a rule, and keep whatever was recorded since
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Its id; by default the latest
    run: Option<String>,
    /// List what this device can roll back
    #[arg(long, conflicts_with_all = ["run", "dry_run", "force_rollback"])]
    list: bool,
    /// Show the diff, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Overwrite later changes to the lines that it wrote
    #[arg(long)]
    force_rollback: bool,
    /// Accepted for scripts written for the TypeScript o2b; there is no prompt
    #[arg(long, hide = true)]
    yes: bool,
}

pub fn run(context: &Context, args: Args) -> Result<Reply> {
    if args.list {
        return list(context);
    }
    let response = rollback::rollback(
        context,
        &Request { run_id: args.run, dry_run: args.dry_run, force: args.force_rollback },
    )?;
    let files = count(response.restored_files, "file");
    let text = match &response.diff {
        Some(diff) => format!(
            "{}\nRolling back {} would restore {files}. Nothing was written.",
            line::visible(diff),
            response.run_id
        ),
        None => format!("Rolled back {}: restored {files}.", response.run_id),
    };
    Ok(Reply::new(&response, text)
        .warning_of(response.drift.iter().map(|path| format!("{path} has changed since"))))
}

fn list(context: &Context) -> Result<Reply> {
    let runs = rollback::list(context)?;
    let mut table = Table::with_header(&["RUN", "TIME", "FILES"]);
    runs.iter()
        .for_each(|run| table.row([&run.id, &run.created_at.to_string(), &run.files.to_string()]));
    Ok(Reply::new(
        &runs,
        if runs.is_empty() {
            "This device has nothing to roll back.".to_owned()
        } else {
            table.render()
        },
    ))
}
