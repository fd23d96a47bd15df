//! `o2b check`: holding a git diff against the path and text checks of the repository's own rules.
//!
//! It is for pre-commit and CI, so it needs no vault and no trust. All that a rule can do here is fail
//! the run.

use std::path::Path;
use std::process::Command;

use itertools::Itertools;
use serde::Serialize;

use crate::brain::check::Mode;
use crate::brain::team::TeamRule;
use crate::env::files;
use crate::env::trust::RuleFile;
use crate::error::{Code, Error, Result};
use crate::text::patch::{self, Change};
use crate::text::pattern::path::{Anchors, Patterns};
use crate::text::{Position, decode_lossy, line, pattern};

/// Options that keep the user's git config from changing what is printed, or from running a program.
const PLAIN_DIFF: [&str; 7] = [
    "-c",
    "core.quotePath=false",
    "diff",
    "--no-ext-diff",
    "--no-textconv",
    "--no-color",
    "--no-relative",
];

/// Which changes to look at.
#[derive(Debug)]
pub enum Range {
    /// All that is not committed, new files too.
    Uncommitted,
    Staged,
    /// All since this branch left the given one.
    Since(String),
}

/// What the changes came to.
#[derive(Debug, Serialize)]
pub struct Report {
    pub rules: usize,
    pub files: usize,
    pub violations: Vec<Violation>,
}

/// One place at which a change breaks a rule.
#[derive(Debug, Serialize)]
pub struct Violation {
    pub id: String,
    pub rule: String,
    pub mode: Mode,
    /// From the repository's root.
    pub path: String,
    /// Both are absent if the file must not change at all.
    pub line: Option<usize>,
    pub column: Option<usize>,
    /// The pattern that matched. The text itself is not repeated, since it may be a secret.
    pub pattern: String,
}

impl Report {
    /// Whether no violation is of a check that does more than observe.
    pub fn passes(&self) -> bool {
        self.violations.iter().all(|violation| violation.mode == Mode::Observe)
    }
}

/// Holds the changes in the working tree at `root` against `rules`.
pub fn check(root: &Path, rules: &[(String, TeamRule)], range: &Range) -> Result<Report> {
    let (paths, mut changes) = changed(root, range)?;
    // A rule's file has the very text that it forbids.
    changes.retain(|change| !Path::new(&change.path).starts_with(RuleFile::FOLDER));
    let anchors = Anchors::default();
    let mut violations = Vec::new();
    for (id, TeamRule { rule, check }) in rules {
        let violation = |path: &str, place: Option<Position>, pattern: &str| Violation {
            id: id.clone(),
            rule: rule.clone(),
            mode: check.mode(),
            path: path.to_owned(),
            line: place.as_ref().map(|place| place.line),
            column: place.map(|place| place.column),
            pattern: pattern.to_owned(),
        };
        let closed = Patterns::new(check.forbid_path.iter().map(String::as_str));
        violations.extend(
            paths
                .iter()
                .filter_map(|path| Some(violation(path, None, closed.find(path, &anchors)?))),
        );
        let scope = Patterns::new(check.applies_to.iter().map(String::as_str));
        let in_scope = changes
            .iter()
            .filter(|change| !check.is_scoped() || scope.find(&change.path, &anchors).is_some());
        for (change, regex) in in_scope.cartesian_product(&check.forbid_text) {
            violations.extend(
                places(change, regex)
                    .into_iter()
                    .map(|place| violation(&change.path, Some(place), regex)),
            );
        }
    }
    violations.sort_by(|a, b| (&a.path, a.line).cmp(&(&b.path, b.line)));
    Ok(Report { rules: rules.len(), files: paths.len(), violations })
}

/// Where in the new file each added line is that `regex` matches.
fn places(change: &Change, regex: &str) -> Vec<Position> {
    let added = change.new_rows().collect_vec();
    let text = added.iter().map(|(_, row)| row.trim_start_matches('\u{feff}')).join("\n");
    let lines = crate::text::LineNumbers::new(&text);
    let found = pattern::text::find_all(regex, &text, usize::MAX).into_iter().map(|span| {
        let start = text[..span.start].rfind('\n').map_or(0, |end| end + 1);
        Position {
            line: added[lines.at(span.start) - 1].0,
            column: text[start..span.start].chars().count() + 1,
        }
    });
    found.dedup_by(|a, b| a.line == b.line).collect()
}

