//! What hooks leave for whoever next holds the vault's lock, since a hook must not wait for it.
//!
//! Each [`Queue`] is a folder in this device's state, with one JSON file for each item. An item is
//! removed in the commit that records it.

use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::{evidence, prompt};
use crate::brain::Brain;
use crate::change::{Step, random_hex};
use crate::env::{VaultDirs, files};
use crate::error::{Error, Result};

/// What is waiting.
#[derive(Debug, Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Queue {
    Feedback,
    Evidence,
}

impl Queue {
    pub fn leave(self, vault: &VaultDirs, item: &impl Serialize) -> Result<()> {
        let path = self.folder(vault).join(format!("{}.json", random_hex::<8>()?));
        files::replace_private(&path, json!(item).to_string().as_bytes())
            .map_err(Error::io("write", &path))
    }

    /// Each item, oldest first, with the step that removes it.
    pub fn items<T: DeserializeOwned>(self, vault: &VaultDirs) -> Result<Vec<(T, Step)>> {
        let folder = self.folder(vault);
        let mut items = Vec::new();
        for path in files::oldest_first(&folder)?.iter().map(|name| folder.join(name)) {
            let bytes = files::read_whole(&path)?.unwrap_or_default();
            let item = serde_json::from_slice(&bytes).ok();
            items.extend(item.map(|item| (item, Step::Remove { path, before: bytes.into() })));
        }
        Ok(items)
    }

    fn folder(self, vault: &VaultDirs) -> PathBuf {
        vault.state.join(format!("waiting-{self}"))
    }
}

/// Records what hooks have left, for a `brain` that holds the lock.
pub fn record(brain: &mut Brain<'_>) -> Result<()> {
    prompt::record_waiting(brain)?;
    evidence::record_firings(brain)
}

/// Records what hooks have left, if the lock is free. Should that fail, the files stay for the next
/// writer.
pub fn record_unless_busy(brain: &mut Brain<'_>) {
    let has_items = |queue: Queue| {
        files::list(&queue.folder(&brain.vault)).is_ok_and(|listing| !listing.files.is_empty())
    };
    if has_items(Queue::Feedback) || has_items(Queue::Evidence) {
        // Whoever takes the lock records them, and this Brain may hold it from before they were left.
        brain.unlock();
        let _ = brain.try_lock();
        brain.unlock();
    }
}
