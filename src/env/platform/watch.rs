//! Knowing that nothing in some folders has changed, without looking at their files.
//!
//! A process that lives long adds each folder to a [`Watch`] before it lists it. The kernel queues an
//! event before a write returns, so a watch that [is quiet](Watch::is_quiet) has missed none, unless it came through a
//! memory map or a hard link elsewhere. That holds only on Linux, and on a disk of this machine. Anywhere else a watch is never quiet.

pub use imp::Watch;

#[cfg(target_os = "linux")]
mod imp {
    use std::os::fd::OwnedFd;
    use std::path::Path;
    use std::sync::atomic::{AtomicBool, Ordering};

    use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
    use rustix::io::Errno;

    /// ext2 to ext4, XFS, Btrfs, ZFS, F2FS, tmpfs and overlayfs. On a share, another machine's writes give no event.
    const LOCAL_SYSTEMS: [u32; 7] =
        [0xef53, 0x5846_5342, 0x9123_683e, 0x2fc1_2fc1, 0xf2f5_2010, 0x0102_1994, 0x794c_7630];

    pub struct Watch {
        events: Option<OwnedFd>,
        /// Some folder could not be watched.
        has_gap: AtomicBool,
    }

    impl Default for Watch {
        fn default() -> Self {
            let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok();
            Self { events, has_gap: AtomicBool::new(false) }
        }
    }

    impl Watch {
        /// Watches `folder` and the files in it.
        pub fn add(&self, folder: &Path) {
            let changes = WatchFlags::ALL_EVENTS
                - WatchFlags::ACCESS
                - WatchFlags::OPEN
                - WatchFlags::CLOSE_NOWRITE;
            let is_local = rustix::fs::statfs(folder)
                .is_ok_and(|system| LOCAL_SYSTEMS.contains(&(system.f_type as u32)));
            let is_watched = is_local
                && self
                    .events
                    .as_ref()
                    .is_some_and(|events| inotify::add_watch(events, folder, changes).is_ok());
            self.has_gap.fetch_or(!is_watched, Ordering::Relaxed);
        }

        /// Whether nothing has happened since the last call. If something has, add the folders again.
        pub fn is_quiet(&mut self) -> bool {
            let mut is_quiet = !std::mem::take(self.has_gap.get_mut());
            let Some(events) = &self.events else { return false };
            loop {
                match rustix::io::read(events, &mut [0_u8; 4096]) {
                    Ok(_) => is_quiet = false,
                    Err(cause) => return is_quiet && cause == Errno::AGAIN,
                }
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod imp {
    #[derive(Default)]
    pub struct Watch {}

    impl Watch {
        pub fn add(&self, _: &std::path::Path) {}

        pub fn is_quiet(&mut self) -> bool {
            false
        }
    }
}
