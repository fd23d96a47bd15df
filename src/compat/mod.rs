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
