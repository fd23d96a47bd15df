//! The rules that a host has from its own files, and so need not be sent.
//!
//! [`by`] runs at the start of every session. It answers from a memo, as long as none of the files that
//! the host would read has changed, come or gone.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::places::Finder;
use super::policy;
use crate::env::memo::{Memo, Stamp};
use crate::env::{Context, VaultDirs, files};
use crate::error::Result;
use crate::hosts::Catalog;
use crate::learning::session::{Held, HeldLine};

/// What the memo keeps: the answer, and all that it was derived from.
#[derive(Default, Serialize, Deserialize)]
struct Entry {
    held: Held,
    watched: Vec<PathBuf>,
    stamp: Option<i64>,
    /// The environment variables that say where the host's files are, with their values.
    variables: Vec<(String, Option<String>)>,
}

/// What `host` reads when it works in `folder`. In doubt that is nothing, since a rule is better sent
/// twice than not at all.
pub fn by(context: &Context, vault: &VaultDirs, host: &str, folder: &Path) -> Held {
    let overrides = context.overrides(None);
    let memo = Memo::open(
        context,
        &vault.cache.join("held"),
        (host, folder),
        Stamp::from_value(&overrides.sources),
    );
    let is_current = |entry: &Entry| {
        entry.variables.iter().all(|(name, value)| context.env(name) == value.as_deref())
            && entry
                .watched
                .iter()
                .map(|path| Stamp::from_path(path))
                .collect::<Stamp>()
                .matches(entry.stamp)
    };
    let entry = memo.get().filter(is_current).unwrap_or_else(|| {
        let entry = read(context, vault, host, folder).unwrap_or_default();
        memo.put(&entry);
        entry
    });
    entry.held
}

fn read(context: &Context, vault: &VaultDirs, host: &str, folder: &Path) -> Result<Entry> {
    let catalog = Catalog::in_any_case(context, vault.clone());
    let Ok(host) = catalog.find(host) else {
        return Ok(Entry { stamp: Stamp::default().settled(), ..Entry::default() });
    };
    let mut finder = Finder::new(context, context.machine_policy(&policy::SPEC), folder);
    let real = files::real(folder);
    let below_top =
        real.ancestors().take_while(|above| finder.tree().is_some_and(|tree| *above != tree));
    let folders = below_top.map(Path::to_owned).collect_vec();
    finder.read_as(&catalog, host, &folders)?;

    let found = finder.found;
    let lines = found.files.into_iter().filter(|file| !file.is_on_demand).flat_map(|file| {
        let scope = file.scope;
        let words = file.instructions.into_iter().map(|line| line.words).chain(file.lessons);
        words.map(move |words| HeldLine { words, scope: scope.clone() })
    });
    let variables =
        host.row.environment().map(|name| (name.to_owned(), context.env(name).map(str::to_owned)));
    Ok(Entry {
        held: Held(lines.collect()),
        watched: found.watched,
        stamp: found.stamp.settled(),
        variables: variables.collect(),
    })
}
