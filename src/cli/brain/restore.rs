use super::{place, undo_line};
use crate::brain::restore::{self, Request, Response};
use crate::cli::reply::Reply;
use crate::cli::table::Table;
use crate::context::Context;
use crate::error::Result;
use crate::text::line::count;

/// Bring back a retired or resting rule; a rule that had replaced it retires
///
/// With no id, it lists the rules that were retired only because time passed.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The rule's id, with or without `pref-` or `ret-`
    preference: Option<String>,
    /// Bring back all of the listed rules
    #[arg(long, visible_alias = "apply", conflicts_with = "preference")]
    all: bool,
    /// There is no prompt, but other commands want this with --apply
    #[arg(long, hide = true)]
    yes: bool,
}

pub fn run(context: &Context, args: Args) -> Result<Reply> {
    let request = match args.preference {
        Some(name) => Request::One(name),
        None if args.all => Request::AllSilenced,
        None => Request::ListSilenced,
    };
    let response = restore::restore(context, &request)?;
    let text = match (&response.run_id, request) {
        (Some(run_id), _) => changes(&response, run_id),
        (None, Request::One(name)) => format!("{name} is in force already."),
        (None, _) => listing(&response),
    };
    Ok(Reply::new(&response, text))
}

fn changes(response: &Response, run_id: &str) -> String {
    let restored = response.restored.iter().map(|rule| {
        format!("{} is back {}: {}", rule.id, place(rule.project.as_deref()), rule.principle)
    });
    let retired =
        response.retired.iter().map(|id| format!("{id} had replaced it, and is retired."));
    restored.chain(retired).chain([undo_line(run_id)]).collect::<Vec<_>>().join("\n")
}

fn listing(response: &Response) -> String {
    if response.silenced.is_empty() {
        return "No rule was retired for silence. `o2b brain list --all` shows the others."
            .to_owned();
    }
    let mut table = Table::with_header(&["ID", "PROJECT", "RULE"]);
    for rule in &response.silenced {
        table.row([&rule.id, rule.project.as_deref().unwrap_or_default(), &rule.principle]);
    }
    format!(
        "{}\n{} retired only because time passed. To bring all back: o2b brain restore --all",
        table.render(),
        count(response.silenced.len(), "rule")
    )
}
