//! Bringing the index up to date with the files.
//!
//! [`refresh`] compares a listing of the vault with the stamps in the index. Each file that may
//! have changed is a [`Suspect`]. Some threads read the suspects and cut each changed page into an
//! [`Entry`], while another writes the entries to SQLite.

use std::collections::HashMap;
use std::sync::mpsc;
use std::thread::{self, Scope};
use std::time::SystemTime;

use rusqlite::{Connection, params};
use serde::Serialize;
use serde_json::json;
use tracing::debug_span;

use super::{Landmarks, Link, Terms};
use crate::brain::masks::Masks;
use crate::brain::page::{Kind, MAX_NOTE_BYTES, Page, Reading};
use crate::brain::records::Records;
use crate::brain::scope::{Listed, Listing};
use crate::brain::visibility::LESSONS_MARKERS;
use crate::brain::{Damage, properties, turn};
use crate::env::memo::{self, Stamp};
use crate::env::time::{Timestamp, When};
use crate::env::{Context, files};
use crate::error::Result;
use crate::text::structure::Structure;
use crate::text::terms::Cutter;
use crate::text::{self, Flaw, LineNumbers, frontmatter, secrets};

/// An interrupted run keeps every batch that it finished.
const BATCH_FILES: usize = 2000;
/// More threads would read faster than SQLite writes.
const MAX_READERS: usize = 4;
/// How many files a reading thread may be ahead of the writing one.
const READ_AHEAD: usize = 32;

/// How many files a refresh found in each state.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Changes {
    pub added: usize,
    pub updated: usize,
    pub unchanged: usize,
    pub deleted: usize,
    /// Folders that could not be listed.
    #[serde(skip)]
    pub damage: Vec<Damage>,
}

/// A file that is new, or whose stamp has changed. Its content may still be the same.
struct Suspect<'a> {
    file: &'a Listed,
    /// The stamp of the file and of the private rules, since any page may repeat one.
    stamp: Stamp,
    /// The hash of its content when it was last indexed.
    known_hash: Option<i64>,
}

/// What reading a [`Suspect`] showed.
struct Examined {
    content_hash: i64,
    /// `None` if the content is as it was.
    content: Option<(Vec<Entry>, Option<Flaw>)>,
}

/// Indexes the files of `listing` that have changed, and forgets those that have gone.
pub(super) fn refresh(
    context: &Context,
    records: &Records,
    db: &Connection,
    listing: &Listing,
) -> Result<Changes> {
    let _step = debug_span!("update_index").entered();
    let mut changes = Changes {
        damage: listing.damage.clone(),
        unchanged: listing.notes.len(),
        ..Changes::default()
    };
    let listed = stamp(listing.stamp(), listing.rules);
    if listed.matches(kept_stamp(db)) {
        return Ok(changes);
    }

    let mut known: HashMap<String, (Option<i64>, i64)> = db
        .prepare("SELECT path, stamp, content_hash FROM files")?
        .query_map([], |row| Ok((row.get(0)?, (row.get(1)?, row.get(2)?))))?
        .collect::<Result<_, _>>()?;
    // A rule that becomes private, or public again, changes the pages that repeat it, and a new
    // form of secret may change any.
    let echoes = Stamp::from_value((records.echoes(), secrets::in_force()));
    let suspects = listing.notes.iter().filter_map(|file| {
        let known = known.remove(&file.path);
        let suspect = Suspect {
            file,
            stamp: file.stamp.and(echoes),
            known_hash: known.map(|(_, hash)| hash),
        };
        known.is_none_or(|(kept, _)| !suspect.stamp.matches(kept)).then_some(suspect)
    });
    let suspects: Vec<_> = suspects.collect();

    db.execute_batch("BEGIN; UPDATE summary SET stamp = NULL")?;
    known.keys().try_for_each(|path| forget(db, path))?;
    changes.deleted = known.len();
    thread::scope(|scope| -> Result<()> {
        let examined = examine_in_order(scope, records, &suspects);
        for (done, (suspect, examined)) in (1..).zip(suspects.iter().zip(examined)) {
            let is_changed = examined.content.is_some();
            changes.added += usize::from(suspect.known_hash.is_none());
            changes.updated += usize::from(is_changed && suspect.known_hash.is_some());
            suspect.save(db, examined)?;
            if done % BATCH_FILES == 0 {
                db.execute_batch("COMMIT; BEGIN")?;
            }
            (context.progress)("Indexing", done, suspects.len());
        }
        Ok(())
    })?;
    changes.unchanged -= changes.added + changes.updated;

    db.execute(
        "UPDATE summary SET stamp = ?, indexed_at = ?,
            (pages, mean_length, texts) =
                (SELECT count(*), coalesce(avg(length), 0), coalesce(sum(text_hash >> 24), 0) FROM pages WHERE NOT is_history)",
        params![listed.settled(), context.now().unix()],
    )?;
    db.execute_batch("COMMIT")?;
    Ok(changes)
}

