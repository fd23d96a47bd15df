//! The one test binary. Nearly everything here runs the real `o2b` in a sandbox.

mod agent;
mod sandbox;
mod terminal;

mod architecture;
mod authoring;
mod checker;
mod consent;
mod doctor;
mod dream;
mod durability;
mod guard;
mod hook;
mod host_files;
mod input;
mod install;
mod knowledge;
mod lessons;
mod markers;
mod mcp;
mod notes;
mod operator;
mod policy_layers;
mod projects;
mod properties;
mod protect;
mod records;
mod rollback;
mod search;
mod sessions;
mod toolset;
mod triggers;
mod updates;
mod upkeep;
mod views;
mod walks;
