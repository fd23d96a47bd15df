//! The files that a patch in the `apply_patch` format touches.

use std::path::PathBuf;

const HEADERS: [&str; 4] =
    ["*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"];

/// Each path as it is written. An indented header counts, since the tool reads it as one.
pub fn paths(text: &str) -> impl Iterator<Item = &str> {
    let named = text.lines().filter_map(|line| {
        HEADERS.iter().find_map(|header| line.trim_start().strip_prefix(header))
    });
    named.map(str::trim).filter(|path| !path.is_empty())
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
    let folder = PathBuf::from_iter(folders.map(|folder| folder.trim().trim_matches(['"', '\''])));
    paths(command).map(|path| folder.join(path).display().to_string()).collect()
}
