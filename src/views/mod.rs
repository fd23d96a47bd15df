//! Read-only summaries that span features.

pub mod status;
