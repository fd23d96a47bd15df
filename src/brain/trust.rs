//! `o2b trust`: letting a repository's files count, and taking that back.
//!
//! Those files are a `.o2b-vault.json`, which chooses the vault, and the team's rules.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::team::{self, TeamRule};
use crate::change::state_file::{Content, StateFile};
use crate::change::{Plan, Writer};
use crate::env::trust::{Pointer, RuleFile, Trusted};
use crate::env::{Context, files};
use crate::error::{Code, Error, Result};

impl Content for Trusted {
    const HELP: &'static str =
        "it lists the files that you have trusted; remove it, and trust them again";
}

/// One file that has been trusted.
#[derive(Debug, Serialize)]
pub struct Entry {
    pub file: PathBuf,
    /// False if the file has gone or changed, and is trusted no longer.
    pub holds: bool,
    /// The vault that it names, if it is a pointer.
    pub vault: Option<PathBuf>,
    pub rules: Vec<TeamRule>,
}

/// Trusts, as they are now, the nearest pointer at or above `folder` and the rules of its repository.
pub fn trust(context: &Context, folder: &Path) -> Result<Vec<Entry>> {
    let folder = files::real(&context.resolve(folder));
    let pointer = Pointer::above(&folder).next();
    let rules = RuleFile::around(context, &folder);
    if pointer.is_none() && rules.is_empty() {
        let message = format!(
            "{} has no .o2b-vault.json and no {}, and so nothing to trust",
            context.display(&folder),
            RuleFile::FOLDER
        );
        return Err(Error::new(Code::NotFound, message));
    }
    let of_pointer =
        pointer.iter().map(|pointer| Ok((pointer.path.clone(), pointer.fingerprint(context)?)));
    let of_rules = rules.iter().map(|file| Ok((file.trusted_as.clone(), file.fingerprint())));
    let fingerprints = of_pointer.chain(of_rules).collect::<Result<Vec<_>>>()?;
    change(context, |trusted| trusted.files.extend(fingerprints))?;
    context.read_once.forget();
    Ok(pointer
        .iter()
        .map(|pointer| of_pointer_file(context, pointer))
        .chain(rules.iter().map(|file| of_rule_file(context, file)))
        .collect())
}

/// Ends the trust in the files of the nearest folder at or above `folder` that has any. They need not
/// exist any more. Returns those files.
pub fn remove(context: &Context, folder: &Path) -> Result<Vec<PathBuf>> {
    let folder = files::real(&context.resolve(folder));
    let main = context.repository_at(&folder).map(|repository| repository.root);
    let removed = change(context, |trusted| {
        let owners = trusted.files.keys().map(|file| owner(file));
        let nearest = owners
            .filter(|owner| folder.starts_with(owner) || Some(*owner) == main.as_deref())
            .max_by_key(|owner| owner.components().count());
        let nearest = nearest.map(Path::to_owned);
        let removed =
            trusted.files.extract_if(.., |file, _| Some(owner(file)) == nearest.as_deref());
        removed.map(|(file, _)| file).collect::<Vec<_>>()
    })?;
    if removed.is_empty() {
        let error = Error::new(
            Code::NotFound,
            format!("nothing is trusted in {}", context.display(&folder)),
        );
        return Err(error.help("`o2b trust --list` shows what is"));
    }
    Ok(removed)
}

/// Every file that has been trusted, in path order.
pub fn list(context: &Context) -> Result<Vec<Entry>> {
    let trusted = StateFile::<Trusted>::read(Trusted::path(context))?.content;
    let entries = trusted.files.into_keys().map(|path| {
        if owner(&path) == path.parent().unwrap_or(&path) {
            of_pointer_file(context, &Pointer { path })
        } else {
            of_rule_file(context, &RuleFile::read(path.clone(), path))
        }
    });
    Ok(entries.collect())
}

/// The folder that a trusted file speaks for.
fn owner(file: &Path) -> &Path {
    let folder = file.parent().unwrap_or(file);
    if folder.ends_with(RuleFile::FOLDER) {
        folder.ancestors().nth(2).unwrap_or(folder)
    } else {
        folder
    }
}

fn of_pointer_file(context: &Context, pointer: &Pointer) -> Entry {
    let vault = pointer.vault(context).ok().filter(|_| pointer.is_trusted(context));
    Entry {
        file: pointer.path.clone(),
        holds: vault.is_some(),
        vault: vault.map(|vault| files::real(&vault)),
        rules: Vec::new(),
    }
}

fn of_rule_file(context: &Context, file: &RuleFile) -> Entry {
    let holds = file.is_trusted(context);
    let rules = team::rules_in(file).into_iter().map(|(_, rule)| rule).filter(|_| holds);
    Entry { file: file.path.clone(), holds, vault: None, rules: rules.collect() }
}

fn change<T>(context: &Context, edit: impl FnOnce(&mut Trusted) -> T) -> Result<T> {
    let writer = Writer::for_machine(context)?;
    let mut trusted = StateFile::read(Trusted::path(context))?;
    let outcome = edit(&mut trusted.content);
    let mut plan = Plan::default();
    trusted.plan(&mut plan);
    writer.commit(plan).map(|()| outcome)
}
