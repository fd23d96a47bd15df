//! `edit`, `merge`, `share` and `unshare`, which answer alike.

use std::path::PathBuf;

use super::{Target, place, undo_line};
use crate::brain::amend::{self, Amended, Edit, Unshare};
use crate::cli::reply::Reply;
use crate::context::Context;
use crate::error::Result;

/// Change a rule's words or scope; it keeps its id and its evidence
#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("change").required(true).multiple(true))]
pub struct EditArgs {
    /// The rule's id, with or without `pref-`
    preference: String,
    /// Its new words
    #[arg(group = "change")]
    rule: Option<String>,
    /// The same, as an option
    #[arg(long, group = "change", conflicts_with = "rule", allow_hyphen_values = true)]
    principle: Option<String>,
    /// The kind of work that it concerns; an empty one takes the scope away
    #[arg(long, group = "change")]
    scope: Option<String>,
}

pub fn edit(context: &Context, args: EditArgs) -> Result<Reply> {
    let principle = args.rule.or(args.principle);
    let rule = amend::edit(context, &Edit { id: args.preference, principle, scope: args.scope })?;
    let verb = if rule.changed { "now says" } else { "already says" };
    Ok(reply(&rule, format!("{} {verb}: {}", rule.id, rule.principle)))
}

/// Make two rules that say the same into one, with the evidence of both
#[derive(Debug, clap::Args)]
pub struct MergeArgs {
    /// The rule whose words stay
    keep: String,
    /// The rule that becomes part of it
    drop: String,
}

pub fn merge(context: &Context, args: &MergeArgs) -> Result<Reply> {
    let rule = amend::merge(context, &args.keep, &args.drop)?;
    Ok(reply(&rule, format!("{} says: {}", rule.id, rule.principle)))
}

pub fn share(context: &Context, name: &str) -> Result<Reply> {
    Ok(reach(&amend::share(context, name)?))
}

/// Make a global rule one project's; each project that had said it gets its own rule back
#[derive(Debug, clap::Args)]
pub struct UnshareArgs {
    #[command(flatten)]
    target: Target,
    /// A folder of the project that keeps it [default: the one it came from, or else this one]
    #[arg(long, value_name = "DIR", num_args = 0..=1, default_missing_value = ".")]
    project: Option<PathBuf>,
}

pub fn unshare(context: &Context, args: UnshareArgs) -> Result<Reply> {
    Ok(reach(&amend::unshare(context, &Unshare { id: args.target.name(), project: args.project })?))
}

fn reach(rule: &Amended) -> Reply {
    let verb = if rule.changed { "now holds" } else { "already holds" };
    reply(rule, format!("{} {verb} {}.", rule.id, place(rule.project.as_deref())))
}

fn reply(rule: &Amended, news: String) -> Reply {
    let mut lines = vec![news];
    lines.extend(rule.merged.iter().map(|id| format!("{id} is now part of it.")));
    lines.extend(rule.restored.iter().map(|id| format!("{id} holds in its own project again.")));
    lines.extend(rule.run_id.as_deref().map(undo_line));
    Reply::new(rule, lines.join("\n"))
}
