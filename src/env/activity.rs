//! When each host last did each thing with this vault, on this device.
//!
//! A host's files can be right while it runs none of our hooks, so the doctor goes by these marks. Each is a
//! small file that [`note`] writes over in place, without the lock. One that cannot be written stops nothing.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::PathBuf;
use std::time::SystemTime;

use super::time::Timestamp;
use super::{Context, VaultDirs, files};
use crate::text::sha256;

#[derive(Debug, Clone, Copy, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Deed {
    /// A session was given its rules, by a hook or by `brain_context`.
    Rules,
    /// The hook at the start of a session, at a prompt or at the end of a turn ran.
    Hook,
    /// The hook before a tool call ran.
    Guard,
    /// An agent called one of our tools.
    ToolCall,
    Feedback,
}

/// The last time of one deed.
#[derive(Debug, Clone, Copy)]
pub struct Mark {
    pub at: Timestamp,
    /// The same by the file system's clock, to compare with a host's own files.
    pub written: SystemTime,
}

/// Notes that `host` has done `deed` just now.
pub fn note(context: &Context, vault: &VaultDirs, host: &str, deed: Deed) {
    let path = path(vault, host, deed);
    // Every time is as long as any other, and to truncate a file makes ext4 flush it.
    let open = || OpenOptions::new().write(true).create(true).truncate(false).open(&path);
    let file =
        open().or_else(|_| files::create_private_folder(&folder(vault)).and_then(|()| open()));
    let _ = file.and_then(|mut file| file.write_all(context.now().to_string().as_bytes()));
}

/// When `host` last did `deed`, if ever.
pub fn last(vault: &VaultDirs, host: &str, deed: Deed) -> Option<Mark> {
    let path = path(vault, host, deed);
    Some(Mark {
        at: fs::read_to_string(&path).ok()?.parse().ok()?,
        written: path.metadata().ok()?.modified().ok()?,
    })
}

fn folder(vault: &VaultDirs) -> PathBuf {
    vault.state.join("activity")
}

/// A name may be any text that an agent has given.
fn path(vault: &VaultDirs, host: &str, deed: Deed) -> PathBuf {
    folder(vault).join(format!("{}.{deed}", &sha256(host)[..16]))
}
