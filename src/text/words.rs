//! Comparing names and sentences.
//!
//! [`fold`] and [`same`] ignore spelling, [`overlap`] compares the words of two sentences, and
//! [`suggest`] finds what a typo meant.
//!
//! A [`Corpus`] scores any one of some short texts against the rest. The score is the cosine of two
//! sets of stems, in which a stem weighs more the fewer of the texts have it.

use std::ops::Range;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use unicode_normalization::UnicodeNormalization;

use super::terms::{Cutter, Shape};

/// A stem also counts by its first letters, so that `deps` meets `dependency`.
const OPENING_CHARS: usize = 3;
/// What such an opening weighs beside a whole stem.
const OPENING_WEIGHT: f64 = 0.5;

/// `text` in lower case and Unicode's compatibility form, in which two spellings of it are equal.
pub fn fold(text: &str) -> String {
    // Normalising is slow, and most lines of most notes have no need of it.
    let fold_line = |line: &str| {
        if line.is_ascii() {
            line.to_ascii_lowercase()
        } else {
            line.nfkc().collect::<String>().to_lowercase()
        }
    };
    text.split_inclusive('\n').map(fold_line).collect()
}

/// Whether both are equal once folded. ASCII needs no allocation.
pub fn same(left: &str, right: &str) -> bool {
    left.eq_ignore_ascii_case(right)
        || (!(left.is_ascii() && right.is_ascii()) && fold(left) == fold(right))
}

/// Where `word` stands in `text` and is not part of a longer word.
pub fn occurrences<'t>(text: &'t str, word: &'t str) -> impl Iterator<Item = Range<usize>> {
    let spans = text.match_indices(word).map(|(start, _)| start..start + word.len());
    spans.filter(|span| stands_alone(text, span))
}

/// Whether `span` cuts no word in two. In a script without spaces, it never does.
pub fn stands_alone(text: &str, span: &Range<usize>) -> bool {
    let joins = |c: char| c.is_alphanumeric() && !super::terms::is_unspaced(c);
    let is_cut = |at: usize| text[..at].ends_with(joins) && text[at..].starts_with(joins);
    !is_cut(span.start) && !is_cut(span.end)
}

/// The words of a sentence, without its punctuation and letter case. What reads as code keeps both,
/// so `C++` is not `C#`, `-d` is not `-D`, and `??` is not `?:`.
pub fn split(sentence: &str, except: &[String]) -> impl Iterator<Item = String> {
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
    words.filter(|word| !except.contains(word))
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
    let edits =
        strsim::generic_levenshtein(&left.iter().collect_vec(), &right.iter().collect_vec());
    1.0 - edits as f64 / longest as f64
}

/// The candidate that `typed` is most likely a typo for, if any is close.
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

/// The help for an unknown name: "did you mean" the closest candidate, or else a list of all.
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

/// Some texts to compare. Each is known by its index in the order given.
#[derive(Debug)]
pub struct Corpus {
    features: Vec<Feature>,
    /// For each text, its features.
    texts: Vec<Vec<usize>>,
    /// For each text, the length of its vector of weights.
    norms: Vec<f64>,
}

/// A stem, or the opening of some stems.
#[derive(Debug)]
struct Feature {
    weight: f64,
    texts: Vec<usize>,
}

impl Corpus {
    /// Cuts the texts into stems and weighs those. `stop_words`, in lower case, are left out.
    pub fn new(texts: impl IntoIterator<Item: AsRef<str>>, stop_words: &[String]) -> Self {
        let mut cutter = Cutter::default();
        let stop_words: HashSet<_> = stop_words.iter().map(String::as_str).collect();
        let mut features: Vec<Feature> = Vec::new();
        // The index in `features` of each opening, and for each stem its own and that of its opening.
        let mut openings: HashMap<String, usize> = HashMap::default();
        let mut stems: HashMap<String, [usize; 2]> = HashMap::default();
        let mut own_features = Vec::new();
        for (index, text) in texts.into_iter().enumerate() {
            let text = text.as_ref().to_lowercase();
            let mut own = Vec::new();
            cutter.cut(&text, |term| {
                if term.shape == Shape::Tail || stop_words.contains(&text[term.span]) {
                    return;
                }
                let numbers = stems.get(term.text).copied().unwrap_or_else(|| {
                    let mut add = |weight| {
                        features.push(Feature { weight, texts: Vec::new() });
                        features.len() - 1
                    };
                    let opening = term.text.chars().take(OPENING_CHARS).collect();
                    let numbers =
                        [add(1.0), *openings.entry(opening).or_insert_with(|| add(OPENING_WEIGHT))];
                    stems.insert(term.text.to_owned(), numbers);
                    numbers
                });
                for number in numbers {
                    if features[number].texts.last() != Some(&index) {
                        features[number].texts.push(index);
                        own.push(number);
                    }
                }
            });
            own_features.push(own);
        }
        for feature in &mut features {
            feature.weight *= (own_features.len() as f64 / feature.texts.len() as f64).ln_1p();
        }
        let norm = |own: &Vec<usize>| {
            own.iter().map(|&number| features[number].weight.powi(2)).sum::<f64>().sqrt()
        };
        Self { norms: own_features.iter().map(norm).collect(), texts: own_features, features }
    }

    /// How alike each text is to the one at `index`, from 0 to 1.
    pub fn likeness_to(&self, index: usize) -> Vec<f64> {
        let mut shared = vec![0.0; self.texts.len()];
        for feature in self.texts[index].iter().map(|&number| &self.features[number]) {
            feature.texts.iter().for_each(|&other| shared[other] += feature.weight.powi(2));
        }
        for (shared, norm) in
            shared.iter_mut().zip(&self.norms).filter(|(shared, _)| **shared > 0.0)
        {
            *shared /= norm * self.norms[index];
        }
        shared
    }
}
