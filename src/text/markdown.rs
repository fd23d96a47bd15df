//! A Markdown body, line by line: which lines are prose, and which rows under a heading are ours.
//!
//! [`prose_lines`] skips code fences, so that a quoted heading or marker is never taken for a real
//! one. A [`Section`] builds on it to replace our rows and leave the user's lines alone.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

use super::{Splices, line_ending};

/// A fenced code block, fences included.
#[derive(Debug)]
pub struct Fence {
    /// What follows the opening fence, such as `sh`.
    pub info: String,
    pub span: Range<usize>,
}

/// The fences of `text`. One inside a block quote is just part of the quotation.
pub fn fences(text: &str) -> Vec<Fence> {
    if !text.contains("```") && !text.contains("~~~") {
        return Vec::new();
    }
    let mut fences = Vec::new();
    let mut quoted_until = 0;
    for (event, span) in Parser::new(text).into_offset_iter() {
        match event {
            Event::Start(Tag::BlockQuote(_)) => quoted_until = span.end.max(quoted_until),
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info)))
                if span.start >= quoted_until =>
            {
                fences.push(Fence { info: info.to_string(), span });
            }
            _ => {}
        }
    }
    fences
}

/// The block quotes and the indented code of `text`, in order. Either may hold a line that does not
/// look it: one right under a quotation belongs to it, even without a `>`.
pub fn quotations(text: &str) -> Vec<Range<usize>> {
    let events = Parser::new(text).into_offset_iter();
    let quoted = events.filter(|(event, _)| {
        matches!(event, Event::Start(Tag::BlockQuote(_) | Tag::CodeBlock(CodeBlockKind::Indented)))
    });
    let mut spans: Vec<_> = quoted.map(|(_, span)| span).collect();
    spans.dedup_by(|inner, outer| inner.start < outer.end);
    spans
}

/// The HTML comments of `text`, and Obsidian's between two `%%`. Signs in code open none. One that
/// is never closed runs to the end if it starts its line.
pub fn comments(text: &str) -> Vec<Range<usize>> {
    if !text.contains("<!--") && !text.contains("%%") {
        return Vec::new();
    }
    let events = Parser::new(text).into_offset_iter();
    let code: Vec<_> = events
        .filter(|(event, _)| matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_))))
        .map(|(_, span)| span)
        .collect();
    let is_in_code = |at: usize| {
        code.get(code.partition_point(|span| span.end <= at)).is_some_and(|span| span.start <= at)
    };
    let mut comments: Vec<Range<usize>> = Vec::new();
    for (start, _) in text.match_indices(['<', '%']) {
        let mut kinds = [("<!--", "-->"), ("%%", "%%")].into_iter();
        let Some((opening, closing)) =
            kinds.find(|(opening, _)| text[start..].starts_with(opening))
        else {
            continue;
        };
        if is_in_code(start) || comments.last().is_some_and(|last| start < last.end) {
            continue;
        }
        let inside = start + opening.len();
        let end = text[inside..].find(closing).map(|length| inside + length + closing.len());
        let before = text[..start].trim_end_matches([' ', '\t']);
        let starts_line = before.is_empty() || before.ends_with('\n');
        comments.extend(end.or(starts_line.then_some(text.len())).map(|end| start..end));
    }
    comments
}

/// `text` in a fence that nothing in it can close.
pub fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{text}\n{fence}")
}

/// One line: its text without the line ending, and its span with it.
#[derive(Debug, Clone)]
pub struct Line<'a> {
    pub text: &'a str,
    pub span: Range<usize>,
}

/// Every line of `text`, with its span.
pub fn lines(text: &str) -> impl Iterator<Item = Line<'_>> {
    text.split_inclusive('\n').scan(0, |offset, line| {
        let span = *offset..*offset + line.len();
        *offset = span.end;
        let text = line.trim_end_matches(['\r', '\n']);
        Some(Line { text, span })
    })
}

/// The lines outside code fences. What a fence quotes is never a heading or a marker.
pub fn prose_lines(text: &str) -> impl Iterator<Item = Line<'_>> {
    let mut fences = fences(text).into_iter().peekable();
    lines(text).filter(move |line| {
        while fences.next_if(|fence| fence.span.end <= line.span.start).is_some() {}
        fences.peek().is_none_or(|fence| line.span.end <= fence.span.start)
    })
}

/// A heading and the rows under it that are ours. Anything else under it is the user's.
pub struct Section<'a> {
    pub heading: &'a str,
    /// Whether a line under the heading is one of our rows.
    pub owns: fn(&str) -> bool,
}

/// A section as found in one text.
pub struct Found<'a> {
    pub heading: Line<'a>,
    pub rows: Vec<Line<'a>>,
    /// The section up to the next heading.
    span: Range<usize>,
}

impl Section<'_> {
    /// The first section with this heading outside a code fence.
    pub fn find<'t>(&self, text: &'t str) -> Option<Found<'t>> {
        let mut lines = prose_lines(text).skip_while(|line| line.text.trim_end() != self.heading);
        let heading = lines.next()?;
        let mut rows = Vec::new();
        let mut end = text.len();
        for line in lines {
            if is_heading(line.text) {
                end = line.span.start;
                break;
            }
            if (self.owns)(line.text) {
                rows.push(line);
            }
        }
        let span = heading.span.start..end;
        Some(Found { heading, rows, span })
    }

    /// Replaces our rows. A missing section is added at the end, and one left empty goes.
    pub fn set(&self, text: &str, rows: &[String]) -> String {
        let newline = line_ending(text);
        let block: String = rows.iter().flat_map(|row| [row.as_str(), newline]).collect();
        let Some(found) = self.find(text) else {
            if rows.is_empty() {
                return text.to_owned();
            }
            let gap = newline.repeat(missing_line_ends(text));
            let added = format!("{text}{gap}{}{newline}{newline}{block}", self.heading);
            // Behind a fence that is never closed it would not be found, and be added again.
            return if self.find(&added).is_some() { added } else { text.to_owned() };
        };
        let mut splices = Splices::default();
        let written = lines(&text[found.span.clone()]).filter(|line| !line.text.trim().is_empty());
        if rows.is_empty() && written.count() == 1 + found.rows.len() {
            splices.replace(found.span, "");
        } else if let Some(first) = found.rows.first() {
            splices.insert(first.span.start, block);
            for row in found.rows {
                splices.replace(row.span, "");
            }
        } else if !rows.is_empty() {
            let heading_end = found.heading.span.start + found.heading.text.len();
            splices.insert(heading_end, format!("{newline}{newline}{}", block.trim_end()));
        }
        splices.apply(text)
    }
}

fn is_heading(line: &str) -> bool {
    line.starts_with('#') && line.trim_start_matches('#').starts_with(' ')
}

/// How many line ends `text` lacks to end in a blank line.
pub fn missing_line_ends(text: &str) -> usize {
    if text.is_empty() {
        return 0;
    }
    let present = text[text.trim_end().len()..].matches('\n').count();
    2_usize.saturating_sub(present)
}
