//! Tokens that stand bare, and are known by how they start.

use std::ops::Range;

use super::{Params, value};

/// No token is shorter, prefix included.
pub(super) const LEAST_BYTES: usize = 15;
/// The part of a token that is random has a run this long, if a digit is in it.
const LEAST_RUN: usize = 10;
/// Without a digit it must be longer than a word.
const LEAST_RUN_OF_LETTERS: usize = 20;
/// Ids of requests and payments have the same shape as tokens, and up to 29 characters.
const LEAST_UNKNOWN_RUN: usize = 32;

/// The tokens in `text`: those with a listed prefix, and those of a vendor that is not listed.
pub(super) fn find(params: &Params, text: &str) -> Vec<Range<usize>> {
    let mut spans: Vec<Range<usize>> = Vec::new();
    let words = text.split_ascii_whitespace().filter(|word| word.len() >= LEAST_BYTES);
    for word in words {
        let offset = word.as_ptr().addr() - text.as_ptr().addr();
        // A token is judged by its start, so that a long word is not read again from each dash.
        let mut end = 0;
        for start in (0..=word.len() - LEAST_BYTES).filter(|&at| starts_a_part(word.as_bytes(), at))
        {
            let rest = &word[start..];
            if start >= end
                && (has_listed_prefix(params, rest, word[..start].ends_with('-'))
                    || is_unlisted(rest))
            {
                end = start + length(params, rest);
                spans.push(offset + start..offset + end);
            }
        }
    }
    spans
}

/// Whether a run of letters and digits starts at `at`, perhaps behind `\n` or `%3D`.
fn starts_a_part(word: &[u8], at: usize) -> bool {
    word[at].is_ascii_alphanumeric()
        && match word[..at] {
            [.., b'\\', b'n' | b't' | b'r'] | [.., b'%', _, _] | [] => true,
            [.., before] => !before.is_ascii_alphanumeric(),
        }
}

/// The listed prefix that `rest` starts with.
fn prefix_of<'p>(params: &'p Params, rest: &str) -> Option<&'p str> {
    let before =
        &params.prefixes[..params.prefixes.partition_point(|prefix| prefix.as_str() <= rest)];
    let mut alike =
        before.iter().rev().take_while(|prefix| prefix.as_bytes()[0] == rest.as_bytes()[0]);
    alike.find(|prefix| rest.starts_with(*prefix)).map(String::as_str)
}

/// A short prefix such as `key-` is also the middle of many a slug.
fn has_listed_prefix(params: &Params, rest: &str, follows_dash: bool) -> bool {
    let Some(prefix) = prefix_of(params, rest).filter(|prefix| prefix.len() > 4 || !follows_dash)
    else {
        return false;
    };
    let rest = &rest[..rest.floor_char_boundary(8 * LEAST_BYTES).max(prefix.len())];
    let token = &rest[..length(params, rest)];
    let mut runs = token[prefix.len()..].split(|c: char| !c.is_ascii_alphanumeric());
    token.len() >= LEAST_BYTES
        && runs.any(|run| {
            let has_digit = run.contains(|c: char| c.is_ascii_digit());
            run.len() >= if has_digit { LEAST_RUN } else { LEAST_RUN_OF_LETTERS }
                || (prefix.len() + run.len() >= LEAST_RUN_OF_LETTERS
                    && run.bytes().all(|byte| byte.is_ascii_uppercase()))
                || value::is_random(run)
        })
}

/// Whether `rest` starts like `acme_live_` and goes on at random. `sha512-…` is a checksum.
fn is_unlisted(rest: &str) -> bool {
    let mut parts = rest.split_inclusive(|c: char| !c.is_ascii_alphanumeric()).take(4).peekable();
    let is_label = |part: &&str| {
        part.strip_suffix(['_', '-']).is_some_and(|word| {
            word.len() > 1 && word.bytes().all(|byte| byte.is_ascii_lowercase())
        })
    };
    std::iter::from_fn(|| parts.next_if(is_label)).count() > 0
        && parts.next().is_some_and(|run| {
            run.trim_end_matches(|c: char| !c.is_ascii_alphanumeric()).len() >= LEAST_UNKNOWN_RUN
                && value::is_random(run)
        })
}

/// The length of the token that starts `rest`. A full stop behind it is the sentence's.
fn length(params: &Params, rest: &str) -> usize {
    let start = prefix_of(params, rest).map_or(0, str::len);
    let body =
        rest[start..].split(|c: char| !c.is_ascii_alphanumeric() && !"_-.+/=~%".contains(c)).next();
    start + body.unwrap_or_default().trim_end_matches(['.', '/']).len()
}
