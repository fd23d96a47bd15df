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

use itertools::Itertools;

use crate::brain::scope;
use crate::env::{VaultDirs, files};
use crate::error::Result;
pub use block::InstructionFile;

/// The instruction files that have a lessons block: those that an approval names, and those at the
/// vault's root. One that does not read is passed over.
pub fn instruction_files(vault: &VaultDirs) -> Result<Vec<InstructionFile>> {
    let at_root =
        files::children(&vault.root).filter(|path| scope::is_markdown(&path.to_string_lossy()));
    let paths = approvals::Approvals::read(vault)?
        .all_targets()
        .into_iter()
        .chain(at_root.map(|path| files::real(&path)));
    Ok(paths
        .unique()
        .filter_map(|path| InstructionFile::read(&path).ok())
        .filter(InstructionFile::has_block)
        .collect())
}
