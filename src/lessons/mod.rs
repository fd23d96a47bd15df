//! Lessons: the rules that the operator has approved for their agents' instruction files.
//!
//! The `book` puts each rule, with its row of the `approvals`, to the policy. Those that qualify
//! are rendered into a `block` for each file that they were approved for. Approve, deny and refresh
//! are `lanes` of the consent ladder, and `check` grades a block by the same derivation.

mod approvals;
mod block;
mod book;
pub mod check;
pub mod lanes;
pub mod policy;
