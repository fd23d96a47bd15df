use crate::authoring::show;
use crate::cli::reply::{BOLD, Reply};
use crate::cli::table::Table;
use crate::context::Context;
use crate::error::Result;

pub fn run(context: &Context) -> Result<Reply> {
    let listing = show::list(context)?;
    let entries = listing.policies.iter().map(|policy| {
        let layers =
            if policy.vault_may_override { "the vault or the machine" } else { "the machine only" };
        let mut overrides = if policy.overrides.is_empty() {
            "none".to_owned()
        } else {
            policy.overrides.join(", ")
        };
        if !policy.valid {
            overrides.push_str(" (broken: run `o2b policy lint`)");
        }
        let details = Table::from_iter([
            ["Decisions", &policy.decisions.join(", ")],
            ["Set by", layers],
            ["Overrides", &overrides],
        ]);
        format!(
            "{BOLD}{}{BOLD:#}: {}\n{}",
            policy.name,
            policy.about,
            textwrap::indent(&details.render(), "  ")
        )
    });
    Ok(Reply::new(&listing, Vec::from_iter(entries).join("\n")))
}
