//! Cutting a short piece out of a text, around the words that were looked for.

use std::ops::Range;

use super::{LineNumbers, line};

/// A short piece of a text, for a list of results.
#[derive(Debug)]
pub struct Snippet {
    /// On one line, with `…` where a line of the text was cut.
    pub text: String,
    /// The start of the first line, up to where the snippet begins.
    pub lead: String,
    pub first_line: usize,
    pub last_line: usize,
}

impl Snippet {
    /// About `chars` characters of `text[within]`, with `focus` in their middle.
    pub fn around(text: &str, within: Range<usize>, focus: Range<usize>, chars: usize) -> Self {
        // A focus that is too long ends with the last whole word that fits.
        let fitting = text[focus.clone()].char_indices().nth(chars).map(|(at, _)| {
            text[focus.start..focus.start + at]
                .rfind(char::is_whitespace)
                .filter(|&space| 2 * space > at)
                .unwrap_or(at)
        });
        let focus = focus.start..fitting.map_or(focus.end, |length| focus.start + length);
        let before = &text[within.start.min(focus.start)..focus.start];
        let after = &text[focus.end..within.end.max(focus.end)];
        let spare = chars.saturating_sub(text[focus.clone()].chars().count());
        let ahead = after.chars().take(spare).count();
        let lead = before.chars().rev().take((spare / 2).max(spare - ahead));
        let (lead_chars, lead_bytes) =
            lead.fold((0, 0), |(chars, bytes), c| (chars + 1, bytes + c.len_utf8()));
        let trail_bytes: usize = after.chars().take(spare - lead_chars).map(char::len_utf8).sum();

        // Where the text is cut, drop the broken word.
        let mut start = focus.start - lead_bytes;
        let mut end = focus.end + trail_bytes;
        if lead_bytes < before.len() {
            start += text[start..focus.start].find(char::is_whitespace).unwrap_or(0);
        }
        if trail_bytes < after.len() {
            end = text[focus.end..end].rfind(char::is_whitespace).map_or(end, |at| focus.end + at);
        }
        let kept = text[start..end].trim_end();
        let end = start + kept.len();
        let start = end - kept.trim_start().len();
        let ellipsis = |rest_of_line: Option<&str>| {
            if rest_of_line.is_none_or(|rest| rest.trim().is_empty()) { "" } else { "…" }
        };
        let opening = ellipsis(text[..start].rsplit('\n').next());
        let closing = ellipsis(text[end..].lines().next());
        let lines = LineNumbers::new(&text[..end]);
        Self {
            text: format!("{opening}{}{closing}", line::single(&text[start..end])),
            lead: text[..start].rsplit('\n').next().unwrap_or_default().to_owned(),
            first_line: lines.at(start),
            last_line: lines.at(end),
        }
    }
}
