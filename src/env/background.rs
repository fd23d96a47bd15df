//! Work that goes on after the process that asked for it has answered.
//!
//! [`detach`] starts it as a process of its own, and [`try_turn`] keeps two from doing the same.

use std::fs::File;
use std::process::{Command, Stdio};

use super::{Context, VaultDirs, files, platform};
use crate::error::{Error, Result};
use crate::text::words;

/// Whether `background_upkeep` is on, as it is by default. `None` if its value is neither on nor off.
pub fn is_on(context: &Context) -> Option<bool> {
    context.mirrored("background_upkeep").map_or(Some(true), words::flag)
}

/// `o2b` with these `words`, for this vault and on this context's clock.
pub fn command(context: &Context, vault: &VaultDirs, words: &[&str]) -> Command {
    let mut command = Command::new(context.program());
    command.args(words).arg("--vault").arg(&vault.root);
    command.args(context.fixed_now.iter().flat_map(|now| ["--now".to_owned(), now.to_string()]));
    command
}

/// Leaves `command` running, and does not wait for it.
pub fn detach(command: &mut Command) {
    // A host waits for a hook's pipes to close, and may end its whole process group.
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    if let Ok(mut child) = platform::own_group(command).spawn() {
        // A server lives long, and must not leave a zombie behind.
        std::thread::spawn(move || child.wait());
    }
}

/// The lock of one kind of `work` on `vault`, which lasts until the file is dropped. `None` if
/// another process has it.
pub fn try_turn(vault: &VaultDirs, work: &str) -> Result<Option<File>> {
    let path = vault.cache.join(format!("{work}.lock"));
    let lock = files::create_private_folder(&vault.cache).and_then(|()| File::create(&path));
    let lock = lock.map_err(Error::io("write", &path))?;
    Ok(lock.try_lock().is_ok().then_some(lock))
}
