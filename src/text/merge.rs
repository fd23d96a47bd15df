//! A three-way merge by lines, for taking one change out of a file that changed again since.

use std::ops::Range;

use similar::{Algorithm, DiffTag, capture_diff_slices};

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

    let (mut merged, mut copied) = (Vec::new(), 0);
    for (range, replacement) in hunks {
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