/// Every path that has changed, and the lines of those that have any.
fn changed(root: &Path, range: &Range) -> Result<(Vec<String>, Vec<Change>)> {
    let has_commit = || git(root, &["rev-parse", "--verify", "--quiet", "HEAD"]).is_ok();
    let against = match range {
        Range::Since(base) => git(root, &["merge-base", "--end-of-options", base, "HEAD"])
            .map_err(|error| {
                Error::new(
                    Code::Usage,
                    format!(
                        "`{}` is no commit that HEAD shares a past with. {}",
                        line::single(base),
                        error.message
                    ),
                )
                .help("fetch it with its history; in a GitHub workflow, set `fetch-depth: 0`")
            })?,
        Range::Uncommitted if has_commit() => "HEAD".to_owned(),
        Range::Uncommitted | Range::Staged => "--cached".to_owned(),
    };
    let diff =
        |options: &[&str]| git(root, &[&PLAIN_DIFF, options, &[against.trim(), "--"]].concat());
    let names = |listed: String| listed.split_terminator('\0').map(str::to_owned).collect_vec();
    let mut paths = names(diff(&["--name-only", "-z", "--no-renames"])?);
    // A renamed file adds no text, and no attribute may hide any.
    let mut changes = patch::of_unified_diff(&diff(&[
        "--unified=0",
        "--find-renames",
        "--text",
        "--src-prefix=a/",
        "--dst-prefix=b/",
    ])?);
    let is_staged = against == "--cached";
    let on_disk = |path: &str| {
        let full = Some(root.join(path)).filter(|full| !full.is_symlink());
        full.and_then(|full| files::read(&full, files::MAX_BYTES).ok()?).unwrap_or_default()
    };
    // Git's lines are of no use in UTF-16 or in a binary file, so those are read whole.
    for change in
        changes.iter_mut().filter(|change| change.added.iter().any(|(_, row)| row.contains('\0')))
    {
        let stored = |commit: &str| {
            git_bytes(root, &["cat-file", "blob", &format!("{commit}:{}", change.path)])
                .unwrap_or_default()
        };
        let (old, new) = if is_staged {
            (stored("HEAD"), stored(""))
        } else {
            (stored(against.trim()), on_disk(&change.path))
        };
        *change = whole(&change.path, &old, &new);
    }
    if matches!(range, Range::Uncommitted) {
        for path in names(git(root, &["ls-files", "--others", "--exclude-standard", "-z"])?) {
            changes.push(whole(&path, b"", &on_disk(&path)));
            paths.push(path);
        }
    }
    Ok((paths, changes))
}

/// The change from one content of a file to another. A binary file adds no text.
fn whole(path: &str, old: &[u8], new: &[u8]) -> Change {
    let [old, new] = [old, new].map(decode_lossy);
    let is_binary = new.contains('\0') && new.contains(char::REPLACEMENT_CHARACTER);
    let rows = new.lines().filter(|_| !is_binary).map(str::to_owned);
    Change {
        path: path.to_owned(),
        added: (1..).zip(rows).collect(),
        removed: old.lines().map(str::to_owned).collect(),
    }
}

fn git(root: &Path, arguments: &[&str]) -> Result<String> {
    Ok(String::from_utf8_lossy(&git_bytes(root, arguments)?).into_owned())
}

fn git_bytes(root: &Path, arguments: &[&str]) -> Result<Vec<u8>> {
    let output = Command::new("git")
        .args(arguments)
        .current_dir(root)
        .output()
        .map_err(Error::io("run", Path::new("git")))?;
    if !output.status.success() {
        return Err(Error::new(
            Code::Io,
            format!("git says: {}", line::brief(&String::from_utf8_lossy(&output.stderr), 300)),
        ));
    }
    Ok(output.stdout)
}
