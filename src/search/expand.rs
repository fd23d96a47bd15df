//! Reading the note behind a search result, a few chunks at a time.
//!
//! [`expand`] finds the page by a [`ChunkId`] or a path, and cuts it into [`Chunk`]s. An agent may
//! edit the note between two calls, so the cursor holds a [`Spot`], which [`Spots`] can find again
//! in the edited text.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::links::Names;
use crate::brain::cursor::{Rest, Walk};
use crate::brain::index::{Document, Index};
use crate::brain::operation::{Replies, Tool};
use crate::brain::page::Page;
use crate::brain::{Audience, Brain};
use crate::env::memo;
use crate::error::{Code, Error, Result};
use crate::models::Model;
use crate::models::policy::Use;
use crate::sessions::hand_off;
use crate::text::structure::{self, Structure};
use crate::text::{LineNumbers, line, sha256};

/// A hash of the page's path, then the chunk's number. It outlives the index, and is small enough
/// for JavaScript.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
#[schemars(description = "")]
pub struct ChunkId(pub u64);

impl ChunkId {
    const PER_PAGE: u64 = 1 << 12;

    /// The id of a page's chunk. In a very long page, the chunks past the 4096th share its id.
    pub(super) fn new(path: &str, audience: &Audience, number: usize) -> Self {
        let hash = sha256(format!("{path}\0{}", audience.key().unwrap_or_default()));
        let page = u64::from_str_radix(&hash[..10], 16).unwrap_or_default();
        Self(page * Self::PER_PAGE + (number as u64).min(Self::PER_PAGE - 1))
    }

    fn number(self) -> usize {
        (self.0 % Self::PER_PAGE) as usize
    }
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Request {
    /// From a search result.
    pub chunk_id: Option<ChunkId>,
    /// Or a note's path or name.
    pub path: Option<String>,
    /// Chunks in a page; 10 by default.
    pub raw_limit: Option<usize>,
    pub cursor: Option<String>,
}

/// Some chunks of a note, in order, and the cursor for the rest.
#[derive(Debug, Serialize)]
pub struct Response {
    pub path: String,
    pub title: String,
    /// The chunk that was asked for, if it is not among those of this page.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hit: Option<Chunk>,
    pub raw_content: Vec<Chunk>,
    #[serde(flatten)]
    pub rest: Rest,
}

/// A run of whole lines of a note.
#[derive(Debug, Clone, Serialize)]
pub struct Chunk {
    pub chunk_id: ChunkId,
    pub start_line: usize,
    pub end_line: usize,
    pub content: String,
}

/// The MCP tool `brain_search_expand`.
pub fn tool() -> Tool {
    Tool::reading(
        "brain_search_expand",
        expand,
        "Read a note in chunks, by a search result's chunk_id or by its path.",
    )
    .replying(Replies::Source)
}

/// Reads a note from its start, or from the cursor on.
pub fn expand(brain: &Brain<'_>, request: &Request) -> Result<Response> {
    let mut walk = Walk::<Spot>::start("chunks", request, 10)?;
    let page = find_page(brain, request)?;
    // Opening a note shows that it was worth finding, which helps to fit the model's thresholds.
    if request.cursor.is_none()
        && let Some(model) =
            Model::for_any(brain, &[Use::Rerank, Use::Answerable, Use::RecallInject])
    {
        model.note_outcome(&page.path, true);
    }
    if request.cursor.is_none() && !page.kind.is_of_a_session() {
        brain.note_as_read(&page.path);
    }
    let lines = LineNumbers::new(&page.text);
    let spans =
        structure::chunks(&page.text, &Structure::parse(&page.text)).into_iter().enumerate();
    let chunks: Vec<_> = spans
        .map(|(number, span)| Chunk {
            chunk_id: ChunkId::new(&page.path, &page.audience, number),
            start_line: lines.at(span.start),
            end_line: lines.at(span.end - 1),
            content: line::visible(&page.text[span]),
        })
        .collect();
    let spots = Spots::new(&page.text);
    walk.after.iter_mut().for_each(|after| spots.follow(after));
    let hit = request
        .chunk_id
        .filter(|_| walk.after.is_none())
        .and_then(|id| chunks.get(id.number()))
        .cloned();
    let (raw_content, rest) =
        walk.page(chunks.into_iter().map(|chunk| (spots.at(chunk.end_line), chunk)).collect());
    let hit = hit.filter(|hit| raw_content.iter().all(|chunk| chunk.chunk_id != hit.chunk_id));
    Ok(Response { title: page.title(), path: page.path, hit, raw_content, rest })
}

fn find_page(brain: &Brain<'_>, request: &Request) -> Result<Page> {
    let is_asked_for = |path: &str, audience: &Audience| match (request.chunk_id, &request.path) {
        (Some(id), None) => ChunkId::new(path, audience, id.number()) == id,
        (_, asked) => asked.as_deref() == Some(path),
    };
    let find_among = |documents: Vec<Document>| {
        documents.into_iter().find(|document| is_asked_for(&document.path, document.audience()))
    };
    let note = match (request.chunk_id, &request.path) {
        (Some(_), None) => find_among(brain.with_index(Index::documents)?),
        (None | Some(ChunkId(0)), Some(path)) => {
            brain.with_index(Names::read)?.resolve(path, "").cloned()
        }
        _ => return Err(Error::invalid("give exactly one of chunk_id and path")),
    };
    let document =
        if note.is_some() { note } else { find_among(brain.with_index(Index::sessions)?) };
    let page = match document {
        Some(document) => brain.page(&document),
        None => hand_off::pages(brain)?
            .into_iter()
            .find(|page| is_asked_for(&page.path, &page.audience)),
    };
    page.ok_or_else(|| {
        Error::new(Code::NotFound, "there is no such note to be read")
            .help("it may have moved; search again")
    })
}

/// A line of a note, as a cursor holds it. An edit further up changes the line's number, so a spot
/// also has hashes of the line and of the text around it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Spot {
    line: usize,
    /// The hash of this line.
    own: u32,
    /// The hash of this line and all above it.
    above: u32,
    /// The hash of the `lines_below` lines that follow.
    below: u32,
    lines_below: usize,
}

