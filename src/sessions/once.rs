//! What hooks have done in each live session, so that they do not do it twice.
//!
//! Each session has one small file in the cache, which holds a [`Done`]. If that file cannot be
//! used, a hook speaks twice rather than not at all.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, OpenOptions};
use std::io::{self, Read, Seek, Write};
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::env::{Context, files};
use crate::error::Result;
use crate::learning::session::Told;
use crate::text::sha256;

/// A host calls each registration of a hook within this many seconds of the others.
const TWIN_SECONDS: i64 = 30;
/// How long a session's file is kept after its last use.
const KEPT: Duration = Duration::from_secs(14 * 24 * 60 * 60);

/// The contents of one session's file.
#[derive(Debug, Default, Serialize, Deserialize)]
struct Done {
    /// A hash of each thing that has happened once.
    #[serde(default)]
    happened: BTreeSet<String>,
    /// The same for the rules that were shown as their files were touched.
    #[serde(default)]
    shown: BTreeSet<String>,
    /// The rules that its start was sent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    told: Option<Told>,
    /// For each recent occasion, the registration that answered it and when.
    answered: BTreeMap<String, (String, i64)>,
}

/// Whether `what` happens in this session for the first time. `None` if that cannot be noted.
pub fn first_time(context: &Context, session: &str, what: &str) -> Option<bool> {
    update(context, session, |done| done.happened.insert(sha256(what)[..16].to_owned())).ok()
}

/// Whether this session has yet to be shown `words`. Only the first call returns true.
pub fn first_sight(context: &Context, session: &str, words: &str) -> bool {
    update(context, session, |done| done.shown.insert(sha256(words)[..16].to_owned()))
        .unwrap_or(true)
}

/// Has the session shown those words again, since a compaction may have dropped them.
pub fn forget_sights(context: &Context, session: &str) {
    let _ = update(context, session, |done| done.shown.clear());
}

/// Notes what the session now holds of its rules, or with `None` that it may have lost them. Returns what it held before.
pub fn swap_told(context: &Context, session: &str, told: Option<Told>) -> Option<Told> {
    update(context, session, |done| std::mem::replace(&mut done.told, told)).ok()?
}

/// Whether `registration` should answer this `occasion`. With both a plugin and an install, a host
/// calls each hook twice, and the registration that gets here first answers.
pub fn first_of_twins(
    context: &Context,
    session: &str,
    occasion: &str,
    registration: &str,
) -> bool {
    let now = context.now().unix();
    let claim = |done: &mut Done| {
        done.answered.retain(|_, (_, at)| (now - *at).abs() < TWIN_SECONDS);
        let (first, at) =
            done.answered.entry(sha256(occasion)).or_insert_with(|| (sha256(registration), now));
        *at = now;
        *first == sha256(registration)
    };
    update(context, session, claim).unwrap_or(true)
}

/// Deletes the files of sessions that have been idle for two weeks.
pub fn forget_old(context: &Context) -> Result<()> {
    let paths =
        files::list(&folder(context))?.files.into_iter().map(|name| folder(context).join(name));
    let is_old = |path: &PathBuf| {
        let modified = path.metadata().and_then(|file| file.modified());
        modified.is_ok_and(|at| at.elapsed().is_ok_and(|age| age > KEPT))
    };
    // Another vault's upkeep may have got there first.
    paths.filter(is_old).for_each(|path| drop(fs::remove_file(path)));
    Ok(())
}

fn folder(context: &Context) -> PathBuf {
    context.dirs.cache.join("sessions")
}

/// Changes the session's file under a lock, since twin hooks may run at once. Returns what `change`
/// does.
fn update<T>(
    context: &Context,
    session: &str,
    change: impl FnOnce(&mut Done) -> T,
) -> io::Result<T> {
    files::create_private_folder(&folder(context))?;
    let path = folder(context).join(&sha256(session)[..32]);
    let mut file =
        OpenOptions::new().read(true).write(true).create(true).truncate(false).open(path)?;
    file.lock()?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    let mut done = serde_json::from_slice(&bytes).unwrap_or_default();
    let answer = change(&mut done);
    let bytes = serde_json::to_vec(&done)?;
    file.rewind()?;
    file.write_all(&bytes)?;
    file.set_len(bytes.len() as u64)?;
    Ok(answer)
}
