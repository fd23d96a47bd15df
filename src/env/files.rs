//! Reading files that may be missing, huge, or left behind by a sync tool.
//!
//! A missing file is `None` and a missing folder is empty, and every read has a limit. A
//! [`TextFile`] keeps the bytes that it was read from, so that an edit is saved in their encoding
//! and refused if they have changed. [`ReadOnce`] spares a request a second read. The only writes
//! here are to this device's own private files.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use itertools::Itertools;
use walkdir::{DirEntry, WalkDir};

use super::platform;
use crate::error::{Code, Error, Result};
use crate::text::{self, Flaw};

/// The largest file that we read or write.
pub const MAX_BYTES: usize = 256 * 1024 * 1024;

/// Why a file that iCloud has taken off this machine is not read.
pub const NOT_DOWNLOADED: &str =
    "it is in iCloud, and not on this machine; choose Keep Downloaded for the vault";

/// Why a file behind a [`dangling_link`] is not read.
pub const DANGLING: &str = "this link leads to nothing";

/// The file's bytes, or `None` if there is no such file. It reads one byte past `limit` at
/// most, which is enough for [`decode`] to refuse it.
pub fn read(path: &Path, limit: usize) -> Result<Option<Vec<u8>>> {
    let read = File::open(path).and_then(|file| {
        let size = usize::try_from(file.metadata()?.len()).unwrap_or(usize::MAX);
        let mut bytes = Vec::with_capacity(size.min(limit) + 1);
        file.take((limit as u64).saturating_add(1)).read_to_end(&mut bytes)?;
        Ok(bytes)
    });
    match read {
        // To take it for missing would lead us to write another in its place.
        Err(error) if is_absent(&error) && is_evicted(path) => {
            Err(Error::new(Code::Unreadable, format!("{}: {NOT_DOWNLOADED}", path.display())))
        }
        Err(error) if is_absent(&error) => Ok(None),
        other => other.map(Some).map_err(Error::io("read", path)),
    }
}

/// All of a file that has no smaller limit of its own.
pub fn read_whole(path: &Path) -> Result<Option<Vec<u8>>> {
    refuse_oversized(path, path.metadata().map_or(0, |metadata| metadata.len()))?;
    read(path, MAX_BYTES)
}

/// How a file ends. A log grows all day, and adding to it must not take longer for that.
#[derive(Debug)]
pub struct End {
    pub path: PathBuf,
    /// The file's byte order mark, and then its last bytes. They may start in the middle of a line.
    pub bytes: Vec<u8>,
    /// The length of the whole file.
    pub length: usize,
}

impl End {
    /// How many bytes are read. It is even, so that UTF-16 is cut between its units.
    const BYTES: usize = 4096;

    /// The end of a missing file is empty.
    pub fn read(path: PathBuf) -> Result<Self> {
        let start = read(&path, Self::BYTES)?.unwrap_or_default();
        if start.len() <= Self::BYTES {
            return Ok(Self { path, length: start.len(), bytes: start });
        }
        let mut bytes = text::encode_like(&start, "");
        let read_end = |mut file: File| {
            let skipped = file.seek(SeekFrom::End(-(Self::BYTES as i64)))?;
            Ok(skipped as usize + file.read_to_end(&mut bytes)?)
        };
        let length = File::open(&path).and_then(read_end).map_err(Error::io("read", &path))?;
        Ok(Self { path, bytes, length })
    }
}

/// The text of a file whose damage is for somebody else to report. One that does not read is empty.
pub fn read_lossy(path: &Path, limit: usize) -> String {
    text::decode_lossy(&read(path, limit).ok().flatten().unwrap_or_default()).into_owned()
}

/// Refuses a file that has, or would have, more than [`MAX_BYTES`].
pub fn refuse_oversized(path: &Path, bytes: u64) -> Result<()> {
    if bytes <= MAX_BYTES as u64 {
        return Ok(());
    }
    let error = Error::new(
        Code::Unreadable,
        format!("{} is past the limit of {} MiB", path.display(), MAX_BYTES >> 20),
    );
    Err(error.help("nothing was written; move the file out of its folder").in_file(path))
}

