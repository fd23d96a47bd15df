//! Secrets that are known by the name in front of them.
//!
//! [`find`] reads what follows each [`Name`]: a [`Link`] such as `=`, and then a value, quoted or bare.
//! The [`Site`] then judges whether that value is a secret there.

use std::ops::Range;

use super::name::Name;
use super::site::{Bar, LEAST_WORD, Link, Site};
use super::{Params, value};

/// How far along its line a name's surroundings are read.
const REACH: usize = 200;
const MAX_NAME_BYTES: usize = 100;
const MAX_VALUE_BYTES: usize = 16 * 1024;

const QUOTES: [(&str, &str); 8] = [
    ("\\\\\\\"", "\\\\\\\""),
    ("\\\"", "\\\""),
    ("\"\"\"", "\"\"\""),
    ("\"", "\""),
    ("'", "'"),
    ("`", "`"),
    ("“", "”"),
    ("‘", "’"),
];

/// The signs behind a name, longest first. Those without a link compare, or go on with a path.
const SIGNS: [(&str, Option<Link>); 12] = [
    ("==", None),
    ("=~", None),
    ("://", None),
    (":: ", Some(Link::Colon)),
    ("::", None),
    ("=>", Some(Link::Spaced)),
    (":=", Some(Link::Spaced)),
    ("?=", Some(Link::Spaced)),
    ("<- ", Some(Link::Spaced)),
    ("=", Some(Link::Tight)),
    (":", Some(Link::Colon)),
    ("：", Some(Link::Colon)),
];

/// The secrets of one text.
pub(super) struct Found {
    pub spans: Vec<Range<usize>>,
    /// Whether the text has a secret's name at all.
    pub has_name: bool,
}

/// The values that stand behind the names of secrets in `text`.
pub(super) fn find(params: &Params, text: &str) -> Found {
    let mut found = Found { spans: Vec::new(), has_name: false };
    let offset = |part: &str| part.as_ptr().addr() - text.as_ptr().addr();
    let words = text.split(|c: char| !c.is_alphanumeric() && !matches!(c, '_' | '-'));
    for written in words.filter(|word| (2..=MAX_NAME_BYTES).contains(&word.len())) {
        let start = offset(written);
        let end = start + written.len();
        let after = &text[end..text.floor_char_boundary(end + MAX_VALUE_BYTES)];
        let is_in_a_secret = found.spans.last().is_some_and(|last| start < last.end);
        let is_plain_word = !written.starts_with('-') && !written.contains('_');
        if is_in_a_secret || (is_plain_word && is_prose(after)) {
            continue;
        }
        let Some(name) = Name::new(params, written) else { continue };
        let before =
            text[text.floor_char_boundary(start.saturating_sub(REACH))..start].rsplit('\n').next();
        let before = before.unwrap_or_default();
        // A label such as "API key" is two words.
        let lead = before
            .strip_suffix(' ')
            .and_then(|before| before.rsplit(|c: char| !c.is_alphabetic()).next());
        let joined = lead
            .filter(|_| !name.is_sure())
            .and_then(|lead| Name::new(params, &format!("{lead}_{written}")));
        let name = joined.unwrap_or(name);
        found.has_name |= name.is_sure();
        let site = Site { params, name, written, before };
        if let Some(secret) = site.secret(after) {
            found.spans.push(offset(secret)..offset(secret) + secret.len());
        }
    }
    found
}

/// Whether a sentence simply goes on, with a plain word that leads to no value.
fn is_prose(after: &str) -> bool {
    let next = after.strip_prefix(' ').and_then(|rest| rest.split_once(' '));
    next.is_some_and(|(word, _)| {
        (1..LEAST_WORD).contains(&word.len())
            && !["is", "for", "of"].contains(&word)
            && word.bytes().all(|byte| byte.is_ascii_lowercase())
    })
}

