//! What a patch changes: in the `apply_patch` format, with headers such as `*** Update File: src/a.rs`,
//! or as a unified diff.

use itertools::Itertools;

/// One file of a patch.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Change {
    /// As it is written, but without git's `a/` or `b/`.
    pub path: String,
    /// The lines that it adds, each with its number. Only a unified diff tells that.
    pub added: Vec<(usize, String)>,
    pub removed: Vec<String>,
}

impl Change {
    fn new(path: &str) -> Self {
        Self { path: path.to_owned(), ..Self::default() }
    }

    /// The lines that it adds, but for those that it only moves.
    pub fn new_rows(&self) -> impl Iterator<Item = &(usize, String)> {
        let mut is_new = novelty(self.removed.iter().map(String::as_str));
        self.added.iter().filter(move |(_, row)| is_new(row))
    }

    pub fn new_text(&self) -> String {
        self.new_rows().map(|(_, row)| row).join("\n")
    }
}

/// The lines of `after` that `before` lacks, or has less often.
pub fn new_lines<'t>(
    before: impl Iterator<Item = &'t str>,
    after: impl Iterator<Item = &'t str>,
) -> String {
    let mut is_new = novelty(before);
    after.filter(|row| is_new(row)).join("\n")
}

/// A test of whether a line is new, which lets each of `old` pass once. Indentation does not count.
fn novelty<'t>(old: impl Iterator<Item = &'t str>) -> impl FnMut(&'t str) -> bool {
    let mut left = old.map(str::trim).counts();
    move |row| {
        left.get_mut(row.trim())
            .is_none_or(|count| std::mem::replace(count, count.saturating_sub(1)) == 0)
    }
}

/// The changes of a patch in either format.
pub fn changes(text: &str) -> Vec<Change> {
    let mut changes: Vec<Change> = Vec::new();
    for row in text.lines() {
        if let Some(paths) = named_in(row) {
            changes.extend(
                paths
                    .iter()
                    .map(|path| path.trim())
                    .filter(|path| !path.is_empty())
                    .map(Change::new),
            );
        } else if let Some(change) = changes.last_mut() {
            change.added.extend(row.strip_prefix('+').map(|added| (0, added.to_owned())));
            change.removed.extend(row.strip_prefix('-').map(str::to_owned));
        }
    }
    if changes.is_empty() { of_unified_diff(text) } else { changes }
}

/// The paths in one header, however it is spaced, since some tool reads it so. Only a move has two.
fn named_in(row: &str) -> Option<[&str; 2]> {
    let (header, named) = row.trim_start().strip_prefix("***")?.split_once(':')?;
    match header.split_whitespace().collect_vec()[..] {
        ["Add" | "Update" | "Delete", "File"] | ["Move", "to"] => Some([named, ""]),
        ["Move", "File"] => named.split_once("->").map(Into::into),
        _ => None,
    }
}

/// The changes of a unified diff. A file that is renamed is two.
pub fn of_unified_diff(text: &str) -> Vec<Change> {
    let mut changes: Vec<Change> = Vec::new();
    let mut hunk = Hunk::default();
    for row in text.lines() {
        if let Some(change) = changes.last_mut().filter(|_| hunk.old_left + hunk.new_left > 0) {
            hunk.read(row, change);
        } else if let Some(named) = row.strip_prefix("--- ").or(row.strip_prefix("+++ ")) {
            let path = unquoted(named.split('\t').next().unwrap_or(named));
            let path = path.strip_prefix("a/").or(path.strip_prefix("b/")).unwrap_or(&path);
            if path != "/dev/null" && changes.last().is_none_or(|last| last.path != path) {
                changes.push(Change::new(path));
            }
        } else {
            hunk = Hunk::opened_by(row).unwrap_or_default();
        }
    }
    changes
}

/// Git quotes a name that holds a quote, a backslash or a tab, much as JSON does.
fn unquoted(name: &str) -> String {
    serde_json::from_str(name).unwrap_or_else(|_| name.to_owned())
}

/// What is left of one hunk. Only its counts tell an added `++ x` from the next file's header.
#[derive(Default)]
struct Hunk {
    old_left: usize,
    new_left: usize,
    line: usize,
}

impl Hunk {
    /// From `@@ -3,2 +3,4 @@`.
    fn opened_by(row: &str) -> Option<Self> {
        let (old, new) = row.strip_prefix("@@ -")?.split_once(" @@")?.0.split_once(" +")?;
        let range = |range: &str| {
            let (start, length) = range.split_once(',').unwrap_or((range, "1"));
            start.parse::<u32>().ok().zip(length.parse::<u32>().ok())
        };
        let (line, new_left) = range(new)?;
        Some(Self {
            old_left: range(old)?.1 as usize,
            new_left: new_left as usize,
            line: line as usize,
        })
    }

    fn read(&mut self, row: &str, change: &mut Change) {
        // Such as "\ No newline at end of file".
        if row.starts_with('\\') {
            return;
        }
        change.added.extend(row.strip_prefix('+').map(|added| (self.line, added.to_owned())));
        change.removed.extend(row.strip_prefix('-').map(str::to_owned));
        if !row.starts_with('+') {
            self.old_left = self.old_left.saturating_sub(1);
        }
        if !row.starts_with('-') {
            self.new_left = self.new_left.saturating_sub(1);
            self.line += 1;
        }
    }
}
