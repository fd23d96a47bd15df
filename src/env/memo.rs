//! The one idea of "unchanged", and the cache that is built on it.
//!
//! A [`Stamp`] stands for the state of some files, and is taken without reading them. A [`Memo`]
//! keeps a value on disk for as long as the stamp of what it was derived from stays the same. Hooks
//! are new processes, and this is how one spares the next its work. The search index, the only other
//! cache, goes by the same stamps.

use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tracing::debug;

use super::{Context, files, platform};
use crate::text::secrets;

/// The longest tick of a file system's clock: of one that keeps whole seconds, and of any other.
const COARSE_TICK: Duration = Duration::from_secs(2);
const FINE_TICK: Duration = Duration::from_millis(20);

/// It changes with the size and the times of any file behind it, be that by hand or by sync.
///
/// A file that was written within the last tick could change again and keep its time. Its stamp is
/// *unsettled*, as is any stamp that includes it, and an unsettled stamp matches none.
#[derive(Debug, Clone, Copy)]
pub struct Stamp(Option<u64>);

/// A fast hash. It may differ between releases of Rust, so it is only for what can be derived
/// again.
pub fn quick_hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

impl Stamp {
    /// For what is in memory already, such as a setting.
    pub fn from_value(value: impl Hash) -> Self {
        Self(Some(quick_hash(value)))
    }

    /// For a file or a folder, which need not exist.
    pub fn from_path(path: &Path) -> Self {
        path.metadata().map_or(Self::from_value(path), |found| Self::from_metadata(path, &found))
    }

    /// For a file that a walk has found under `name`.
    pub fn from_metadata(name: impl Hash, metadata: &Metadata) -> Self {
        let modified = metadata.modified().ok();
        let state = (name, metadata.len(), modified, platform::identity(metadata));
        // Every hook does this for each rule, and every search for each note. `quick_hash` is slower,
        // but vectors are kept by it, and to change it would have them all built anew.
        let hash = foldhash::quality::FixedState::default().hash_one(state);
        Self(Some(hash).filter(|_| !modified.is_some_and(is_within_a_tick)))
    }

    /// The name and the stamp of each Markdown file in `folder`.
    pub fn each_note(folder: &Path) -> impl Iterator<Item = (OsString, Self)> {
        fs::read_dir(folder).into_iter().flatten().flatten().filter_map(move |entry| {
            let name = entry.file_name();
            let name = name.to_str().and_then(files::evicted).map(OsString::from).unwrap_or(name);
            Path::new(&name)
                .extension()
                .filter(|extension| extension.eq_ignore_ascii_case("md"))?;
            let is_link = entry.file_type().is_ok_and(|kind| kind.is_symlink());
            let metadata = if is_link { entry.path().metadata() } else { entry.metadata() }.ok()?;
            let stamp = Self::from_metadata((folder.file_name(), &name), &metadata);
            Some((name, stamp))
        })
    }

    /// For all the Markdown files in `folder`.
    pub fn from_notes(folder: &Path) -> Self {
        Self::each_note(folder).map(|(_, stamp)| stamp).collect()
    }

    /// The stamp of both, in either order.
    pub fn and(self, other: Self) -> Self {
        Self(self.0.zip(other.0).map(|(own, other)| own.wrapping_add(other)))
    }

    /// The number to keep, unless it is unsettled.
    pub fn settled(self) -> Option<i64> {
        self.0.map(u64::cast_signed)
    }

    /// Whether nothing has changed since `kept` was taken.
    pub fn matches(self, kept: Option<i64>) -> bool {
        kept.is_some() && self.settled() == kept
    }
}

impl Default for Stamp {
    fn default() -> Self {
        Self(Some(0))
    }
}

impl FromIterator<Self> for Stamp {
    fn from_iter<I: IntoIterator<Item = Self>>(stamps: I) -> Self {
        stamps.into_iter().fold(Self::default(), Self::and)
    }
}

/// By the wall clock and not by `--now`, since that is what files go by.
fn is_within_a_tick(modified: SystemTime) -> bool {
    let since_epoch = modified.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    let tick = if since_epoch.subsec_nanos() == 0 { COARSE_TICK } else { FINE_TICK };
    modified.elapsed().unwrap_or_else(|ahead| ahead.duration()) < tick
}

/// One cached value. Losing it, or failing to write it, costs only time.
#[derive(Debug)]
pub struct Memo {
    path: PathBuf,
    stamp: Stamp,
}

impl Memo {
    /// There is one file in `folder` for each `subject`. Take `inputs` before reading them, so that a
    /// change in between is a later miss. The program itself is always among them, as
    /// is what it takes for a secret.
    pub fn open(context: &Context, folder: &Path, subject: impl Hash, inputs: Stamp) -> Self {
        Self {
            path: folder.join(format!("{:016x}", quick_hash(subject))),
            stamp: inputs
                .and(Stamp::from_path(context.program()))
                .and(Stamp::from_value(secrets::in_force())),
        }
    }

    /// The value, if its inputs are as they were.
    pub fn get<T: DeserializeOwned>(&self) -> Option<T> {
        let found = self.read().filter(|(kept, _)| self.stamp.matches(*kept));
        let kind = self.path.parent().and_then(Path::file_name).unwrap_or_default();
        debug!(memo = ?kind, unchanged = found.is_some());
        found.map(|(_, value)| value)
    }

    /// The value that was put last, whatever has changed since.
    pub fn last<T: DeserializeOwned>(&self) -> Option<T> {
        self.read().map(|(_, value)| value)
    }

    fn read<T: DeserializeOwned>(&self) -> Option<(Option<i64>, T)> {
        serde_json::from_str(&fs::read_to_string(&self.path).ok()?).ok()
    }

    /// Keeps `value` against the stamp that this memo was opened with.
    pub fn put(&self, value: &impl Serialize) {
        let _ = serde_json::to_vec(&(self.stamp.settled(), value))
            .map(|bytes| files::replace_private(&self.path, &bytes));
    }

    /// Deletes the value, whatever its stamp.
    pub fn clear(&self) {
        let _ = fs::remove_file(&self.path);
    }
}
