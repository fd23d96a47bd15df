//! `o2b trust`: letting a repository's `.o2b-vault.json` choose the vault, and taking that back.

use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::change::state_file::{Content, StateFile};
use crate::change::{Plan, Writer};
use crate::env::trust::{Pointer, Trusted};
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
    /// The vault that it names. `None` if the file has gone or changed, and is trusted no longer.
    pub vault: Option<PathBuf>,
}

/// Trusts the nearest pointer at or above `folder`, as it is now.
pub fn trust(context: &Context, folder: &Path) -> Result<Entry> {
    let folder = files::real(&context.resolve(folder));
    let pointer = Pointer::above(&folder).next().ok_or_else(|| {
        Error::new(
            Code::NotFound,
            format!("{} has no .o2b-vault.json, and so nothing to trust", context.display(&folder)),
        )
    })?;
    let fingerprint = pointer.fingerprint(context)?;
    change(context, |trusted| trusted.files.insert(pointer.path.clone(), fingerprint))?;
    Ok(entry(context, pointer.path))
}

/// Ends the trust in the nearest trusted file at or above `folder`, which need not exist any more.
/// Returns that file.
pub fn remove(context: &Context, folder: &Path) -> Result<PathBuf> {
    let folder = files::real(&context.resolve(folder));
    let removed = change(context, |trusted| {
        let above = trusted.files.keys().filter(|file| {
            **file == folder || file.parent().is_some_and(|own| folder.starts_with(own))
        });
        let nearest = above.max_by_key(|file| file.components().count())?.clone();
        trusted.files.remove(&nearest).map(|_| nearest)
    })?;
    removed.ok_or_else(|| {
        Error::new(Code::NotFound, format!("nothing is trusted in {}", context.display(&folder)))
            .help("`o2b trust --list` shows what is")
    })
}

/// Every file that has been trusted, in path order.
pub fn list(context: &Context) -> Result<Vec<Entry>> {
    let trusted = StateFile::<Trusted>::read(Trusted::path(context))?.content;
    Ok(trusted.files.into_keys().map(|file| entry(context, file)).collect())
}

fn entry(context: &Context, file: PathBuf) -> Entry {
    let pointer = Pointer { path: file };
    let vault = pointer.vault(context).ok().filter(|_| pointer.is_trusted(context));
    Entry { file: pointer.path, vault: vault.map(|vault| files::real(&vault)) }
}

fn change<T>(context: &Context, edit: impl FnOnce(&mut Trusted) -> T) -> Result<T> {
    let writer = Writer::for_machine(context)?;
    let mut trusted = StateFile::read(Trusted::path(context))?;
    let outcome = edit(&mut trusted.content);
    let mut plan = Plan::default();
    trusted.plan(&mut plan);
    writer.commit(plan).map(|()| outcome)
}
