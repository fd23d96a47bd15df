//! Bringing a vault's own files up to this release: its settings, its manual and its git files.
//!
//! [`upgrade`] reads what is to do from the files each time, so an interrupted run, a downgrade and
//! a second device need no handling of their own. It only ever adds. The manual is a managed block
//! in `_BRAIN.md`, and the rest of that file is the user's.

use serde::Serialize;

use super::log::Kind;
use super::settings::SCHEMA_VERSION;
use super::{Audience, Brain, Damage, first_free, init, layout};
use crate::change::undo::{self, Shelf};
use crate::change::{self, Plan};
use crate::env::{TextFile, VaultDirs};
use crate::error::Result;
use crate::policy::MAX_FILE_BYTES;
use crate::text::block::{self, Markers};
use crate::text::document::{self, Edit};
use crate::text::{Flaw, Format};

const MARKERS: Markers =
    Markers { begin: "<!-- >>> o2b manual >>> -->", end: "<!-- <<< o2b manual <<< -->" };
const MANUAL: &str = include_str!("manual.md");
/// Raise it with each change to the manual. Devices with two releases then agree on the newer.
const EDITION: u32 = 2;

/// What an upgrade would change, or has changed.
#[derive(Debug, Default, Serialize)]
pub struct Response {
    /// How many files are, or were, behind.
    pub pending: usize,
    pub files: Vec<String>,
    /// The files that were left alone because they do not read.
    pub errors: Vec<Damage>,
    pub diff: String,
    /// What `brain rollback` takes, once it is written.
    pub run_id: Option<String>,
}

/// Previews the upgrade. With `apply`, commits it as a run that can be rolled back.
pub fn upgrade(brain: &mut Brain<'_>, apply: bool) -> Result<Response> {
    let vault = &brain.vault;
    let preview = plan_upgrade(vault)?.1;
    if apply {
        init::FOLDERS.iter().try_for_each(|folder| change::create_folder(&vault.path(folder)))?;
    }
    if !apply || preview.pending == 0 {
        return Ok(preview);
    }
    let brain = brain.lock()?;
    let (mut plan, response) = plan_upgrade(&brain.vault)?;
    if plan.is_empty() {
        return Ok(response);
    }
    let taken = undo::ids(&brain.vault, Shelf::Runs)?;
    let run_id = first_free(&brain.now.format("upgrade-%Y-%m-%d-%H%M%S"), |id| {
        taken.iter().any(|kept| kept == id)
    });
    let event = brain.event(Kind::Upgrade, &Audience::Everyone, |event| {
        event.with("run_id", run_id.as_str()).with("files_updated", response.files.clone())
    });
    brain.plan_events(&mut plan, &[event])?;
    brain.writer().commit_as(&run_id, plan)?;
    Ok(Response { run_id: Some(run_id), ..response })
}

fn plan_upgrade(vault: &VaultDirs) -> Result<(Plan, Response)> {
    let mut plan = Plan::default();
    let mut errors = Vec::new();
    let mut revise = |name: &str, revision: &dyn Fn(&str) -> Result<String, Flaw>| -> Result<()> {
        let file = TextFile::read(&vault.path(name), MAX_FILE_BYTES)?;
        match file.and_then(|file| Ok((revision(&file.text)?, file))) {
            Ok((revised, file)) => plan.rewrite(&file, &revised),
            Err(flaw) => errors.push(Damage::from_flaw(name.to_owned(), &flaw)),
        }
        Ok(())
    };
    revise(layout::SETTINGS, &with_version)?;
    revise(layout::MANUAL, &with_current_manual)?;
    for (name, text) in init::GIT_FILES.into_iter().filter(|(name, _)| !vault.path(name).exists()) {
        plan.write(vault.path(name), None, text.to_owned());
    }
    let files: Vec<_> = plan.steps().iter().map(|step| vault.relative(step.path())).collect();
    let response =
        Response { pending: files.len(), files, errors, diff: plan.diff(vault), run_id: None };
    Ok((plan, response))
}

/// The settings with a `schema_version`, if they have none.
fn with_version(text: &str) -> Result<String, Flaw> {
    let key = "schema_version";
    if document::read(Format::Yaml, text)?.get(key).is_some() {
        return Ok(text.to_owned());
    }
    document::edit(Format::Yaml, text, &[key.to_owned()], Edit::Set(&SCHEMA_VERSION.into()))
}

/// The `_BRAIN.md` of a new vault.
pub(super) fn fresh_manual() -> String {
    format!("{}\n{}{}\n", MARKERS.begin, manual_block(), MARKERS.end)
}

/// `text` with this edition of the manual. A later edition stays, and so does a block that was
/// edited.
fn with_current_manual(text: &str) -> Result<String, Flaw> {
    let is_stale = MARKERS.find(text)?.is_none_or(|found| {
        let (header, words) = found.body.split_once('\n').unwrap_or_default();
        let edition =
            header.split_whitespace().nth(2).and_then(|number| number.parse::<u32>().ok());
        edition.is_some_and(|edition| edition < EDITION) && header.contains(&block::hash(words))
    });
    if is_stale { MARKERS.set(text, &manual_block()) } else { Ok(text.to_owned()) }
}

fn manual_block() -> String {
    format!("<!-- edition {EDITION} {} -->\n\n{MANUAL}", block::hash(MANUAL))
}
