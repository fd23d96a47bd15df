use crate::cli::doctor;
use crate::cli::reply::{BOLD, Reply};
use crate::cli::table::Table;
use crate::context::Context;
use crate::error::Result;
use crate::lessons::check::Counts;
use crate::text::line;
use crate::views::status::{self, Overview};

pub fn run(context: &Context) -> Result<Reply> {
    let overview = status::status(context)?;
    let mut text = table(&overview).render();
    if !overview.problems.is_empty() {
        text.push_str(&format!(
            "\n{BOLD}{}{BOLD:#}\n",
            line::count(overview.problems.len(), "problem")
        ));
    }
    text.extend(overview.problems.iter().map(doctor::entry));
    Ok(Reply::new(&overview, text))
}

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
