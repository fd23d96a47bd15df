//! The instruction files and memories that hosts read, and the rules in them.
//!
//! - `places` finds the files, by what each host's row says that it reads.
//! - `items` cuts one into bullets and sentences, and `file` asks the [`policy`] which are rules.
//! - [`compare`] holds those against the vault's rules: what is new, edited or gone.
//! - [`held`] tells which rules a host has from its own files, so that none is sent twice.
//!
//! Nothing here writes. `o2b import` carries out what a comparison finds.

pub mod compare;
mod file;
pub mod held;
mod items;
mod places;
pub mod policy;

pub use file::{File, imagine};
pub use places::{Finder, Found};
