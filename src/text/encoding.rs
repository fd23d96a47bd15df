//! Bytes to text, and back to the bytes that the file's owner expects: [`decode`] and
//! [`encode_like`].
//!
//! JSON needs one more step. JavaScript writes half of an emoji, as in a shortened prompt, as a
//! lone `\ud83d`. Hosts read that back, but no Rust string can hold it. So [`hide`] puts a
//! non-character in its place while we parse, and [`restore`] takes that out again.

use std::borrow::Cow;
use std::sync::LazyLock;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use regex_lite::{Captures, Regex};

use super::Flaw;

/// Stands for `\ud`, and has as many bytes, so that spans stay right.
const STAND_IN: &str = "\u{fdd0}";

/// A lone surrogate, with the group `rest`. Escaped backslashes and whole pairs match too, so that
/// they are stepped over.
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f]|\\ud(?<rest>[89a-f][0-9a-f]{2})";
    Regex::new(pattern).expect("a tested pattern")
});

/// Reads UTF-8, or whatever a byte order mark announces. The mark itself is dropped.
pub fn decode(bytes: &[u8]) -> Result<String, Flaw> {
    let (text, encoding, malformed) = UTF_8.decode(bytes);
    if malformed {
        let offset = text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0);
        let message = format!("not valid {}; save the file as UTF-8", encoding.name());
        return Err(Flaw::at(&text, offset, message));
    }
    // With a NUL, or with CR alone as its line end, a file would parse as something else without an
    // error.
    if let Some(offset) = text.find('\0') {
        return Err(Flaw::at(
            &text,
            offset,
            "a NUL character; delete it, or if the file is UTF-16, save the file as UTF-8",
        ));
    }
    if let Some(offset) = text.trim_end().find('\r').filter(|_| !text.contains('\n')) {
        return Err(Flaw::at(
            &text,
            offset,
            "its lines end in CR alone; save the file with LF or CRLF",
        ));
    }
    Ok(text.into_owned())
}

/// Like [`decode`], with a replacement character for whatever is not valid.
pub fn decode_lossy(bytes: &[u8]) -> Cow<'_, str> {
    UTF_8.decode(bytes).0
}

/// Encodes `text` the way `original` was encoded, byte order mark included.
pub fn encode_like(original: &[u8], text: &str) -> Vec<u8> {
    let (encoding, mark_len) = Encoding::for_bom(original).unwrap_or((UTF_8, 0));
    let mut bytes = original[..mark_len].to_vec();
    if encoding == UTF_16LE {
        bytes.extend(text.encode_utf16().flat_map(u16::to_le_bytes));
    } else if encoding == UTF_16BE {
        bytes.extend(text.encode_utf16().flat_map(u16::to_be_bytes));
    } else {
        bytes.extend(text.as_bytes());
    }
    bytes
}

/// Makes lone surrogates parseable. A text that has the stand-in already is left alone.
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

/// Drops lone surrogates, for JSON that is read and never written back.
pub fn without_lone_surrogates(json: &str) -> Cow<'_, str> {
    if !json.contains(r"\ud") {
        return json.into();
    }
    ESCAPE.replace_all(json, |found: &Captures<'_>| {
        found.name("rest").map_or(found[0].to_owned(), |_| String::new())
    })
}
