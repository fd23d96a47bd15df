//! Open Second Brain: one memory for all of a person's coding agents, kept as Markdown.
//!
//! Every request takes one path:
//!
//! ```text
//! door -> Brain, as the caller may see it -> feature gathers facts -> policy decides -> Plan -> commit
//! ```
//!
//! The rooms are listed from the doors down, and each uses only those below it.
//! `docs/architecture.md` has the map and the glossary. The library exists for the `o2b` binary and
//! its tests, and its interface may change in any release.

// Doors
pub mod cli;
pub mod hook;
pub mod mcp;

// Only for the TypeScript o2b's sake
pub mod compat;

// Across features
pub mod authoring;
pub mod forget;
pub mod status;

// Features
pub mod guard;
pub mod hosts;
pub mod instructions;
pub mod learning;
pub mod lessons;
pub mod meaning;
pub mod models;
pub mod notes;
pub mod search;
pub mod sessions;
pub mod skills;
pub mod triggers;

// Reading and writing
pub mod brain;
pub mod change;

// Foundations
pub mod env;
pub mod error;
pub mod policy;
pub mod text;

use brain::operation::Tool;
use brain::{Brain, O2b, Wiring};

impl Wiring for O2b {
    type Key = learning::Key;
    type Learning = learning::policy::Learning;
    const DOCTOR_POLICY: &'static policy::Spec = &status::doctor::policy::SPEC;

    fn tools() -> Vec<Tool> {
        let rooms = [
            learning::TOOLS,
            sessions::TOOLS,
            search::TOOLS,
            notes::TOOLS,
            triggers::TOOLS,
            skills::TOOLS,
            status::TOOLS,
            authoring::TOOLS,
            compat::TOOLS,
        ];
        rooms.concat().iter().map(|declare| declare()).collect()
    }

    fn record_waiting(brain: &mut Brain<'_>) -> error::Result<()> {
        learning::waiting::record(brain)
    }

    fn follow_tombstones(context: &env::Context, vault: &env::VaultDirs) -> error::Result<()> {
        forget::follow(context, vault)
    }
}
