//! The ownership locks: what o2b has put into whose files.
//!
//! A [`Ledger`] reads the locks, takes a draft's changes in memory, and adds its own steps to the
//! plan. Each device has a lock of its own, so that sync never has to merge one. Only the blocks
//! inside the vault, which every device shares, are in a common lock.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Purpose;
use super::policy::Action;
use crate::brain::layout;
use crate::change::state_file::{Content, StateFile};
use crate::change::{Device, Plan};
use crate::env::{VaultDirs, files};
use crate::error::Result;
use crate::text::{Slashed, sha256};

const LOCK_HELP: &str =
    "this lock records what o2b owns; mend it, or move it aside and run `o2b setup`";

/// One value, list item or block that is ours. A lock is synced, so it holds only a hash of the
/// value.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    pub file: String,
    pub action: Action,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub key: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hash: Option<String>,
    /// The plain value that ours replaced, unless it could be a secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub former: Option<Value>,
}

impl Claim {
    /// The hash of `value`, whatever order a host writes its keys back in.
    pub fn hash_of(value: &Value) -> String {
        let mut sorted = value.clone();
        sorted.sort_all_objects();
        format!("sha256:{}", sha256(sorted.to_string()))
    }

    /// Whether `value` is still the one that we wrote.
    pub fn matches(&self, value: &Value) -> bool {
        self.hash == Some(Self::hash_of(value))
    }

    /// Whether both claim the same key, or the same item of a list. The caller compares their
    /// files.
    pub fn same_slot(&self, other: &Self) -> bool {
        (self.action, &self.key) == (other.action, &other.key)
            && (self.action != Action::Add || self.hash == other.hash)
    }
}

/// What a lock records of the usage block in one file.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct BlockEntry {
    pub block_id: String,
    pub begin_marker: String,
    pub applied_at: String,
    pub body_hash: Option<String>,
    /// The hosts that read the file. The block stays until the last one goes.
    pub owners: Vec<String>,
    /// Keys that another release wrote, which are written back as they are.
    #[serde(flatten)]
    pub unknown: Map<String, Value>,
}

/// What one device owns. Its claims are listed by the host's id.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DeviceLock {
    install: BTreeMap<String, Vec<Claim>>,
    protect: BTreeMap<String, Vec<Claim>>,
    /// The blocks outside the vault.
    files: BTreeMap<String, BlockEntry>,
    /// The folder that `install --project` has named for a host.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub projects: BTreeMap<String, PathBuf>,
}

impl DeviceLock {
    /// Every claim, with the purpose and the host that it is held for.
    pub fn claims(&self) -> impl Iterator<Item = (Purpose, &str, &Claim)> {
        let both = [(Purpose::Install, &self.install), (Purpose::Protect, &self.protect)];
        both.into_iter().flat_map(|(purpose, hosts)| {
            hosts.iter().flat_map(move |(host, claims)| {
                claims.iter().map(move |claim| (purpose, host.as_str(), claim))
            })
        })
    }
}

/// The blocks inside the vault, by their paths relative to it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct SharedLock {
    files: BTreeMap<String, BlockEntry>,
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

impl Content for DeviceLock {
    const HELP: &'static str = LOCK_HELP;
}

impl Content for SharedLock {
    const HELP: &'static str = LOCK_HELP;
}

/// This device's lock and the shared one, as read and as changed since.
#[derive(Debug)]
pub struct Ledger {
    root: PathBuf,
    pub device: StateFile<DeviceLock>,
    shared: StateFile<SharedLock>,
}

impl Ledger {
    /// Reads both locks. One that is missing claims nothing.
    pub fn read(vault: &VaultDirs, device: &Device) -> Result<Self> {
        let own = format!("{}.lock.json", device.tag(layout::HOSTS_LOCK_STEM, '.'));
        Ok(Self {
            root: vault.root.clone(),
            device: StateFile::read(vault.root.join(own))?,
            shared: StateFile::read(vault.root.join(layout::INSTRUCTION_BLOCK_LOCK))?,
        })
    }

    /// What this device owns in the files of `host`, for one purpose.
    pub fn claims(&self, purpose: Purpose, host: &str) -> Vec<Claim> {
        let own =
            self.device.content.claims().filter(|claim| (claim.0, claim.1) == (purpose, host));
        own.map(|(.., claim)| claim.clone()).collect()
    }

    /// Replaces what this device owns for `host` and `purpose`. With no claims, the host leaves the
    /// lock.
    pub fn set_claims(&mut self, purpose: Purpose, host: &str, claims: Vec<Claim>) {
        let hosts = match purpose {
            Purpose::Install => &mut self.device.content.install,
            Purpose::Protect => &mut self.device.content.protect,
        };
        if claims.is_empty() {
            hosts.remove(host);
        } else {
            hosts.insert(host.to_owned(), claims);
        }
    }

    /// The record of the block in the file whose real path is `path`.
    pub fn block(&self, path: &Path) -> Option<&BlockEntry> {
        let (is_shared, name) = self.block_name(path);
        if is_shared { &self.shared.content.files } else { &self.device.content.files }.get(&name)
    }

    /// Replaces the record of the block at `path`, or removes it if `entry` is `None`.
    pub fn set_block(&mut self, path: &Path, entry: Option<BlockEntry>) {
        let (is_shared, name) = self.block_name(path);
        let files =
            if is_shared { &mut self.shared.content.files } else { &mut self.device.content.files };
        match entry {
            Some(entry) => files.insert(name, entry),
            None => files.remove(&name),
        };
    }

    /// Whether the file's block belongs in the shared lock, and its key in whichever lock that is.
    fn block_name(&self, path: &Path) -> (bool, String) {
        if let Ok(inside) = path.strip_prefix(&self.root) {
            return (true, inside.slashed());
        }
        // The file's folder may have been moved and linked to since.
        let mut known = self.device.content.files.keys();
        let known = known.find(|name| files::real(Path::new(name)) == path);
        (false, known.cloned().unwrap_or_else(|| path.display().to_string()))
    }

    /// The hashes of both locks, for a proposal's `inputs`.
    pub fn hashes(&self) -> Vec<Option<String>> {
        vec![self.device.hash(), self.shared.hash()]
    }

    /// Adds the steps that save the locks.
    pub fn plan(self, plan: &mut Plan) {
        self.device.plan(plan);
        self.shared.plan(plan);
    }
}
