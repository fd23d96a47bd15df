//! Turning a text into vectors.
//!
//! An [`Embedder`] is a loaded model. It gives an [`Embedding`]: one [`Vector`] for the whole text,
//! and one for each token, as the words around it colour it.

use std::io;
use std::path::Path;

use itertools::izip;
use kitoken::{Definition, Kitoken};

use super::bert::{self, Bert};
use super::policy::Model;
use crate::error::{Code, Error, Result};

/// A longer word is a hash or an address, or text of a script without spaces. It is read in pieces.
const MAX_WORD_CHARS: usize = 64;

/// A loaded model.
pub struct Embedder {
    pub(super) model: Model,
    tokenizer: Kitoken,
    bert: Bert,
}

/// A direction in the model's space. Its length is 1, so a dot product is a cosine.
#[derive(Debug, Clone)]
pub struct Vector(pub Vec<f32>);

/// What a model makes of one text.
#[derive(Debug)]
pub struct Embedding<'t> {
    /// The vector of the whole text.
    pub gist: Vector,
    /// The words of which the model knows a letter or a digit.
    pub words: Vec<Word<'t>>,
}

#[derive(Debug)]
pub struct Word<'t> {
    /// With the punctuation around it.
    pub text: &'t str,
    /// One vector for each of its tokens that has a letter or a digit.
    pub tokens: Vec<Vector>,
}

impl Embedder {
    pub(super) fn load(model: Model, weights: &Path, tokenizer: &Path) -> io::Result<Self> {
        let load_tokenizer = || {
            let mut definition =
                Definition::from_tokenizers_file(tokenizer).map_err(io::Error::other)?;
            // It would pad each word, and cut it short.
            definition.config.processing.clear();
            Kitoken::from_definition(definition).map_err(io::Error::other)
        };
        let (tokenizer, bert) = rayon::join(load_tokenizer, || Bert::load(weights, model.heads));
        Ok(Self { tokenizer: tokenizer?, bert: bert?, model })
    }

    /// Reads as much of `text` as the model takes. `None` if it knows no letter or digit of it, as
    /// in a row of emoji, since all such texts would look alike.
    pub fn embed<'t>(&self, text: &'t str) -> Result<Option<Embedding<'t>>> {
        self.embed_after("", text)
    }

    /// Like [`Self::embed`], but the model first reads `lead`, which says what kind of text follows.
    /// That colours the text's tokens, and is itself left out of the gist.
    pub fn embed_after<'t>(&self, lead: &str, text: &'t str) -> Result<Option<Embedding<'t>>> {
        let [opening, closing] = self.model.frame;
        let room = self.model.max_tokens - 1;
        let mut ids = vec![opening];
        ids.extend(self.tokenize(lead).flat_map(|(_, ids)| ids).take(room / 2));
        let left_out = if lead.is_empty() { 0 } else { ids.len() };

        let mut places = Vec::new();
        for (word, own) in self.tokenize(text) {
            let start = ids.len();
            ids.extend(own.into_iter().take(room - start));
            let telling: Vec<_> =
                (start..ids.len()).filter(|&place| self.is_telling(ids[place])).collect();
            places.extend((!telling.is_empty()).then_some((word, telling)));
            if ids.len() == room {
                break;
            }
        }
        if places.is_empty() {
            return Ok(None);
        }
        ids.push(closing);

        // Each product of matrices goes to rayon's pool. Entering it once spares a hand-over for each.
        let rows = rayon::scope(|_| self.bert.encode(&ids)).map_err(|cause| {
            Error::new(Code::Unreadable, format!("cannot read the embedding model: {cause}"))
                .help("run `o2b search model install`")
        })?;
        let rows: Vec<_> = rows.chunks_exact(self.bert.width).collect();
        let words = places.into_iter().map(|(text, places)| Word {
            text,
            tokens: places.into_iter().map(|place| Vector::from_sum(&[rows[place]])).collect(),
        });
        Ok(Some(Embedding { words: words.collect(), gist: Vector::from_sum(&rows[left_out..]) }))
    }

    /// Each word of `text`, with the ids of its tokens.
    fn tokenize<'t>(&self, text: &'t str) -> impl Iterator<Item = (&'t str, Vec<u32>)> {
        let words = text.split_whitespace().flat_map(pieces);
        words.map(|word| (word, self.tokenizer.encode(word, false).unwrap_or_default()))
    }

    /// Whether the token has a letter or a digit. The one for what is unknown decodes to nothing.
    fn is_telling(&self, id: u32) -> bool {
        let bytes = self.tokenizer.decode([id], false).unwrap_or_default();
        String::from_utf8_lossy(&bytes).contains(char::is_alphanumeric)
    }
}

impl Vector {
    /// The direction of the sum of some rows.
    fn from_sum(rows: &[&[f32]]) -> Self {
        let mut sum = Self(vec![0.0; rows.first().map_or(0, |row| row.len())]);
        rows.iter().for_each(|row| bert::add(&mut sum.0, row));
        let length = sum.cosine(&sum).sqrt().max(f32::MIN_POSITIVE);
        sum.0.iter_mut().for_each(|number| *number /= length);
        sum
    }

    pub fn cosine(&self, other: &Self) -> f32 {
        // The processor works on several sums at once, and on the terms of one only in turn.
        let mut sums = [0.0; 16];
        for (own, other) in self.0.chunks_exact(sums.len()).zip(other.0.chunks_exact(sums.len())) {
            izip!(&mut sums, own, other).for_each(|(sum, own, other)| *sum += own * other);
        }
        sums.iter().sum()
    }
}

/// `word`, in pieces of at most [`MAX_WORD_CHARS`].
fn pieces(mut word: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let end = word.char_indices().nth(MAX_WORD_CHARS).map_or(word.len(), |(at, _)| at);
        let (piece, rest) = word.split_at(end);
        word = rest;
        Some(piece).filter(|piece| !piece.is_empty())
    })
}
