//! `policy lint`: every problem in a set of policy files, found by the loader that production uses.
//!
//! This file also finds the files for the other commands. [`gather`] takes the named files alone,
//! or else the layers in force. [`propose`] imagines the named files added to those layers.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use serde::Serialize;

use super::{Entry, REGISTRY};
use crate::brain::settings::Settings;
use crate::brain::team::TeamRule;
use crate::env::overrides::{self, Candidate, Overrides, VAULT_POLICIES, VAULT_SETTINGS};
use crate::env::trust::RuleFile;
use crate::env::{Context, VaultDirs};
use crate::error::{Code, Error, Result};
use crate::guard;
use crate::policy::Row;
use crate::policy::{self, Layer, Problem, ProblemCode, Role, Scrutiny, Source};
use crate::text::Slashed;

/// The problems of all policies, sorted by layer, file and place.
#[derive(Debug, Serialize)]
pub struct Report {
    /// The files checked, besides the built-in ones.
    pub files: Vec<String>,
    pub errors: usize,
    pub warnings: usize,
    pub problems: Vec<Problem>,
}

/// Checks the files at `paths`, laid over the built-in ones. With no paths, checks the layers in
/// force.
pub fn lint(context: &Context, paths: &[PathBuf]) -> Result<Report> {
    if let (true, Ok(dirs)) = (paths.is_empty(), context.vault()) {
        Settings::refuse_misnamed(&dirs)?;
    }
    Ok(check(&gather(context, paths)?))
}

