//! Lessons: the rules that the operator has approved for their agents' instruction files.
//!
//! The `book` puts each rule, with its row of the `approvals`, to the [`policy`]. The rules that
//! qualify are rendered into a `block` in each file that they were approved for. Approve, deny and
//! refresh are [`lanes`] of the consent ladder. [`check`] derives the same blocks, and only reports
//! how the files differ from them.

mod approvals;
mod block;
mod book;
pub mod check;
pub mod lanes;
pub mod policy;
