//! The one test binary. Nearly everything here runs the real `o2b` in a sandbox.

mod agent;
mod sandbox;

mod architecture;
mod authoring;
mod checker;
mod dream;
mod durability;
mod hook;
mod input;
mod markers;
mod mcp;
mod operator;
mod policy_layers;
mod projects;
mod properties;
mod records;
mod rollback;
