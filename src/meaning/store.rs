//! The vectors of one vault: a SQLite file for each device and model, derived from the notes.
//!
//! A [`Store`] knows a text only by its hash, so it never goes stale and tells of no path or project.
//! A vector is found through the search index, which hands out only what the caller may see. Like
//! the index, the file is disposable: one that is damaged is removed, and built anew.

use std::collections::HashSet;
use std::fs;
use std::ops::Range;
use std::path::PathBuf;

use rusqlite::{Connection, OptionalExtension, Transaction, TransactionBehavior, params};

use super::Vector;
use super::policy::Model;
use crate::env::{VaultDirs, files};
use crate::error::{Code, Error, Result};

/// Raise it with any change to the tables, or to how a page is cut into passages.
const FORMAT: u32 = 1;

/// An open file of vectors.
pub struct Store {
    db: Connection,
    pub path: PathBuf,
}

/// Where a passage stands in its page.
#[derive(Debug)]
pub struct Place {
    pub span: Range<usize>,
    /// The hash of its words.
    pub passage: i64,
}

/// The vectors of one passage, as [`signs`](super::signs).
#[derive(Debug, Default)]
pub struct Signs {
    pub gist: Vec<u8>,
    pub tokens: Vec<u8>,
}

/// The gists of all passages. Those of one page stand together.
#[derive(Debug, Default)]
pub struct Gists {
    /// The page of each.
    pub pages: Vec<i64>,
    /// The signs of each, one after another.
    pub signs: Vec<u8>,
}

impl Store {
    /// Where this device keeps the vectors of `vault`, for all models.
    pub fn folder(vault: &VaultDirs) -> PathBuf {
        vault.cache.join("vectors")
    }

    /// Makes the file if there is none.
    pub fn open(vault: &VaultDirs, model: &Model) -> Result<Self> {
        let folder = Self::folder(vault);
        files::create_private_folder(&folder).map_err(Error::io("make", &folder))?;
        let path = folder.join(format!("{}-{FORMAT}.sqlite", &model.weights.sha256[..12]));
        let open = || {
            let store = Self { db: Connection::open(&path)?, path: path.clone() };
            store.attempt(prepare).map(|()| store)
        };
        // A damaged file is gone after the first try.
        open().or_else(|_| open())
    }

