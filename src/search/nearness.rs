//! How near in meaning a page is to a query.
//!
//! A [`Nearness`] is made once for a query, in two stages. The query's gist is compared with that of
//! every passage in the vault, which gives [the nearest pages](Nearness::nearest). For a page that is
//! then scored, each token of the query looks for its like among those of the page's best passages.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use itertools::Itertools;
use tracing::debug_span;

use crate::env::VaultDirs;
use crate::error::Result;
use crate::meaning::Installed;
use crate::meaning::policy::Model;
use crate::meaning::signs::Probe;
use crate::meaning::store::{Gists, Store};

/// How many passages of one page are compared token by token.
const BEST_PASSAGES: usize = 8;
/// What a passage's gist counts for. Its tokens count for the rest.
const GIST_SHARE: f64 = 0.25;
/// Among many passages one is near by luck. This much is taken off each time that their number doubles past
/// [`BEST_PASSAGES`], or long lists would answer every query.
const LUCK: f64 = 0.02;

/// One query, ready to be compared with the vectors of a vault.
pub struct Nearness<'q> {
    model: Model,
    store: Mutex<Store>,
    gist: Probe,
    tokens: Probe,
    /// The query's words, each with its number of tokens.
    words: Vec<(&'q str, usize)>,
    /// The text hash of each page, the one with the nearest gist first.
    pages: Vec<i64>,
}

/// The passage of one page that is nearest to the query.
#[derive(Debug, Clone)]
pub struct Near {
    /// From 0 to 1. Texts on different subjects have about 0.3.
    pub likeness: f64,
    pub span: Range<usize>,
}

impl<'q> Nearness<'q> {
    /// `None` for a query of which the model knows nothing.
    pub fn new(installed: &Installed, vault: &VaultDirs, query: &'q str) -> Result<Option<Self>> {
        let _step = debug_span!("nearness").entered();
        let read_gists = || -> Result<_> {
            let store = Store::open(vault, &installed.model)?;
            Ok((store.gists()?, store))
        };
        let (embedding, gists_and_store) =
            rayon::join(|| installed.load()?.embed(query), read_gists);
        let Some(embedding) = embedding? else { return Ok(None) };
        let (gists, store) = gists_and_store?;
        let gist = Probe::new(&[&embedding.gist]);
        let tokens = embedding.words.iter().flat_map(|word| &word.tokens).collect_vec();
        let (pages, tokens) = rayon::join(|| nearest_first(&gists, &gist), || Probe::new(&tokens));
        store.begin_reading()?;
        Ok(Some(Self {
            model: installed.model.clone(),
            store: Mutex::new(store),
            pages,
            gist,
            tokens,
            words: embedding.words.iter().map(|word| (word.text, word.tokens.len())).collect(),
        }))
    }

    pub fn store(&self) -> MutexGuard<'_, Store> {
        self.store.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The text hashes of all pages that have vectors, the nearest first.
    pub fn nearest(&self) -> impl Iterator<Item = i64> {
        self.pages.iter().copied()
    }

    /// What each of the query's tokens counts for, of 1 in all. A word counts by the root of its
    /// `rarity`, since a common word still says much of the meaning, and its tokens share that.
    pub fn shares(&self, mut rarity: impl FnMut(&str) -> f64) -> Vec<f64> {
        let each =
            |&(word, tokens): &(&str, usize)| vec![rarity(word).sqrt() / tokens as f64; tokens];
        let weights = self.words.iter().flat_map(each).collect_vec();
        let total = weights.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        weights.into_iter().map(|weight| weight / total).collect()
    }

    /// The nearest passage of the page with this text hash. `None` if the page has no vectors yet.
    pub fn best_of(&self, page: i64, shares: &[f64]) -> Option<Near> {
        let store = self.store();
        let places = store.rate_places(page, |signs| highest_cosine(&self.gist, signs)).ok()?;
        let luck = LUCK * (places.len() as f64 / BEST_PASSAGES as f64).log2().max(0.0);
        let best = places.into_iter().k_largest_by(BEST_PASSAGES, |(_, a), (_, b)| a.total_cmp(b));
        let best = best
            .filter_map(|(place, of_gists)| {
                Some((store.tokens(place.passage).ok()?, place, of_gists))
            })
            .collect_vec();
        // Other threads read their pages while this one compares.
        drop(store);
        let compared = best.into_iter().map(|(signs, place, of_gists)| {
            let of_tokens = self.tokens.highest(&signs).zip(shares);
            let of_tokens: f64 =
                of_tokens.map(|(cosine, share)| share * self.model.likeness(cosine)).sum();
            let likeness =
                GIST_SHARE * self.model.likeness(of_gists) + (1.0 - GIST_SHARE) * of_tokens;
            Near { likeness: likeness - luck, span: place.span }
        });
        compared.max_by(|a, b| a.likeness.total_cmp(&b.likeness))
    }
}

/// The pages of `gists`, by how near their nearest passage is to the query's `gist`.
fn nearest_first(gists: &Gists, gist: &Probe) -> Vec<i64> {
    let mut rest = gists.signs.as_slice();
    let rated = gists.pages.iter().dedup_with_count().map(|(passages, &page)| {
        let signs = rest.split_off(..passages * gist.sign_bytes()).unwrap_or_default();
        (page, highest_cosine(gist, signs))
    });
    rated.sorted_unstable_by(|(_, a), (_, b)| b.total_cmp(a)).map(|(page, _)| page).collect()
}

/// The highest cosine of the query's `gist`, a probe of one vector, with any of `signs`.
fn highest_cosine(gist: &Probe, signs: &[u8]) -> f32 {
    gist.highest(signs).next().unwrap_or_default()
}
