//! All that differs by platform.
//!
//! There are two modules named `imp` with the same items, and the Unix one documents them.
//! On Windows, a file's privacy is that of its folder.

mod watch;

use std::fs::{DirBuilder, File, Metadata, OpenOptions};
use std::hash::Hash;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::Duration;

use etcetera::BaseStrategy;

pub use imp::*;
pub use watch::Watch;

/// The folder in which desktop apps keep their settings.
pub fn app_config() -> Option<PathBuf> {
    let native = etcetera::base_strategy::choose_native_strategy().ok()?;
    // On macOS that is Application Support, and not Preferences.
    Some(if cfg!(target_os = "macos") { native.data_dir() } else { native.config_dir() })
}

/// Gives freed memory back to the system. The allocators of Linux would keep the most that a server ever needed.
pub fn release_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[expect(unsafe_code)]
    // SAFETY: It takes no pointer, and glibc locks each arena as it goes.
    unsafe {
        libc::malloc_trim(0);
    }
    #[cfg(target_env = "musl")]
    mimalloc::collect(true);
}

#[cfg(unix)]
mod imp {
    use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
    use std::os::unix::process::CommandExt;

    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    use rustix::io::{Errno, retry_on_intr};
    use rustix::process::{Pid, Signal, kill_process_group};

    use super::*;

    /// The program and the flag that run a command line.
    pub const SHELL: [&str; 2] = ["/bin/sh", "-c"];
    /// The environment variables that no program starts without.
    pub const BASIC_VARIABLES: [&str; 3] = ["HOME", "PATH", "LANG"];

    /// Makes a new file readable by its owner alone.
    pub fn private_file(options: &mut OpenOptions) -> &mut OpenOptions {
        options.mode(0o600)
    }

    /// Makes a new folder open to its owner alone.
    pub fn private_folder(builder: &mut DirBuilder) -> &mut DirBuilder {
        builder.mode(0o700)
    }

    /// Makes the renames and removals in `folder` durable, where its file system can.
    pub fn sync_folder(folder: &Path) -> io::Result<()> {
        sync(&File::open(folder)?, File::sync_all)
            .or_else(|cause| if is_refusal(&cause) { Ok(()) } else { Err(cause) })
    }

    /// Syncs `file` by `fully`, which is `File::sync_all` or `File::sync_data`. On macOS those ask for
    /// `F_FULLFSYNC`, and a network share that refuses it gets a plain sync.
    pub fn sync(file: &File, fully: fn(&File) -> io::Result<()>) -> io::Result<()> {
        fully(file).or_else(|cause| {
            if is_refusal(&cause) { Ok(rustix::fs::fsync(file)?) } else { Err(cause) }
        })
    }

    /// Whether the file system does not know the call. Any other failure may have lost data.
    fn is_refusal(cause: &io::Error) -> bool {
        let refusals = [Errno::NOTSUP, Errno::OPNOTSUPP, Errno::NOTTY, Errno::INVAL, Errno::NOSYS];
        Errno::from_io_error(cause).is_some_and(|errno| refusals.contains(&errno))
    }

    #[test]
    fn a_full_sync_that_is_refused_falls_back_and_one_that_fails_does_not() {
        let file = tempfile::tempfile().unwrap();
        assert!(sync(&file, |_| Err(Errno::NOTSUP.into())).is_ok());
        assert!(sync(&file, |_| Err(Errno::IO.into())).is_err());
    }

    /// Whether this user may make files in `folder`.
    pub fn may_write(folder: &Path) -> bool {
        folder.metadata().is_ok_and(|found| !found.permissions().readonly())
            && rustix::fs::access(folder, rustix::fs::Access::WRITE_OK).is_ok()
    }

    pub fn symlink(target: &Path, link: &Path) -> io::Result<()> {
        std::os::unix::fs::symlink(target, link)
    }

    /// What changes with a file even if a sync tool puts its size and time back.
    pub fn identity(metadata: &Metadata) -> impl Hash {
        (metadata.ctime(), metadata.ctime_nsec())
    }

    /// The command gets a process group of its own, so that it and its children end together, and not with ours.
    pub fn own_group(command: &mut Command) -> &mut Command {
        command.process_group(0)
    }

    /// Lets every other program go first, in this thread and in those that it starts.
    pub fn yield_to_others() {
        let _ = rustix::process::nice(19);
    }

    /// Whether a read of stdin would return within `patience`.
    pub fn stdin_is_ready(patience: Duration) -> bool {
        let stdin = io::stdin();
        let patience = Timespec::try_from(patience).ok();
        retry_on_intr(|| poll(&mut [PollFd::new(&stdin, PollFlags::IN)], patience.as_ref()))
            != Ok(0)
    }

    /// Ends a child that was started with [`own_group`], and its children with it.
    pub fn kill_group(child: &mut Child) -> io::Result<()> {
        Ok(kill_process_group(Pid::from_child(child), Signal::KILL)?)
    }
}

#[cfg(windows)]
mod imp {
    use std::os::windows::io::AsRawHandle;
    use std::os::windows::process::CommandExt;

    use windows_sys::Win32::Foundation::{HANDLE_FLAG_INHERIT, SetHandleInformation};
    use windows_sys::Win32::System::Threading::CREATE_NO_WINDOW;

    use super::*;

    pub const SHELL: [&str; 2] = ["cmd", "/C"];
    pub const BASIC_VARIABLES: [&str; 3] = ["USERPROFILE", "PATH", "SYSTEMROOT"];

    pub fn private_file(options: &mut OpenOptions) -> &mut OpenOptions {
        options
    }

    pub fn private_folder(builder: &mut DirBuilder) -> &mut DirBuilder {
        builder
    }

    pub fn sync_folder(_: &Path) -> io::Result<()> {
        Ok(())
    }

    pub fn sync(file: &File, fully: fn(&File) -> io::Result<()>) -> io::Result<()> {
        fully(file)
    }

    pub fn may_write(_: &Path) -> bool {
        true
    }

    pub fn symlink(_: &Path, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn identity(metadata: &Metadata) -> impl Hash {
        metadata.created().ok()
    }

    /// A child would also inherit our pipes, and keep a host waiting for them to close.
    #[expect(unsafe_code)]
    pub fn own_group(command: &mut Command) -> &mut Command {
        for handle in [
            io::stdin().as_raw_handle(),
            io::stdout().as_raw_handle(),
            io::stderr().as_raw_handle(),
        ] {
            // SAFETY: It takes no pointer, and only fails for a handle that is not open.
            unsafe { SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0) };
        }
        command.creation_flags(CREATE_NO_WINDOW)
    }

    pub fn yield_to_others() {}

    /// Always true: the host's own timeout has to do.
    pub fn stdin_is_ready(_: Duration) -> bool {
        true
    }

    pub fn kill_group(child: &mut Child) -> io::Result<()> {
        child.kill()
    }
}