/// Examines the suspects on several threads, which take them in turn.
fn examine_in_order<'s>(
    scope: &'s Scope<'s, '_>,
    records: &'s Records,
    suspects: &'s [Suspect<'_>],
) -> impl Iterator<Item = Examined> {
    let readers = rayon::current_num_threads().min(MAX_READERS).min(suspects.len());
    let start_reader = |first| {
        let (sender, receiver) = mpsc::sync_channel(READ_AHEAD);
        scope.spawn(move || {
            let mut cutter = Cutter::default();
            let mut share = suspects[first..].iter().step_by(readers);
            share.try_for_each(|suspect| sender.send(suspect.examine(records, &mut cutter)))
        });
        receiver
    };
    let receivers: Vec<_> = (0..readers).map(start_reader).collect();
    (0..suspects.len()).map_while(move |place| receivers[place % readers].recv().ok())
}

/// The stamp of all that the index is derived from.
pub(super) fn stamp(notes: Stamp, rules: Stamp) -> Stamp {
    notes.and(rules).and(Stamp::from_value(secrets::in_force()))
}

/// The [`stamp`] of the listing that the index matches. `None` if some file must be read again.
pub(super) fn kept_stamp(db: &Connection) -> Option<i64> {
    db.query_one("SELECT stamp FROM summary", [], |row| row.get(0)).ok()?
}

impl Suspect<'_> {
    fn examine(&self, records: &Records, cutter: &mut Cutter) -> Examined {
        let path = &self.file.path;
        let bytes = match Kind::from_path(path) {
            Kind::Session => Ok(turn::read_segment(&records.vault.root, path).ok()),
            _ => {
                files::read(&records.path(path), MAX_NOTE_BYTES).map_err(|error| error.to_string())
            }
        };
        let seconds =
            self.file.modified.and_then(|at| at.duration_since(SystemTime::UNIX_EPOCH).ok());
        let modified = Timestamp::from_unix(seconds.unwrap_or_default().as_secs().cast_signed());
        let has_lessons =
            |bytes: &Vec<u8>| text::decode_lossy(bytes).contains(LESSONS_MARKERS.begin);
        let echoes = Some(records.echoes()).filter(|echoes| {
            !echoes.is_empty()
                && (Kind::from_path(&self.file.path).tells_of_rules()
                    || bytes.iter().flatten().any(has_lessons))
        });
        // The time is hashed too, since it dates a note that gives no date itself.
        let content_hash = memo::quick_hash((
            &bytes,
            modified.unix(),
            echoes,
            secrets::in_force(),
            self.file.is_excluded,
        ))
        .cast_signed();
        let content = (self.known_hash != Some(content_hash)).then(|| {
            let Reading { pages, flaw, masks } = match bytes {
                _ if self.file.is_excluded => Reading::default(),
                Ok(bytes) => records.reading(&self.file.path, &bytes.unwrap_or_default(), None),
                Err(cause) => Reading::unreadable(Flaw::whole(cause)),
            };
            (
                pages
                    .into_iter()
                    .map(|page| Entry::new(page, masks.clone(), modified, cutter))
                    .collect(),
                flaw,
            )
        });
        Examined { content_hash, content }
    }

    fn save(&self, db: &Connection, examined: Examined) -> Result<()> {
        let Some((entries, flaw)) = examined.content else {
            db.prepare_cached("UPDATE files SET stamp = ? WHERE path = ?")?
                .execute(params![self.stamp.settled(), &self.file.path])?;
            return Ok(());
        };
        if self.known_hash.is_some() {
            forget(db, &self.file.path)?;
        }
        let flaw = flaw.map(|flaw| Damage::from_flaw(String::new(), &flaw));
        let (line, message) = flaw.map(|flaw| (flaw.line as i64, flaw.message)).unzip();
        db.prepare_cached("INSERT INTO files VALUES (?, ?, ?, ?, ?)")?.execute(params![
            &self.file.path,
            self.stamp.settled(),
            examined.content_hash,
            line,
            message
        ])?;
        entries.iter().try_for_each(|entry| entry.insert(db, &self.file.path))
    }
}