/// The text of a file. It is a flaw if that has more than `limit` bytes, or is not text.
pub fn decode(bytes: &[u8], limit: usize) -> Result<String, Flaw> {
    if bytes.len() > limit {
        let size = if limit >= 1 << 20 {
            format!("{} MiB", limit >> 20)
        } else {
            format!("{} KiB", limit >> 10)
        };
        return Err(Flaw::whole(format!("the file is larger than {size}")));
    }
    text::decode(bytes)
}

/// What a folder holds, each part in name order. Hidden entries are left out, and a file that iCloud has
/// taken off this machine is not.
#[derive(Debug, Default)]
pub struct Listing {
    pub files: Vec<String>,
    pub folders: Vec<String>,
}

/// Lists `folder`. One that does not exist is empty.
pub fn list(folder: &Path) -> Result<Listing> {
    let entries = match fs::read_dir(folder) {
        Err(error) if is_absent(&error) => return Ok(Listing::default()),
        other => other.map_err(Error::io("list", folder))?,
    };
    let mut listing = Listing::default();
    for entry in entries {
        let entry = entry.map_err(Error::io("list", folder))?;
        let (Ok(name), Ok(kind)) = (entry.file_name().into_string(), entry.file_type()) else {
            continue;
        };
        if name.starts_with('.') {
            listing.files.extend(
                evicted(&name).filter(|name| !folder.join(name).exists()).map(str::to_owned),
            );
            continue;
        }
        if kind.is_dir() {
            listing.folders.push(name);
        } else if kind.is_file() || entry.path().is_file() {
            listing.files.push(name);
        }
    }
    listing.files.sort_unstable();
    listing.folders.sort_unstable();
    Ok(listing)
}

/// The names of the files in `folder`, the least recently written first.
pub fn oldest_first(folder: &Path) -> Result<Vec<String>> {
    let mut names = list(folder)?.files;
    names.sort_by_cached_key(|name| {
        folder.join(name).metadata().and_then(|metadata| metadata.modified()).ok()
    });
    Ok(names)
}

/// Where `path` leads through every link, whether or not there is a file at the end.
pub fn real(path: &Path) -> PathBuf {
    match (dunce::canonicalize(path), path.parent().zip(path.file_name())) {
        (Ok(real), _) => real,
        (Err(error), Some((folder, name))) if error.kind() == ErrorKind::NotFound => {
            fs::read_link(path)
                .map_or_else(|_| real(folder).join(name), |target| real(&folder.join(target)))
        }
        _ => path.to_owned(),
    }
}

/// `path` with each `.` and `..` worked out, and no link followed.
pub fn lexical(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(plain.pop()),
            _ => plain.push(part),
        }
    }
    plain
}

/// Every file under `folder`, in path order and without hidden ones. It goes into the folders that
/// `enters` admits, and follows no link to one. A folder that does not exist is empty.
pub fn walk(folder: &Path, enters: &dyn Fn(&Path) -> bool) -> Result<Vec<PathBuf>> {
    let files = walk_with_links(folder, enters)
        .filter_ok(|entry| !entry.path_is_symlink() || entry.path().is_file())
        .map_ok(DirEntry::into_path);
    files.try_collect().map_err(|error| Error::io("list", folder)(error.into()))
}

/// Like [`walk`], with each link whatever it leads to, and an error for each folder that cannot be listed.
pub fn walk_with_links(
    folder: &Path,
    enters: &dyn Fn(&Path) -> bool,
) -> impl Iterator<Item = walkdir::Result<DirEntry>> {
    let is_wanted = |entry: &DirEntry| {
        !is_hidden(entry.path()) && (!entry.file_type().is_dir() || enters(entry.path()))
    };
    let entries = WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter();
    entries.filter_entry(is_wanted).filter(|entry| match entry {
        Ok(entry) => entry.file_type().is_file() || entry.path_is_symlink(),
        Err(error) => !error.io_error().is_some_and(is_absent),
    })
}