impl<'t> Site<'t> {
    /// The secret at the start of `after`, which is the text behind the name.
    fn secret(&self, after: &'t str) -> Option<&'t str> {
        if let Some(content) = self.element(after) {
            return Some(content).filter(|content| self.clears(Bar::Anything, content));
        }
        let (link, rest) = self.link(after)?;
        if let Some(inside) = quoted(rest).or_else(|| typed_initialiser(link, rest)) {
            let bar = match link {
                Link::Loose if self.name != Name::Password || !self.is_setter(after) => Bar::NoWord,
                _ => Bar::Anything,
            };
            return Some(inside)
                .filter(|inside| !self.is_message(inside) && self.clears(bar, inside));
        }
        let bare = self.bare(link, rest);
        let bar = self.bar(link, bare, &rest[bare.len()..])?;
        // In YAML a password may be several words.
        let row = rest
            .lines()
            .next()
            .unwrap_or_default()
            .split(" #")
            .next()
            .unwrap_or_default()
            .trim_end();
        let is_phrase = link == Link::Colon
            && self.name == Name::Password
            && !self.before.contains(char::is_alphanumeric)
            && row.chars().all(|c| c.is_lowercase() || c == ' ');
        self.clears(bar, bare).then_some(if is_phrase { row } else { bare })
    }

    /// The text of `<name>…</name>`.
    fn element(&self, after: &'t str) -> Option<&'t str> {
        let opening = self.before.trim_end_matches(|c: char| c.is_alphanumeric() || c == ':');
        let (_, rest) = opening.ends_with('<').then(|| after.split_once('>'))??;
        let rest = rest.trim_start_matches("<![CDATA[");
        let (content, closing) = rest.split_once('<')?;
        let (tag, _) = closing.strip_prefix('/')?.split_once('>')?;
        tag.ends_with(self.written).then(|| content.trim().trim_end_matches("]]>"))
    }

    /// The link behind the name, and the text from its value on.
    fn link(&self, after: &'t str) -> Option<(Link, &'t str)> {
        let closed = after.trim_start_matches(['"', '\'', '`', '\\', '*', '[', ']', '”']);
        let sign = closed.trim_start_matches([' ', '\t']);
        if let Some((written, link)) =
            SIGNS.into_iter().find(|(written, _)| sign.starts_with(written))
        {
            let rest = &sign[written.len()..];
            let value = rest
                .strip_prefix("** ")
                .or(rest.strip_prefix("__ "))
                .unwrap_or(rest)
                .trim_start_matches([' ', '\t']);
            return match link? {
                // `NAME= next` sets nothing.
                Link::Tight if sign.len() == closed.len() => Some((Link::Tight, rest)),
                Link::Tight => Some((Link::Spaced, value)),
                Link::Colon => Some((Link::Colon, block_scalar(value).unwrap_or(value))),
                link => Some((link, value)),
            };
        }
        let starts_a_word =
            self.before.chars().last().is_none_or(|c| c.is_whitespace() || "\"'`".contains(c));
        if self.written.starts_with('-') && starts_a_word {
            // In a list of arguments, the flag and its value are two strings.
            let value = after
                .strip_prefix(['"', '\''])
                .map_or(Some(after), |rest| rest.strip_prefix(','))?;
            return value
                .starts_with([' ', '"'])
                .then(|| (Link::Flag, value.trim_start_matches(' ')));
        }
        if let Some(argument) = after.strip_prefix('(') {
            return quoted(argument).map(|_| (Link::Loose, argument));
        }
        let value = after.strip_prefix([' ', '\t'])?.trim_start_matches([' ', '\t']);
        let behind_verb = ["is: ", "is "].iter().find_map(|verb| value.strip_prefix(verb));
        Some((Link::Loose, behind_verb.unwrap_or(value)))
    }

    /// The unquoted value at the start of `rest`, without the punctuation of the text around it.
    fn bare(&self, link: Link, rest: &'t str) -> &'t str {
        let is_phrase = link == Link::Colon
            && !self.before.contains(char::is_alphanumeric)
            && self.written.to_lowercase().ends_with("phrase");
        let in_query = self.before.ends_with(['?', '&']);
        let in_list = link == Link::Tight && self.before.trim_end().ends_with(';');
        let ends_it = |c: char| {
            (c.is_whitespace() && !(is_phrase && c == ' '))
                || "\"'`<。，".contains(c)
                || (c == '&' && in_query)
                || (c == ';' && in_list)
        };
        let mut bare = rest.split(ends_it).next().unwrap_or_default();
        bare = bare.split("\\n").next().unwrap_or(bare);
        // `Pwd=x;Server=y` and `password=x&user=y` go on with another pair.
        let next_pair =
            bare.match_indices([';', '&', ',']).find(|(at, _)| bare[*at..].contains('='));
        bare = next_pair.map_or(bare, |(at, _)| &bare[..at]);
        let is_closing = |c: char| {
            [('(', ')'), ('[', ']'), ('{', '}')]
                .iter()
                .any(|&(opening, closing)| c == closing && !bare.contains(opening))
        };
        bare.trim_end_matches(|c: char| ".,;:\\ ".contains(c) || is_closing(c))
    }
}

/// What stands in the quotes that `rest` starts with, on one line.
fn quoted(rest: &str) -> Option<&str> {
    // Such as `b"…"` and `N'…'`.
    let rest = rest.strip_prefix(['b', 'r', 'u', 'f', 'N', '@']).unwrap_or(rest);
    let (inside, closing) = QUOTES
        .iter()
        .find_map(|(opening, closing)| Some((rest.strip_prefix(opening)?, *closing)))?;
    let line = inside.lines().next()?;
    // A quote is escaped by a backslash, or as in SQL by another.
    let is_end = |at: &usize| {
        !line[..*at].ends_with(['\\'])
            && (*at == 0
                || !line[..*at].ends_with(closing)
                    && !line[at + closing.len()..].starts_with(closing))
    };
    let end = line.match_indices(closing).map(|(at, _)| at).find(is_end);
    // One that is never closed may have been cut off.
    end.map(|end| &line[..end]).or(line.split(' ').next().filter(|word| value::mixes(word)))
}

/// The quoted value behind a type, as in `token: &str = "…"` and `token string = "…"`.
fn typed_initialiser(link: Link, rest: &str) -> Option<&str> {
    let (written_type, _) = rest[..rest.floor_char_boundary(REACH)].split_once(" = ")?;
    let is_type = matches!(link, Link::Colon | Link::Loose)
        && written_type.to_lowercase().contains("str")
        && !written_type.contains(['\n', ',', ';'])
        && written_type.split(' ').count() < 4;
    quoted(&rest[written_type.len() + " = ".len()..]).filter(|_| is_type)
}

/// The text from the first line of a YAML block on, if `rest` opens one.
fn block_scalar(rest: &str) -> Option<&str> {
    let block =
        rest.strip_prefix(['|', '>'])?.trim_start_matches(['-', '+', '\r']).strip_prefix('\n')?;
    block.starts_with(' ').then(|| block.trim_start())
}
