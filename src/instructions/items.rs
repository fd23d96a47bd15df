//! Cutting a Markdown file into the pieces that could each be a rule.
//!
//! An [`Item`] is a bullet, a sentence, a heading or a table's cell, in plain words. It keeps what
//! stands above it, since a bullet under "Never" means the opposite of what it says. Code, comments and
//! images are no items.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::brain::input::Field;
use crate::text::{LineNumbers, line, sentences};

/// The most words of a label, as in "Package manager: pnpm only".
pub const LABEL_WORDS: usize = 4;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    #[default]
    Bullet,
    /// An item of a numbered list.
    Step,
    Sentence,
    Heading,
    /// One of a table, other than in its header.
    Cell,
}

/// What comes right after an item, as a part of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Sequel {
    List,
    Code,
}

/// One piece of a file, and its surroundings.
#[derive(Debug, Clone, Default)]
pub struct Item {
    pub line: usize,
    pub kind: Kind,
    pub text: String,
    pub sequel: Option<Sequel>,
    /// The line that leads into its list, or the header of its column.
    pub lead: String,
    pub heading: String,
    /// The headings, leads and sentences above those two.
    pub outer: Vec<String>,
    /// The sentence before it, or the first cell of its row.
    pub previous: String,
    /// The same for all bullets of one list.
    pub list: Option<usize>,
    /// Whether it is prose behind a list of its section, which its heading may not reach.
    pub is_behind_list: bool,
}

/// The items of `text`, in order.
pub fn cut(text: &str) -> Vec<Item> {
    let mut cutter = Cutter::default();
    let lines = LineNumbers::new(text);
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS | Options::ENABLE_STRIKETHROUGH;
    for (event, span) in Parser::new_ext(text, options).into_offset_iter() {
        if cutter.words.is_empty() {
            cutter.line = lines.at(span.start);
        }
        cutter.read(event, span.start);
    }
    cutter.items
}

#[derive(Default)]
struct Cutter {
    items: Vec<Item>,
    /// The text since the last item, and the line on which it began.
    words: String,
    line: usize,
    /// How many elements are open whose text does not count.
    hidden: usize,
    headings: Vec<(usize, String)>,
    lists: Vec<List>,
    /// Whether the last item is the text just before this place.
    is_adjacent: bool,
    /// The earlier sentences of the paragraph that the last item ends.
    preamble: Vec<String>,
    has_had_list: bool,
    header: Vec<String>,
    row: Vec<String>,
}

struct List {
    offset: usize,
    kind: Kind,
    lead: String,
    preamble: Vec<String>,
    /// Whether the open bullet has had its own text.
    is_begun: bool,
}

impl Cutter {
    fn read(&mut self, event: Event<'_>, offset: usize) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => {
                self.lead_into(Sequel::Code);
                self.hidden += 1;
            }
            Event::Start(Tag::Image { .. } | Tag::Strikethrough) => self.hidden += 1,
            Event::End(TagEnd::CodeBlock | TagEnd::Image | TagEnd::Strikethrough) => {
                self.hidden -= 1
            }
            _ if self.hidden > 0 => {}

            Event::Text(text) => self.words.push_str(&text),
            Event::InlineHtml(tag) if !tag.starts_with("<!--") => self.words.push_str(&tag),
            Event::Code(code) => self.words.push_str(&format!("`{code}`")),
            Event::SoftBreak | Event::HardBreak => self.words.push('\n'),

            Event::Start(Tag::List(first_number)) => {
                let lead = self.lead_into(Sequel::List);
                let kind = first_number.map_or(Kind::Bullet, |_| Kind::Step);
                let preamble =
                    if lead.is_empty() { Vec::new() } else { std::mem::take(&mut self.preamble) };
                self.lists.push(List { offset, kind, lead, preamble, is_begun: false });
                self.has_had_list = true;
            }
            Event::End(TagEnd::List(_)) => drop(self.lists.pop()),
            Event::End(TagEnd::Item) => {
                self.end_prose();
                self.is_adjacent = false;
                if let Some(list) = self.lists.last_mut() {
                    list.is_begun = false;
                }
            }
            Event::End(TagEnd::Paragraph)
            | Event::Start(Tag::Heading { .. } | Tag::Table(_) | Tag::BlockQuote(_)) => {
                self.end_prose()
            }
            Event::End(TagEnd::Heading(level)) => self.end_heading(level as usize),

