//! The questions that the index answers.
//!
//! Each is one SQL query. Rows that tell of a page are filtered by the index's sight before they
//! leave this file. Counts and totals are of the whole vault.

use std::collections::HashSet;

use itertools::Itertools;
use rusqlite::types::Type;
use rusqlite::{Params, Row, params};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{Index, Landmarks, Terms};
use crate::brain::page::{Kind, name_of};
use crate::brain::{Audience, Damage};
use crate::env::time::{Timestamp, When};
use crate::error::Result;
use crate::text::words;

/// The columns that [`document`] reads, in its order.
const DOCUMENT: &str = "pages.id, path, project, status, date, is_date_local, text_hash, part";

/// A page of the vault. Only an index makes one, so having it shows that the page may be read.
#[derive(Debug, Clone)]
pub struct Document {
    pub id: i64,
    pub path: String,
    pub kind: Kind,
    pub(super) audience: Audience,
    pub status: Option<String>,
    pub date: When,
    /// As [`Page::text_hash`](crate::brain::page::Page::text_hash).
    pub text_hash: Option<i64>,
}

impl Document {
    pub fn audience(&self) -> &Audience {
        &self.audience
    }

    /// The file or the session that it comes from. A log has a page for each project, and a session has many.
    pub fn source(&self) -> &str {
        if self.kind == Kind::Session {
            self.path.rsplit('-').next().unwrap_or_default()
        } else {
            &self.path
        }
    }
}

/// What the index keeps of a page beside its terms.
#[derive(Debug, Clone)]
pub struct Details {
    pub title: String,
    pub aliases: Vec<String>,
    /// `tags` holds those of the text too.
    pub properties: Map<String, Value>,
}

/// One link from a page, with its target as written.
#[derive(Debug)]
pub struct Link {
    pub target: String,
    /// The property that holds it, or `body`.
    pub field: String,
    pub line: u32,
}

/// Totals over the pages that are not history.
#[derive(Debug)]
pub struct Summary {
    pub pages: u32,
    /// The mean number of terms in a page.
    pub mean_length: f64,
    /// A number that changes with the text of any of them.
    pub texts: i64,
    pub indexed_at: Option<Timestamp>,
}

impl Index {
    fn all<T>(
        &self,
        query: &str,
        params: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        Ok(self.db.prepare_cached(query)?.query_map(params, read)?.collect::<Result<_, _>>()?)
    }

    /// Like [`Self::all`], but keeps only the rows for which `read` gives something.
    fn some<T>(
        &self,
        query: &str,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<Option<T>>,
    ) -> Result<Vec<T>> {
        Ok(self
            .db
            .prepare_cached(query)?
            .query_map([], read)?
            .filter_map(Result::transpose)
            .collect::<Result<_, _>>()?)
    }

    /// The pages that match an FTS5 expression, each with a rough score. `weights` are those of
    /// names and of headings against the text.
    pub fn matches(&self, expression: &str, weights: [f64; 2]) -> Result<Vec<(Document, f64)>> {
        let query = format!(
            "SELECT {DOCUMENT}, -bm25(terms, ?, ?, 1) FROM terms CROSS JOIN pages ON pages.id = terms.rowid WHERE terms MATCH ?"
        );
        let mut matches = self.all(&query, params![weights[0], weights[1], expression], |row| {
            Ok((document(row)?, row.get(8)?))
        })?;
        matches.retain(|(document, _)| self.sight.admits(&document.audience));
        Ok(matches)
    }

    /// The ids of the pages that match an FTS5 expression and have the shortest titles, at most `limit`.
    pub fn shortest_named(&self, expression: &str, limit: u32) -> Result<Vec<i64>> {
        let query = "SELECT page FROM terms CROSS JOIN details ON page = terms.rowid WHERE terms MATCH ? ORDER BY length(title) LIMIT ?";
        self.all(query, params![expression, limit], |row| row.get(0))
    }

    /// How many pages of any audience match, history aside.
    pub fn count(&self, expression: &str) -> Result<u32> {
        let mut query = self.db.prepare_cached("SELECT count(*) FROM terms CROSS JOIN pages ON pages.id = terms.rowid WHERE terms MATCH ? AND NOT is_history")?;
        Ok(query.query_one([expression], |row| row.get(0))?)
    }

    /// Every page that is a Markdown file's, in path order.
    pub fn documents(&self) -> Result<Vec<Document>> {
        self.documents_where("part = '' ORDER BY path", [])
    }

    /// Every page of an imported session.
    pub fn sessions(&self) -> Result<Vec<Document>> {
        self.documents_where("part != ''", [])
    }

    /// The pages whose text has this hash.
    pub fn with_text(&self, hash: i64) -> Result<Vec<Document>> {
        self.documents_where("text_hash = ? ORDER BY path", [hash])
    }

    fn documents_where(&self, condition: &str, params: impl Params) -> Result<Vec<Document>> {
        let mut documents =
            self.all(&format!("SELECT {DOCUMENT} FROM pages WHERE {condition}"), params, document)?;
        documents.retain(|document| self.sight.admits(&document.audience));
        Ok(documents)
    }

    /// The text hashes of the pages of any audience.
    pub fn text_hashes(&self) -> Result<HashSet<i64>> {
        let hashes =
            self.all("SELECT text_hash FROM pages WHERE text_hash NOT NULL", [], |row| row.get(0))?;
        Ok(hashes.into_iter().collect())
    }

    /// The title, the aliases and the properties of a page.
    pub fn details(&self, document: &Document) -> Result<Details> {
        let mut query = self
            .db
            .prepare_cached("SELECT title, aliases, properties FROM details WHERE page = ?")?;
        Ok(query.query_one([document.id], |row| {
            Ok(Details { title: row.get(0)?, aliases: json(row, 1)?, properties: json(row, 2)? })
        })?)
    }

