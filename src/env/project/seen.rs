//! The ids that each working tree on this machine has had.
//!
//! A repository keeps no trace of its former remote, and a deleted worktree none at all. So o2b notes
//! the id whenever it records something or starts a session there: one file for each tree, with one
//! id in each line. They are an aid, and failing to write one stops nothing.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use super::Project;
use crate::env::{Context, files};
use crate::text::sha256;

/// Notes the present id of `project`.
pub fn note(context: &Context, project: &Project) {
    let Some(tree) = &project.tree else { return };
    let path = path(context, tree);
    let row = format!("{} {}\n", birth(tree), project.id);
    if !fs::read_to_string(&path).is_ok_and(|rows| rows.ends_with(&row)) {
        let _ = files::append_private(&path, &row);
    }
}

/// The ids that the working tree of `project` has had under other remotes, the latest first.
pub fn other_ids(context: &Context, project: &Project) -> Vec<String> {
    let Some(tree) = &project.tree else { return Vec::new() };
    let rows = fs::read_to_string(path(context, tree)).unwrap_or_default();
    let own = format!("{} ", birth(tree));
    let ids = rows.lines().rev().filter_map(|row| row.strip_prefix(&own));
    ids.filter(|id| !project.is(id)).map(str::to_owned).collect()
}

/// The last id of the deleted working tree that held `folder`.
pub(super) fn last_id(context: &Context, folder: &Path) -> Option<String> {
    let mut deleted = folder.ancestors().take_while(|folder| !folder.exists());
    let rows = deleted.find_map(|tree| fs::read_to_string(path(context, tree)).ok())?;
    Some(rows.lines().last()?.split_once(' ')?.1.to_owned())
}

fn path(context: &Context, tree: &Path) -> PathBuf {
    context.dirs.state.join("projects").join(&sha256(tree.as_os_str().as_encoded_bytes())[..16])
}

/// When the folder was made, which tells it from another clone in the same place.
fn birth(tree: &Path) -> u128 {
    let made = tree.metadata().and_then(|metadata| metadata.created()).unwrap_or(UNIX_EPOCH);
    made.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis()
}
