//! Open Second Brain: one memory for all of a person's coding agents, kept as Markdown.
//!
//! Every request takes one path:
//!
//! ```text
//! door (cli, mcp, hook) -> feature gathers facts -> policy decides -> Plan -> change commits
//! ```
//!
//! The modules are listed from the doors down, and each uses only those below it. The library
//! exists for the `o2b` binary and its tests, and its interface may change in any release.

// Doors
pub mod cli;
pub mod hook;
pub mod mcp;

// Across features
pub mod authoring;
pub mod doctor;
pub mod upkeep;
pub mod views;

// Features
pub mod brain;
pub mod doctor_policy;
pub mod guard;
pub mod hosts;
pub mod knowledge;
pub mod lessons;
pub mod models;
pub mod notes;
pub mod search;
pub mod sessions;
pub mod skills;
pub mod toolset;
pub mod triggers;

// Storage
pub mod index;
pub mod vault;

pub mod change;

pub mod context;

pub mod cursor;

pub mod error;

pub mod policy;

pub mod time;

pub mod platform;
pub mod text;
