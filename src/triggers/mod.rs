//! The trigger queue: findings that wait for attention, and that stay quiet once told to.
//!
//! Two rules that contradict each other, say, make a scan finding. A scan stores it as a trigger,
//! which somebody then acts on, dismisses, snoozes or suppresses.
//!
//! - `sources` puts the vault's rules, claims, links and signals to the `policy`, which says what
//!   fires.
//! - `scan` groups the housekeeping, and asks which findings become new triggers.
//! - `opinions` lets a decision model lower the urgency of a finding.
//! - `queue` holds the triggers, runs their clocks, and makes the moves that the policy allows.
//! - `operations` is what the doors and the briefs call.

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
