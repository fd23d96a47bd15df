//! `o2b` with no command, and `o2b report`: where things stand, and what needs the operator.
//!
//! [`run`] words the agenda that `status` gathers, to fit one screen. [`report()`] has `status` write
//! the whole of it as an HTML page.

use std::path::PathBuf;

use serde_json::json;

use super::brain::status as overview;
use super::reply::{BOLD, DIM, Reply};
use crate::brain::Brain;
use crate::env::{Actor, Context};
use crate::error::Result;
use crate::status::{self, Action, report};
use crate::text::line;

/// How many things to do fit a screen. `--json` has all of them.
const MAX_ACTIONS: usize = 8;
const WELCOME: &str =
    "o2b is one memory for all of your coding agents. This machine has no vault yet.

  o2b demo     watch it learn, in a throwaway vault
  o2b setup    make a vault and connect your agents; it asks before it writes
  o2b --help   list the commands";

/// Shows the agenda. A machine without a vault gets a welcome, and an agent gets `brain status`.
pub fn run(context: &Context) -> Result<Reply> {
    if context.actor == Actor::Operator && context.named_vault()?.is_none() {
        let setup = Action::new("No vault is set up", "o2b setup");
        return Ok(Reply::new(&json!({ "vault": null, "to_do": [setup] }), WELCOME));
    }
    let brain = &Brain::open(context)?;
    if context.actor == Actor::Agent {
        return overview::run(brain);
    }
    let agenda = status::agenda(brain)?;
    let mut table = overview::table(&agenda.overview);
    if !agenda.hosts.is_empty() {
        table.row(["Hosts", &agenda.hosts.join(", ")]);
    }
    let actions = agenda.to_do.iter().take(MAX_ACTIONS).map(|Action { title, command }| {
        format!(
            "  {}\n    {BOLD}{}{BOLD:#}\n",
            line::single(title),
            line::visible(command).replace('\n', " ")
        )
    });
    let more = agenda.to_do.get(MAX_ACTIONS..).filter(|more| !more.is_empty());
    let more = more.map(|more| format!("  And {} more, which `o2b --json` lists.\n", more.len()));
    let heading = if agenda.to_do.is_empty() {
        "Nothing needs you.".to_owned()
    } else {
        format!("{BOLD}Needs you{BOLD:#}")
    };
    let text = format!(
        "{}\n{heading}\n{}\n{DIM}`o2b brain list` shows the rules, `o2b report` a page of everything, and `o2b --help` the commands.{DIM:#}",
        table.render(),
        actions.chain(more).collect::<String>(),
    );
    Ok(Reply::new(&agenda, text))
}

/// Write one HTML page of what has been learned, and what needs you
///
/// The page is self-contained, and shows the rules of every project.
#[derive(Debug, clap::Args)]
pub struct ReportArgs {
    /// Where to write it [default: in this device's cache]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

/// Writes the page, and says where it is.
pub fn report(brain: &Brain<'_>, args: &ReportArgs) -> Result<Reply> {
    let response = report::report(brain, args.output.as_deref())?;
    Ok(Reply::new(&response, format!("Open this file in a browser:\n{}", response.path.display())))
}
