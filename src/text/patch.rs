//! The files that a patch in the `apply_patch` format touches, from headers such as
//! `*** Update File: src/a.rs`.
//!
//! [`paths`] reads a patch, and [`paths_in_command`] a shell line that holds one.

use std::path::PathBuf;

use itertools::Itertools;

/// Each path as it is written. A header counts however it is spaced, since some tool reads it so.
pub fn paths(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter_map(named_in).flatten().map(str::trim).filter(|path| !path.is_empty())
}

/// The paths in one header line. Only a move has a second.
fn named_in(line: &str) -> Option<[&str; 2]> {
    let (header, named) = line.trim_start().strip_prefix("***")?.split_once(':')?;
    match header.split_whitespace().collect_vec()[..] {
        ["Add" | "Update" | "Delete", "File"] | ["Move", "to"] => Some([named, ""]),
        ["Move", "File"] => named.split_once("->").map(Into::into),
        _ => None,
    }
}

/// The paths of a patch that a shell line gives to `apply_patch`, behind any `cd` that leads up to it.
pub fn paths_in_command(command: &str) -> Vec<String> {
    let lead = command.split_once("*** Begin Patch").map(|(lead, _)| lead);
    let Some(lead) =
        lead.filter(|lead| lead.contains("apply_patch") || lead.contains("applypatch"))
    else {
        return Vec::new();
    };
    let folders = lead.split(['&', ';', '\n']).filter_map(|part| part.trim().strip_prefix("cd "));
    let folder: PathBuf = folders.map(|folder| folder.trim().trim_matches(['"', '\''])).collect();
    paths(command).map(|path| folder.join(path).display().to_string()).collect()
}
