//! The links between notes.
//!
//! The index has each link as it was written, and [`Names`] says which page it means. [`backlinks`]
//! lists the pages and log events that link to a note or a record. [`unresolved`] lists the links
//! that lead to no note.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::brain::Brain;
use crate::brain::index::{Document, Index};
use crate::brain::operation::Tool;
use crate::brain::page::{Kind, name_of};
use crate::brain::scope::{Ignored, without_extension};
use crate::env::time::Timestamp;
use crate::error::{Error, Result};
use crate::text::{line, words};

/// A link to a file with one of these extensions is not to a note.
const ATTACHMENTS: &str = "avif base bmp canvas csv excalidraw flac gif html jpeg jpg json m4a mkv \
    mov mp3 mp4 ogg pdf png svg wav webm webp";
/// A rule that is applied daily gathers thousands of events, so only the latest are listed.
const MAX_EVENTS: usize = 100;
/// How many of the pages that link to a missing note are named.
const MAX_SOURCES: usize = 10;

/// The pages that the caller may see, by file name and by alias. It says which page a link means.
#[derive(Debug)]
pub struct Names {
    documents: HashMap<i64, Document>,
    by_name: HashMap<String, Vec<i64>>,
    by_alias: HashMap<String, Vec<i64>>,
}

impl Names {
    /// Loads the names and the aliases from the index. It reads no note.
    pub fn read(index: &Index) -> Result<Self> {
        let shown = index.documents()?;
        let mut by_name = HashMap::<_, Vec<_>>::new();
        let mut by_alias = HashMap::<_, Vec<_>>::new();
        for document in &shown {
            by_name.entry(name_key(&document.path)).or_default().push(document.id);
        }
        let documents: HashMap<_, _> =
            shown.into_iter().map(|document| (document.id, document)).collect();
        for (id, aliases) in index.aliases()? {
            // A signal goes by its topic in a search, and is not what a link to that topic means.
            if documents.get(&id).is_some_and(|document| document.kind != Kind::Signal) {
                aliases
                    .iter()
                    .for_each(|alias| by_alias.entry(words::fold(alias)).or_default().push(id));
            }
        }
        Ok(Self { documents, by_name, by_alias })
    }

    fn document(&self, id: i64) -> Option<&Document> {
        self.documents.get(&id)
    }

