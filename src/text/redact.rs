//! Masking the credentials and the `<private>` regions of text that is stored or shown.
//!
//! [`secret_spans`] joins the regions with what [`secrets`] finds, and [`redact`] puts a [`MASK`] in
//! place of each.

use std::ops::Range;

use serde_json::Value;

use super::{Splices, secrets};

/// What stands where a secret was.
pub const MASK: &str = "[REDACTED]";
/// The longest opening tag of a private region, with its attributes.
const MAX_TAG_BYTES: usize = 500;

/// `text` with private regions and credentials masked.
pub fn redact(text: &str) -> String {
    mask_spans(text, &secret_spans(text), |_| 0)
}

/// Like [`redact`], but a secret of several lines leaves its line ends, so line numbers stay right.
pub fn redact_keeping_lines(text: &str) -> String {
    mask_keeping_lines(text, &secret_spans(text))
}

/// Like [`redact_keeping_lines`], for a text whose [`secret_spans`] are known.
pub fn mask_keeping_lines(text: &str, spans: &[Range<usize>]) -> String {
    mask_spans(text, spans, |secret| secret.matches('\n').count())
}

/// Replaces each secret with [`MASK`], and as many line ends as `line_ends` gives for it.
fn mask_spans(text: &str, spans: &[Range<usize>], line_ends: impl Fn(&str) -> usize) -> String {
    let mut splices = Splices::default();
    for span in spans {
        let mask = format!("{MASK}{}", "\n".repeat(line_ends(&text[span.clone()])));
        splices.replace(span.clone(), mask);
    }
    splices.apply(text)
}

/// The spans that [`redact`] masks, in order and without overlap.
pub fn secret_spans(text: &str) -> Vec<Range<usize>> {
    joined([private_regions(text), secrets::find(text)].concat())
}

/// `spans` in order, with those that overlap made one.
pub fn joined(mut spans: Vec<Range<usize>>) -> Vec<Range<usize>> {
    spans.sort_unstable_by_key(|span| span.start);
    spans.dedup_by(|next, kept| {
        let overlaps = next.start < kept.end;
        kept.end = if overlaps { kept.end.max(next.end) } else { kept.end };
        overlaps
    });
    spans
}

/// Redacts every string inside `value`.
pub fn redact_strings(value: &mut Value) {
    each_string(value, &redact);
}

/// Replaces every string inside `value`. Keys stay.
pub fn each_string(value: &mut Value, change: &dyn Fn(&str) -> String) {
    match value {
        Value::String(text) => *text = change(text),
        Value::Array(items) => items.iter_mut().for_each(|item| each_string(item, change)),
        Value::Object(entries) => entries.values_mut().for_each(|item| each_string(item, change)),
        _ => {}
    }
}

/// Where a `<private>` region starts that is never closed.
pub fn open_region(text: &str) -> Option<usize> {
    let last = private_regions(text).pop()?;
    (!text[last.clone()].to_ascii_lowercase().ends_with("</private>")).then_some(last.start)
}

/// The spans of `<private>` regions, tags included. Regions nest, and one that is never closed
/// runs to the end: both err towards hiding. `<private host>` opens one only if it is closed.
pub fn private_regions(text: &str) -> Vec<Range<usize>> {
    let behind = |offset: usize, tag: &str| {
        let (name, rest) = text[offset..].split_at_checked(tag.len())?;
        (name.eq_ignore_ascii_case(tag)
            && rest.starts_with(|c: char| c == '>' || c.is_whitespace()))
        .then(|| {
            rest[..rest.floor_char_boundary(MAX_TAG_BYTES)].split('>').next().unwrap_or_default()
        })
    };
    let mut regions = Vec::new();
    let mut tags = Vec::new();
    let mut placeholders = Vec::new();
    for (offset, _) in text.match_indices('<') {
        if let Some(inside) = behind(offset, "<private") {
            if inside.trim().is_empty() || inside.contains('=') {
                tags.push(offset);
            } else {
                placeholders.push(offset);
            }
        } else if let Some(inside) = behind(offset, "</private") {
            let end = text.ceil_char_boundary(offset + "</private>".len() + inside.len());
            // A closing tag too many belongs to an opening that was taken for a placeholder.
            let start = tags
                .pop()
                .or_else(|| placeholders.pop().map(|last| *placeholders.first().unwrap_or(&last)));
            regions.extend(start.map(|start| start..end));
        }
    }
    regions.extend(tags.first().map(|&start| start..text.len()));
    joined(regions)
}
