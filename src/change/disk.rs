//! The file system calls behind a commit.
//!
//! A new file is durable only once its folder has been synced too. So the functions that may create
//! a folder return those that changed, for the caller to sync.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::iter;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, Scope};

use crate::env::platform;
pub use crate::env::platform::sync_folder;
use crate::error::{Error, Result};

/// Syncs wait on the disk, not the processor, and the disk merges those that arrive together.
const SYNC_THREADS: usize = 8;

/// Runs `work` on every item, several at a time, and fails if any of it does.
pub fn concurrently<T: Sync>(items: &[T], work: impl Fn(&T) -> Result<()> + Sync) -> Result<()> {
    let work = |index| work(&items[index]);
    let queue =
        Queue { length: items.len(), taken: 0.into(), work: &work, failure: OnceLock::new() };
    // No thread is joined: the scope waits for the work, and a join would also wait for the thread's exit.
    thread::scope(|scope| queue.work_off(scope, SYNC_THREADS));
    queue.failure.into_inner().map_or(Ok(()), Err)
}

/// Numbered pieces of work, which threads take one by one.
struct Queue<'w> {
    length: usize,
    taken: AtomicUsize,
    work: &'w (dyn Fn(usize) -> Result<()> + Sync),
    failure: OnceLock<Error>,
}

impl Queue<'_> {
    /// Works until nothing is left. Each thread starts the next only if there is work for it, so a
    /// quick disk is done before there are many.
    fn work_off<'s>(&'s self, scope: &'s Scope<'s, '_>, threads: usize) {
        let take = || self.taken.fetch_add(1, Ordering::Relaxed);
        let mut own = iter::repeat_with(take).take_while(|index| *index < self.length).peekable();
        if threads > 1 && own.peek().is_some_and(|first| first + 1 < self.length) {
            scope.spawn(move || self.work_off(scope, threads - 1));
        }
        if let Err(error) = own.try_for_each(self.work) {
            self.failure.get_or_init(|| error);
        }
    }
}

/// Creates the folder of `path`, and returns the folders whose entries changed on the way.
pub fn ensure_folder(path: &Path) -> io::Result<Vec<PathBuf>> {
    let mut changed = Vec::new();
    for folder in path.ancestors().skip(1) {
        changed.push(folder.to_owned());
        if folder.exists() {
            break;
        }
    }
    if let [own, _, ..] = &changed[..] {
        fs::create_dir_all(own)?;
    }
    Ok(changed)
}

/// Writes a new file and syncs it. Without `like` it is readable by its owner alone. Otherwise it
/// takes the permissions of `like`, or the usual ones if there is no such file.
pub fn write_synced(path: &Path, bytes: &[u8], like: Option<&Path>) -> io::Result<()> {
    let permissions = like.map(|like| fs::metadata(like).map(|metadata| metadata.permissions()));
    let mut options = OpenOptions::new();
    options.write(true).create_new(true);
    if !matches!(permissions, Some(Err(_))) {
        platform::private_file(&mut options);
    }
    let mut file = options.open(path)?;
    if let Some(Ok(permissions)) = permissions {
        file.set_permissions(permissions)?;
    }
    file.write_all(bytes)?;
    platform::sync(&file, File::sync_all)
}

/// Opens a file to add to its end, making it if need be.
pub fn open_to_append(path: &Path) -> io::Result<File> {
    OpenOptions::new().append(true).create(true).open(path)
}

/// Makes what has been added to a file durable.
pub fn sync_appended(path: &Path) -> io::Result<()> {
    platform::sync(&open_to_append(path)?, File::sync_data)
}

/// Opens a private file of rows, making it if need be. Returns it with the folders that changed.
pub fn open_rows(path: &Path) -> io::Result<(File, Vec<PathBuf>)> {
    let folders = ensure_folder(path)?;
    let mut options = OpenOptions::new();
    platform::private_file(&mut options).read(true).append(true).create(true);
    Ok((options.open(path)?, folders))
}

/// Adds a row to a private JSONL file, durably. It is one write, so it needs no lock, provided that
/// no plan ever appends to the same file.
pub fn append_row(path: &Path, row: &serde_json::Value) -> io::Result<()> {
    let (mut file, folders) = open_rows(path)?;
    // A crash may have torn the last row, and the new one must not be joined to it.
    let mut last = [b'\n'];
    if file.seek(SeekFrom::End(-1)).is_ok() {
        file.read_exact(&mut last)?;
    }
    let gap = if last == *b"\n" { "" } else { "\n" };
    file.write_all(format!("{gap}{row}\n").as_bytes())?;
    platform::sync(&file, File::sync_data)?;
    folders.iter().try_for_each(|folder| sync_folder(folder))
}

/// Removes a file. It is no error if there is none.
pub fn remove_if_present(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        other => other,
    }
}
