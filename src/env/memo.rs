//! A value that is kept on disk for as long as what it was derived from stays the same.
//!
//! Hooks are new processes, and this is how one spares the next its work.

use std::ffi::OsString;
use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Context, files, platform};

#[derive(Debug)]
pub struct Memo {
    path: PathBuf,
    fingerprint: u64,
}

/// It may differ between releases of Rust, so it is only for what can be derived again.
pub fn fingerprint(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

/// The name of each Markdown file in `folder`, and a stamp that changes with the file, be it by hand
/// or by sync. Looking at the size and time of each is far cheaper than parsing it.
pub fn stamps_of_notes(folder: &Path) -> impl Iterator<Item = (OsString, u64)> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|entry| {
        let name = entry.file_name();
        Path::new(&name).extension().filter(|extension| extension.eq_ignore_ascii_case("md"))?;
        let is_link = entry.file_type().is_ok_and(|kind| kind.is_symlink());
        let metadata = if is_link { entry.path().metadata() } else { entry.metadata() }.ok()?;
        let stamp = fingerprint((
            &name,
            metadata.len(),
            metadata.modified().ok(),
            platform::identity(&metadata),
        ));
        Some((name, stamp))
    })
}

/// What changes with any of those files.
pub fn fingerprint_of_notes(folder: &Path) -> u64 {
    stamps_of_notes(folder).map(|(_, stamp)| stamp).fold(0, u64::wrapping_add)
}

impl Memo {
    /// There is one file in `folder` for each `subject`. The program itself is always among the inputs.
    pub fn open(context: &Context, folder: &Path, subject: impl Hash, inputs: impl Hash) -> Self {
        Self {
            path: folder.join(format!("{:016x}", fingerprint(subject))),
            fingerprint: fingerprint((context.program(), files::stamp(context.program()), inputs)),
        }
    }

    pub fn get<T: DeserializeOwned>(&self) -> Option<T> {
        let (fingerprint, value): (u64, T) =
            serde_json::from_slice(&fs::read(&self.path).ok()?).ok()?;
        (fingerprint == self.fingerprint).then_some(value)
    }

    /// A failure costs only time.
    pub fn put(&self, value: &impl Serialize) {
        let _ = serde_json::to_vec(&(self.fingerprint, value))
            .map(|bytes| files::replace_private(&self.path, &bytes));
    }
}
