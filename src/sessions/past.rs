//! A project's past sessions, wherever hosts keep them, and the nominations in them.
//!
//! [`find`] looks at the first rows of every transcript for the folder that it ran in, and reads only
//! this project's. Nothing of them is kept but the sentences that may be rules.

use std::path::PathBuf;

use itertools::Itertools;
use rayon::prelude::*;

use super::files::{self, Found};
use super::import::{self, Session};
use super::known::Known;
use super::spot::Spotter;
use super::transcript::Said;
use crate::brain::Brain;
use crate::brain::turn;
use crate::env::Project;
use crate::error::Result;
use crate::learning::nominations::{self, Nomination};
use crate::learning::prompt::Wish;
use crate::text::erase::Eraser;

/// How many sessions were read, and what is new in them.
#[derive(Debug, Clone, Default)]
pub struct Past {
    pub sessions: usize,
    /// In the order in which they were said.
    pub nominations: Vec<Nomination>,
}

/// Goes through the sessions of `project` among the transcripts under `folders`.
pub fn find(
    brain: &Brain<'_>,
    project: &Project,
    folders: impl Iterator<Item = PathBuf>,
) -> Result<Past> {
    let paths = folders
        .map(|folder| files::transcripts_under(&folder))
        .flatten_ok()
        .collect::<Result<Vec<_>>>()?;
    let openings: Vec<Found> =
        paths.par_iter().filter_map(|path| files::read_opening(path)).collect();
    let by_folder = openings.iter().into_group_map_by(|opening| opening.transcript.cwd.clone());
    let ours = by_folder.into_values().filter(|same| {
        import::project_of(brain.context, same[0], &openings)
            .is_some_and(|found| project.is(&found.id))
    });
    let read = ours.flatten().filter_map(|opening| {
        let mut found = files::read(&opening.file, Some(opening.format)).ok()?;
        found.transcript.entries.retain(|entry| !matches!(entry.said, Said::Assistant(_)));
        found.transcript.tool_uses = Vec::new();
        Some(found)
    });
    let mut found = read.collect_vec();
    files::heed_rewinds(&[], &mut found);

    let sessions =
        found.iter_mut().map(|one| Session::new(one, Some(project.clone()))).collect_vec();
    let known = Known::read(brain)?;
    let eraser = import::eraser_for(&known, &sessions);
    Ok(Past {
        sessions: sessions.len(),
        nominations: nominated(brain, &sessions, &known, &eraser)?,
    })
}

/// The new nominations of `sessions`. A turn gives none if the agent recorded feedback in it, or if the
/// user has had it forgotten.
pub(super) fn nominated(
    brain: &Brain<'_>,
    sessions: &[Session],
    known: &Known,
    eraser: &Eraser,
) -> Result<Vec<Nomination>> {
    let spotter = Spotter::load(brain.context);
    let mut found = Vec::new();
    for Session { imported, entries } in sessions {
        for exchange in entries.chunk_by(|_, next| next.turn.role != turn::USER) {
            let turn = &exchange[0].turn;
            let is_unanswered = turn.role == turn::USER
                && exchange.iter().all(|entry| entry.feedback.is_empty())
                && Wish::at_start_of(&turn.text).is_none();
            if !is_unanswered
                || known.is_forgotten(turn)
                || known.may_repeat_forgotten(turn.timestamp)
            {
                continue;
            }
            found.extend(spotter.spot(&turn.text)?.map(|text| Nomination {
                text: eraser.erase(&text),
                project: imported.project.clone(),
                host: imported.format.to_string(),
                session_id: turn.session_id.clone(),
                said_at: turn.timestamp,
                position: exchange[0].line,
            }));
        }
    }
    nominations::new_among(brain, found, spotter.params.nominations_kept)
}
