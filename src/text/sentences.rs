//! Cutting prose into sentences, and a sentence into the words that cues are matched against.

use super::terms::is_pictograph;
use super::words;

/// What stands among the words for a comma, a colon, a dash or a parenthesis.
pub const BREAK: &str = ",";
/// What stands for a code span, a path or an identifier. The words in it say nothing.
const CODE: &str = "<code>";
/// The same for text in quotation marks.
const QUOTE: &str = "<quote>";
/// A shorter line was ended by its writer, and not by wrapping.
const WRAPPED_BYTES: usize = 60;
const ABBREVIATIONS: [&str; 6] = ["e.g.", "i.e.", "etc.", "vs.", "cf.", "z.b."];

/// Each sentence of one paragraph, with its offset.
pub fn split(paragraph: &str) -> Vec<(usize, &str)> {
    let mut ends = vec![0];
    let mut is_code = false;
    let mut closing_quote = None;
    for (offset, c) in paragraph.char_indices() {
        let (before, rest) = paragraph.split_at(offset + c.len_utf8());
        is_code ^= c == '`' && (is_code || rest.contains('`'));
        closing_quote = match closing_quote {
            Some(closing) => Some(closing).filter(|closing| *closing != c),
            None => closing_of(c).filter(|closing| !is_code && rest.contains(*closing)),
        };
        let is_end = match c {
            '。' | '！' | '？' => true,
            '.' | '!' | '?' => {
                let word = before.rsplit([' ', '(']).next().unwrap_or_default();
                rest.starts_with(char::is_whitespace)
                    && !ABBREVIATIONS.iter().any(|short| short.eq_ignore_ascii_case(word))
            }
            '\n' => {
                let line = before[..offset].rsplit('\n').next().unwrap_or_default();
                line.len() < WRAPPED_BYTES && !rest.starts_with(char::is_lowercase)
            }
            _ => false,
        };
        ends.extend((is_end && !is_code && closing_quote.is_none()).then_some(before.len()));
    }
    ends.push(paragraph.len());
    let sentences = ends.windows(2).map(|span| {
        let sentence = paragraph[span[0]..span[1]].trim_start();
        (span[1] - sentence.len(), sentence.trim_end())
    });
    sentences.filter(|(_, sentence)| !sentence.is_empty()).collect()
}

/// The words of a sentence, in lower case and without apostrophes, so that `Don't` is `dont`.
pub fn words(sentence: &str) -> Vec<String> {
    let mut found = Vec::new();
    let mut rest = sentence;
    while let Some((offset, opening)) =
        rest.char_indices().find(|(_, c)| *c == '`' || closing_of(*c).is_some())
    {
        let inside = &rest[offset + opening.len_utf8()..];
        let Some((_, behind)) = inside.split_once(closing_of(opening).unwrap_or(opening)) else {
            break;
        };
        add_plain(&rest[..offset], &mut found);
        found.push(if opening == '`' { CODE } else { QUOTE }.to_owned());
        rest = behind;
    }
    add_plain(rest, &mut found);
    found.dedup_by(|next, kept| next == BREAK && kept == BREAK);
    found.pop_if(|last| last == BREAK);
    found
}

fn closing_of(quotation_mark: char) -> Option<char> {
    let pairs = [('"', '"'), ('“', '”'), ('«', '»'), ('「', '」')];
    pairs.into_iter().find(|(opening, _)| *opening == quotation_mark).map(|(_, closing)| closing)
}

fn add_plain(text: &str, found: &mut Vec<String>) {
    for typed in words::fold(text).split_whitespace() {
        let bare = typed.trim_matches(|c: char| !c.is_alphanumeric() && c != '/');
        let is_identifier =
            bare.is_ascii() && bare.len() > 1 && bare.contains(['/', '.', '_', '=']);
        if ["-", "--", "->"].contains(&typed) {
            found.push(BREAK.to_owned());
        } else if is_identifier {
            found.push(CODE.to_owned());
            found.extend(typed.ends_with([',', ':', ';']).then(|| BREAK.to_owned()));
        } else {
            for part in
                typed.replace(['\'', '’'], "").split_inclusive(|c: char| !c.is_alphanumeric())
            {
                let word = part.trim_end_matches(|c: char| !c.is_alphanumeric());
                found.extend((!word.is_empty()).then(|| word.to_owned()));
                found.extend(part[word.len()..].chars().filter_map(as_word));
            }
        }
    }
}

/// What a sign counts as, if anything.
fn as_word(sign: char) -> Option<String> {
    if ",;:()—–→、".contains(sign) {
        return Some(BREAK.to_owned());
    }
    (is_pictograph(sign) || "❌✗✘✓✔✅⛔".contains(sign)).then(|| sign.to_string())
}
