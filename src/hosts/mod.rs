//! Connecting agent hosts to the vault, and protecting the vault from their file tools.
//!
//! Nothing here knows a host. A row of the `hosts` policy lists edits, which `wanted` fills in for
//! this machine. A [`Draft`] then brings the files from what the `ledger` says we own to what is
//! wanted: an install or a protect wants the row's edits, and their opposites want none. The result
//! is a proposal for the consent ladder.

mod blocks;
mod catalog;
mod draft;
mod handshake;
mod host_file;
mod ledger;
pub mod links;
pub mod operations;
pub mod policy;
pub mod readiness;
pub mod status;
mod variables;
mod wanted;

pub use catalog::{Catalog, Known};
pub use draft::{Details, Draft};
pub use host_file::{MAX_BYTES, unreadable};

/// The two sets of edits that a host may have. Each is owned, and removed, on its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Purpose {
    Install,
    Protect,
}

impl Purpose {
    /// The command that writes these edits.
    pub fn command(self) -> &'static str {
        match self {
            Self::Install => "o2b install",
            Self::Protect => "o2b brain protect",
        }
    }
}
