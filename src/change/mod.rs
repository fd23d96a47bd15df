//! The only writer of vault and host files.
//!
//! A feature describes what it wants as a [`Plan`] and gives it to a [`Writer`], which holds the
//! vault's lock. A commit goes in this order:
//!
//! 1. check that every file is still as the plan found it;
//! 2. write the whole plan to the journal, and sync it;
//! 3. stage the new contents beside their targets, and sync them;
//! 4. rename, move and remove, then append;
//! 5. sync each touched folder once, and drop the journal.
//!
//! Whoever next finds a journal finishes that plan, or undoes it if one of its files has been
//! changed by someone else meanwhile. Either way, a file in a third state is never overwritten.
//!
//! A plan that touches a host's files reaches the writer only through [`consent`].
//!
//! | For | Read |
//! |---|---|
//! | Describing a change | `plan`, `step`, [`state_file`] |
//! | Committing it | `writer`, `journal`, `apply`, `disk`, `fault` |
//! | Asking first, and taking it back | [`consent`], [`backup`], [`receipt`], [`undo`] |
//! | Keeping the files of devices apart | `device` |

mod apply;
pub mod backup;
pub mod consent;
mod device;
mod disk;
mod fault;
mod journal;
mod plan;
pub mod receipt;
pub mod state_file;
mod step;
pub mod undo;
mod writer;

pub use device::{Device, random_hex};
pub use disk::{append_row, open_rows};
pub use journal::has_unfinished;
pub use plan::Plan;
pub use step::{Bytes, Step};
pub use writer::{Writer, create_folder, point_link, settle};
