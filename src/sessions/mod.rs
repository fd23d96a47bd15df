//! What went on in agents' sessions: their imported turns, the context that each was given, and
//! what their generations cost. All are records of the continuity log.

pub mod import;
pub mod once;
pub mod receipts;
pub mod transcript;
pub mod turns;

use crate::brain::operation::Tool;

/// This room's MCP tools.
pub const TOOLS: &[fn() -> Tool] =
    &[receipts::context_pack_tool, turns::grep_tool, turns::expand_tool, receipts::receipts_tool];