/// Whatever is directly in `folder` and not hidden, be it a link to anything or to nothing.
pub fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).filter(|path| !is_hidden(path))
}

/// The link that leads nowhere and so hides `path`: `path` itself, or a folder above it.
pub fn dangling_link(path: &Path) -> Option<&Path> {
    let nearest = path.ancestors().find_map(|path| Some((path, path.symlink_metadata().ok()?)));
    nearest.filter(|(path, found)| found.is_symlink() && !path.exists()).map(|(path, _)| path)
}

/// Refuses a file that is missing only because a link leads nowhere, as when dotfiles have moved.
pub fn refuse_dangling(path: &Path) -> Result<()> {
    dangling_link(path).map_or(Ok(()), |link| {
        let error = Error::new(Code::Unreadable, format!("{}: {DANGLING}", link.display()));
        Err(error.help("mend or remove the link").in_file(link))
    })
}

/// Whether the name says that a sync tool made this file, to keep the losing side of a conflict.
pub fn is_conflict_copy(name: &str) -> bool {
    // Dropbox and Nextcloud say so in the user's language, in parentheses.
    let is_remarked = |remark: String| {
        let is_dated =
            remark.contains(|c: char| c.is_ascii_digit()) || remark.contains("case conflict");
        is_dated
            && ["confli", "konflikt", "конфликт", "競合", "冲突"]
                .iter()
                .any(|word| remark.contains(word))
    };
    name.contains(".sync-conflict-")
        || name.contains("conflicted copy")
        || (name.contains('(')
            && name.rsplit_once(" (").is_some_and(|(_, remark)| is_remarked(remark.to_lowercase())))
}

/// Whether `path` is a sync tool's copy of one of our own files. Beside `a.md`, iCloud makes
/// `a 2.md`, Google Drive `a (1).md` and OneDrive `a-DESKTOP-7.md`. The user's notes may have such
/// names for a reason.
pub fn is_copy(path: &Path) -> bool {
    path.file_name().is_some_and(|name| is_conflict_copy(&name.to_string_lossy()))
        || original_of(path).is_some()
}

/// The file that `copy` is a copy of. Unless the name leaves no doubt, that file must be there.
pub fn original_of(copy: &Path) -> Option<PathBuf> {
    let stem = copy.file_stem()?.to_str()?;
    let cut_at = |end: usize| {
        Some(copy.with_file_name(format!("{}.{}", &stem[..end], copy.extension()?.to_str()?)))
    };
    if is_conflict_copy(stem) {
        return cut_at(stem.find(".sync-conflict-").or(stem.rfind(" ("))?);
    }
    let is_suffix = |suffix: &str| match suffix.strip_prefix(' ') {
        Some(number) => number.trim_matches(['(', ')']).parse::<u8>().is_ok(),
        None => suffix.contains(char::is_uppercase),
    };
    let ends = stem.rmatch_indices([' ', '-']).filter(|(at, _)| is_suffix(&stem[*at..]));
    ends.filter_map(|(end, _)| cut_at(end)).find(|original| original.is_file())
}

/// The name of the file that iCloud has taken off this machine, if `name` is its placeholder.
pub fn evicted(name: &str) -> Option<&str> {
    name.strip_prefix('.')?.strip_suffix(".icloud")
}

/// Whether iCloud's placeholder stands where `path` would.
pub fn is_evicted(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    path.with_file_name(format!(".{name}.icloud")).exists() && !path.exists()
}

/// Whether `path` could be replaced or made, and a backup put beside it.
pub fn is_writable(path: &Path) -> bool {
    let mut there = path.ancestors().skip(1).filter(|folder| folder.exists());
    there.next().is_some_and(platform::may_write)
}