/// Loads every policy under full scrutiny. A file that belongs to no policy is a problem too.
pub fn check(overrides: &Overrides) -> Report {
    let mut problems = overrides.strays();
    for Entry { spec, .. } in &REGISTRY {
        problems.extend(
            policy::load(spec, &overrides.sources_for(spec), Scrutiny::Everything).problems,
        );
    }
    problems.extend(overrides.sources.iter().filter_map(unusable_settings));
    problems.extend(overrides.sources.iter().filter_map(beyond_checks));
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

/// `_brain.yaml` also has keys that set no param, and a flaw in one stops commands just the same.
fn unusable_settings(source: &Arc<Source>) -> Option<Problem> {
    let is_settings = source.role == Role::Settings && source.content().is_ok();
    let flaw = is_settings.then(|| Settings::parse(&source.text).err())??;
    Some(Problem::unreadable(source, &flaw))
}

/// The vault, if one is set up. Policies can be checked without one.
pub(super) fn vault_if_any(context: &Context) -> Result<Option<VaultDirs>> {
    context.named_vault()?.map(|_| context.vault()).transpose()
}

/// The rules of the repository around the working folder, trusted or not. Fails if a file has an error.
pub fn team_rules(context: &Context) -> Result<Vec<(String, TeamRule)>> {
    let overrides = Overrides::new(context, team_files(context));
    let beyond = overrides.sources.iter().filter_map(beyond_checks).collect_vec();
    if !beyond.is_empty() {
        return Err(beyond.into());
    }
    Ok(overrides.load(&guard::policy::SPEC)?.rows())
}

fn team_files(context: &Context) -> Vec<Arc<Source>> {
    let files = RuleFile::around(context, &context.cwd).into_iter().map(|file| {
        let name = Path::new(RuleFile::FOLDER).join(file.path.file_name().unwrap_or_default());
        read_given(context, file.path, &name, 0)
    });
    files.flatten().collect()
}

/// Of a repository's file only the checks are read, so anything else in one would silently do nothing.
fn beyond_checks(source: &Arc<Source>) -> Option<Problem> {
    let is_teams =
        Path::new(&source.name).parent().is_some_and(|folder| folder.ends_with(RuleFile::FOLDER));
    let content = source.content().ok().filter(|_| is_teams)?;
    let has_other_table = content["tables"]
        .as_object()
        .is_some_and(|tables| tables.keys().any(|name| name != TeamRule::TABLE));
    let others = [
        ("policy", content["policy"] != guard::policy::SPEC.name),
        ("params", !content["params"].is_null()),
        ("rules", !content["rules"].is_null()),
        ("tables", has_other_table),
    ];
    let (key, _) = others.into_iter().find(|(_, is_there)| *is_there)?;
    let place = source.root().join(key);
    let message = "a repository may set only `tables.checks` of the `guard` policy";
    Some(
        Problem::new(
            ProblemCode::WrongLayer,
            &place,
            message,
            "put the rest among the machine's own policies",
        )
        .spanning(place.key_span()),
    )
}

/// The files at `paths`, or with no paths the layers in force and the repository's rules.
pub fn gather(context: &Context, paths: &[PathBuf]) -> Result<Overrides> {
    if paths.is_empty() {
        let mut overrides = context.overrides(vault_if_any(context)?.as_ref());
        overrides.sources.extend(team_files(context));
        return Ok(overrides);
    }
    Ok(Overrides::new(
        context,
        given(context, paths)?.into_iter().map(|file| file.source).collect(),
    ))
}

/// A policy file that was named on the command line, or lies in a folder that was.
struct Given {
    path: PathBuf,
    /// Its name within what was named, which it would keep if that were copied into a layer.
    relative: PathBuf,
    source: Arc<Source>,
}

/// Reads the policy files at `paths`. Each path is a layer over the ones before it.
fn given(context: &Context, paths: &[PathBuf]) -> Result<Vec<Given>> {
    let mut all: Vec<Given> = Vec::new();
    for (index, typed) in paths.iter().enumerate() {
        let named = context.resolve(typed);
        let files = if named.is_dir() {
            [overrides::files_in(&named), overrides::files_in(&named.join(RuleFile::FOLDER))]
                .concat()
        } else {
            overrides::format_of(&named).map(|_| named.clone()).into_iter().collect_vec()
        };
        let mut found = Vec::new();
        for path in files {
            let inside = path.strip_prefix(&named).ok().filter(|_| named.is_dir());
            let name = inside.map_or(typed.clone(), |inside| typed.join(inside));
            let relative =
                inside.map_or_else(|| named.file_name().unwrap_or_default().into(), Path::to_owned);
            let source = read_given(context, path.clone(), &name, index).filter(|source| {
                source.role == Role::Settings || overrides::looks_like_policy(source)
            });
            found.extend(source.map(|source| Given { path, relative, source }));
        }
        if found.is_empty() {
            let error = Error::new(
                Code::NoPolicyFiles,
                format!("no policy file found at {}", typed.display()),
            );
            return Err(
                error.help("a policy file ends in .toml, .yaml or .yml, and has a `policy` key")
            );
        }
        found.retain(|file| all.iter().all(|known| known.path != file.path));
        found.sort_by_key(|file| file.source.role);
        all.extend(found);
    }
    Ok(all)
}

/// A file that lies in a vault is held to the vault's limits wherever it is checked from.
fn read_given(context: &Context, path: PathBuf, name: &Path, index: usize) -> Option<Arc<Source>> {
    let role = if Path::new(VAULT_SETTINGS).file_name() == path.file_name() {
        Role::Settings
    } else {
        Role::Policy
    };
    let is_in_vault =
        role == Role::Settings || path.ancestors().any(|folder| folder.ends_with(VAULT_POLICIES));
    let layer = if is_in_vault { Layer::Vault } else { Layer::Given(index) };
    let name = name.strip_prefix(".").unwrap_or(name).slashed();
    Candidate { path, name, layer, role }.read(context)
}

/// The layers in force, before and after some files are put in force.
#[derive(Debug)]
pub(super) struct Proposal {
    pub before: Overrides,
    pub after: Overrides,
    /// Where each file was taken to go.
    pub placements: Vec<String>,
}

/// Imagines the files at `paths` copied into `layer`, or else where `policy init` would put them.
///
/// A file that is in force already stays where it is, and is left out of `before`: someone who
/// edits in place wants to know what the file does. A broken file that is replaced is left out too,
/// or `before` would not load.
pub(super) fn propose(
    context: &Context,
    paths: &[PathBuf],
    layer: Option<Layer>,
) -> Result<Proposal> {
    let vault = vault_if_any(context)?;
    let mut before = BTreeMap::new();
    for file in context.override_files(vault.as_ref()) {
        before.extend(
            file.clone().read(context).map(|source| ((file.layer, file.role, file.path), source)),
        );
    }
    let mut after = before.clone();
    let mut placements = Vec::new();
    for Given { path, relative, source } in given(context, paths)? {
        let real = path.canonicalize().ok();
        if let Some(slot) = after.keys().find(|(.., known)| known.canonicalize().ok() == real) {
            placements.push(format!(
                "{} is in force, and is compared with going without it",
                source.name
            ));
            before.remove(slot);
            continue;
        }
        let lowest = source.declared_policy().map_or(Layer::Vault, overrides::lowest_layer);
        let layer = layer.unwrap_or(if vault.is_some() { lowest } else { Layer::Machine });
        let slot = match (&vault, source.role) {
            (Some(vault), Role::Settings) => {
                (Layer::Vault, Role::Settings, vault.root.join(VAULT_SETTINGS))
            }
            (_, role) => (layer, role, context.policy_folder(layer, vault.as_ref()).join(relative)),
        };
        let replaced = after.insert(slot.clone(), source.in_layer(slot.0));
        let how = if replaced.is_some() { "in place of" } else { "as" };
        placements.push(format!("{} {how} {}", source.name, context.display(&slot.2)));
        let is_broken = |old: &Arc<Source>| {
            check(&Overrides::new(context, before.values().cloned().collect()))
                .problems
                .iter()
                .any(|problem| problem.is_error() && problem.file.name == old.name)
        };
        if replaced.as_ref().is_some_and(is_broken) {
            before.remove(&slot);
        }
    }
    let [before, after] = [before, after]
        .map(|files| Overrides::new(context, files.into_values().collect()).with_settings(context));
    Ok(Proposal { before, after, placements })
}
