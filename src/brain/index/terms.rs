//! What the index keeps of a page's words, so that a search can score the page without reading it.

use crate::brain::page::Page;
use crate::text::structure::Structure;
use crate::text::terms::Cutter;

/// One page as terms. Each term is followed by a space.
#[derive(Debug)]
pub struct Terms {
    /// As they are written.
    pub names: Vec<String>,
    /// A line for each heading, tag and folder.
    pub signposts: String,
    /// A line for each line of the text. It is empty only if that is blank.
    pub body: String,
    /// The extra term of each short word in [`capitals`]. The index finds a page by them, and does not keep them.
    pub(super) capitals: String,
}

impl Terms {
    pub fn cut(page: &Page, structure: &Structure, cutter: &mut Cutter) -> Self {
        let mut body = String::with_capacity(page.text.len());
        let mut extra = String::new();
        for line in page.text.lines() {
            let start = body.len();
            cutter.cut(line, |term| {
                body.extend([term.text, " "]);
                extra.extend(capitals(&line[term.span]).map(|term| format!("{term} ")));
            });
            body.push_str(if body.len() > start || line.trim().is_empty() { "\n" } else { ".\n" });
        }
        Self {
            names: page.names(),
            signposts: lines_of(&page.signposts(structure), cutter),
            body,
            capitals: extra,
        }
    }

    /// The terms of one line.
    pub fn in_line(line: &str) -> impl Iterator<Item = &str> {
        let ends = line.bytes().enumerate().filter(|(_, byte)| *byte == b' ');
        ends.scan(0, |start, (end, _)| Some(&line[std::mem::replace(start, end + 1)..end]))
    }

    /// How many terms end in `text`.
    pub fn count(text: &str) -> usize {
        memchr::memchr_iter(b' ', text.as_bytes()).count()
    }

    /// Its names as terms, a line for each.
    pub fn cut_names(&self, cutter: &mut Cutter) -> String {
        lines_of(&self.names, cutter)
    }
}

fn lines_of(texts: &[String], cutter: &mut Cutter) -> String {
    let mut lines = String::new();
    for text in texts {
        cutter.cut(text, |term| lines.extend([term.text, " "]));
        lines.push('\n');
    }
    lines
}

/// The extra term of a short word in capitals: `and^` for `AND`, which tells it from "and".
pub fn capitals(word: &str) -> Option<String> {
    let is_short_capitals =
        (2..=5).contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_uppercase());
    is_short_capitals.then(|| format!("{}^", word.to_ascii_lowercase()))
}
