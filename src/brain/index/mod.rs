//! The search index: one SQLite file for each device and vault, derived from the notes.
//!
//! [`Index::read`] lists the vault, and gives an answer only from an index that matches the list, so
//! none is stale. The file is disposable: one that is missing, of another schema or damaged is built
//! anew. Processes take turns by an OS lock, so that busy is never mistaken for damaged.

mod lookup;
mod refresh;

use std::fs::{self, File};
use std::path::PathBuf;

use rusqlite::{Connection, ErrorCode};

use super::records::Vault;
use super::scope::{Ignored, Listing};
use super::settings::Settings;
use crate::env::{Context, files};
use crate::error::{Code, Error, Result};
pub use lookup::{Details, Document, Link, Summary};
pub use refresh::{Changes, capitals};

/// Raise it with any change to the tables, to how text is cut, or to what a page holds.
pub const SCHEMA_VERSION: i64 = 2;

#[derive(Debug)]
pub struct Index {
    db: Connection,
    /// What bringing it up to date took.
    pub changes: Changes,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Start {
    FromWhatIsThere,
    FromNothing,
}

pub fn path(vault: &Vault) -> PathBuf {
    vault.dirs.cache.join("index/search.sqlite")
}

/// The schema that the file's header names. Reading that takes no lock.
pub fn schema_on_disk(vault: &Vault) -> Option<i64> {
    const USER_VERSION: std::ops::Range<usize> = 60..64;
    let header = files::read(&path(vault), USER_VERSION.end).ok()??;
    Some(i32::from_be_bytes(header.get(USER_VERSION)?.try_into().ok()?).into())
}

impl Index {
    /// Answers `question` from an index that is up to date. Most often nothing has changed, so it is
    /// asked while the vault is being listed, and asked again if the list shows a change.
    pub fn read<T>(
        context: &Context,
        vault: &Vault,
        settings: &Settings,
        question: impl Fn(&Self) -> Result<T>,
    ) -> Result<T> {
        let ignored = Ignored::by(settings);
        let mut listing = Listing::default();
        let early = rayon::in_place_scope(|scope| {
            scope.spawn(|_| listing = vault.list_notes(&ignored));
            Self::peek(vault, |index| {
                let known = refresh::fingerprint_of_index(&index.db);
                known.map(|known| Ok((known, question(index)?))).transpose()
            })
        });
        match early.flatten() {
            Some((known, answer)) if known == refresh::fingerprint(&listing) => Ok(answer),
            _ => Self::update(context, vault, &listing, Start::FromWhatIsThere, question),
        }
    }

    /// Indexes what has changed in `listing`, and then answers `question`.
    pub fn update<T>(
        context: &Context,
        vault: &Vault,
        listing: &Listing,
        start: Start,
        question: impl Fn(&Self) -> Result<T>,
    ) -> Result<T> {
        // In a sandbox the cache may be closed to us. The answer is the same, only slower.
        let turn = take_turn(vault).ok();
        let attempt = |start| {
            let db = if turn.is_some() {
                open(vault, start)?
            } else {
                with_schema(Connection::open_in_memory()?)?
            };
            let changes = refresh::refresh(context, vault, &db, listing)?;
            question(&Self { db, changes })
        };
        match attempt(start) {
            Err(error) if error.code == Code::IndexDamaged => attempt(Start::FromNothing),
            answer => answer,
        }
    }

    pub fn is_sound(&self) -> Result<bool> {
        Ok(self.db.query_one("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0))? == "ok")
    }

    /// Answers from the index as it stands. `None` if there is none that this release can read.
    pub fn peek<T>(vault: &Vault, question: impl Fn(&Self) -> Result<T>) -> Option<T> {
        let _turn = take_turn(vault);
        let db = path(vault).exists().then(|| open(vault, Start::FromWhatIsThere).ok())??;
        question(&Self { db, changes: Changes::default() }).ok()
    }
}

fn take_turn(vault: &Vault) -> std::io::Result<File> {
    let lock = path(vault).with_file_name("lock");
    files::create_private_folder(lock.parent().unwrap_or(&lock))?;
    let lock = File::create(lock)?;
    lock.lock()?;
    Ok(lock)
}

fn open(vault: &Vault, start: Start) -> Result<Connection> {
    let path = path(vault);
    if start == Start::FromNothing {
        // If either stays, opening it says why.
        let _ = fs::remove_file(path.with_extension("sqlite-journal"));
        let _ = fs::remove_file(&path);
    }
    with_schema(Connection::open(path)?)
}

fn with_schema(db: Connection) -> Result<Connection> {
    db.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA cache_size = -16000")?;
    match db.pragma_query_value(None, "user_version", |row| row.get(0))? {
        SCHEMA_VERSION => {}
        0 => db.execute_batch(&format!(
            "BEGIN; {} PRAGMA user_version = {SCHEMA_VERSION}; COMMIT",
            include_str!("schema.sql")
        ))?,
        other => {
            return Err(Error::new(
                Code::IndexDamaged,
                format!("the search index has schema {other}"),
            ));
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
