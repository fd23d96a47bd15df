//! `@osb feedback` markers in the user's notes: finding them, and ticking them off.
//!
//! A marker is a line such as `@osb feedback negative topic=tabs principle="Use spaces"`, or an
//! `osb` fence with the same keys. [`find`] parses each into a [`Marker`]. Once its signal is
//! recorded, [`Marker::tick`] edits the note so that it is not found again.

use std::cell::LazyCell;
use std::ops::Range;

use super::signal::Sign;
use crate::text::markdown::{self, Fence, Line};
use crate::text::{Flaw, Splices, line, line_ending, private_regions, words};

const TAG: &str = "osb";
const OPENING: &str = "@osb";
const KEYS: [&str; 7] = ["signal", "topic", "principle", "scope", "agent", "note", "source"];
const QUOTED: &str = "Markdown reads this marker as part of a quotation or of indented code; \
    if it is meant, put it unindented behind a blank line";

/// One piece of feedback as a note spells it. Its text is not yet checked or redacted.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Marker {
    pub line: usize,
    pub sign: Sign,
    pub topic: String,
    pub principle: String,
    pub scope: Option<String>,
    pub agent: Option<String>,
    pub note: Option<String>,
    pub source: Vec<String>,
    shape: Shape,
}

/// How the marker is written, and where its tick goes.
#[derive(Debug, Clone, PartialEq, Eq)]
enum Shape {
    /// The offset behind `@osb`.
    Line(usize),
    /// The line that opens the fence.
    Fence(Range<usize>),
}

impl Marker {
    /// Marks the marker in `text` as captured, so that it is not found again.
    pub fn tick(&self, text: &str, signal_id: &str, splices: &mut Splices) {
        match &self.shape {
            Shape::Line(offset) => splices.insert(*offset, format!("✓ [[{signal_id}]]")),
            Shape::Fence(opening) => {
                let written = &text[opening.clone()];
                let indent = &written[..written.len() - written.trim_start().len()];
                let retagged = written.to_ascii_lowercase().replacen(TAG, "osb-checked", 1);
                splices.replace(
                    opening.clone(),
                    format!(
                        "{retagged}{indent}<!-- {OPENING}✓ [[{signal_id}]] -->{}",
                        line_ending(written)
                    ),
                );
            }
        }
    }
}

/// A quick test that rules out most texts. If it is false, [`find`] finds nothing.
pub fn may_be_in(text: &str) -> bool {
    text.as_bytes().windows(TAG.len()).any(|window| window.eq_ignore_ascii_case(TAG.as_bytes()))
}

/// The feedback markers of a note, in order, or what is wrong with each. Markers of other kinds
/// are not ours to judge, and one inside a quotation, a comment or another fence is only being talked about.
/// One in a private region stays private.
pub fn find(text: &str) -> Vec<Result<Marker, Flaw>> {
    if !may_be_in(text) {
        return Vec::new();
    }
    let quotations = LazyCell::new(|| markdown::quotations(text));
    let is_quoted = |line: &Line<'_>| {
        let next = quotations.partition_point(|span| span.end <= line.span.start);
        quotations.get(next).is_some_and(|span| span.start < line.span.end)
    };
    let on_lines = markdown::prose_lines(text).filter_map(|line| {
        let marker = on_line(&line)?;
        Some((line.span.start, if is_quoted(&line) { Err(QUOTED.to_owned()) } else { marker }))
    });
    let fences = markdown::fences(text);
    let in_fences =
        fences.iter().filter_map(|fence| Some((fence.span.start, in_fence(text, fence)?)));
    let mut found: Vec<_> = on_lines.chain(in_fences).collect();
    let hidden = [private_regions(text), markdown::comments(text)].concat();
    found.retain(|(offset, _)| !hidden.iter().any(|region| region.contains(offset)));
    found.sort_by_key(|(offset, _)| *offset);

    let mut counted = 0;
    let mut line = 1;
    let located = found.into_iter().map(|(offset, marker)| {
        line += text[counted..offset].matches('\n').count();
        counted = offset;
        marker.map(|marker| Marker { line, ..marker }).map_err(|message| Flaw {
            offset,
            line,
            column: 1,
            message,
        })
    });
    located.collect()
}

/// The marker on this line, or what is wrong with it. `None` if the line holds none.
fn on_line(line: &Line<'_>) -> Option<Result<Marker, String>> {
    let (opening, behind) = first_word(line.text);
    let (kind, rest) = first_word(behind);
    if !opening.eq_ignore_ascii_case(OPENING)
        || !kind.trim_end_matches(':').eq_ignore_ascii_case("feedback")
    {
        return None;
    }
    let shape = Shape::Line(line.span.start + line.text.len() - behind.len());
    Some(pairs(rest).and_then(|pairs| build(&pairs, shape)))
}

fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    text.split_at(text.find(char::is_whitespace).unwrap_or(text.len()))
}

