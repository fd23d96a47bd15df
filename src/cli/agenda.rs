//! `o2b` with no command: where things stand, and what needs the operator.

use serde_json::json;

use super::brain::status;
use super::reply::{BOLD, DIM, Reply};
use crate::context::{Actor, Context};
use crate::error::Result;
use crate::text::line;
use crate::views::agenda::{self, Action};

/// The terminal gets no more than fit a screen. `--json` has all.
const MAX_ACTIONS: usize = 8;
const WELCOME: &str =
    "o2b is one memory for all of your coding agents. This machine has no vault yet.

  o2b demo     watch it learn, in a throwaway vault
  o2b setup    make a vault and connect your agents; it asks before it writes
  o2b --help   list the commands";

pub fn run(context: &Context) -> Result<Reply> {
    if context.actor == Actor::Agent {
        return status::run(context);
    }
    if context.named_vault()?.is_none() {
        let setup = Action::new("No vault is set up", "o2b setup");
        return Ok(Reply::new(&json!({ "vault": null, "to_do": [setup] }), WELCOME));
    }
    let agenda = agenda::agenda(context)?;
    let mut table = status::table(&agenda.overview);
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
        String::from_iter(actions.chain(more)),
    );
    Ok(Reply::new(&agenda, text))
}
