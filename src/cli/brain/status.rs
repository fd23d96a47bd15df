//! `o2b brain status`: the counts, and anything that needs the operator.
//!
//! [`run`] words the `Overview` that `status` gathers. A bare `o2b` starts with the same [`table`].

use crate::brain::Brain;
use crate::cli::doctor;
use crate::cli::reply::{BOLD, Reply, Table};
use crate::env::Actor;
use crate::error::Result;
use crate::learning::similar::Pair;
use crate::lessons::check::Counts;
use crate::status::Action;
use crate::status::overview::{self, Overview};
use crate::text::line;

/// How many pairs of similar rules fit a screen. `--json` has all of them.
const MAX_PAIRS: usize = 5;

/// Prints the counts, then the problems, the similar rules and the hints.
pub fn run(brain: &Brain<'_>) -> Result<Reply> {
    let overview = overview::status(brain)?;
    let mut text = table(&overview).render();
    if !overview.problems.is_empty() {
        text.push_str(&format!(
            "\n{BOLD}{}{BOLD:#}\n",
            line::count(overview.problems.len(), "problem")
        ));
    }
    text.extend(overview.problems.iter().map(doctor::entry));
    text.push_str(&pairs(&overview.pairs, brain.context.actor));
    for Action { title, command } in &overview.hints {
        text.push_str(&format!("\n{title}.\n  {BOLD}{command}{BOLD:#}\n"));
    }
    Ok(Reply::new(&overview, text))
}

/// Lists the pairs. Only the operator is told the commands that settle them.
fn pairs(pairs: &[Pair], reader: Actor) -> String {
    if pairs.is_empty() {
        return String::new();
    }
    let heading = line::count(pairs.len(), "pair");
    let mut text =
        format!("\n{BOLD}{heading} of similar rules{BOLD:#}; both stand, the later first\n");
    for pair in pairs.iter().take(MAX_PAIRS) {
        let [later, earlier] = [&pair.later, &pair.earlier]
            .map(|rule| format!("{}: {}", rule.preference_id, line::brief(&rule.principle, 80)));
        text.push_str(&format!("- {later}\n  {earlier}\n"));
    }
    if pairs.len() > MAX_PAIRS {
        text.push_str(&format!("And {} more, which --json lists.\n", pairs.len() - MAX_PAIRS));
    }
    if reader == Actor::Operator {
        text.push_str(
            "If two say the same: o2b brain merge <keep> <drop>. If one is wrong: o2b brain reject <id>.\n\
             If both hold, leave them, or pin both to take them off this list.\n",
        );
    }
    text
}

/// The vault, the project and the counts, one to a row.
pub fn table(overview: &Overview) -> Table {
    let places = [("Vault", overview.vault.clone()), ("Project", overview.project.clone())];
    let places = places.into_iter().filter_map(|(label, value)| Some((label, value?)));
    let lessons = overview.lessons.map(|Counts { approved, denied, stale }| {
        ("Lessons", format!("{approved} approved, of which {stale} stale; {denied} denied"))
    });
    places
        .chain(overview.summary())
        .chain(lessons)
        .map(|(label, value)| [label.to_owned(), value])
        .collect()
}
