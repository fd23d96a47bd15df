//! The manual in `_BRAIN.md`, as a managed block that leaves the rest of the file to the user.

use crate::text::Flaw;
use crate::text::block::{self, Markers};

const MARKERS: Markers =
    Markers { begin: "<!-- >>> o2b manual >>> -->", end: "<!-- <<< o2b manual <<< -->" };
const TEXT: &str = include_str!("manual.md");
/// Raise it with each change to the text. Devices with two releases then agree on the newer.
const EDITION: u32 = 2;

fn body() -> String {
    format!("<!-- edition {EDITION} {} -->\n\n{TEXT}", block::hash(TEXT))
}

pub fn fresh() -> String {
    format!("{}\n{}{}\n", MARKERS.begin, body(), MARKERS.end)
}

/// `text` with this edition in it. A later edition stays, and so does a block that was edited.
pub fn brought_current(text: &str) -> Result<String, Flaw> {
    let is_stale = MARKERS.find(text)?.is_none_or(|found| {
        let (header, words) = found.body.split_once('\n').unwrap_or_default();
        let edition =
            header.split_whitespace().nth(2).and_then(|number| number.parse::<u32>().ok());
        edition.is_some_and(|edition| edition < EDITION) && header.contains(&block::hash(words))
    });
    if is_stale { MARKERS.set(text, &body()) } else { Ok(text.to_owned()) }
}
