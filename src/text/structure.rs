//! The shape of a Markdown note, for search.
//!
//! [`Structure::parse`] finds its headings, tags and links, and the runs of plain prose between
//! them. [`chunks`] then cuts the note into pieces of a size to read: one for each heading, and
//! more where a section is long.

use std::ops::Range;

use percent_encoding::percent_decode_str;
use pulldown_cmark::{Event, LinkType, Options, Parser, Tag, TagEnd};

use super::terms::is_pictograph;
use super::{frontmatter, markdown};

/// A chunk ends at the first blank line past this many bytes, or at any line end past twice that.
const CHUNK_BYTES: usize = 2000;

/// The parts of one note. Spans are offsets into the whole note, frontmatter included.
#[derive(Debug, Default)]
pub struct Structure {
    pub headings: Vec<Range<usize>>,
    pub tags: Vec<String>,
    pub links: Vec<Link>,
    /// Text that is neither code nor part of a link.
    pub prose: Vec<Range<usize>>,
}

/// A link or an embed that names another file.
#[derive(Debug)]
pub struct Link {
    /// Without its anchor and its label.
    pub target: String,
    pub offset: usize,
}

impl Structure {
    /// Reads the body of `note`, with wikilinks, tables and footnotes.
    pub fn parse(note: &str) -> Self {
        let (head, body) = frontmatter::split(note);
        let mut found = Self::default();
        let mut is_prose = true;
        let options =
            Options::ENABLE_WIKILINKS | Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES;
        for (event, span) in Parser::new_ext(body, options).into_offset_iter() {
            let span = head.len() + span.start..head.len() + span.end;
            match event {
                Event::Start(Tag::Heading { .. }) => found.headings.push(span),
                Event::Start(
                    Tag::Link { link_type, dest_url, .. } | Tag::Image { link_type, dest_url, .. },
                ) => {
                    is_prose = false;
                    let target = target(link_type, &dest_url);
                    found.links.extend(target.map(|target| Link { target, offset: span.start }));
                }
                Event::Start(Tag::CodeBlock(_)) => is_prose = false,
                Event::End(TagEnd::Link | TagEnd::Image | TagEnd::CodeBlock) => is_prose = true,
                Event::Text(_) if is_prose => match found.prose.last_mut() {
                    Some(last) if last.end == span.start => last.end = span.end,
                    _ => found.prose.push(span),
                },
                _ => {}
            }
        }
        found.tags = found.prose.iter().flat_map(|span| tags(&note[span.clone()])).collect();
        found
    }
}

/// The spans of the note's pieces. They are whole lines, and cover `text` without a gap.
pub fn chunks(text: &str, structure: &Structure) -> Vec<Range<usize>> {
    let mut chunks: Vec<Range<usize>> = Vec::new();
    let mut follows_blank = false;
    let mut has_words = false;
    for line in markdown::lines(text) {
        let is_blank = line.text.trim().is_empty();
        let is_heading =
            structure.headings.binary_search_by_key(&line.span.start, |span| span.start).is_ok();
        let is_full = |length| length > CHUNK_BYTES * if follows_blank { 1 } else { 2 };
        match chunks.last_mut() {
            Some(last) if is_blank || !has_words || !(is_heading || is_full(last.len())) => {
                last.end = line.span.end
            }
            _ => chunks.push(line.span),
        }
        follows_blank = is_blank;
        has_words = has_words || !is_blank;
    }
    chunks
}

/// The note that a link names, if it is not a URL or a place in the same note.
fn target(kind: LinkType, destination: &str) -> Option<String> {
    let path = destination.split('#').next()?;
    let path = match kind {
        // In a table, the bar before a label is escaped.
        LinkType::WikiLink { .. } => path.trim_end_matches('\\').into(),
        LinkType::Email => return None,
        _ if path.contains(':') => return None,
        _ => percent_decode_str(path).decode_utf8_lossy(),
    };
    Some(path.trim().to_owned()).filter(|path| !path.is_empty())
}

/// As in Obsidian, a tag may hold emoji, and must be more than a number.
fn tags(prose: &str) -> impl Iterator<Item = String> {
    let is_in_tag =
        |c: char| c.is_alphanumeric() || is_pictograph(c) || "_-/\u{200d}\u{fe0f}".contains(c);
    let words = prose.split_whitespace().filter_map(|word| word.strip_prefix('#'));
    let names = words.filter_map(move |word| word.split(|c| !is_in_tag(c)).next());
    names
        .filter(|name| name.contains(|c: char| c.is_alphabetic() || is_pictograph(c)))
        .map(str::to_owned)
}
