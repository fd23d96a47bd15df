//! Bringing a vault's own files current. What is to do is read from the files each time, so an
//! interrupted run, a downgrade and a second device need nothing of their own. It only ever adds.

use serde::Serialize;

use super::{Brain, init, manual};
use crate::change::undo::Shelf;
use crate::change::{self, Plan, undo};
use crate::context::{Context, TextFile};
use crate::error::Result;
use crate::policy::MAX_FILE_BYTES;
use crate::text::document::{self, Edit};
use crate::text::{Flaw, Format};
use crate::vault::log::Kind;
use crate::vault::settings::SCHEMA_VERSION;
use crate::vault::{Damage, Vault, first_free, layout};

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

pub fn upgrade(context: &Context, apply: bool) -> Result<Response> {
    let vault = Brain::read(context)?.vault;
    let preview = derive(&vault)?.1;
    if apply {
        init::FOLDERS.iter().try_for_each(|folder| change::create_folder(&vault.path(folder)))?;
    }
    if !apply || preview.pending == 0 {
        return Ok(preview);
    }
    let brain = Brain::write(context)?;
    let (mut plan, response) = derive(&brain.vault)?;
    if plan.is_empty() {
        return Ok(response);
    }
    let taken = undo::ids(&brain.vault.dirs, Shelf::Runs)?;
    let run_id = first_free(&brain.now.format("upgrade-%Y-%m-%d-%H%M%S"), |id| {
        taken.iter().any(|kept| kept == id)
    });
    let event = brain.event(Kind::Upgrade, None, |event| {
        event.with("run_id", run_id.as_str()).with("files_updated", response.files.clone())
    });
    brain.vault.plan_events(&mut plan, &brain.device, &[event])?;
    brain.writer().commit_as(&run_id, plan)?;
    Ok(Response { run_id: Some(run_id), ..response })
}

fn derive(vault: &Vault) -> Result<(Plan, Response)> {
    let (mut plan, mut errors) = (Plan::default(), Vec::new());
    let mut revise = |name: &str, revision: &dyn Fn(&str) -> Result<String, Flaw>| -> Result<()> {
        let file = TextFile::read(&vault.path(name), MAX_FILE_BYTES)?;
        match file.and_then(|file| Ok((revision(&file.text)?, file))) {
            Ok((revised, file)) => plan.rewrite(&file, &revised),
            Err(flaw) => errors.push(Damage::of(name.to_owned(), &flaw)),
        }
        Ok(())
    };
    revise(layout::SETTINGS, &with_version)?;
    revise(layout::MANUAL, &manual::brought_current)?;
    for (name, text) in init::GIT_FILES.into_iter().filter(|(name, _)| !vault.path(name).exists()) {
        plan.write(vault.path(name), None, text.to_owned());
    }
    let files = Vec::from_iter(plan.steps().iter().map(|step| vault.dirs.relative(step.path())));
    let response = Response {
        pending: files.len(),
        files,
        errors,
        diff: plan.diff(&vault.dirs),
        run_id: None,
    };
    Ok((plan, response))
}

fn with_version(text: &str) -> Result<String, Flaw> {
    let key = "schema_version";
    if document::read(Format::Yaml, text)?.get(key).is_some() {
        return Ok(text.to_owned());
    }
    document::edit(Format::Yaml, text, &[key.to_owned()], Edit::Set(&SCHEMA_VERSION.into()))
}