    /// Runs `work`, and removes the file if that shows it to be damaged.
    fn attempt<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        work(&self.db).map_err(|cause| {
            let message = format!("cannot use the vectors in {}: {cause}", self.path.display());
            if Error::from(cause).code == Code::IndexDamaged {
                // Windows removes no file that is open, but lets it be emptied.
                let _ = fs::remove_file(&self.path).or_else(|_| fs::write(&self.path, ""));
            }
            Error::new(Code::Io, message).help("run `o2b search index` again")
        })
    }

    /// Like [`Self::attempt`], in one transaction.
    fn write(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<()>) -> Result<()> {
        self.attempt(|db| {
            let transaction = Transaction::new_unchecked(db, TransactionBehavior::Immediate)?;
            work(&transaction)?;
            transaction.commit()
        })
    }

    /// Holds the file still until the store is dropped, which spares each read a lock of its own.
    pub fn begin_reading(&self) -> Result<()> {
        self.attempt(|db| db.execute_batch("BEGIN"))
    }

    /// The vector of each of these rules, if it has been kept.
    pub fn rules(&self, hashes: &[i64]) -> Result<Vec<Option<Vector>>> {
        self.attempt(|db| {
            let reading = db.unchecked_transaction()?;
            let mut query = reading.prepare("SELECT vector FROM rules WHERE hash = ?")?;
            let read = |hash| {
                let vector = query.query_one([hash], |row| {
                    Ok(row
                        .get_ref(0)?
                        .as_blob()?
                        .as_chunks()
                        .0
                        .iter()
                        .copied()
                        .map(f32::from_ne_bytes)
                        .collect())
                });
                vector.map(Vector).optional()
            };
            hashes.iter().map(read).collect()
        })
    }

    pub fn add_rules(&self, rules: &[(i64, Vector)]) -> Result<()> {
        self.write(|db| {
            let mut insert = db.prepare("INSERT OR REPLACE INTO rules VALUES (?, ?)")?;
            rules.iter().try_for_each(|(hash, Vector(numbers))| {
                insert.execute(params![hash, bytemuck::cast_slice::<_, u8>(numbers)]).map(drop)
            })
        })
    }

    /// The hashes of the pages that have their vectors.
    pub fn pages(&self) -> Result<HashSet<i64>> {
        self.attempt(|db| {
            db.prepare("SELECT hash FROM pages")?.query_map([], |row| row.get(0))?.collect()
        })
    }

    pub fn has_passage(&self, hash: i64) -> Result<bool> {
        self.attempt(|db| {
            db.prepare_cached("SELECT 1 FROM passages WHERE hash = ?")?.exists([hash])
        })
    }

    pub fn add_passages(&self, passages: &[(i64, Signs)]) -> Result<()> {
        self.write(|db| {
            let mut insert =
                db.prepare_cached("INSERT OR IGNORE INTO passages VALUES (?, ?, ?)")?;
            passages.iter().try_for_each(|(hash, Signs { gist, tokens })| {
                insert.execute(params![hash, gist, tokens]).map(drop)
            })
        })
    }

    /// Adds pages whose passages have been added. A passage of which the model knows nothing gets no place.
    pub fn add_pages(&self, pages: &[(i64, Vec<Place>)]) -> Result<()> {
        const PLACE: &str = "INSERT OR IGNORE INTO places SELECT ?, ?, ?, hash, gist FROM passages WHERE hash = ? AND length(gist) > 0";
        self.write(|db| {
            for (page, places) in pages {
                db.prepare_cached("INSERT OR IGNORE INTO pages VALUES (?)")?.execute([page])?;
                for Place { span, passage } in places {
                    db.prepare_cached(PLACE)?.execute(params![
                        page,
                        span.start as i64,
                        span.end as i64,
                        passage
                    ])?;
                }
            }
            Ok(())
        })
    }

    /// Drops the pages that are `gone`, and notes that all of the index's `texts` are here.
    pub fn finish(&self, gone: &[i64], texts: i64) -> Result<()> {
        self.write(|db| {
            for page in gone {
                db.prepare_cached("DELETE FROM pages WHERE hash = ?")?.execute([page])?;
                db.prepare_cached("DELETE FROM places WHERE page = ?")?.execute([page])?;
            }
            if !gone.is_empty() {
                db.execute(
                    "DELETE FROM passages WHERE hash NOT IN (SELECT passage FROM places)",
                    [],
                )?;
            }
            db.execute("UPDATE summary SET texts = ?", [texts]).map(drop)
        })
    }

    /// Whether [`Self::finish`] was last called with these `texts`.
    pub fn is_finished_for(&self, texts: i64) -> Result<bool> {
        self.attempt(|db| db.prepare("SELECT 1 FROM summary WHERE texts = ?")?.exists([texts]))
    }

    /// The gist of every passage.
    pub fn gists(&self) -> Result<Gists> {
        self.attempt(|db| {
            // Nothing of the table is read twice, so a cache would only take memory from the system.
            db.execute_batch("PRAGMA cache_size = -256")?;
            let mut query = db.prepare("SELECT page, gist FROM places ORDER BY page")?;
            let mut rows = query.query([])?;
            let mut gists = Gists::default();
            while let Some(row) = rows.next()? {
                gists.pages.push(row.get(0)?);
                gists.signs.extend(row.get_ref(1)?.as_blob()?);
            }
            Ok(gists)
        })
    }

    /// The places of one page, each with what `rate` makes of its passage's gist.
    pub fn rate_places(&self, page: i64, rate: impl Fn(&[u8]) -> f32) -> Result<Vec<(Place, f32)>> {
        self.attempt(|db| {
            let mut query =
                db.prepare_cached("SELECT start, end, passage, gist FROM places WHERE page = ?")?;
            let places = query.query_map([page], |row| {
                let span = row.get::<_, u32>(0)? as usize..row.get::<_, u32>(1)? as usize;
                Ok((Place { span, passage: row.get(2)? }, rate(row.get_ref(3)?.as_blob()?)))
            })?;
            places.collect()
        })
    }

    pub fn tokens(&self, passage: i64) -> Result<Vec<u8>> {
        self.attempt(|db| {
            db.prepare_cached("SELECT tokens FROM passages WHERE hash = ?")?
                .query_one([passage], |row| row.get(0))
        })
    }
}

/// Gives a new file its tables. Two processes may be at that at once.
fn prepare(db: &Connection) -> rusqlite::Result<()> {
    let has_tables = || db.prepare("SELECT 1 FROM sqlite_schema")?.exists([]);
    // What a power cut takes can be built again. A passage takes a few KB, so small pages would be half empty.
    db.execute_batch("PRAGMA synchronous = OFF; PRAGMA page_size = 8192")?;
    if !has_tables()? {
        let transaction = Transaction::new_unchecked(db, TransactionBehavior::Immediate)?;
        if !has_tables()? {
            db.execute_batch(include_str!("store.sql"))?;
        }
        transaction.commit()?;
    }
    Ok(())
}
