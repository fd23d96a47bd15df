//! How alike rules are in meaning.
//!
//! [`Meanings`] has a vector for each of some rules. Each is computed once and then kept in the
//! [`Store`], so the model is loaded only for a rule that is new.

use itertools::Itertools;
use rayon::prelude::*;
use tracing::{debug, debug_span};

use super::policy::Model;
use super::store::Store;
use super::{Installed, Vector};
use crate::brain::Brain;
use crate::brain::topic::Topic;
use crate::env::memo::quick_hash;
use crate::error::Result;

/// The vectors of some rules, in the order in which those were given. The default has none.
#[derive(Default)]
pub struct Meanings {
    model: Option<Model>,
    /// Empty for a rule of which the model knows no word.
    vectors: Vec<Vector>,
}

impl Meanings {
    /// For rules with these topics and principles. Without a model that works, it has no vectors.
    pub fn new<'r>(
        brain: &Brain<'_>,
        rules: impl IntoIterator<Item = (&'r Topic, &'r str)>,
    ) -> Self {
        let rules = rules.into_iter().collect_vec();
        let Some(installed) = (rules.len() > 1).then(|| Installed::find(brain.context)).flatten()
        else {
            return Self::default();
        };
        let _step = debug_span!("rule_vectors").entered();
        let text = |(topic, principle): (&Topic, &str)| {
            format!("{}: {principle}", topic.as_str().replace('-', " "))
        };
        let texts = rules.into_iter().map(text).collect_vec();
        match vectors(brain, &installed, &texts) {
            Ok(vectors) => Self { model: Some(installed.model), vectors },
            Err(error) => {
                debug!(error.message, "rules are compared by words");
                Self::default()
            }
        }
    }

    /// How alike the rules at two places are, from 0 to 1. `None` unless both have a vector.
    pub fn likeness(&self, one: usize, other: usize) -> Option<f64> {
        let vector = |place: usize| self.vectors.get(place).filter(|vector| !vector.0.is_empty());
        Some(self.model.as_ref()?.likeness(vector(one)?.cosine(vector(other)?)))
    }
}

fn vectors(brain: &Brain<'_>, installed: &Installed, texts: &[String]) -> Result<Vec<Vector>> {
    let lead = &installed.model.rule_lead;
    let hashes = texts.iter().map(|text| quick_hash((lead, text)).cast_signed()).collect_vec();
    // In a sandbox the cache may be closed to us. The answer is the same, only slower.
    let store = Store::open(&brain.vault, &installed.model).ok();
    let kept = store.as_ref().and_then(|store| store.rules(&hashes).ok());
    let mut vectors = kept.unwrap_or_else(|| vec![None; texts.len()]);

    let missing = vectors.iter().positions(Option::is_none).collect_vec();
    if !missing.is_empty() {
        let embedder = installed.load()?;
        let embed = |&place: &usize| {
            let embedding = embedder.embed_after(lead, &texts[place])?;
            Ok((hashes[place], embedding.map_or(Vector(Vec::new()), |embedding| embedding.gist)))
        };
        let new = missing.par_iter().map(embed).collect::<Result<Vec<_>>>()?;
        let _ = store.map(|store| store.add_rules(&new));
        missing.into_iter().zip(new).for_each(|(place, (_, vector))| vectors[place] = Some(vector));
    }
    Ok(vectors.into_iter().flatten().collect())
}
