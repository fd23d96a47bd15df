//! What the index keeps of one page.

use rusqlite::{Connection, params};
use serde_json::json;

use super::Link;
use crate::error::Result;
use crate::text::structure::Structure;
use crate::text::terms::Cutter;
use crate::text::{LineNumbers, chunks, frontmatter};
use crate::time::Timestamp;
use crate::vault::page::{Kind, Page};
use crate::vault::properties;

#[derive(Debug)]
pub struct Entry {
    page: Page,
    date: Timestamp,
    /// The terms of its names, of its headings, tags and folders, and of all its text.
    columns: [String; 3],
    length: usize,
    chunks: usize,
    links: Vec<Link>,
}

/// The further term of a short word in capitals, which is what tells `AND` from "and".
pub fn capitals(word: &str) -> Option<String> {
    let is_short_capitals =
        (2..=5).contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_uppercase());
    is_short_capitals.then(|| format!("{}^", word.to_ascii_lowercase()))
}

impl Entry {
    pub fn of(mut page: Page, modified: Timestamp, cutter: &mut Cutter) -> Self {
        let structure = Structure::of(&page.text);
        let (mut length, mut extra) = (0, String::new());
        let mut body = String::with_capacity(page.text.len());
        cutter.cut(&page.text, |term| {
            length += 1;
            body.extend([term.text, " "]);
            extra.extend(capitals(&page.text[term.span]).map(|term| format!("{term} ")));
        });
        body.push_str(&extra);
        let [names, headings] = [page.names(), page.signposts(&structure)].map(|texts| {
            let mut terms = String::new();
            texts.iter().for_each(|text| cutter.cut(text, |term| terms.extend([term.text, " "])));
            terms
        });
        let tags = page.tags(&structure);
        if !tags.is_empty() {
            page.properties.insert("tags".to_owned(), tags.into());
        }
        Self {
            date: page.date().unwrap_or(modified),
            columns: [names, headings, body],
            length,
            chunks: chunks::of(&page.text, &structure).len(),
            links: if page.kind == Kind::Log { Vec::new() } else { links(&page, structure) },
            page,
        }
    }

    pub fn insert(&self, db: &Connection) -> Result<()> {
        let Self { page, columns: [names, headings, body], .. } = self;
        let status = page.values("_status").chain(page.values("status")).next();
        let id = db
            .prepare_cached("INSERT INTO pages VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)")?
            .insert(params![
                page.path,
                page.project,
                status,
                self.date.unix(),
                self.length as i64,
                self.chunks as i64,
                page.kind.is_echo()
            ])?;
        db.prepare_cached("INSERT INTO details VALUES (?, ?, ?, ?)")?.execute(params![
            id,
            page.title(),
            json!(page.aliases()).to_string(),
            json!(page.properties).to_string()
        ])?;
        db.prepare_cached("INSERT INTO terms (rowid, names, headings, body) VALUES (?, ?, ?, ?)")?
            .execute(params![id, names, headings, body])?;
        let mut insert = db.prepare_cached("INSERT INTO links VALUES (?, ?, ?, ?, ?)")?;
        for (position, link) in (0_i64..).zip(&self.links) {
            insert.execute(params![id, position, link.target, link.field, link.line])?;
        }
        Ok(())
    }
}

fn links(page: &Page, structure: Structure) -> Vec<Link> {
    let mut links = Vec::new();
    for (key, value) in &page.properties {
        let line = || {
            let mut rows = (1..).zip(frontmatter::split(&page.text).0.lines());
            rows.find(|(_, row)| row.starts_with(key)).map_or(1, |(line, _)| line)
        };
        let texts = properties::scalars(value).into_iter().filter(|text| text.contains("[["));
        let found = texts.flat_map(|text| Structure::of(&text).links);
        links.extend(found.map(|link| Link {
            target: link.target,
            field: key.clone(),
            line: line(),
        }));
    }
    let lines = LineNumbers::of(&page.text);
    links.extend(structure.links.into_iter().map(|link| Link {
        target: link.target,
        field: "body".to_owned(),
        line: lines.at(link.offset) as u32,
    }));
    links
}