/// The running sums of the hashes of a note's lines, which give the hash of any run of them.
#[derive(Debug)]
pub struct Spots(Vec<u32>);

impl Spots {
    pub fn new(text: &str) -> Self {
        let sums = text.lines().scan(0_u32, |sum, row| {
            *sum = sum.wrapping_add(memo::quick_hash(row) as u32);
            Some(*sum)
        });
        Self([0].into_iter().chain(sums).collect())
    }

    /// The hash of the `count` lines that follow line `after`. `None` if the note has fewer.
    fn hash_of(&self, after: usize, count: usize) -> Option<u32> {
        Some(self.0.get(after.checked_add(count)?)?.wrapping_sub(self.0[after]))
    }

    /// The spot of `line`, or of the last line if the note is shorter.
    pub fn at(&self, line: usize) -> Spot {
        let line = line.min(self.0.len() - 1);
        let lines_below = self.0.len() - 1 - line;
        let [own, above, below] = [(line.saturating_sub(1), 1), (0, line), (line, lines_below)]
            .map(|(after, count)| self.hash_of(after, count).unwrap_or(0));
        Spot { line, own, above, below, lines_below }
    }

    /// Moves a spot that was taken before an edit to its place in this text. It goes by the lines
    /// above, else by the lines below, else by the nearest line that reads the same.
    pub fn follow(&self, spot: &mut Spot) {
        let lines = || 0..self.0.len();
        let unmoved = Some(spot.line).filter(|&line| self.hash_of(0, line) == Some(spot.above));
        let by_rest =
            || lines().rfind(|&line| self.hash_of(line, spot.lines_below) == Some(spot.below));
        let by_text = || {
            let alike = lines().skip(1).filter(|line| self.hash_of(line - 1, 1) == Some(spot.own));
            alike.min_by_key(|line| line.abs_diff(spot.line))
        };
        *spot = self.at(unmoved.or_else(by_rest).or_else(by_text).unwrap_or(spot.line));
    }
}
