//! The tools that exist only because the TypeScript o2b has them.
//!
//! They keep its tool names and file formats, so that agents and vaults that know it go on working.
//! Only the doors use this room, and nothing that o2b learns depends on it.
//!
//! - `agents` lists and compares what each agent has contributed.
//! - `analytics` looks back over the log, a rule or a note, and `flows` lists what is still open.
//! - `decisions` records what was chosen, and how it turned out.
//! - `generations` keeps agents' reports of model calls, and `trace` joins those to the log.
//! - `maintenance` runs a dream and the indexer in one call.
//! - `mentions` finds where a note is named without a link, and `pages` lists the vault.
//! - `schema` compares the types that a vault declares with those that it uses.
//! - `truth` records and queries claims about entities.
//! - `write_session` writes a note in steps.

pub mod agents;
pub mod analytics;
pub mod decisions;
pub mod flows;
pub mod generations;
pub mod maintenance;
pub mod mentions;
pub mod pages;
pub mod schema;
pub mod trace;
pub mod truth;
pub mod write_session;

use crate::brain::operation::Tool;

/// This room's MCP tools.
pub const TOOLS: &[fn() -> Tool] = &[
    mentions::tool,
    pages::tool,
    write_session::tool,
    analytics::tool,
    schema::tool,
    trace::tool,
    agents::query_tool,
    agents::diff_tool,
    truth::tool,
    decisions::tool,
    generations::tool,
    maintenance::tool,
];
