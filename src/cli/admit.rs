//! Who is at the command line: the operator, or an agent in its host's shell.
//!
//! [`admit`] knows an agent by `--as-agent`, or by a variable that its host sets. It never goes by
//! the lack of a terminal, since the operator's own scripts have none.

use crate::brain::tools;
use crate::env::{Actor, Context};
use crate::error::{Code, Error, Result};

/// Gives `context` an agent's rank and sight if an agent is calling, and refuses a command that only
/// the operator may run. `command` is its words, such as `brain list`.
pub fn admit(context: &mut Context, has_flag: bool, command: &str) -> Result<()> {
    // A broken override must not make an agent the operator.
    let params: tools::Params = context.machine_policy(&tools::SPEC).params();
    let sign = match params.agent_variables.iter().find(|name| context.is_switched_on(name)) {
        _ if has_flag => "--as-agent is given".to_owned(),
        Some(variable) => format!("{variable} is set"),
        None => return Ok(()),
    };
    context.actor = Actor::Agent;
    let is_allowed = |allowed: &String| format!("{command} ").starts_with(&format!("{allowed} "));
    if command.is_empty() || params.agent_commands.iter().any(is_allowed) {
        return Ok(());
    }
    let message =
        format!("only the user may run `o2b {command}`, and {sign}, which marks an agent");
    Err(Error::new(Code::Refused, message)
        .help("ask the user to run it in a terminal of their own"))
}
