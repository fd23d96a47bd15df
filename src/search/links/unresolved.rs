//! The links that lead to no note.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Names, key};
use crate::brain::Brain;
use crate::error::Result;
use crate::index::Document;
use crate::search::with_index;
use crate::text::words;
use crate::vault::page::Kind;
use crate::vault::scope::{Ignored, without_extension};

/// A link to one of these is not to a note.
const ATTACHMENTS: [&str; 24] = [
    "avif",
    "base",
    "bmp",
    "canvas",
    "csv",
    "excalidraw",
    "flac",
    "gif",
    "html",
    "jpeg",
    "jpg",
    "json",
    "m4a",
    "mkv",
    "mov",
    "mp3",
    "mp4",
    "ogg",
    "pdf",
    "png",
    "svg",
    "wav",
    "webm",
    "webp",
];
const MAX_SOURCES: usize = 10;

#[derive(Debug, Serialize)]
pub struct Unresolved {
    pub target: String,
    pub count: usize,
    /// The first of the pages that link to it.
    pub sources: Vec<String>,
}

/// By the target in its folded form.
pub fn unresolved(brain: &Brain<'_>) -> Result<BTreeMap<String, Unresolved>> {
    let found = by_target(brain, |_| true)?.into_iter().map(|(key, (target, mut sources))| {
        let count = sources.len();
        sources.dedup();
        sources.truncate(MAX_SOURCES);
        (key, Unresolved { target, count, sources })
    });
    Ok(found.collect())
}

/// Each target as it is first written, with the page of every link to it in path order.
pub fn by_target(
    brain: &Brain<'_>,
    is_wanted: impl Fn(&Document) -> bool,
) -> Result<BTreeMap<String, (String, Vec<String>)>> {
    let (names, links) =
        with_index(brain, |brain, index| Ok((Names::read(brain, index)?, index.links()?)))?;
    let ignored = Ignored::by(&brain.settings);
    let mut dangling = Vec::from_iter(links.iter().filter_map(|(page, link)| {
        // What a signal or a retired rule links to is history.
        let source = names.document(*page).filter(|source| {
            is_wanted(source) && !matches!(source.kind, Kind::Signal | Kind::Retired)
        })?;
        let target = &link.target;
        let exists =
            names.resolve(target, &source.path).is_some() || names.hidden.contains(&key(target));
        (!exists && !is_attachment(target) && !ignored.covers(target))
            .then_some((&source.path, without_extension(target)))
    }));
    dangling.sort();
    let mut found = BTreeMap::new();
    for (source, target) in dangling {
        found
            .entry(words::fold(target))
            .or_insert((target.to_owned(), Vec::new()))
            .1
            .push(source.clone());
    }
    Ok(found)
}

fn is_attachment(target: &str) -> bool {
    target.rsplit_once('.').is_some_and(|(_, extension)| {
        ATTACHMENTS.iter().any(|known| known.eq_ignore_ascii_case(extension))
    })
}
