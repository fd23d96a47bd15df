//! Multiplying by a matrix in 8-bit integers, which takes a quarter of the memory of floats and
//! less than half of their time.

use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions, PackedBMatrix, QuantParams};
use rten_simd::SimdOp;
use rten_tensor::NdTensorView;
use rten_vecmath::{ExtendInit, MinMax, Quantize};

/// Weights use seven bits: with eight, the sum of two products overflows on older x86 processors.
const MAX_WEIGHT: u8 = 63;

thread_local! {
    /// To make one asks the processor what it can do, which is slow in a virtual machine.
    static MULTIPLIER: GemmExecutor<u8, i8, i32> = GemmExecutor::new();
}

/// A matrix, each of whose rows gives one number of a result.
pub struct Linear {
    packed: PackedBMatrix<i8>,
    /// What one step of each row's integers stands for.
    steps: Vec<f32>,
    width: usize,
}

/// Rows of numbers as bytes. In each row, a byte stands for `step * (byte - zero)`.
#[derive(Default)]
pub struct Bytes {
    bytes: Vec<u8>,
    zeros: Vec<u8>,
    steps: Vec<f32>,
}

impl Bytes {
    pub fn from_rows(rows: &[f32], width: usize) -> Self {
        let mut all = Self { bytes: Vec::with_capacity(rows.len()), ..Self::default() };
        for row in rows.chunks_exact(width) {
            let (least, most) = MinMax::new(row).dispatch();
            let step = ((most.max(0.0) - least.min(0.0)) / 255.0).max(f32::MIN_POSITIVE);
            let zero = (-least / step).round() as u8;
            quantize(row, step, zero, &mut all.bytes);
            all.zeros.push(zero);
            all.steps.push(step);
        }
        all
    }
}

impl Linear {
    pub fn from_rows(rows: &[f32], width: usize) -> Self {
        let mut bytes = Vec::with_capacity(rows.len());
        let steps = rows.chunks_exact(width).map(|row| {
            let (least, most) = MinMax::new(row).dispatch();
            let step = (most.max(-least) / f32::from(MAX_WEIGHT)).max(f32::MIN_POSITIVE);
            quantize(row, step, MAX_WEIGHT, &mut bytes);
            step
        });
        let steps: Vec<_> = steps.collect();
        let signed: Vec<_> =
            bytes.into_iter().map(|byte| byte.wrapping_sub(MAX_WEIGHT).cast_signed()).collect();
        let matrix = NdTensorView::from_data([steps.len(), width], signed.as_slice());
        let packed = MULTIPLIER.with(|multiplier| multiplier.prepack_b(matrix.transposed()));
        Self { packed, steps, width }
    }

    /// The dot product of each row of `input` with each row of the matrix, by rows of `input`.
    pub fn apply(&self, input: &Bytes) -> Vec<f32> {
        let rows = NdTensorView::from_data([input.steps.len(), self.width], input.bytes.as_slice());
        let mut sums = vec![0; input.steps.len() * self.steps.len()];
        let left = GemmInputA::Unpacked(rows);
        let right = GemmInputB::Packed(&self.packed);
        let options = GemmOptions {
            a_quant: Some(QuantParams { zero_point: &input.zeros }),
            ..GemmOptions::default()
        };
        MULTIPLIER
            .with(|multiplier| multiplier.gemm(&mut sums, left, right, options))
            .expect("the rows are as wide as the matrix");
        let mut products = Vec::with_capacity(sums.len());
        for (sums, step) in sums.chunks_exact(self.steps.len()).zip(&input.steps) {
            products
                .extend(sums.iter().zip(&self.steps).map(|(&sum, own)| sum as f32 * own * step));
        }
        products
    }
}

fn quantize(row: &[f32], step: f32, zero: u8, bytes: &mut Vec<u8>) {
    bytes.extend_init(|spare| {
        Quantize::new(row, &mut spare[..row.len()], 1.0 / step, zero).dispatch()
    });
}
