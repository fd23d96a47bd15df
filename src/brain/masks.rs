//! Where the secrets of one note are.
//!
//! To look for them takes most of the time of reading a note, so the index keeps its [`Masks`]. They
//! are used again only on the very text that they were found in, and under the same forms of secret.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::env::memo::quick_hash;
use crate::text::{self, secrets};

/// The spans to mask in one text.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Masks {
    spans: Vec<Range<usize>>,
    /// The hash of the text, of the forms in force, and of the spans, which a damaged index may have changed.
    seal: u64,
}

impl Masks {
    /// The masks of `text`. Its secrets are looked for anew, unless the `known` ones still hold.
    pub(super) fn find(text: &str, known: Option<&Self>) -> Self {
        let forms = secrets::in_force();
        let seal = |spans: &[Range<usize>]| quick_hash((text, &forms, spans));
        known.filter(|known| known.seal == seal(&known.spans)).cloned().unwrap_or_else(|| {
            let spans = text::secret_spans(text);
            Self { seal: seal(&spans), spans }
        })
    }

    /// `text` without its secrets, and with every line where it was.
    pub(super) fn apply(&self, text: &str) -> String {
        text::mask_keeping_lines(text, &self.spans)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_of_another_text_or_with_other_spans_are_not_used() {
        let text = "Log in with PASSWORD=otter19lake today";
        let of_other_text = Masks::find("Log in with the badge at the desk today", None);
        let damaged = Masks { spans: vec![0..1, 90..99], ..Masks::find(text, None) };
        for known in [of_other_text, damaged] {
            let shown = Masks::find(text, Some(&known)).apply(text);
            assert_eq!(shown, "Log in with PASSWORD=[REDACTED] today");
        }
    }
}
