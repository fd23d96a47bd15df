//! The notes that agents write, outside `Brain/`.
//!
//! Every write opens a `Target`, which refuses the paths that agents may not write. It then commits
//! through that target, which records the write and keeps the old text for `o2b undo`.
//!
//! - `target` has that type, and the list of past writes.
//! - `write` creates, updates and appends, and keeps the secrets that the agent was never shown.
//! - `stub` makes a first page for a link that leads nowhere.
//! - `session` stores a write that is made in steps, for `compat::write_session`.

pub mod session;
pub mod stub;
pub mod target;
pub mod write;

use crate::brain::operation::Tool;
pub use target::survey;

/// This room's MCP tools.
pub const TOOLS: &[fn() -> Tool] =
    &[write::create_tool, write::update_tool, write::append_tool, target::tool, stub::tool];
