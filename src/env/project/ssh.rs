//! The real name of a host alias, by `~/.ssh/config`.
//!
//! Only `Host`, `HostName` and `Include` are read. The crates for this file refuse all of it over one
//! value that they do not know, such as `ConnectTimeout 10s`.

use std::path::Path;

use crate::env::files;
use crate::policy::MAX_FILE_BYTES;
use crate::text::pattern::path::matches_name;

const MAX_INCLUDE_DEPTH: usize = 4;

/// The first `HostName` that applies to `alias`.
pub fn host_name(home: &Path, alias: &str) -> Option<String> {
    in_file(home, &home.join(".ssh/config"), &alias.to_lowercase(), 0)
}

fn in_file(home: &Path, path: &Path, alias: &str, depth: usize) -> Option<String> {
    let mut applies = true;
    files::read_lossy(path, MAX_FILE_BYTES).lines().find_map(|row| {
        let words = row
            .split(|c: char| c.is_whitespace() || "=\"".contains(c))
            .filter(|word| !word.is_empty());
        let words: Vec<_> = words.take_while(|word| !word.starts_with('#')).collect();
        let (key, values) = words.split_first()?;
        match (key.to_lowercase().as_str(), values) {
            ("host", patterns) => applies = admits(patterns.iter().copied(), alias),
            ("match", [criterion, patterns]) if ["host", "originalhost"].contains(criterion) => {
                applies = admits(patterns.split(','), alias);
            }
            ("match", criteria) => applies = criteria == ["all"],
            ("hostname", [name, ..]) if applies => return Some(name.replace("%h", alias)),
            ("include", globs) if applies && depth < MAX_INCLUDE_DEPTH => {
                return globs.iter().find_map(|glob| in_included(home, glob, alias, depth + 1));
            }
            _ => {}
        }
        None
    })
}

fn in_included(home: &Path, glob: &str, alias: &str, depth: usize) -> Option<String> {
    let path = glob
        .strip_prefix("~/")
        .map_or_else(|| home.join(".ssh").join(glob), |inside| home.join(inside));
    let name = path.file_name()?.to_str()?;
    let is_named = |file: &Path| {
        file.is_file()
            && file.file_name().is_some_and(|own| matches_name(name, &own.to_string_lossy()))
    };
    let mut included: Vec<_> =
        files::children(path.parent()?).filter(|file| is_named(file)).collect();
    included.sort();
    included.iter().find_map(|file| in_file(home, file, alias, depth))
}

/// Whether one of the patterns matches, and none that starts with `!`.
fn admits<'p>(patterns: impl Iterator<Item = &'p str>, alias: &str) -> bool {
    let matching: Vec<_> = patterns
        .filter(|pattern| matches_name(&pattern.trim_start_matches('!').to_lowercase(), alias))
        .collect();
    !matching.is_empty() && matching.iter().all(|pattern| !pattern.starts_with('!'))
}
