//! The search index: one SQLite file for each device and vault, derived from the notes.
//!
//! [`Brain::with_index`] lists the vault, and gives an answer only from an index that matches the list, so
//! none is stale. The file is disposable: one that is missing, of another schema or damaged is built
//! anew. Processes take turns by an OS lock, so that busy is never mistaken for damaged.
//!
//! `refresh` writes the index, `lookup` reads it, `terms` and `landmarks` are a page as it keeps one, and `schema.sql` has its tables.

mod landmarks;
mod lookup;
mod refresh;
mod terms;

use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex, PoisonError};

use rusqlite::{Connection, ErrorCode};

use super::page::{Kind, Page};
use super::records::Records;
use super::scope::{Ignored, Listing};
use super::{Brain, Sight, turn};
use crate::env::memo::Stamp;
use crate::env::platform::Watch;
use crate::env::{Door, VaultDirs, files};
use crate::error::{Code, Error, Result};
pub use landmarks::Landmarks;
pub use lookup::{Details, Document, Link, Summary};
pub use refresh::Changes;
pub use terms::{Terms, capitals};

/// Raise it with any change to the tables, to how text is cut, or to what a page holds.
pub const SCHEMA_VERSION: i64 = 6;

/// What a server knows of its vault between two calls.
static WATCHED: LazyLock<Mutex<Watched>> = LazyLock::new(Mutex::default);

#[derive(Default)]
struct Watched {
    watch: Watch,
    /// The stamps of what was ignored, and of the notes, when those were last listed.
    last: Option<(Stamp, Stamp)>,
}

impl Watched {
    /// The stamp of the notes, if it is known without listing them.
    fn notes(&mut self, ignored: &Ignored) -> Option<Stamp> {
        let is_quiet = self.watch.is_quiet();
        self.last.take_if(|(kept, _)| !is_quiet || !ignored.stamp().matches(kept.settled()));
        self.last.map(|(_, notes)| notes)
    }
}

/// An open index. It answers only with the pages that its sight admits.
pub struct Index {
    db: Connection,
    sight: Sight,
    pub reader: Reader,
    /// What had to change to bring it up to date.
    pub changes: Changes,
}

/// Whether an update keeps the index that is on disk.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Start {
    FromWhatIsThere,
    FromNothing,
}

impl Brain<'_> {
    /// Answers `question` from an index that is up to date. Most often nothing has changed, so it is
    /// asked while the vault is being listed, and asked again if the list shows a change. A server
    /// watches the vault, and lists it only after a change.
    pub fn with_index<T>(&self, question: impl Fn(&Index) -> Result<T>) -> Result<T> {
        let ignored = Ignored::from_scans(self)?;
        let records = &self.records;
        let is_server = self.context.door == Door::Tools;
        let mut watched = is_server.then(|| WATCHED.lock().unwrap_or_else(PoisonError::into_inner));
        let ask_early = || {
            let answer = self.peek_at_index(|index| {
                let kept = refresh::kept_stamp(&index.db);
                kept.map(|kept| Ok((kept, question(index)?))).transpose()
            });
            answer.flatten()
        };
        if let Some(notes) = watched.as_mut().and_then(|watched| watched.notes(&ignored))
            && let Some((kept, answer)) = ask_early()
            && refresh::stamp(notes, records.stamp_of_rules()).matches(Some(kept))
        {
            return Ok(answer);
        }

        let scope_stamp = ignored.stamp();
        let watch = watched.as_ref().map(|watched| &watched.watch);
        let mut listing = Listing::default();
        let early = rayon::in_place_scope(|scope| {
            scope.spawn(|_| listing = records.list_notes(&ignored, watch));
            ask_early()
        });
        let notes = listing.stamp();
        if let Some(mut watched) = watched {
            watched.last = notes.settled().map(|_| (scope_stamp, notes));
        }
        match early {
            Some((kept, answer)) if refresh::stamp(notes, listing.rules).matches(Some(kept)) => {
                Ok(answer)
            }
            _ => self.index_listing(&listing, Start::FromWhatIsThere, question),
        }
    }

    /// Indexes what has changed, and then answers `question`.
    pub fn update_index<T>(
        &self,
        start: Start,
        question: impl Fn(&Index) -> Result<T>,
    ) -> Result<T> {
        let listing = self.records.list_notes(&Ignored::from_scans(self)?, None);
        self.index_listing(&listing, start, question)
    }

    /// Brings the index in line with `listing`, and answers `question`. A damaged index is built
    /// anew, once.
    fn index_listing<T>(
        &self,
        listing: &Listing,
        start: Start,
        question: impl Fn(&Index) -> Result<T>,
    ) -> Result<T> {
        // In a sandbox the cache may be closed to us. The answer is the same, only slower.
        let turn = take_turn(&self.vault).ok();
        let attempt = |start| {
            let db = if turn.is_some() {
                open(&self.vault, start)?
            } else {
                with_schema(Connection::open_in_memory()?)?
            };
            let changes = refresh::refresh(self.context, &self.records, &db, listing)?;
            question(&self.index(db, changes)?)
        };
        match attempt(start) {
            Err(error) if error.code == Code::IndexDamaged => attempt(Start::FromNothing),
            answer => answer,
        }
    }

    /// Answers from the index as it stands. `None` if there is none that this release can read.
    pub fn peek_at_index<T>(&self, question: impl Fn(&Index) -> Result<T>) -> Option<T> {
        let _turn = take_turn(&self.vault);
        let db = path(&self.vault)
            .exists()
            .then(|| open(&self.vault, Start::FromWhatIsThere).ok())??;
        question(&self.index(db, Changes::default()).ok()?).ok()
    }

    fn index(&self, db: Connection, changes: Changes) -> Result<Index> {
        // One transaction spares each of a search's hundred queries a lock of its own. Few pages are
        // read twice, and to reuse a buffer is quicker than to get a new one from the system.
        db.execute_batch("PRAGMA cache_size = -256; BEGIN")?;
        Ok(Index { db, sight: self.sight.clone(), reader: Reader(self.records.clone()), changes })
    }

    /// The page of `document` as it is now, so that one made private a moment ago gives nothing away.
    pub fn page(&self, document: &Document) -> Option<Page> {
        Reader(self.records.clone()).page(document, None)
    }
}