    /// The page that `target` means in the note at `from`: by its name and the folders that the
    /// link gives, or else by an alias. If several fit, the nearest wins. `from` is empty for a
    /// name that stands in no note.
    pub fn resolve(&self, target: &str, from: &str) -> Option<&Document> {
        let written = bare(target);
        let target = words::fold(written);
        let tail = target
            .rsplit("../")
            .next()
            .unwrap_or(&target)
            .trim_start_matches("./")
            .trim_start_matches('/');
        let pages = |ids: Option<&Vec<i64>>| {
            ids.into_iter().flatten().filter_map(|id| self.document(*id)).collect_vec()
        };
        let mut named = pages(self.by_name.get(&name_key(tail)));
        if tail.contains('/') {
            let tail = format!("/{}", without_extension(tail));
            named.retain(|document| {
                without_extension(&words::fold(&format!("/{}", document.path))).ends_with(&tail)
            });
        }
        let candidates = if named.is_empty() { pages(self.by_alias.get(&target)) } else { named };
        let spelt_out = joined(if written.starts_with('.') { from } else { "" }, written);
        let is_path = written.contains('/') || from.is_empty();
        candidates.into_iter().min_by_key(|document| {
            let is_other =
                !is_path || without_extension(&document.path) != without_extension(&spelt_out);
            let shared =
                document.path.split('/').zip(from.split('/')).take_while(|(a, b)| a == b).count();
            (is_other, std::cmp::Reverse(shared), document.path.len(), &document.path)
        })
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Backlinks {
    /// A note's name, alias or path, or a record's id.
    pub id: String,
}

/// Everything that links to one note or record: pages in path order, then events, oldest first.
#[derive(Debug, Serialize)]
pub struct Linkers {
    pub id: String,
    /// The page that the id names, if there is one.
    pub path: Option<String>,
    /// Events that are not listed count too.
    pub count: usize,
    pub refs: Vec<Reference>,
}

/// One link: on a `line` of a page, or in an event with a `timestamp`.
#[derive(Debug, Serialize)]
pub struct Reference {
    pub source: String,
    pub source_kind: Kind,
    pub path: String,
    pub field: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timestamp: Option<Timestamp>,
}

/// The MCP tool `brain_backlinks`.
pub fn tool() -> Tool {
    Tool::reading(
        "brain_backlinks",
        backlinks,
        "List the pages and log events that link to a note or a rule.",
    )
}

/// Lists the links to a note or a record, which need not exist. A page's links to itself are left
/// out.
pub fn backlinks(brain: &Brain<'_>, request: &Backlinks) -> Result<Linkers> {
    let wanted = bare(&request.id);
    if wanted.is_empty() {
        return Err(Error::invalid("the id is empty"));
    }
    let (names, links) = brain.with_index(|index| {
        let names = Names::read(index)?;
        // A link can lead to a page only by its name or by an alias.
        let page = names.resolve(wanted, "");
        let aliases =
            page.map(|page| index.details(page)).transpose()?.map(|details| details.aliases);
        let own = page.map_or(wanted, |page| &page.path);
        let keys =
            aliases.iter().flatten().map(String::as_str).chain([own]).map(name_key).collect_vec();
        let links = index.links(|target| keys.contains(&name_key(bare(target))))?;
        Ok((names, links))
    })?;
    let path = names.resolve(wanted, "").map(|document| &document.path);
    let mut refs: Vec<_> = links
        .into_iter()
        .filter_map(|(page, link)| {
            let source = names.document(page).filter(|source| Some(&source.path) != path)?;
            let leads_to = names.resolve(&link.target, &source.path).map(|document| &document.path);
            (leads_to == path && (path.is_some() || name_key(&link.target) == name_key(wanted)))
                .then(|| Reference {
                    source: name_of(&source.path).to_owned(),
                    source_kind: source.kind,
                    path: source.path.clone(),
                    field: link.field,
                    line: Some(link.line),
                    timestamp: None,
                })
        })
        .collect();
    refs.sort_by(|a, b| (&a.path, a.line).cmp(&(&b.path, b.line)));

    let id = name_of(path.map_or(wanted, String::as_str));
    let events = brain.events(None, |event| event.link_to(id).is_some())?;
    let count = refs.len() + events.len();
    refs.extend(events[events.len().saturating_sub(MAX_EVENTS)..].iter().map(|event| Reference {
        source: event.kind.clone(),
        source_kind: Kind::Log,
        path: event.path(),
        field: event.link_to(id).unwrap_or_default().to_owned(),
        line: None,
        timestamp: Some(event.ts),
    }));
    Ok(Linkers { id: id.to_owned(), path: path.cloned(), count, refs })
}

impl Linkers {
    /// The links as a Markdown list under a heading.
    pub fn markdown(&self) -> String {
        let rows = self.refs.iter().map(|found| {
            let row = match found.timestamp {
                Some(at) => format!("- {at} {} ({})", found.source, found.field),
                None => format!("- `{}` ({})", found.source, found.field),
            };
            format!("{}\n", line::inert(&row))
        });
        format!(
            "# Backlinks to {} ({})\n\n{}",
            line::inert(&self.id),
            self.count,
            rows.collect::<String>()
        )
    }
}

/// A note that is linked to and does not exist.
#[derive(Debug, Serialize)]
pub struct Unresolved {
    pub target: String,
    pub count: usize,
    /// The first of the pages that link to it.
    pub sources: Vec<String>,
}

/// The missing notes, each under its folded name.
pub fn unresolved(brain: &Brain<'_>) -> Result<BTreeMap<String, Unresolved>> {
    let found = unresolved_in(brain, |_| true)?.into_iter().map(|(key, (target, mut sources))| {
        let count = sources.len();
        sources.dedup();
        sources.truncate(MAX_SOURCES);
        (key, Unresolved { target, count, sources })
    });
    Ok(found.collect())
}

/// The missing notes that wanted pages link to, each under its folded name. A value has the target
/// as it is first written, and the page of every link to it, in path order.
pub fn unresolved_in(
    brain: &Brain<'_>,
    is_wanted: impl Fn(&Document) -> bool,
) -> Result<BTreeMap<String, (String, Vec<String>)>> {
    let ignored = Ignored::from_scans(brain)?;
    let (names, links) = brain.with_index(|index| {
        let names = Names::read(index)?;
        let is_hidden = index.hidden_names()?;
        // Whether a link leads anywhere does not depend on where it stands.
        let mut known = HashMap::new();
        let links = index.links(|target| {
            known.get(target).copied().unwrap_or_else(|| {
                let exists = names.resolve(target, "").is_some() || is_hidden(target);
                let dangles = !exists && !is_attachment(target) && !ignored.covers(target);
                *known.entry(target.to_owned()).or_insert(dangles)
            })
        })?;
        Ok((names, links))
    })?;
    let dangling = links.iter().filter_map(|(page, link)| {
        // What a signal or a retired rule links to is history.
        let source = names.document(*page)?;
        let counts = is_wanted(source) && !matches!(source.kind, Kind::Signal | Kind::Retired);
        counts.then_some((&source.path, without_extension(&link.target)))
    });
    let mut found = BTreeMap::new();
    for (source, target) in dangling.sorted() {
        found
            .entry(words::fold(target))
            .or_insert((target.to_owned(), Vec::new()))
            .1
            .push(source.clone());
    }
    Ok(found)
}

/// A link without its brackets, label and anchor: `[[Plan#Goals|the plan]]` gives `Plan`.
pub fn bare(link: &str) -> &str {
    match link.trim().strip_prefix("[[") {
        Some(inside) => inside.split(['|', '#', ']']).next().unwrap_or(inside).trim(),
        None => link.trim(),
    }
}

/// The path that `relative` leads to from the note at `from`.
fn joined(from: &str, relative: &str) -> String {
    let mut parts: Vec<_> = from.split('/').collect();
    parts.pop();
    for part in relative.split('/') {
        match part {
            ".." => drop(parts.pop()),
            "." | "" => {}
            name => parts.push(name),
        }
    }
    parts.join("/")
}

fn name_key(path: &str) -> String {
    words::fold(name_of(path))
}

fn is_attachment(target: &str) -> bool {
    target.rsplit_once('.').is_some_and(|(_, extension)| {
        ATTACHMENTS.split_whitespace().any(|known| known.eq_ignore_ascii_case(extension))
    })
}
