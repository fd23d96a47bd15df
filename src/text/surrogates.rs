//! JavaScript writes half of an emoji, as in a shortened prompt, as a lone `\ud83d`. Hosts read
//! that back, and no Rust string can hold it. So a non-character stands in while we parse.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

/// As long as the `\ud` that it stands for, so that spans stay right.
const STAND_IN: &str = "\u{fdd0}";

static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f]|\\ud(?<rest>[89a-f][0-9a-f]{2})";
    Regex::new(pattern).expect("a tested pattern")
});

pub(super) fn hide(json: &str) -> Cow<'_, str> {
    if !json.contains(r"\ud") || json.contains(STAND_IN) {
        return json.into();
    }
    ESCAPE.replace_all(json, |found: &Captures<'_>| {
        found
            .name("rest")
            .map_or(found[0].to_owned(), |rest| format!("{STAND_IN}{}", rest.as_str()))
    })
}

/// Undoes [`hide`] in an edited copy of `original`.
pub(super) fn restore(original: &str, edited: String) -> String {
    if original.contains(STAND_IN) { edited } else { edited.replace(STAND_IN, r"\ud") }
}

/// For JSON that is only read.
pub fn without_lone_surrogates(json: &str) -> Cow<'_, str> {
    if !json.contains(r"\ud") {
        return json.into();
    }
    ESCAPE.replace_all(json, |found: &Captures<'_>| {
        found.name("rest").map_or(found[0].to_owned(), |_| String::new())
    })
}
