//! The verbs with which the operator changes a rule: `edit`, `merge`, `share`, `unshare`, `adopt`,
//! `pin`, `reject` and `restore`.
//!
//! The operations are in `learning::amend` and `learning::overrule`. Each reply says what the rule
//! is now, and then what that did to other rules.

use itertools::Itertools;

use super::{place, undo_line};
use crate::brain::{Brain, input, link, team};
use crate::cli::reply::{Reply, Table};
use crate::error::Result;
use crate::guard::approvals::Approvals;
use crate::learning::amend::{self, Amended, Edit};
use crate::learning::overrule::{self, Reject, Restore, Restored};
use crate::text::line::{self, count};

/// Edits a rule, and prints its words.
pub fn edit(brain: &mut Brain<'_>, request: &Edit) -> Result<Reply> {
    let rule = amend::edit(brain, request)?;
    let verb = if rule.changed { "now says" } else { "already says" };
    Ok(reply(&rule, format!("{} {verb}: {}", rule.id, rule.principle))
        .with_warnings(input::masking_notice(&rule.principle)))
}

/// Make two rules that say the same into one, with the evidence of both
#[derive(Debug, clap::Args)]
pub struct MergeArgs {
    /// The rule whose words stay
    keep: String,
    /// The rule that becomes part of it
    drop: String,
}

/// Merges two rules, and prints the words that stay.
pub fn merge(brain: &mut Brain<'_>, args: &MergeArgs) -> Result<Reply> {
    let rule = amend::merge(brain, &args.keep, &args.drop)?;
    Ok(reply(&rule, format!("{} says: {}", rule.id, rule.principle)))
}

/// The reply to `share` and `unshare`: where the rule holds.
pub fn reach(rule: &Amended) -> Reply {
    let verb = if rule.changed { "now holds" } else { "already holds" };
    reply(rule, format!("{} {verb} {}.", rule.id, place(&rule.audience)))
}

/// `headline`, then the other rules that the change touched, and how to take it back.
fn reply(rule: &Amended, headline: String) -> Reply {
    let mut lines = vec![headline];
    lines.extend(rule.merged.iter().map(|id| format!("{id} is now part of it.")));
    lines.extend(rule.restored.iter().map(|id| format!("{id} holds in its own project again.")));
    lines.extend(rule.run_id.as_deref().map(undo_line));
    Reply::new(rule, lines.join("\n"))
}

/// Move a project's rules to the one you are in, after a remote was renamed or a folder moved
#[derive(Debug, clap::Args)]
pub struct AdoptArgs {
    /// The project's old id, as `brain list` shows it
    project: String,
}

/// Moves a project's records here, and counts them.
pub fn adopt(brain: &mut Brain<'_>, args: &AdoptArgs) -> Result<Reply> {
    let response = amend::adopt(brain, &args.project)?;
    Ok(Reply::new(
        &response,
        format!(
            "Moved {} from {} to {}.",
            count(response.records, "record"),
            response.from,
            response.project
        ),
    ))
}

/// Pins or unpins a rule, and names the rivals that this settled.
pub fn pin(brain: &mut Brain<'_>, name: &str, pinned: bool) -> Result<Reply> {
    let response = overrule::pin(brain, name, pinned, None)?;
    let state = match (response.changed, pinned) {
        (true, true) => "is pinned, and stays until you say otherwise",
        (true, false) => "is unpinned",
        (false, true) => "was pinned already",
        (false, false) => "was not pinned",
    };
    let mut lines = vec![format!("{} {state}.", response.id)];
    lines.extend(response.replaced.iter().map(|id| format!("It now stands in place of {id}.")));
    lines.extend(
        response.rejected.iter().map(|id| format!("{id} would have replaced it, and is rejected.")),
    );
    Ok(Reply::new(&response, lines.join("\n")))
}

/// Rejects a rule, and names those that are back because of it.
pub fn reject(brain: &mut Brain<'_>, request: &Reject) -> Result<Reply> {
    let response = overrule::reject(brain, request, None)?;
    let place = place(&response.audience);
    let mut lines = vec![format!(
        "Rejected {place}. It is kept as {}, so that it is not learned again.",
        response.id
    )];
    lines.extend(
        response.restored.iter().map(|id| format!("{id}, which it had replaced, is back.")),
    );
    let approved =
        Approvals::read(&brain.vault).ok().and_then(|file| file.content.get(&response.id).cloned());
    lines.extend(approved.map(|approved| format!("The check that you approved still holds. To end it: o2b brain enforce {} --off --apply", line::shell_word(&approved.id))));
    lines.extend(team::file_of(brain.context, link::slug(&response.id)).map(|file| {
        let path = line::single(&brain.context.display(&file.path));
        format!("It still holds in this repository, until you take it out of {path}")
    }));
    Ok(Reply::new(&response, lines.join("\n")))
}

/// Bring back a retired or resting rule; a rule that had replaced it retires
///
/// With no id, it lists the rules that were retired only because time passed.
#[derive(Debug, clap::Args)]
pub struct RestoreArgs {
    /// The rule's id, with or without `pref-` or `ret-`
    preference: Option<String>,
    /// Bring back all of the listed rules
    #[arg(long, visible_alias = "apply", conflicts_with = "preference")]
    all: bool,
    /// There is no prompt, but other commands want this with --apply
    #[arg(long, hide = true)]
    yes: bool,
}

/// Restores one rule or all silenced ones, or lists the silenced ones.
pub fn restore(brain: &mut Brain<'_>, args: RestoreArgs) -> Result<Reply> {
    let request = match args.preference {
        Some(name) => Restore::One(name),
        None if args.all => Restore::AllSilenced,
        None => Restore::ListSilenced,
    };
    let response = overrule::restore(brain, &request)?;
    let text = match (&response.run_id, request) {
        (Some(run_id), _) => changes(&response, run_id),
        (None, Restore::One(name)) => format!("{name} is in force already."),
        (None, _) => listing(&response),
    };
    Ok(Reply::new(&response, text))
}

fn changes(response: &Restored, run_id: &str) -> String {
    let restored = response
        .restored
        .iter()
        .map(|rule| format!("{} is back {}: {}", rule.id, place(&rule.audience), rule.principle));
    let retired =
        response.retired.iter().map(|id| format!("{id} had replaced it, and is retired."));
    restored.chain(retired).chain([undo_line(run_id)]).join("\n")
}

fn listing(response: &Restored) -> String {
    if response.silenced.is_empty() {
        return "No rule was retired for silence. `o2b brain list --all` shows the others."
            .to_owned();
    }
    let mut table = Table::with_header(&["ID", "PROJECT", "RULE"]);
    for rule in &response.silenced {
        table.row([&rule.id, rule.audience.key().unwrap_or_default(), &rule.principle]);
    }
    format!(
        "{}\n{} retired only because time passed. To bring all back: o2b brain restore --all",
        table.render(),
        count(response.silenced.len(), "rule")
    )
}
