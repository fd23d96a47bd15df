//! Wikilinks between records: writing `[[id]]` and `[[id|title]]`, and reading the id back.
//!
//! A rule's id changes when it retires, so compare links to rules by their [`slug`].

use unicode_normalization::UnicodeNormalization;

use crate::text::line;

const MAX_TITLE_CHARS: usize = 80;

/// `[[id]]`.
pub fn to(id: &str) -> String {
    format!("[[{id}]]")
}

/// `[[id|title]]`, with the title shortened and rid of anything that could end the link.
pub fn titled(id: &str, title: &str) -> String {
    let title: String = title.nfc().collect();
    let title = line::inert(&title.replace(['[', ']', '|'], " "));
    format!("[[{id}|{}]]", line::shorten(&title, MAX_TITLE_CHARS))
}

/// The id that a link names: without brackets, alias, anchor, folders or `.md`.
pub fn target(link: &str) -> &str {
    let link = link.trim();
    // A search for the string would take longer to set up than a link takes to read.
    let end = |rest: &str| rest.as_bytes().windows(2).position(|pair| pair == b"]]");
    let inner =
        link.strip_prefix("[[").map_or(link, |rest| &rest[..end(rest).unwrap_or(rest.len())]);
    let path = inner.split(['|', '#']).next().unwrap_or(inner);
    let name = path.rsplit('/').next().unwrap_or(path).trim();
    name.strip_suffix(".md").unwrap_or(name)
}

/// The ids of all wikilinks in `text`.
pub fn targets_in(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices("[[").map(|(at, _)| target(&text[at..]))
}

/// The part of a rule's id that stays when it retires: `pref-x` and `ret-x` are both `x`.
pub fn slug(id: &str) -> &str {
    id.strip_prefix("pref-").or(id.strip_prefix("ret-")).unwrap_or(id)
}
