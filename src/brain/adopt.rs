//! Handing one project's records to another, as when a repository's remote has been renamed.

use std::collections::BTreeSet;

use serde::Serialize;

use super::Brain;
use super::draft::Draft;
use crate::context::{Context, Project};
use crate::error::{Code, Error, Result};
use crate::text::{line, words};

#[derive(Debug, Serialize)]
pub struct Response {
    pub from: String,
    pub project: String,
    /// How many rules and waiting signals moved.
    pub records: usize,
}

/// Moves the rules and waiting signals of the project `from` to the one that we are in.
pub fn adopt(context: &Context, from: &str) -> Result<Response> {
    let mut brain = Brain::write(context)?;
    let project = Project::of(&context.cwd, &context.dirs.home);
    brain.project = Some(project.clone());
    let mut draft = Draft::new(&brain)?;

    let of_signals = draft.inbox.waiting().map(|signal| signal.project.as_deref());
    let owners: Vec<_> =
        draft.rules.all().map(|rule| rule.project.as_deref()).chain(of_signals).flatten().collect();
    let records = owners.iter().filter(|owner| **owner == from).count();
    if records == 0 {
        let known: BTreeSet<_> = owners.into_iter().collect();
        let help = if known.is_empty() {
            "no record belongs to a project".to_owned()
        } else {
            words::suggest(from, known)
        };
        return Err(Error::new(
            Code::NotFound,
            format!("no record belongs to `{}`", line::single(from)),
        )
        .help(help));
    }
    draft.rename_project(from, &project.id);
    draft.commit()?;
    Ok(Response { from: from.to_owned(), project: project.id, records })
}
