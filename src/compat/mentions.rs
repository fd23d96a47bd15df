//! The lines that name a note in plain text, where they could link to it.
//!
//! A [`Target`] has the note's names, and the pages in which the index found their words.
//! [`mentions`] then reads those pages in path order, only as far as one reply needs, and looks for
//! the names in their prose.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use regex::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use crate::brain::Brain;
use crate::brain::cursor::{Rest, Walk};
use crate::brain::index::{Document, Index};
use crate::brain::operation::Tool;
use crate::brain::page::{Kind, Page, name_of};
use crate::error::{Error, Result};
use crate::search::expand::{Spot, Spots};
use crate::search::links::{Names, bare};
use crate::search::query;
use crate::text::snippet::Snippet;
use crate::text::structure::Structure;
use crate::text::terms::Cutter;
use crate::text::{LineNumbers, words};

const SNIPPET_CHARS: usize = 160;
const MAX_NAME_BYTES: usize = 1024;

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Request {
    /// A note's name, alias or path.
    pub id: String,
    pub limit: Option<usize>,
    pub cursor: Option<String>,
}

/// One page of mentions.
#[derive(Debug, Serialize)]
pub struct Response {
    pub target_id: String,
    pub mentions: Vec<Mention>,
    #[serde(flatten)]
    pub rest: Rest,
}

/// One line that names the note. `term` is the name as it stands there.
#[derive(Debug, Serialize)]
pub struct Mention {
    pub source: String,
    pub path: String,
    pub line: usize,
    pub term: String,
    pub context: String,
}

/// The note whose mentions are wanted. It need not exist.
struct Target {
    id: String,
    /// The note's aliases, title and file name.
    names: Vec<String>,
    /// The other pages that hold the words of one of the names, in path order.
    holders: Vec<Document>,
}

/// The MCP tool `brain_unlinked_mentions`.
pub fn tool() -> Tool {
    Tool::reading(
        "brain_unlinked_mentions",
        mentions,
        "List the lines that name a note without linking to it.",
    )
}

/// Lists the unlinked mentions of a note, by path and line. The log is left out.
pub fn mentions(brain: &Brain<'_>, request: &Request) -> Result<Response> {
    let mut walk = Walk::<(String, Spot)>::start("mentions", request, 100)?;
    let target = brain.with_index(|index| Target::find(index, bare(&request.id)))?;
    let pattern = target.pattern()?;
    let page_of = |document: &Document| brain.page(document);
    let mut ahead = target.holders.as_slice();
    // Go on in the page where the last reply stopped, which may have been edited since.
    if let Some((path, spot)) = &mut walk.after {
        ahead = &ahead[ahead.partition_point(|document| document.path < *path)..];
        let same = ahead.first().filter(|document| document.path == *path);
        same.and_then(page_of).iter().for_each(|page| Spots::new(&page.text).follow(spot));
    }
    let (mentions, rest) =
        walk.scan(ahead.iter().filter_map(page_of).flat_map(|page| in_page(&page, &pattern)));
    Ok(Response { target_id: target.id, mentions, rest })
}

impl Target {
    fn find(index: &Index, wanted: &str) -> Result<Self> {
        let own = Names::read(index)?.resolve(wanted, "").cloned();
        let id = name_of(own.as_ref().map_or(wanted, |own| &own.path)).to_owned();
        let details = own.as_ref().map(|own| index.details(own)).transpose()?;
        let others = details
            .into_iter()
            .flat_map(|details| details.aliases.into_iter().chain([details.title]));
        let mut cutter = Cutter::default();
        let mut names = Vec::new();
        let mut phrases = Vec::new();
        for name in others.chain([id.clone()]).filter(|name| name.len() <= MAX_NAME_BYTES) {
            if let Some(phrase) = query::phrase(&name, &mut cutter) {
                names.push(name);
                phrases.push(phrase);
            }
        }
        if phrases.is_empty() {
            return Err(Error::invalid(format!(
                "the id must have a word, and at most {MAX_NAME_BYTES} bytes"
            )));
        }
        let matches =
            index.matches(&format!("body: ({})", phrases.join(" OR ")), [0.0; 2])?.into_iter();
        let mut holders: Vec<_> = matches
            .map(|(document, _)| document)
            .filter(|document| {
                document.kind != Kind::Log && own.as_ref().is_none_or(|own| own.id != document.id)
            })
            .collect();
        holders.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(Self { id, names, holders })
    }

    /// Matches any of the names, in any letter case and however its accents are stored. The longest
    /// name is tried first.
    fn pattern(&self) -> Result<Regex> {
        let forms = self.names.iter().flat_map(|name| [name.nfc().collect(), name.nfd().collect()]);
        let forms = forms.sorted_by_key(|form: &String| Reverse(form.len()));
        let choices = forms.map(|form| regex::escape(form.trim())).join("|");
        let pattern = RegexBuilder::new(&choices).case_insensitive(true).build();
        pattern.map_err(|_| Error::invalid("the note has too many aliases to look for"))
    }
}

/// The first mention on each line of a page, with its key for the cursor.
fn in_page(page: &Page, pattern: &Regex) -> Vec<((String, Spot), Mention)> {
    let text = &page.text;
    let lines = LineNumbers::new(&page.text);
    let mut found = BTreeMap::new();
    for prose in Structure::parse(text).prose {
        let spans = pattern
            .find_iter(&text[prose.clone()])
            .map(|name| prose.start + name.start()..prose.start + name.end());
        for span in spans.filter(|span| words::stands_alone(text, span)) {
            found.entry(lines.at(span.start)).or_insert(span);
        }
    }
    let line_of = |offset: usize| {
        text[..offset].rfind('\n').map_or(0, |at| at + 1)
            ..text[offset..].find('\n').map_or(text.len(), |at| offset + at)
    };
    let spots = Spots::new(text);
    let mentions = found.into_iter().map(|(line, span)| {
        let within = line_of(span.start);
        let row = &text[within.clone()];
        let focus = span.start - within.start..span.end.min(within.end) - within.start;
        Mention {
            source: name_of(&page.path).to_owned(),
            path: page.path.clone(),
            line,
            term: text[span].to_owned(),
            context: Snippet::around(row, 0..row.len(), focus, SNIPPET_CHARS).text,
        }
    });
    mentions.map(|mention| ((page.path.clone(), spots.at(mention.line)), mention)).collect()
}