/// The sign, then `key=value` or `key="quoted value"` any number of times.
fn pairs(text: &str) -> Result<Vec<(String, String)>, String> {
    let (sign, behind_sign) = first_word(text);
    let (mut pairs, mut rest) = if sign.contains('=') {
        (Vec::new(), text)
    } else {
        (vec![("signal".to_owned(), sign.to_owned())], behind_sign)
    };
    while !rest.trim().is_empty() {
        let word = first_word(rest).0;
        let Some((key, _)) = word.split_once('=') else {
            return Err(format!(
                "expected key=value, found `{}`; put a value with spaces in double quotes",
                line::shorten(word, 40)
            ));
        };
        let (value, behind) = value(&rest.trim_start()[key.len() + 1..])?;
        pairs.push((key.to_lowercase(), value));
        rest = behind;
    }
    Ok(pairs)
}

/// One value and what follows it. Editors turn straight quotes into curly ones as people type.
fn value(text: &str) -> Result<(String, &str), String> {
    let mut chars = text.char_indices();
    let closing: &[char] = match chars.next() {
        Some((_, '"')) => &['"'],
        Some((_, '“' | '„' | '”')) => &['”', '“'],
        Some((_, '«')) => &['»'],
        _ => {
            let (word, rest) = text.split_at(text.find(char::is_whitespace).unwrap_or(text.len()));
            return Ok((word.to_owned(), rest));
        }
    };
    let mut value = String::new();
    while let Some((offset, c)) = chars.next() {
        match c {
            '\\' if text[offset + 1..].starts_with(['"', '\\']) => {
                value.extend(chars.next().map(|(_, escaped)| escaped))
            }
            _ if closing.contains(&c) => return Ok((value, &text[offset + c.len_utf8()..])),
            _ => value.push(c),
        }
    }
    Err("a quoted value has no closing quote".to_owned())
}

/// The marker in this fence, or what is wrong with it. `None` if the fence holds none.
fn in_fence(text: &str, fence: &Fence) -> Option<Result<Marker, String>> {
    let line_start = text[..fence.span.start].rfind('\n').map_or(0, |at| at + 1);
    if !fence.info.trim().eq_ignore_ascii_case(TAG)
        || !text[line_start..fence.span.start].trim().is_empty()
    {
        return None;
    }
    let lines: Vec<_> = markdown::lines(&text[line_start..fence.span.end]).collect();
    let (opening, rest) = lines.split_first()?;
    let is_fence = |line: &Line<'_>| {
        line.text.trim_start().starts_with("```") || line.text.trim_start().starts_with("~~~")
    };
    let mut pairs = Vec::new();
    let mut stray = None;
    for line in rest.iter().filter(|line| !is_fence(line) && !line.text.trim().is_empty()) {
        match line.text.split_once(':') {
            Some((key, written)) => {
                let quoted = value(written.trim()).ok().filter(|(_, rest)| rest.is_empty());
                pairs.push((
                    key.trim().to_lowercase(),
                    quoted.map_or_else(|| written.trim().to_owned(), |(value, _)| value),
                ));
            }
            None => stray = stray.or(Some(line.text)),
        }
    }
    let kind = pairs
        .iter()
        .position(|(key, value)| key == "kind" && value.eq_ignore_ascii_case("feedback"))?;
    pairs.remove(kind);
    Some(match stray {
        _ if !rest.last().is_some_and(is_fence) => Err("the `osb` fence is not closed".to_owned()),
        Some(stray) => Err(format!("expected `key: value`, found `{}`", line::shorten(stray, 40))),
        None => build(&pairs, Shape::Fence(line_start..line_start + opening.span.end)),
    })
}

/// Checks the keys of either shape. [`find`] fills in the line number.
fn build(pairs: &[(String, String)], shape: Shape) -> Result<Marker, String> {
    if let Some((key, _)) = pairs.iter().find(|(key, _)| !KEYS.contains(&key.as_str())) {
        return Err(format!(
            "unknown key `{}`; {}",
            line::shorten(key, 40),
            words::suggest(key, KEYS)
        ));
    }
    let all = |name: &'static str| {
        pairs
            .iter()
            .filter(move |(key, value)| key == name && !value.is_empty())
            .map(|(_, value)| value.clone())
    };
    let optional = |name| {
        if all(name).count() > 1 {
            Err(format!("`{name}` is given twice"))
        } else {
            Ok(all(name).next())
        }
    };
    let required = |name| optional(name)?.ok_or_else(|| format!("`{name}` is missing"));
    let sign = optional("signal")?.and_then(|sign| sign.to_lowercase().parse().ok());
    Ok(Marker {
        line: 0,
        sign: sign.ok_or("the signal must be positive or negative")?,
        topic: required("topic")?,
        principle: required("principle")?,
        scope: optional("scope")?,
        agent: optional("agent")?,
        note: optional("note")?,
        source: all("source").collect(),
        shape,
    })
}