    /// What a search needs to score a page, and to cut its snippet.
    pub fn text(&self, document: &Document) -> Result<(Terms, Landmarks)> {
        let mut query = self
            .db
            .prepare_cached("SELECT names, signposts, body, landmarks FROM texts WHERE page = ?")?;
        Ok(query.query_one([document.id], |row| {
            let terms = Terms {
                names: json(row, 0)?,
                signposts: row.get(1)?,
                body: row.get(2)?,
                capitals: String::new(),
            };
            Ok((terms, json(row, 3)?))
        })?)
    }

    /// The aliases of each page that has some, by its id.
    pub fn aliases(&self) -> Result<Vec<(i64, Vec<String>)>> {
        let query = "SELECT page, project, aliases FROM details JOIN pages ON id = page WHERE aliases != '[]'";
        self.some(query, |row| {
            self.admits(row, 1)?.then(|| Ok((row.get(0)?, json(row, 2)?))).transpose()
        })
    }

    /// Whether the caller may see the page whose project is in this column.
    fn admits(&self, row: &Row<'_>, column: usize) -> rusqlite::Result<bool> {
        Ok(self.sight.admits(&Audience::from_key(row.get_ref(column)?.as_str_or_null()?)))
    }

    /// The links whose targets are wanted, by the id of their page. Those of the log are not kept.
    pub fn links(&self, mut is_wanted: impl FnMut(&str) -> bool) -> Result<Vec<(i64, Link)>> {
        let mut owner = self.db.prepare_cached("SELECT project FROM pages WHERE id = ?")?;
        self.some("SELECT page, target, field, line FROM links", |row| {
            let page = row.get(0)?;
            let is_kept = is_wanted(row.get_ref(1)?.as_str()?)
                && owner.query_one([page], |row| self.admits(row, 0))?;
            is_kept
                .then(|| {
                    Ok((page, Link { target: row.get(1)?, field: row.get(2)?, line: row.get(3)? }))
                })
                .transpose()
        })
    }

    /// How many files gave no page, because they are private or unreadable.
    pub fn withheld(&self) -> Result<u32> {
        let query = "SELECT count(*) FROM files WHERE path LIKE '%.md' AND path NOT IN (SELECT path FROM pages)";
        Ok(self.db.query_one(query, [], |row| row.get(0))?)
    }

    /// A test of whether a file that the caller may not see has a given name. It lists no names.
    pub fn hidden_names(&self) -> Result<impl Fn(&str) -> bool + use<>> {
        let key = |path: &str| words::fold(name_of(path));
        let files = self.all(
            "SELECT path, id, project FROM files LEFT JOIN pages USING (path)",
            [],
            |row| {
                let is_shown = row.get::<_, Option<i64>>(1)?.is_some() && self.admits(row, 2)?;
                let path = row.get_ref(0)?.as_str()?;
                Ok((!is_shown).then(|| key(path)))
            },
        )?;
        let names: HashSet<_> = files.into_iter().flatten().collect();
        Ok(move |path: &str| names.contains(&key(path)))
    }

    /// What could not be read in full, in path order.
    pub fn damage(&self) -> Result<Vec<Damage>> {
        let query = "SELECT DISTINCT path, flaw_line, flaw, project FROM files LEFT JOIN pages USING (path) WHERE flaw NOT NULL";
        let flawed = self.all(query, [], |row| {
            let damage = Damage::unreadable(
                row.get(0)?,
                row.get::<_, u32>(1)? as usize,
                row.get_ref(2)?.as_str()?,
            );
            Ok(self.admits(row, 3)?.then_some(damage))
        })?;
        let damage =
            self.changes.damage.iter().cloned().chain(flawed.into_iter().flatten().dedup());
        Ok(self.sight.damage(&damage.collect_vec()))
    }

    /// The totals as of the last refresh.
    pub fn summary(&self) -> Result<Summary> {
        Ok(self.db.query_one(
            "SELECT pages, mean_length, indexed_at, texts FROM summary",
            [],
            |row| {
                let indexed_at = row.get::<_, Option<i64>>(2)?.map(Timestamp::from_unix);
                Ok(Summary {
                    pages: row.get(0)?,
                    mean_length: row.get(1)?,
                    texts: row.get(3)?,
                    indexed_at,
                })
            },
        )?)
    }

    /// How many files can be found, and in how many chunks.
    pub fn size(&self) -> Result<(u32, u32)> {
        let query = "SELECT count(DISTINCT path), coalesce(sum(chunks), 0) FROM pages";
        Ok(self.db.query_one(query, [], |row| Ok((row.get(0)?, row.get(1)?)))?)
    }
}

fn document(row: &Row<'_>) -> rusqlite::Result<Document> {
    let path = [row.get_ref(1)?.as_str()?, row.get_ref(7)?.as_str()?].concat();
    let date = Timestamp::from_unix(row.get(4)?);
    Ok(Document {
        id: row.get(0)?,
        kind: Kind::from_path(&path),
        path,
        audience: row.get::<_, Option<String>>(2)?.into(),
        status: row.get(3)?,
        text_hash: row.get(6)?,
        date: if row.get(5)? { date.as_if_local() } else { When::At(date) },
    })
}

fn json<T: DeserializeOwned>(row: &Row<'_>, column: usize) -> rusqlite::Result<T> {
    serde_json::from_str(row.get_ref(column)?.as_str()?).map_err(|cause| {
        rusqlite::Error::FromSqlConversionFailure(column, Type::Text, cause.into())
    })
}
