//! Cutting a note into the passages that an embedding model reads.
//!
//! [`cut`] keeps what a reader sees as prose: no frontmatter, comment, HTML, address or block of code.
//! A [`Passage`] ends with a paragraph where it can, so an edit changes few of them.

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::{frontmatter, markdown};

/// A passage ends with the first paragraph that brings it to this many bytes.
const LEAST_BYTES: usize = 450;
/// It ends within a paragraph at this many, which are about as many tokens as a model reads.
const MOST_BYTES: usize = 800;
/// The rest of a longer note is found by its words alone.
const MAX_PASSAGES: usize = 200;

/// Some prose of a note.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Passage {
    /// Where it stands in the note.
    pub span: Range<usize>,
    pub text: String,
}

/// The passages of `note`, in order. The first starts with `title`, so there is one even if the note is empty.
pub fn cut(title: &str, note: &str) -> Vec<Passage> {
    let (head, body) = frontmatter::split(note);
    let comments = markdown::comments(body);
    let is_in_comment = |at: usize| {
        comments
            .get(comments.partition_point(|span| span.end <= at))
            .is_some_and(|span| span.start <= at)
    };
    let title = &title[..title.floor_char_boundary(LEAST_BYTES / 2)];
    let mut open = Passage { span: head.len()..head.len(), text: format!("{title}: ") };
    let mut passages = Vec::new();
    let mut is_code = false;
    let options = Options::ENABLE_WIKILINKS | Options::ENABLE_TABLES;
    for (event, span) in Parser::new_ext(body, options).into_offset_iter() {
        match event {
            Event::Start(Tag::CodeBlock(_)) => is_code = true,
            Event::End(TagEnd::CodeBlock) => is_code = false,
            Event::Text(_) | Event::Code(_) if !is_code => {
                let mut end = span.start;
                for word in body[span].split_inclusive(char::is_whitespace).flat_map(pieces) {
                    let start = end;
                    end += word.len();
                    if !is_in_comment(start) && !word.contains("://") {
                        open.add(word, head.len() + start);
                    }
                    if open.text.len() >= MOST_BYTES {
                        passages.push(std::mem::take(&mut open));
                    }
                }
            }
            Event::End(TagEnd::Paragraph | TagEnd::Item | TagEnd::TableRow)
                if open.text.len() >= LEAST_BYTES =>
            {
                passages.push(std::mem::take(&mut open));
            }
            Event::End(TagEnd::Emphasis | TagEnd::Strong | TagEnd::Link) => {}
            Event::End(_)
            | Event::Start(Tag::List(_))
            | Event::SoftBreak
            | Event::HardBreak
            | Event::InlineHtml(_) => {
                open.add(" ", 0);
            }
            _ => {}
        }
        if passages.len() >= MAX_PASSAGES {
            break;
        }
    }
    passages.extend((!open.text.is_empty()).then_some(open));
    passages.truncate(MAX_PASSAGES);
    passages
}

impl Passage {
    /// Adds a word that stands at `start`. Space alone only parts two words.
    fn add(&mut self, word: &str, start: usize) {
        if !word.trim().is_empty() {
            self.span =
                if self.span.is_empty() { start } else { self.span.start }..start + word.len();
            self.text.push_str(word);
        } else if !self.text.is_empty() && !self.text.ends_with(char::is_whitespace) {
            self.text.push(' ');
        }
    }
}

/// `word`, in pieces that are small beside a passage. A script without spaces has no other breaks.
fn pieces(mut word: &str) -> impl Iterator<Item = &str> {
    let most = if word.is_ascii() && word.contains("://") { word.len() } else { MOST_BYTES / 8 };
    std::iter::from_fn(move || {
        let (piece, rest) = word.split_at(word.floor_char_boundary(most));
        word = rest;
        Some(piece).filter(|piece| !piece.is_empty())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_prose_is_kept() {
        let note = "---\nkey: value\n---\n# Plan\n\nSee [the *map*](a.md) at https://x.example/a now.\n\n%% aside %%\n\n```\ncode\n```\n\n- one\n- two\n";
        let passages = cut("Trip", note);
        assert_eq!(passages.len(), 1);
        assert_eq!(passages[0].text, "Trip: Plan See the map at now. one two ");
        assert!(note[passages[0].span.clone()].starts_with("Plan"));
    }

    #[test]
    fn long_text_is_cut_with_or_without_spaces() {
        for unit in ["word ", "語"] {
            let note = unit.repeat(1000);
            let passages = cut("", &note);
            assert!(passages.iter().all(|passage| passage.text.len() < MOST_BYTES * 9 / 8));
            let joined: String =
                passages.iter().map(|passage| &note[passage.span.clone()]).collect();
            assert_eq!(joined, note.trim_end());
        }
    }
}
