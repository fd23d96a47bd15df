//! The Markdown records and the log under `Brain/`, in the formats of the TypeScript o2b 1.x.
//!
//! [`Vault`] reads them. A record that cannot be read becomes a [`Damage`] and never stops the
//! others. Changes are made in memory, as splices, and leave as steps of a plan.

pub mod continuity;
pub mod dead_end;
pub mod echoes;
pub mod headline;
pub mod history;
pub mod inbox;
pub mod layout;
mod lenient;
pub mod link;
pub mod log;
pub mod marker;
mod note_date;
pub mod page;
pub mod preference;
pub mod properties;
mod record;
pub mod rulebook;
pub mod scope;
pub mod settings;
pub mod signal;
pub mod state_file;
pub mod stream;
mod topic;
pub mod trigger;

use std::path::PathBuf;
use std::sync::OnceLock;

pub use record::{Damage, DamageKind, MAX_RECORD_BYTES, first_free, refuse_merge_conflict};
pub use topic::Topic;

use crate::change;
use crate::context::{Context, VaultDirs};
use crate::error::Result;

#[derive(Debug, Clone)]
pub struct Vault {
    pub dirs: VaultDirs,
    echoes: OnceLock<echoes::Echoes>,
}

impl Vault {
    /// Opens the vault for reading. Readers take no lock.
    pub fn open(context: &Context) -> Result<Self> {
        let dirs = context.vault()?;
        change::settle(context, &dirs)?;
        Ok(Self::at(dirs))
    }

    /// For one who has settled it already, or reads no record.
    pub fn at(dirs: VaultDirs) -> Self {
        Self { dirs, echoes: OnceLock::new() }
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.dirs.root.join(relative)
    }
}
