//! The BERT encoder: token ids in, one vector for each token out.
//!
//! A general ONNX runtime would add minutes to a build, and would hold the whole table of words in
//! memory. This is the one architecture that we need, on the kernels of such a runtime. Matrices
//! are slices of rows, with one row for each token.

use std::io;
use std::path::Path;

use rayon::prelude::*;
use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions};
use rten_simd::{SimdOp, SimdUnaryOp};
use rten_tensor::{Matrix, NdTensorView};
use rten_vecmath::{Gelu, Normalize, NormalizeOptions, Softmax, Sum, SumSquareSub};

use super::linear::{Bytes, Linear};
use super::weights::Weights;

const WORDS: &str = "embeddings.word_embeddings.weight";
const POSITIONS: &str = "embeddings.position_embeddings.weight";
const SEGMENTS: &str = "embeddings.token_type_embeddings.weight";
const EPSILON: f32 = 1e-12;

/// A loaded model.
pub struct Bert {
    weights: Weights,
    /// How many numbers a vector has.
    pub width: usize,
    heads: usize,
    norm: Norm,
    layers: Vec<Layer>,
}

struct Layer {
    query: Dense,
    key: Dense,
    value: Dense,
    mix: Dense,
    mix_norm: Norm,
    widen: Dense,
    narrow: Dense,
    narrow_norm: Norm,
}

struct Dense {
    matrix: Linear,
    bias: Vec<f32>,
}

struct Norm {
    scale: Vec<f32>,
    bias: Vec<f32>,
}

impl Bert {
    pub fn load(path: &Path, heads: usize) -> io::Result<Self> {
        let weights = Weights::open(path)?;
        let norm = Norm::load(&weights, "embeddings.LayerNorm")?;
        let width = norm.scale.len();
        if width == 0 || width % heads != 0 || width % 64 != 0 {
            let message = format!("its width, {width}, is not a multiple of 64 and of `heads`");
            return Err(io::Error::other(message));
        }
        let names = (0..).map(|number| format!("encoder.layer.{number}"));
        let names: Vec<_> =
            names.take_while(|name| weights.has(&format!("{name}.output.dense.weight"))).collect();
        let layers = names.par_iter().map(|name| Layer::load(&weights, name, width));
        Ok(Self { layers: layers.collect::<io::Result<_>>()?, weights, width, heads, norm })
    }

    /// One row for each of `ids`. Fails if the file can no longer be read.
    pub fn encode(&self, ids: &[u32]) -> io::Result<Vec<f32>> {
        let Self { weights, width, .. } = self;
        let segment = weights.rows(SEGMENTS, 0..1, *width)?;
        let mut state = weights.rows(POSITIONS, 0..ids.len(), *width)?;
        for (row, &id) in state.chunks_exact_mut(*width).zip(ids) {
            add(row, &segment);
            add(row, &weights.rows(WORDS, id as usize..id as usize + 1, *width)?);
        }
        self.norm.apply(&mut state);
        for layer in &self.layers {
            let attended = Bytes::from_rows(&self.attend(layer, &state), *width);
            add(&mut state, &layer.mix.apply(&attended));
            layer.mix_norm.apply(&mut state);

            let mut wide = layer.widen.apply(&Bytes::from_rows(&state, *width));
            Gelu {}.map_mut(&mut wide);
            add(&mut state, &layer.narrow.apply(&Bytes::from_rows(&wide, layer.widen.bias.len())));
            layer.narrow_norm.apply(&mut state);
        }
        Ok(state)
    }

    /// Self-attention. Each head works on its own columns.
    fn attend(&self, layer: &Layer, state: &[f32]) -> Vec<f32> {
        let tokens = state.len() / self.width;
        let span = self.width / self.heads;
        let input = Bytes::from_rows(state, self.width);
        let projected = [&layer.query, &layer.key, &layer.value].map(|dense| dense.apply(&input));
        let mut attended = vec![0.0; state.len()];
        for start in (0..self.width).step_by(span) {
            let [queries, keys, values] = projected.each_ref().map(|all| {
                NdTensorView::from_slice_with_strides(
                    [tokens, span],
                    &all[start..],
                    [self.width, 1],
                )
                .expect("a head's columns are within the rows")
            });
            let mut scores = product(queries, keys.transposed(), (span as f32).sqrt().recip());
            for row in scores.chunks_exact_mut(tokens) {
                Softmax::new_mut(row).dispatch();
            }
            let mixed =
                product(NdTensorView::from_data([tokens, tokens], scores.as_slice()), values, 1.0);
            for (row, part) in attended.chunks_exact_mut(self.width).zip(mixed.chunks_exact(span)) {
                row[start..start + span].copy_from_slice(part);
            }
        }
        attended
    }
}

impl Layer {
    fn load(weights: &Weights, name: &str, width: usize) -> io::Result<Self> {
        let dense = |part: &str, width| Dense::load(weights, &format!("{name}.{part}"), width);
        let norm = |part: &str| Norm::load(weights, &format!("{name}.{part}"));
        let widen = dense("intermediate.dense", width)?;
        Ok(Self {
            query: dense("attention.self.query", width)?,
            key: dense("attention.self.key", width)?,
            value: dense("attention.self.value", width)?,
            mix: dense("attention.output.dense", width)?,
            mix_norm: norm("attention.output.LayerNorm")?,
            narrow: dense("output.dense", widen.bias.len())?,
            narrow_norm: norm("output.LayerNorm")?,
            widen,
        })
    }
}

impl Dense {
    fn load(weights: &Weights, name: &str, width: usize) -> io::Result<Self> {
        Ok(Self {
            matrix: Linear::from_rows(&weights.tensor(&format!("{name}.weight"), width)?, width),
            bias: weights.tensor(&format!("{name}.bias"), 1)?,
        })
    }

    fn apply(&self, input: &Bytes) -> Vec<f32> {
        let mut output = self.matrix.apply(input);
        output.chunks_exact_mut(self.bias.len()).for_each(|row| add(row, &self.bias));
        output
    }
}

impl Norm {
    fn load(weights: &Weights, name: &str) -> io::Result<Self> {
        Ok(Self {
            scale: weights.tensor(&format!("{name}.weight"), 1)?,
            bias: weights.tensor(&format!("{name}.bias"), 1)?,
        })
    }

    fn apply(&self, rows: &mut [f32]) {
        let width = self.scale.len();
        for row in rows.chunks_exact_mut(width) {
            let mean = Sum::new(row).dispatch() / width as f32;
            let variance = SumSquareSub::new(row, mean).dispatch() / width as f32;
            let options = NormalizeOptions {
                pre_scale_bias: mean,
                scale: (variance + EPSILON).sqrt().recip(),
                element_scale: Some(&self.scale),
                bias: 0.0,
                element_bias: Some(&self.bias),
            };
            Normalize::new_mut(row, options).dispatch();
        }
    }
}

/// `left` times `right`, times `alpha`.
fn product(left: Matrix<'_, f32>, right: Matrix<'_, f32>, alpha: f32) -> Vec<f32> {
    let left = GemmInputA::Unpacked(left);
    let right = GemmInputB::Unpacked(right);
    let mut output = vec![0.0; left.rows() * right.cols()];
    GemmExecutor::<f32>::new()
        .gemm(&mut output, left, right, GemmOptions { alpha, ..GemmOptions::default() })
        .expect("the shapes agree");
    output
}

/// Adds each number of `other` to its fellow in `sum`.
pub fn add(sum: &mut [f32], other: &[f32]) {
    sum.iter_mut().zip(other).for_each(|(sum, other)| *sum += other);
}
