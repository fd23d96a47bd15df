//! The audit trail: one JSON line for each consented write, appended before the write itself.
//!
//! If the write then fails, a second line retracts the [`Receipt`]. [`list`] reads the lines of all
//! devices, and works out the [`State`] of each write.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::undo::{self, Shelf};
use super::{Device, backup, disk, journal};
use crate::env::time::Timestamp;
use crate::env::{Context, VaultDirs, files};
use crate::error::{Error, Result};
use crate::text::sha256;

const FOLDER: &str = ".open-second-brain/hook-audit";

/// The record of one write. It holds paths and hashes, never content.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Receipt {
    pub timestamp: Timestamp,
    pub actor: String,
    pub action: String,
    #[serde(default)]
    pub target: String,
    /// A write that fails after its receipt gets a second line, with `false` here.
    pub ok: bool,
    #[serde(default)]
    pub details: Details,
}

/// What a receipt says beside who did what. The TypeScript o2b's receipts lack most of these.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Details {
    pub id: String,
    pub device: String,
    pub pid: u32,
    pub consent: String,
    pub summary: String,
    pub digest: String,
    pub files: Vec<Written>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub undoes: Option<String>,
}

/// One file of a write. A hash is `None` where there is no file, or its content is not known.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Written {
    pub path: PathBuf,
    pub before_hash: Option<String>,
    pub after_hash: Option<String>,
    pub backup: Option<PathBuf>,
}

impl Written {
    /// Describes a change to the file at `path`, and backs the file up if it exists.
    pub(super) fn backed_up(
        path: &Path,
        before: Option<&[u8]>,
        after: Option<&[u8]>,
        at: Timestamp,
    ) -> Result<Self> {
        let hash = |bytes| format!("sha256:{}", sha256(bytes));
        Ok(Self {
            path: path.to_owned(),
            before_hash: before.map(hash),
            after_hash: after.map(hash),
            backup: before.map(|bytes| backup::take(path, bytes, at)).transpose()?,
        })
    }
}

impl Receipt {
    /// Appends the receipt of a write that is about to begin. Its retraction is laid ready first,
    /// for [`conclude`] to append if the write never lands. The caller holds the vault's lock.
    pub(super) fn issue(&self, vault: &VaultDirs, device: &Device) -> Result<()> {
        let path = retraction_path(vault);
        let retraction = json!(Self { ok: false, ..self.clone() });
        files::replace_private(&path, retraction.to_string().as_bytes())
            .map_err(Error::io("write", &path))?;
        self.append(vault, device).inspect_err(|_| drop(disk::remove_if_present(&path)))
    }

    /// Adds the receipt to this device's file for its week, durably.
    pub(super) fn append(&self, vault: &VaultDirs, device: &Device) -> Result<()> {
        let week = device.tag(&self.timestamp.format("%G-W%V"), '.');
        let path = vault.root.join(FOLDER).join(format!("{week}.jsonl"));
        super::append_row(&path, &json!(self)).map_err(Error::io("write a receipt to", &path))
    }
}

fn retraction_path(vault: &VaultDirs) -> PathBuf {
    vault.state.join("retraction.json")
}

/// The retraction of this device's last receipt, unless its write has landed.
fn due_retraction(vault: &VaultDirs) -> Result<Option<Receipt>> {
    let bytes = files::read_whole(&retraction_path(vault))?.unwrap_or_default();
    let retraction = serde_json::from_slice::<Receipt>(&bytes).ok();
    Ok(retraction.filter(|receipt| !Shelf::Receipts.path(vault, &receipt.details.id).exists()))
}

/// Closes the last receipt, once its write has landed, failed or been cut short.
pub(super) fn conclude(vault: &VaultDirs, device: &Device) -> Result<()> {
    // The next writer may yet complete it.
    if journal::has_unfinished(vault) {
        return Ok(());
    }
    due_retraction(vault)?.map_or(Ok(()), |retraction| retraction.append(vault, device))?;
    let path = retraction_path(vault);
    disk::remove_if_present(&path).map_err(Error::io("remove", &path))
}

/// What has become of a receipt's write.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum State {
    /// It was written, and this device can undo it.
    Undoable,
    /// It was written elsewhere, or too long ago to undo.
    Written,
    Undone,
    Failed,
}

/// A receipt with its present state.
#[derive(Debug, Serialize)]
pub struct Listed {
    pub id: String,
    pub state: State,
    #[serde(flatten)]
    pub receipt: Receipt,
}

/// The receipts of every device, newest first. A line that does not read is skipped.
pub fn list(context: &Context, vault: &VaultDirs) -> Result<Vec<Listed>> {
    super::settle(context, vault)?;
    let folder = vault.root.join(FOLDER);
    let mut receipts: Vec<Receipt> = Vec::new();
    for name in files::list(&folder)?.files {
        if name.ends_with(".jsonl") && !files::is_copy(&folder.join(&name)) {
            let bytes = files::read_whole(&folder.join(name))?.unwrap_or_default();
            let text = crate::text::decode_lossy(&bytes);
            receipts.extend(text.lines().filter_map(|row| serde_json::from_str(row).ok()));
        }
    }
    receipts.extend(due_retraction(vault)?);
    receipts.sort_by_key(|receipt| receipt.timestamp);

    let kept = undo::ids(vault, Shelf::Receipts)?;
    let mut listed: Vec<Listed> = Vec::new();
    for receipt in receipts.into_iter().rev() {
        let id = receipt.details.id.clone();
        if !id.is_empty() && listed.iter().any(|later| later.id == id) {
            continue;
        }
        let is_undone = listed.iter().any(|later| {
            later.receipt.details.undoes.as_ref() == Some(&id)
                && matches!(later.state, State::Undoable | State::Written)
        });
        let state = match (receipt.ok, is_undone, kept.contains(&id)) {
            (false, ..) => State::Failed,
            (_, true, _) => State::Undone,
            (.., true) => State::Undoable,
            _ => State::Written,
        };
        listed.push(Listed { id, state, receipt });
    }
    Ok(listed)
}