/// Reads the pages of documents, on any thread.
pub struct Reader(Records);

impl Reader {
    /// As [`Brain::page`], and quicker with the page's `landmarks`.
    pub fn page(&self, document: &Document, landmarks: Option<&Landmarks>) -> Option<Page> {
        let Document { path, kind, audience, .. } = document;
        let file = if *kind == Kind::Session { turn::segment_of(path) } else { path };
        let masks = landmarks.and_then(|landmarks| landmarks.masks.as_ref());
        self.0.pages(file, masks).find(|page| page.audience == *audience && page.path == *path)
    }
}

/// Where this device keeps the index of `vault`.
pub fn path(vault: &VaultDirs) -> PathBuf {
    vault.cache.join("index/search.sqlite")
}

/// The schema that the file's header names. Reading that takes no lock.
pub fn schema_on_disk(vault: &VaultDirs) -> Option<i64> {
    const USER_VERSION: std::ops::Range<usize> = 60..64;
    let header = files::read(&path(vault), USER_VERSION.end).ok()??;
    Some(i32::from_be_bytes(header.get(USER_VERSION)?.try_into().ok()?).into())
}

/// Whether there is an index that is of another release, or fails SQLite's quick check.
pub fn is_damaged(vault: &VaultDirs) -> bool {
    let check = || -> Result<String> {
        let _turn = take_turn(vault);
        let db = open(vault, Start::FromWhatIsThere)?;
        Ok(db.query_one("PRAGMA quick_check(1)", [], |row| row.get(0))?)
    };
    path(vault).exists() && !check().is_ok_and(|verdict| verdict == "ok")
}

/// Waits for the index's lock, which lasts until the file is dropped.
pub fn take_turn(vault: &VaultDirs) -> std::io::Result<File> {
    let lock = path(vault).with_file_name("lock");
    files::create_private_folder(lock.parent().unwrap_or(&lock))?;
    let lock = File::create(lock)?;
    lock.lock()?;
    Ok(lock)
}

fn open(vault: &VaultDirs, start: Start) -> Result<Connection> {
    let path = path(vault);
    if start == Start::FromNothing {
        // If either stays, opening it says why.
        let _ = fs::remove_file(path.with_extension("sqlite-journal"));
        let _ = fs::remove_file(&path);
    }
    with_schema(Connection::open(path)?)
}

/// Gives an empty database its tables. One of another schema counts as damaged.
fn with_schema(db: Connection) -> Result<Connection> {
    db.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA cache_size = -16000")?;
    match db.pragma_query_value(None, "user_version", |row| row.get(0))? {
        SCHEMA_VERSION => {}
        0 => db.execute_batch(&format!(
            "BEGIN; {} PRAGMA user_version = {SCHEMA_VERSION}; COMMIT",
            include_str!("schema.sql")
        ))?,
        other => {
            let message = format!("the search index has schema {other}");
            return Err(Error::new(Code::IndexDamaged, message));
        }
    }
    Ok(db)
}

impl From<rusqlite::Error> for Error {
    fn from(cause: rusqlite::Error) -> Self {
        use ErrorCode::{DatabaseBusy, DatabaseLocked, DiskFull, OutOfMemory};
        let is_passing = matches!(
            cause.sqlite_error_code(),
            Some(DatabaseBusy | DatabaseLocked | DiskFull | OutOfMemory)
        );
        Self::new(
            if is_passing { Code::Io } else { Code::IndexDamaged },
            format!("cannot use the search index: {cause}"),
        )
        .help("`o2b search status` says where it is; deleting it loses nothing")
    }
}
