//! What spans features: views of the whole memory, and the commands that touch several parts of it.
//!
//! Each view is computed from the vault when it is asked for, and holds only what its caller may
//! see. The [`doctor`] finds what is wrong. The [`overview`] adds the counts of rules, and the
//! [`Agenda`] adds all that waits for the operator. A [`brief`] tells of a morning or a period in
//! Markdown, and the [`report`] puts the whole memory on one HTML page.
//!
//! The [`review`] is the inbox of what waits for a judgment, and [`daily`] the line that tells of it.
//!
//! [`setup`] connects a new machine and undoes a receipt, and [`import`] brings in its rules. [`upkeep`] is the work that runs in the
//! background.

mod agenda;
pub mod brief;
pub mod daily;
pub mod doctor;
pub mod import;
pub mod overview;
pub mod report;
pub mod review;
pub mod setup;
pub mod upkeep;

use crate::brain::operation::Tool;
use crate::text::line;
pub use agenda::{Action, Agenda, agenda};

/// This room's MCP tools.
pub const TOOLS: &[fn() -> Tool] = &[brief::tool, doctor::tool];

/// A Markdown heading and its bullets, each made one inert line. Empty if there are no bullets.
pub fn section(heading: &str, bullets: impl IntoIterator<Item: AsRef<str>>) -> String {
    let rows = bullets.into_iter().map(|bullet| format!("- {}\n", line::inert(bullet.as_ref())));
    match rows.collect::<String>() {
        rows if rows.is_empty() => rows,
        rows => format!("\n## {heading}\n\n{rows}"),
    }
}
