//! Read-only summaries that span features.

pub mod setup;
pub mod status;
