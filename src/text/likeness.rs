//! How alike short texts are, by the stems that they share.
//!
//! A [`Corpus`] takes some texts and scores any one of them against the rest. The score is the
//! cosine of two sets of stems, in which a stem weighs more the fewer of the texts have it.

use std::collections::{HashMap, HashSet};

use super::terms::{Cutter, Shape};

/// A stem also counts by its first letters, so that `deps` meets `dependency`.
const OPENING_CHARS: usize = 3;
/// What such an opening weighs beside a whole stem.
const OPENING_WEIGHT: f64 = 0.5;

/// Texts, known by their place in the order in which they were given.
#[derive(Debug)]
pub struct Corpus {
    features: Vec<Feature>,
    /// For each text, its features.
    texts: Vec<Vec<usize>>,
    norms: Vec<f64>,
}

/// A stem, or the opening of some stems.
#[derive(Debug)]
struct Feature {
    weight: f64,
    texts: Vec<usize>,
}

impl Corpus {
    pub fn new(texts: impl IntoIterator<Item: AsRef<str>>, stop_words: &[String]) -> Self {
        let mut cutter = Cutter::default();
        let stop_words: HashSet<_> = stop_words.iter().map(String::as_str).collect();
        let mut features: Vec<Feature> = Vec::new();
        let mut numbers: [HashMap<String, usize>; 2] = Default::default();
        let mut own_features = Vec::new();
        for (index, text) in texts.into_iter().enumerate() {
            let text = text.as_ref().to_lowercase();
            let mut own = Vec::new();
            cutter.cut(&text, |term| {
                if term.shape == Shape::Tail || stop_words.contains(&text[term.span]) {
                    return;
                }
                let opening = term.text.char_indices().nth(OPENING_CHARS);
                let opening = opening.map_or(term.text, |(end, _)| &term.text[..end]);
                let both = [(term.text, 1.0), (opening, OPENING_WEIGHT)];
                for ((name, weight), numbers) in both.into_iter().zip(&mut numbers) {
                    let number = numbers.get(name).copied().unwrap_or_else(|| {
                        features.push(Feature { weight, texts: Vec::new() });
                        numbers.insert(name.to_owned(), features.len() - 1);
                        features.len() - 1
                    });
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