            Event::End(TagEnd::TableCell) => self.row.push(std::mem::take(&mut self.words)),
            Event::End(TagEnd::TableHead) => self.header = std::mem::take(&mut self.row),
            Event::End(TagEnd::TableRow) => self.end_row(),
            _ => {}
        }
    }

    /// Notes that `sequel` follows the last item, and returns that item's text.
    fn lead_into(&mut self, sequel: Sequel) -> String {
        self.end_prose();
        let is_adjacent = std::mem::take(&mut self.is_adjacent);
        let Some(item) = self.items.last_mut().filter(|_| is_adjacent) else {
            return String::new();
        };
        item.sequel = Some(sequel);
        item.text.clone()
    }

    /// A bullet stays whole, unless it is too long for one rule. Other prose is cut into sentences.
    fn end_prose(&mut self) {
        let words = std::mem::take(&mut self.words);
        if words.trim().is_empty() {
            return;
        }
        let opener = self.items.last().filter(|item| {
            self.is_adjacent && item.kind == Kind::Sentence && item.text.ends_with(':')
        });
        let mut lead = opener.map(|item| item.text.clone()).unwrap_or_default();
        self.is_adjacent = true;
        self.preamble.clear();
        let list = self.lists.last_mut().filter(|list| !list.is_begun);
        let bullet = list.map(|list| {
            list.is_begun = true;
            Item { kind: list.kind, list: Some(list.offset), ..Item::default() }
        });
        let is_short = words.chars().count() <= Field::PRINCIPLE.max_chars * 3 / 4;
        if let Some(bullet) = bullet.clone().filter(|_| is_short) {
            return self.push(&words, bullet);
        }
        let first_line = self.line;
        let mut previous = String::new();
        for (offset, sentence) in sentences::split(&words) {
            self.line = first_line + words[..offset].matches('\n').count();
            // Lines under "Never:" need no bullets to be its list.
            if let Some(opener) =
                self.items.last_mut().filter(|item| !lead.is_empty() && item.text == lead)
            {
                opener.sequel = Some(Sequel::List);
            }
            self.preamble.extend((offset > 0).then(|| previous.clone()));
            let alone = Item {
                kind: Kind::Sentence,
                previous,
                lead: lead.clone(),
                is_behind_list: self.has_had_list,
                ..Item::default()
            };
            self.push(sentence, bullet.clone().filter(|_| offset == 0).unwrap_or(alone));
            previous = line::single(sentence);
            let label = previous.split_inclusive(':').next().filter(|label| label.ends_with(':'));
            if let Some(label) =
                label.filter(|label| *label == previous || label.split(' ').count() <= LABEL_WORDS)
            {
                label.clone_into(&mut lead);
            }
        }
    }

    fn end_heading(&mut self, level: usize) {
        let words = std::mem::take(&mut self.words);
        self.headings.retain(|(above, _)| *above < level);
        self.push(&words, Item { kind: Kind::Heading, ..Item::default() });
        self.headings.push((level, line::single(&words)));
        self.has_had_list = false;
        self.is_adjacent = false;
    }

    fn end_row(&mut self) {
        let row = std::mem::take(&mut self.row);
        for (column, (cell, header)) in row.iter().zip(self.header.clone()).enumerate() {
            let previous = if column == 0 { String::new() } else { line::single(&row[0]) };
            self.push(cell, Item { kind: Kind::Cell, lead: header, previous, ..Item::default() });
        }
        self.is_adjacent = false;
    }

    /// Adds `item`, with these words and what stands above them.
    fn push(&mut self, words: &str, mut item: Item) {
        let mut headings: Vec<_> = self.headings.iter().map(|(_, text)| text.clone()).collect();
        let mut leads: Vec<_> = self.lists.iter().map(|list| list.lead.clone()).collect();
        item.heading = headings.pop().unwrap_or_default();
        if item.lead.is_empty() {
            item.lead = leads.pop().unwrap_or_default();
        }
        let preambles = self.lists.iter().flat_map(|list| list.preamble.clone());
        item.outer = headings.into_iter().chain(leads).chain(preambles).collect();
        item.text = line::single(words);
        item.line = self.line;
        self.items.push(item);
    }
}
