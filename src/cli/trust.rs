//! `o2b trust`.

use std::path::PathBuf;

use itertools::Itertools;
use serde_json::json;

use super::reply::Reply;
use crate::authoring::lint;
use crate::brain::team::TeamRule;
use crate::brain::trust::{self, Entry};
use crate::env::Context;
use crate::error::Result;
use crate::text::line;

/// Let a repository's files count: its rules in .o2b/rules, and a .o2b-vault.json
///
/// Until then they are ignored, since anyone may have written them. The trust is kept on this
/// machine, and ends for a file that changes.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// A folder of the repository
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Show what is trusted
    #[arg(long, conflicts_with_all = ["dir", "remove"])]
    list: bool,
    /// Take the trust away
    #[arg(long)]
    remove: bool,
}

/// Trusts, lists or removes.
pub fn run(context: &Context, args: &Args) -> Result<Reply> {
    if args.remove {
        let files = trust::remove(context, &args.dir)?;
        let rows = files
            .iter()
            .map(|file| line::single(&format!("{} is no longer trusted.", context.display(file))));
        return Ok(Reply::new(&json!({ "removed": files }), rows.collect_vec().join("\n")));
    }
    let entries = if args.list {
        trust::list(context)?
    } else {
        // A rule that does not read would be trusted, and silently do nothing.
        let mut there = context.clone();
        there.cwd = context.resolve(&args.dir);
        lint::team_rules(&there)?;
        trust::trust(context, &args.dir)?
    };
    let mut rows = entries.iter().map(|entry| describe(context, entry));
    let text = if entries.is_empty() { "Nothing is trusted.".to_owned() } else { rows.join("\n") };
    Ok(Reply::new(&json!({ "trusted": entries }), text))
}

/// The file, and below it what follows from it.
fn describe(context: &Context, entry: &Entry) -> String {
    let standing =
        if entry.holds { "is trusted" } else { "has changed or gone, and is not trusted" };
    let vault = entry
        .vault
        .iter()
        .map(|vault| format!("Commands and hooks there use the vault {}.", context.display(vault)));
    let rules = entry.rules.iter().map(|TeamRule { rule, check }| {
        if check.forbids_anything() {
            format!("{rule} ({}: {})", check.mode(), check.in_words())
        } else {
            rule.clone()
        }
    });
    let rows = vault.chain(rules).map(|row| format!("\n  {}", line::single(&row)));
    format!(
        "{} {standing}.{}",
        line::single(&context.display(&entry.file)),
        rows.collect::<String>()
    )
}
