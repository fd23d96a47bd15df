//! The files that a patch in the `apply_patch` format touches.

const HEADERS: [&str; 4] =
    ["*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"];

/// Each path as it is written. An indented header counts, since the tool reads it as one.
pub fn paths(text: &str) -> impl Iterator<Item = &str> {
    let named = text.lines().filter_map(|line| {
        HEADERS.iter().find_map(|header| line.trim_start().strip_prefix(header))
    });
    named.map(str::trim).filter(|path| !path.is_empty())
}
