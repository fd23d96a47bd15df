//! The pages and log events that link to a note or a record.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Names, bare, key};
use crate::brain::Brain;
use crate::context::Context;
use crate::error::{Error, Result};
use crate::search::with_index;
use crate::text::line;
use crate::time::Timestamp;
use crate::vault::page::{Kind, name_of};

/// A rule that is applied daily gathers thousands of events, so only the latest are listed.
const MAX_EVENTS: usize = 100;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Request {
    /// A note's name, alias or path, or a record's id.
    pub id: String,
}

#[derive(Debug, Serialize)]
pub struct Response {
    pub id: String,
    /// The page that it names, if there is one.
    pub path: Option<String>,
    /// Events that are not listed count too.
    pub count: usize,
    pub refs: Vec<Reference>,
}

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

pub fn backlinks(context: &Context, request: &Request) -> Result<Response> {
    let (brain, wanted) = (Brain::read(context)?, bare(&request.id));
    if wanted.is_empty() {
        return Err(Error::invalid("the id is empty"));
    }
    let (names, links) =
        with_index(&brain, |brain, index| Ok((Names::read(brain, index)?, index.links()?)))?;
    let path = names.resolve(wanted, "").map(|document| &document.path);
    let mut refs = Vec::from_iter(links.into_iter().filter_map(|(page, link)| {
        let source = names.document(page).filter(|source| Some(&source.path) != path)?;
        let leads_to = names.resolve(&link.target, &source.path).map(|document| &document.path);
        (leads_to == path && (path.is_some() || key(&link.target) == key(wanted))).then(|| {
            Reference {
                source: name_of(&source.path).to_owned(),
                source_kind: source.kind,
                path: source.path.clone(),
                field: link.field,
                line: Some(link.line),
                timestamp: None,
            }
        })
    }));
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
    Ok(Response { id: id.to_owned(), path: path.cloned(), count, refs })
}

impl Response {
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
            String::from_iter(rows)
        )
    }
}
