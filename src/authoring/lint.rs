//! Every problem in a set of policy files, found by the loader that production uses.

use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;

use super::{Entry, REGISTRY, inputs};
use crate::context::Context;
use crate::context::policies::Overrides;
use crate::error::Result;
use crate::policy::{self, Problem, Role, Scrutiny, Source};
use crate::vault::Vault;
use crate::vault::settings::Settings;

#[derive(Debug, Serialize)]
pub struct Report {
    /// The files checked, besides the built-in ones.
    pub files: Vec<String>,
    pub errors: usize,
    pub warnings: usize,
    pub problems: Vec<Problem>,
}

/// Checks the files at `paths` laid over the built-in ones, or without any the layers in force.
pub fn lint(context: &Context, paths: &[PathBuf]) -> Result<Report> {
    if let (true, Ok(dirs)) = (paths.is_empty(), context.vault()) {
        Vault::at(dirs).refuse_misnamed_settings()?;
    }
    Ok(check(&inputs::gather(context, paths)?))
}

pub fn check(overrides: &Overrides) -> Report {
    let mut problems = overrides.strays();
    for Entry { spec, .. } in &REGISTRY {
        problems.extend(policy::load(spec, &overrides.of(spec), Scrutiny::Everything).problems);
    }
    problems.extend(overrides.sources.iter().filter_map(unusable_settings));
    // A settings file feeds every policy, so each of them reports what is wrong with it.
    problems.sort_by_key(Problem::order);
    problems.dedup_by(|a, b| {
        (&a.file.name, &a.span, &a.message) == (&b.file.name, &b.span, &b.message)
    });
    let errors = problems.iter().filter(|problem| problem.is_error()).count();
    Report {
        files: overrides.sources.iter().map(|source| source.name.clone()).collect(),
        errors,
        warnings: problems.len() - errors,
        problems,
    }
}

/// `_brain.yaml` also has keys that set no param, and a fault in those stops commands just the same.
fn unusable_settings(source: &Arc<Source>) -> Option<Problem> {
    let is_settings = source.role == Role::Settings && source.content().is_ok();
    let flaw = is_settings.then(|| Settings::parse(&source.text).err())??;
    Some(Problem::unreadable(source, &flaw))
}
