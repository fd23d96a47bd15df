//! What went on in agents' sessions.
//!
//! - `files` finds the files in which hosts keep a session, and `transcript` parses them.
//! - `import` stores their turns in the continuity log, and their feedback as signals, unless they
//!   are `known`.
//! - `spot` finds the sentences that may be rules, by the `policy`, and `past` those of a project's old sessions.
//! - `hand_off` keeps where a session left off, with its `to_do` list.
//! - `turns` searches and reads the stored turns.
//! - `receipts` gives a session its rules, and records which ones it got.
//! - `once` keeps hooks from doing a thing twice in a live session.

pub mod calls;
mod files;
pub mod hand_off;
pub mod import;
mod known;
pub mod once;
pub mod past;
pub mod policy;
pub mod receipts;
pub mod spot;
mod to_do;
pub mod transcript;
pub mod turns;

use crate::brain::operation::Tool;

/// This room's MCP tools.
pub const TOOLS: &[fn() -> Tool] =
    &[receipts::context_pack_tool, turns::grep_tool, turns::expand_tool, receipts::receipts_tool];
