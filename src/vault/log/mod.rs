//! The event log: one JSONL file for each day and device, and a Markdown twin for people.
//!
//! The log only grows. Of its events, evidence, restatements and merges feed the state of preferences, through
//! the [`Ledger`]; the rest are history.

mod append;
pub mod chain;
mod event;
mod ledger;
mod read;

pub use event::{Event, Kind, Payload, origin_channel};
pub use ledger::{Evidence, Ledger, Origin, Outcome, Verdict};
