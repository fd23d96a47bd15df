//! Vectors cut to one bit for each number, which is how those of notes are kept.
//!
//! [`cut`] keeps the signs of a vector, in a thirty-second of its size. A [`Probe`] holds the whole
//! vectors of a query, and estimates their cosines with any such signs.

use super::Vector;

/// How many vectors one table serves. Their sums fill a register of any processor.
const LANES: usize = 8;
/// A sum may come this near to the largest `i16`.
const MAX_SUM: f32 = 32_000.0;
/// The cosine of a usual vector with its own signs: the square root of 2 over pi.
const KEPT_BY_SIGNS: f32 = 0.8;

/// For each value of one byte of signs, what it adds to the dot product of each lane.
type Table = [[i16; LANES]; 256];

/// The signs of `vector`, eight in a byte.
pub fn cut(vector: &Vector) -> impl Iterator<Item = u8> {
    let byte =
        |eight: &[f32]| eight.iter().rfold(0, |byte, number| byte << 1 | u8::from(*number > 0.0));
    vector.0.chunks_exact(8).map(byte)
}

/// Some vectors, prepared to be compared with many signs.
pub struct Probe {
    /// For each [`LANES`] vectors, one table for each byte of signs.
    groups: Vec<Vec<Table>>,
    count: usize,
}

impl Probe {
    pub fn new(vectors: &[&Vector]) -> Self {
        let group = |vectors: &[&Vector]| {
            (0..vectors[0].0.len() / 8).map(|byte| table(vectors, byte)).collect()
        };
        Self { groups: vectors.chunks(LANES).map(group).collect(), count: vectors.len() }
    }

    /// For each of its vectors, the highest cosine with any of `signs`, which stand one after another.
    pub fn highest(&self, signs: &[u8]) -> impl Iterator<Item = f32> {
        let sums = self.groups.iter().flat_map(move |tables| {
            let mut highest = [i16::MIN; LANES];
            for row in signs.chunks_exact(tables.len()) {
                let mut sums = [0_i16; LANES];
                for (table, &byte) in tables.iter().zip(row) {
                    let parts = &table[usize::from(byte)];
                    for lane in 0..LANES {
                        sums[lane] = sums[lane].wrapping_add(parts[lane]);
                    }
                }
                for lane in 0..LANES {
                    highest[lane] = highest[lane].max(sums[lane]);
                }
            }
            highest
        });
        sums.take(self.count).map(|sum| f32::from(sum) / MAX_SUM / KEPT_BY_SIGNS)
    }
}

/// The table for the eight numbers of each vector that belong to `byte`.
fn table(vectors: &[&Vector], byte: usize) -> Table {
    let mut table = [[0; LANES]; 256];
    for (lane, Vector(numbers)) in vectors.iter().enumerate() {
        // Signs, taken as a vector of length 1, have numbers of this size.
        let scale = MAX_SUM / (numbers.len() as f32).sqrt();
        let eight: [i16; 8] =
            std::array::from_fn(|bit| (numbers[8 * byte + bit] * scale).round() as i16);
        table[0][lane] = -eight.iter().sum::<i16>();
        // Each value differs from an earlier one by its lowest bit.
        for value in 1..table.len() {
            let flipped = eight[value.trailing_zeros() as usize];
            table[value][lane] =
                table[value & (value - 1)][lane].wrapping_add(flipped).wrapping_add(flipped);
        }
    }
    table
}

#[cfg(test)]
mod tests {
    use super::*;

    fn vector(seed: usize) -> Vector {
        let numbers: Vec<_> =
            (0..128).map(|at| ((seed * 131 + at * at * (seed + 7)) as f32).sin()).collect();
        let length = numbers.iter().map(|number| number * number).sum::<f32>().sqrt();
        Vector(numbers.iter().map(|number| number / length).collect())
    }

    #[test]
    fn a_probe_gives_the_highest_dot_product_with_the_signs() {
        let asked: Vec<_> = (0..11).map(vector).collect();
        let stored: Vec<_> = (9..14).map(vector).collect();
        let signs: Vec<_> = stored.iter().flat_map(cut).collect();
        let found: Vec<_> = Probe::new(&asked.iter().collect::<Vec<_>>()).highest(&signs).collect();

        assert_eq!(found.len(), asked.len());
        for (asked, found) in asked.iter().zip(found) {
            let with = |stored: &Vector| {
                let signs = stored.0.iter().map(|number| if *number > 0.0 { 1.0 } else { -1.0 });
                asked.cosine(&Vector(signs.collect())) / 128_f32.sqrt() / KEPT_BY_SIGNS
            };
            let expected = stored.iter().map(with).fold(f32::MIN, f32::max);
            assert!((found - expected).abs() < 0.005, "{found} is not {expected}");
        }
    }
}
