//! Comparing names and sentences.

use std::ops::Range;

use unicode_normalization::UnicodeNormalization;

/// The form in which two spellings of one text are equal.
pub fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    text.nfkc().collect::<String>().to_lowercase()
}

pub fn same(left: &str, right: &str) -> bool {
    left.eq_ignore_ascii_case(right)
        || (!(left.is_ascii() && right.is_ascii()) && fold(left) == fold(right))
}

/// Where `word` stands in `text` and is not part of a longer word.
pub fn occurrences<'t>(text: &'t str, word: &'t str) -> impl Iterator<Item = Range<usize>> {
    let spans = text.match_indices(word).map(|(start, _)| start..start + word.len());
    spans.filter(|span| stands_alone(text, span))
}

/// In a script without spaces, everything does.
pub fn stands_alone(text: &str, span: &Range<usize>) -> bool {
    let joins = |c: char| c.is_alphanumeric() && !super::terms::is_unspaced(c);
    let is_cut = |at: usize| text[..at].ends_with(joins) && text[at..].starts_with(joins);
    !is_cut(span.start) && !is_cut(span.end)
}

/// The words of a sentence, without its punctuation and letter case. What reads as code keeps both,
/// so `C++` is not `C#`, `-d` is not `-D`, and `??` is not `?:`.
pub fn of(sentence: &str, except: &[String]) -> Vec<String> {
    let words = sentence.split_whitespace().filter_map(|typed| {
        let folded = fold(typed);
        let word = folded.trim_matches(is_punctuation);
        if word.is_empty() {
            let is_mark = folded.chars().count() == 1 && !"\"'`".contains(&folded);
            return (!is_mark).then_some(folded);
        }
        let bare = typed.trim_matches(is_punctuation);
        Some(if is_identifier(bare) { bare } else { word }.to_owned())
    });
    words.filter(|word| !except.contains(word)).collect()
}

fn is_punctuation(c: char) -> bool {
    ".,;:!?\"'`()“”‘’«»。、".contains(c)
}

/// A flag, or a name in snake case or camel case.
fn is_identifier(word: &str) -> bool {
    word.starts_with('-')
        || word.contains('_')
        || (word.starts_with(char::is_lowercase) && word.contains(char::is_uppercase))
}

/// How much of two word sequences is the same, from 0 to 1. Order counts: "tabs over spaces"
/// is not "spaces over tabs".
pub fn overlap(left: &[String], right: &[String]) -> f64 {
    let longest = left.len().max(right.len()).max(1);
    let edits = strsim::generic_levenshtein(&Vec::from_iter(left), &Vec::from_iter(right));
    1.0 - edits as f64 / longest as f64
}

/// The candidate that `typed` is most likely a slip for.
pub fn closest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = fold(typed);
    let length = typed.chars().count();
    candidates
        .into_iter()
        .filter(|candidate| length <= 2 * candidate.len() + 2)
        .map(|candidate| (strsim::osa_distance(&typed, &fold(candidate)), candidate))
        .filter(|(distance, _)| *distance <= (length / 3).max(1))
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

/// "did you mean", or else the whole choice.
pub fn suggest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let candidates: Vec<_> = candidates.into_iter().collect();
    match closest(typed, candidates.iter().copied()) {
        Some(candidate) => format!("did you mean `{candidate}`?"),
        None if candidates.is_empty() => "remove it".to_owned(),
        None => format!("use one of: {}", candidates.join(", ")),
    }
}

/// A switch, in any of the ways that people write one.
pub fn flag(text: &str) -> Option<bool> {
    match fold(text).as_str() {
        "true" | "1" | "yes" | "on" => Some(true),
        "false" | "0" | "no" | "off" => Some(false),
        _ => None,
    }
}
