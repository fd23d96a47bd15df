//! The notes that agents write.
//!
//! Every write opens a `target`, which confines it, and commits through it, which records the write
//! and keeps it for undo. Text that the agent was never shown is put back by `withheld`.

pub mod session;
pub mod stub;
pub mod target;
pub mod write;

use crate::brain::operation::Tool;
pub use target::survey;

/// This room's MCP tools.
pub const TOOLS: &[fn() -> Tool] =
    &[write::create_tool, write::update_tool, write::append_tool, target::tool, stub::tool];
