//! What spans features: briefs, analytics and status, and the commands that do several things.
//!
//! Each view is computed from the vault when it is asked for, and holds only what its reader may see.

pub mod agenda;
pub mod agents;
pub mod analytics;
pub mod brief;
mod changes;
pub mod maintenance;
pub mod report;
pub mod schema;
pub mod setup;
pub mod status;
pub mod trace;
pub mod undo;

use crate::text::line;

/// A heading and its bullets, each of them one inert line. Without bullets, nothing.
fn section(heading: &str, bullets: impl IntoIterator<Item: AsRef<str>>) -> String {
    let rows = bullets.into_iter().map(|bullet| format!("- {}\n", line::inert(bullet.as_ref())));
    match String::from_iter(rows) {
        rows if rows.is_empty() => rows,
        rows => format!("\n## {heading}\n\n{rows}"),
    }
}
