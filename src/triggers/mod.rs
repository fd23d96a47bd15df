//! The trigger queue: findings that wait for attention, and that stay quiet once told to.
//!
//! A `scan` has its `sources` put the vault's subjects to the policy, groups the housekeeping, and
//! asks whether each finding is news. The `queue` holds the records, runs their clocks, and makes
//! the transitions that the policy allows.

pub mod operations;
mod opinions;
pub mod policy;
mod queue;
mod scan;
mod sources;

use crate::brain::operation::Tool;
pub use scan::survey;

/// This room's MCP tools.
pub const TOOLS: &[fn() -> Tool] = &[operations::tool];
