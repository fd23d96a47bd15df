//! `o2b import`: the user's instruction files, the hosts' own memories and this project's past sessions.
//!
//! [`import`] is a consent lane. It reads the sources and never writes one. What it finds is one plan of
//! rules and nominations, which `o2b undo` takes back.

use std::cell::OnceCell;

use itertools::Itertools;
use serde::Serialize;
use serde_json::json;

use crate::brain::rule::Source;
use crate::brain::{self, Audience, Brain};
use crate::change::consent::{self, Ladder, Outcome, Proposal};
use crate::env::Context;
use crate::error::Result;
use crate::hosts::Catalog;
use crate::instructions::compare::Comparison;
use crate::instructions::{File, Finder, policy};
use crate::learning::imported::{self, Change, Planned};
use crate::learning::nominations::{self, Nomination};
use crate::learning::similar::Pair;
use crate::sessions::past::{self, Past};
use crate::text::line::{self, count};
use crate::text::sha256;

/// The name of the lane.
pub const LANE: &str = "import";

/// What was found.
#[derive(Debug, Serialize)]
pub struct Details {
    pub sources: Vec<Read>,
    pub rules: Vec<Change>,
    /// The new rules that may say what another does. Both come in, and `o2b review` asks.
    pub twins: Vec<Pair>,
    /// The rules whose lines are gone. They stay until the user says otherwise.
    pub missing: Vec<String>,
    /// How many lines stay out, since their rule was rejected, replaced or forgotten.
    pub kept_out: usize,
    pub sessions: usize,
    pub nominations: Vec<Nomination>,
}

/// One file that was read.
#[derive(Debug, Serialize)]
pub struct Read {
    pub file: String,
    pub project: Audience,
    pub instructions: usize,
}

/// Previews the import, and makes it if `consent` allows.
pub fn import(context: &Context, consent: &consent::Request<'_>) -> Result<Outcome<Details>> {
    let vault = context.vault()?;
    // The plan is derived twice. Sessions take long to read, and one may be going on meanwhile.
    let past = OnceCell::new();
    Ladder::new(context, &vault, LANE)?
        .climb(consent, |device| propose(&Brain::open_for_lane(context, device)?, &past))
}

fn propose(brain: &Brain<'_>, past: &OnceCell<Past>) -> Result<(Proposal, Details)> {
    let catalog = Catalog::load(brain.context, brain.vault.clone())?;
    let mut finder = Finder::for_brain(brain, brain.policy(&policy::SPEC)?);
    finder.read_all(&catalog, &finder.all_folders())?;
    let Comparison { changes, missing, kept_out } = finder.compare(brain)?;
    let Past { sessions, nominations } = brain::once(past, || {
        finder.project().map_or(Ok(Past::default()), |project| {
            past::find(brain, project, catalog.session_folders())
        })
    })?
    .clone();

    let Planned { plan: mut records, twins, warnings: unfit } = imported::plan(brain, &changes)?;
    nominations::plan(brain, &nominations, &mut records)?;
    let files = &finder.found.files;
    let details = Details {
        sources: files
            .iter()
            .map(|file| Read {
                file: file.name.clone(),
                project: file.audience.clone(),
                instructions: file.instructions.len(),
            })
            .collect(),
        missing: missing.into_iter().map(|rule| rule.id).collect(),
        rules: changes,
        twins,
        kept_out,
        sessions,
        nominations,
    };
    let outside = finder.project().is_none().then(|| "This folder is no project. Run `o2b import` in each repository, for its files and sessions.".to_owned());
    let proposal = Proposal {
        summary: details.summary(),
        target: finder.project().map_or("all projects", |project| &project.id).to_owned(),
        // The rules' files carry the time, so it is these that the user agrees to.
        inputs: vec![Some(sha256(json!([details.rules, details.nominations]).to_string()))],
        listing: details.listing(),
        notes: files
            .iter()
            .map(|file| details.note_on(file))
            .chain(details.other_notes())
            .chain(outside)
            .collect(),
        warnings: finder.found.warnings.iter().cloned().chain(unfit).unique().collect(),
        records,
        ..Proposal::default()
    };
    Ok((proposal, details))
}

impl Details {
    fn summary(&self) -> String {
        let new = self.rules.iter().filter(|change| matches!(change, Change::New(_))).count();
        let parts = [
            (new, "new rule"),
            (self.rules.len() - new, "changed line"),
            (self.nominations.len(), "nomination"),
        ];
        let parts = parts
            .into_iter()
            .filter(|(number, _)| *number > 0)
            .map(|(number, noun)| count(number, noun))
            .join(", ");
        if parts.is_empty() { "import your rules".to_owned() } else { format!("import {parts}") }
    }

    /// One row for each rule, pair of twins and nomination.
    fn listing(&self) -> Vec<String> {
        let rules = self.rules.iter().filter_map(|change| {
            let Source { places, words, .. } = &change.line().source;
            let sign = match change {
                Change::New(_) => '+',
                Change::Edited { .. } => '~',
                Change::Moved { .. } => return None,
            };
            Some(format!("{sign} {words}  ({})", places.first()?))
        });
        let twins = self.twins.iter().map(|Pair { later, earlier, .. }| {
            format!(
                "= {}  may be the same as  {}",
                line::brief(&later.principle, 70),
                line::brief(&earlier.principle, 70)
            )
        });
        rules
            .chain(twins)
            .chain(
                self.nominations.iter().map(|said| format!("? {}", line::brief(&said.text, 160))),
            )
            .collect()
    }

    fn note_on(&self, file: &File) -> String {
        let reach = match (file.audience.is_global(), file.scope.as_slice()) {
            _ if let Some(occasion) = &file.occasion => {
                format!("for \"{}\"", line::brief(occasion, 40))
            }
            (true, []) => "for all projects".to_owned(),
            (false, []) => "for this project".to_owned(),
            (_, globs) => format!("for {}", line::brief(&globs.join(", "), 40)),
        };
        let is_from_here =
            |change: &&Change| change.line().source.files().next() == Some(&file.name);
        let new = self
            .rules
            .iter()
            .filter(is_from_here)
            .filter(|change| !matches!(change, Change::Moved { .. }))
            .collect_vec();
        let on_trial = new.iter().filter(|change| change.line().is_memory).count();
        let trial = if on_trial > 0 { format!(", {on_trial} on trial") } else { String::new() };
        format!(
            "{}: {} {reach}, {} new{trial}",
            file.name,
            count(file.instructions.len(), "rule"),
            new.len()
        )
    }

    fn other_notes(&self) -> impl Iterator<Item = String> {
        let notes = [
            (self.sources.is_empty(), "No instruction file was found.".to_owned()),
            (
                !self.twins.is_empty(),
                format!(
                    "Alike, and kept apart until you judge them in `o2b review`: {}.",
                    count(self.twins.len(), "pair")
                ),
            ),
            (
                self.sessions > 0,
                format!(
                    "{}: {} for `o2b review`, kept on this device",
                    count(self.sessions, "past session"),
                    count(self.nominations.len(), "new nomination")
                ),
            ),
            (
                self.kept_out > 0,
                format!(
                    "Left out, as rejected, replaced or forgotten: {}.",
                    count(self.kept_out, "line")
                ),
            ),
            (
                !self.missing.is_empty(),
                format!(
                    "No longer in a file here, and in force until you say so in `o2b review`: {}.",
                    count(self.missing.len(), "rule")
                ),
            ),
        ];
        notes.into_iter().filter_map(|(applies, note)| applies.then_some(note))
    }
}
