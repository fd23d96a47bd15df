//! `o2b trust`.

use std::path::PathBuf;

use serde_json::json;

use super::reply::{Reply, Table};
use crate::brain::trust;
use crate::env::Context;
use crate::error::Result;

/// Let a repository's .o2b-vault.json choose the vault
///
/// Until then the file is ignored, since anyone may have written it. The trust is kept on this
/// machine, and ends when the file names another vault.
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
    if args.list {
        let entries = trust::list(context)?;
        let mut table = Table::with_header(&["FILE", "VAULT"]);
        for entry in &entries {
            let vault = entry.vault.as_ref().map(|vault| context.display(vault));
            table.row([
                &context.display(&entry.file),
                vault.as_deref().unwrap_or("none: it has changed or gone"),
            ]);
        }
        let text =
            if entries.is_empty() { "Nothing is trusted.".to_owned() } else { table.render() };
        return Ok(Reply::new(&json!({ "trusted": entries }), text));
    }
    if args.remove {
        let file = trust::remove(context, &args.dir)?;
        return Ok(Reply::new(
            &json!({ "removed": file }),
            format!("{} is no longer trusted.", context.display(&file)),
        ));
    }
    let entry = trust::trust(context, &args.dir)?;
    let vault = context.display(entry.vault.as_ref().unwrap_or(&entry.file));
    let text = format!(
        "{} is trusted. Commands and hooks there use the vault {vault}.",
        context.display(&entry.file)
    );
    Ok(Reply::new(&entry, text))
}