/// Makes a folder that only its owner can enter.
pub fn create_private_folder(path: &Path) -> std::io::Result<()> {
    platform::private_folder(&mut fs::DirBuilder::new()).recursive(true).create(path)
}

/// Replaces one of this device's own files in a single step, readable by its owner alone.
/// Nothing is synced to disk: vault and host files go through `change` instead.
pub fn replace_private(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mut staged = tempfile::NamedTempFile::new_in(folder)?;
    staged.write_all(bytes)?;
    staged.persist(path)?;
    Ok(())
}

/// Adds `rows` to one of this device's own files, which only its owner can read. It is one write,
/// so processes that add at the same moment do not mix their rows.
pub fn append_private(path: &Path, rows: &str) -> std::io::Result<()> {
    create_private_folder(path.parent().unwrap_or(path))?;
    let mut options = fs::OpenOptions::new();
    platform::private_file(&mut options)
        .create(true)
        .append(true)
        .open(path)?
        .write_all(rows.as_bytes())
}

/// A text file as it was found, or the lack of one.
#[derive(Debug, Clone)]
pub struct TextFile {
    pub path: PathBuf,
    /// `None` if there is no such file.
    pub bytes: Option<Vec<u8>>,
    /// Empty if there is no such file.
    pub text: String,
}

impl TextFile {
    /// Reads `path`. The outer error is the file system's; the flaw is that of a file which is
    /// larger than `limit`, or is not text.
    pub fn read(path: &Path, limit: usize) -> Result<Result<Self, Flaw>> {
        let bytes = read(path, limit)?;
        let text = decode(bytes.as_deref().unwrap_or_default(), limit);
        Ok(text.map(|text| Self { path: path.to_owned(), bytes, text }))
    }

    pub fn exists(&self) -> bool {
        self.bytes.is_some()
    }

    /// `text` as this file would hold it.
    pub fn encode(&self, text: &str) -> Vec<u8> {
        text::encode_like(self.bytes.as_deref().unwrap_or_default(), text)
    }
}

/// The files that one request has read, so that it reads none twice. Clones share them.
#[derive(Debug, Clone, Default)]
pub struct ReadOnce(Arc<Mutex<Held>>);

#[derive(Debug, Default)]
struct Held {
    files: HashMap<PathBuf, Option<Arc<Vec<u8>>>>,
    listings: HashMap<PathBuf, Vec<PathBuf>>,
    bytes: usize,
}

impl ReadOnce {
    /// Past this, as with years of log, a file is read again rather than held.
    const MAX_HELD_BYTES: usize = 32 * 1024 * 1024;

    /// As [`read`], from the disk only the first time.
    pub fn read(&self, path: &Path, limit: usize) -> Result<Option<Arc<Vec<u8>>>> {
        if let Some(known) = self.held().files.get(path) {
            return Ok(known.clone());
        }
        let found = read(path, limit)?.map(Arc::new);
        let length = found.as_ref().map_or(0, |bytes| bytes.len());
        let mut held = self.held();
        if length <= limit && held.bytes + length <= Self::MAX_HELD_BYTES {
            held.bytes += length;
            held.files.insert(path.to_owned(), found.clone());
        }
        Ok(found)
    }

    /// What `list` finds in `folder`, which it is asked only the first time.
    pub fn list(&self, folder: &Path, list: fn(&Path) -> Vec<PathBuf>) -> Vec<PathBuf> {
        if let Some(known) = self.held().listings.get(folder) {
            return known.clone();
        }
        let found = list(folder);
        self.held().listings.insert(folder.to_owned(), found.clone());
        found
    }

    /// Drops what has been read. Call it when the files may have changed.
    pub fn forget(&self) {
        *self.held() = Held::default();
    }

    fn held(&self) -> MutexGuard<'_, Held> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn is_absent(error: &std::io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}
