//! Pure text handling: text in, text out, no I/O and no knowledge of the product.
//!
//! Files enter through [`decode`]. Structured formats are read whole by a real parser
//! ([`Format::parse`]), and edited by splicing at the spans of an [`Outline`], so that every
//! byte we do not own stays where it was. What cannot be read is a [`Flaw`] at a line.

pub mod block;
pub mod chunks;
pub mod document;
mod encoding;
mod flaw;
mod format;
pub mod frontmatter;
mod irregular;
pub mod likeness;
pub mod line;
pub mod markdown;
mod mask;
pub mod merge;
mod outline;
pub mod parsed;
pub mod patch;
mod redact;
mod splice;
pub mod structure;
mod surrogates;
pub mod template;
pub mod terms;
pub mod words;
pub mod yaml;

pub use encoding::{decode, decode_lossy, encode_like};
pub use flaw::{Flaw, LineNumbers, Position};
pub use format::Format;
pub use mask::mask;
pub use outline::Outline;
pub use redact::{
    MASK, each_string, open_region, private_regions, redact, redact_keeping_lines, redact_strings,
    secret_spans,
};
pub use splice::{Splices, line_ending};
pub use surrogates::without_lone_surrogates;

use sha2::{Digest, Sha256};

/// Lower-case hex SHA-256, the one hash that our formats use.
pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}
