//! What agents have found out or settled that is no rule: facts, and decisions.

pub mod claims;
pub mod decisions;
pub mod truth;
