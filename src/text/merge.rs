//! Carrying a change over, line by line, to a file that differs from the one it was made in.
//!
//! [`three_way`] joins two changes to one base. [`carry_over`] gives an edited copy the original's
//! line ends and comments back.

use std::borrow::Cow;
use std::ops::Range;

use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::line_ending;

/// Lines of the base, and what stands in their place.
type Hunk<'a> = (Range<usize>, Vec<&'a [u8]>);

/// Applies both `base -> ours` and `base -> theirs`, or neither if they touch the same lines.
///
/// Unlike diff3, changes on neighbouring lines merge: in frontmatter each line is its own key.
pub fn three_way(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    let base = lines(base);
    let mut hunks = hunks(&base, ours);
    hunks.extend(self::hunks(&base, theirs));
    hunks.sort_by_key(|(range, _)| (range.start, range.end));
    hunks.dedup();

    let mut merged = Vec::new();
    let mut copied = 0;
    for (range, replacement) in hunks {
        // If two hunks overlap, this range runs backwards and `get` gives `None`.
        merged.extend(base.get(copied..range.start)?.concat());
        merged.extend(replacement.concat());
        copied = range.end;
    }
    merged.extend(base[copied..].concat());
    Some(merged)
}

fn lines(bytes: &[u8]) -> Vec<&[u8]> {
    bytes.split_inclusive(|&byte| byte == b'\n').collect()
}

fn hunks<'a>(base: &[&'a [u8]], changed: &'a [u8]) -> Vec<Hunk<'a>> {
    let changed = lines(changed);
    capture_diff_slices(Algorithm::Myers, base, &changed)
        .into_iter()
        .filter(|op| op.tag() != DiffTag::Equal)
        .map(|op| (op.old_range(), changed[op.new_range()].to_vec()))
        .collect()
}

/// `edited`, whose lines end in `\n`, as a change to `original`, a file with `#` comments.
///
/// Lines that are the same keep their own line ends, new ones get the file's, and a comment on a
/// line that goes is kept on a line of its own.
pub fn carry_over(original: &str, edited: &str) -> String {
    let newline = line_ending(original);
    let whole: Vec<_> = original.split_inclusive('\n').collect();
    let old: Vec<_> = original.lines().collect();
    let new: Vec<_> = edited.lines().collect();
    let mut rows: Vec<Cow<'_, str>> = Vec::new();
    for op in capture_diff_slices(Algorithm::Myers, &old, &new) {
        if op.tag() == DiffTag::Equal {
            rows.extend(whole[op.old_range()].iter().map(|row| Cow::from(*row)));
            continue;
        }
        let added = &new[op.new_range()];
        let lost = old[op.old_range()]
            .iter()
            .filter_map(|row| comment_in(row))
            .filter(|comment| !added.iter().any(|row| row.ends_with(comment.trim_start())));
        rows.extend(
            lost.chain(added.iter().copied()).map(|row| Cow::from(format!("{row}{newline}"))),
        );
    }
    let last = rows.len().saturating_sub(1);
    let ended = rows.iter().enumerate().flat_map(|(index, row)| {
        [&**row, if index < last && !row.ends_with('\n') { newline } else { "" }]
    });
    ended.collect()
}

/// A whole comment line, or the comment at the end of a line whose quotes are all closed.
fn comment_in(row: &str) -> Option<&str> {
    if row.trim_start().starts_with('#') {
        return Some(row);
    }
    let is_outside_quotes = |before: &str| {
        ['"', '\''].iter().all(|quote| before.matches(*quote).count().is_multiple_of(2))
    };
    row.match_indices(" #")
        .find(|(at, _)| is_outside_quotes(&row[..*at]))
        .map(|(at, _)| &row[at + 1..])
}
