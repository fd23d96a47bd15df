use crate::cli::doctor;
use crate::cli::reply::{BOLD, Reply};
use crate::cli::table::Table;
use crate::context::Context;
use crate::error::Result;
use crate::lessons::check::Counts;
use crate::text::line;
use crate::views::status;

pub fn run(context: &Context) -> Result<Reply> {
    let overview = status::status(context)?;
    let places = [("Vault", overview.vault.clone()), ("Project", overview.project.clone())];
    let rows = places
        .into_iter()
        .filter_map(|(label, value)| Some((label, value?)))
        .chain(overview.summary())
        .chain(overview.lessons.map(|Counts { approved, denied, stale }| {
            ("Lessons", format!("{approved} approved, of which {stale} stale; {denied} denied"))
        }));
    let mut text = Table::from_iter(rows.map(|(label, value)| [label.to_owned(), value])).render();
    if !overview.problems.is_empty() {
        text.push_str(&format!(
            "\n{BOLD}{}{BOLD:#}\n",
            line::count(overview.problems.len(), "problem")
        ));
    }
    text.extend(overview.problems.iter().map(doctor::entry));
    Ok(Reply::new(&overview, text))
}
