//! The learning loop: feedback puts a rule on trial, use or repetition confirms it, and each session
//! starts with the rules that hold. A dream counts the evidence, and lets unused trials rest.
//!
//! Each operation is one function from a request to a response, which the CLI and MCP share. It
//! opens the [`Brain`], gathers facts, asks the [`learning`] policy, and collects the outcome in
//! a `Draft`, which commits as one plan.

pub mod adopt;
pub mod amend;
pub mod capture;
mod digest;
mod draft;
pub mod dream;
mod events;
pub mod evidence;
pub mod feedback;
mod finding;
mod forecast;
pub mod init;
pub mod input;
pub mod learning;
pub mod list;
mod manual;
pub mod note;
mod open;
pub mod overrule;
pub mod pages;
pub mod prompt;
pub mod query;
pub mod restore;
pub mod rollback;
pub mod scan_inline;
pub mod scratchpad;
pub mod session;
pub mod similar;
pub mod survey;
pub mod teach;
pub mod transitions;
pub mod trials;
pub mod upgrade;
pub mod why;

pub use digest::{is_digest, tier};
pub use open::{Brain, Logged};