/// What the index keeps of one page.
#[derive(Debug)]
struct Entry {
    page: Page,
    date: When,
    terms: Terms,
    /// Its names as terms.
    names: String,
    landmarks: Landmarks,
    text_hash: Option<i64>,
    links: Vec<Link>,
}

impl Entry {
    fn new(mut page: Page, masks: Option<Masks>, modified: Timestamp, cutter: &mut Cutter) -> Self {
        let structure = Structure::parse(&page.text);
        let terms = Terms::cut(&page, &structure, cutter);
        let tags = page.tags(&structure);
        if !tags.is_empty() {
            page.properties.insert("tags".to_owned(), tags.into());
        }
        Self {
            date: page.date().unwrap_or(When::At(modified)),
            names: terms.cut_names(cutter),
            terms,
            text_hash: page.text_hash(),
            landmarks: Landmarks::new(&page.text, &structure, masks),
            links: if matches!(page.kind, Kind::Log | Kind::Session) {
                Vec::new()
            } else {
                links(&page, structure)
            },
            page,
        }
    }

    fn insert(&self, db: &Connection, file: &str) -> Result<()> {
        let Self { page, terms, .. } = self;
        let status = page.values("_status").chain(page.values("status")).next();
        let id = db
            .prepare_cached("INSERT INTO pages VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?
            .insert(params![
                file,
                page.path.strip_prefix(file).unwrap_or_default(),
                page.audience.key(),
                status,
                self.date.as_if_utc().unix(),
                !matches!(self.date, When::At(_)),
                Terms::count(&terms.body) as i64,
                self.landmarks.chunk_count() as i64,
                page.kind.is_history(),
                self.text_hash
            ])?;
        db.prepare_cached("INSERT INTO details VALUES (?, ?, ?, ?)")?.execute(params![
            id,
            page.title(),
            json!(page.aliases()).to_string(),
            json!(page.properties).to_string()
        ])?;
        db.prepare_cached("INSERT INTO terms (rowid, names, headings, body) VALUES (?, ?, ?, ?)")?
            .execute(params![
                id,
                self.names,
                terms.signposts,
                [terms.body.as_str(), &terms.capitals].concat()
            ])?;
        db.prepare_cached("INSERT INTO texts VALUES (?, ?, ?, ?, ?)")?.execute(params![
            id,
            json!(terms.names).to_string(),
            terms.signposts,
            json!(self.landmarks).to_string(),
            terms.body
        ])?;
        let mut insert = db.prepare_cached("INSERT INTO links VALUES (?, ?, ?, ?, ?)")?;
        for (position, link) in (0_i64..).zip(&self.links) {
            insert.execute(params![id, position, link.target, link.field, link.line])?;
        }
        Ok(())
    }
}

/// The links in a page's properties, then those in its text.
fn links(page: &Page, structure: Structure) -> Vec<Link> {
    let mut links = Vec::new();
    for (key, value) in &page.properties {
        let line = || {
            let mut rows = (1..).zip(frontmatter::split(&page.text).0.lines());
            rows.find(|(_, row)| row.starts_with(key)).map_or(1, |(line, _)| line)
        };
        let texts = properties::scalars(value).into_iter().filter(|text| text.contains("[["));
        let found = texts.flat_map(|text| Structure::parse(&text).links);
        links.extend(found.map(|link| Link {
            target: link.target,
            field: key.clone(),
            line: line(),
        }));
    }
    let lines = LineNumbers::new(&page.text);
    links.extend(structure.links.into_iter().map(|link| Link {
        target: link.target,
        field: "body".to_owned(),
        line: lines.at(link.offset) as u32,
    }));
    links
}

/// Takes a file and its pages out of every table.
fn forget(db: &Connection, path: &str) -> Result<()> {
    let statements = [
        "DELETE FROM terms WHERE rowid IN (SELECT id FROM pages WHERE path = ?)",
        "DELETE FROM links WHERE page IN (SELECT id FROM pages WHERE path = ?)",
        "DELETE FROM details WHERE page IN (SELECT id FROM pages WHERE path = ?)",
        "DELETE FROM texts WHERE page IN (SELECT id FROM pages WHERE path = ?)",
        "DELETE FROM pages WHERE path = ?",
        "DELETE FROM files WHERE path = ?",
    ];
    for statement in statements {
        db.prepare_cached(statement)?.execute([path])?;
    }
    Ok(())
}
