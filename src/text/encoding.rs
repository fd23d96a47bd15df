//! Bytes to text, and back to the bytes that the file's owner expects.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::Flaw;

/// Reads UTF-8, or whatever a byte order mark announces. The mark itself is dropped.
pub fn decode(bytes: &[u8]) -> Result<String, Flaw> {
    let (text, encoding, malformed) = UTF_8.decode(bytes);
    if malformed {
        let offset = text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0);
        let message = format!("not valid {}; save the file as UTF-8", encoding.name());
        return Err(Flaw::at(&text, offset, message));
    }
    // Both would parse as something else, without an error.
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
