//! Vectors cut to one bit for each number, which is how those of notes are kept.
//!
//! [`cut`] keeps the signs of a vector, in a thirty-second of its size. A [`Probe`] holds the whole
//! vectors of a query, and estimates their cosines with any such signs.

use super::Vector;

/// How many vectors one table serves. Each has 16 bits of a number, so one addition serves them all.
const LANES: usize = 8;
/// Half of each lane's range. A sum starts there, so that no lane borrows from the next.
const MIDDLE: u128 = 0x8000_8000_8000_8000_8000_8000_8000_8000;
/// What a dot product of 1 comes to in a lane.
const ONE: f32 = 32_000.0;
/// The cosine of a usual vector with its own signs: the square root of 2 over pi.
const KEPT_BY_SIGNS: f32 = 0.8;

/// For each value of one byte of signs, what it adds to the dot product in each lane.
type Table = [u128; 256];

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

    /// How many bytes the signs of one vector take.
    pub fn sign_bytes(&self) -> usize {
        self.groups.first().map_or(0, Vec::len)
    }

    /// For each of its vectors, the highest cosine with any of `signs`, which stand one after another.
    pub fn highest(&self, signs: &[u8]) -> impl Iterator<Item = f32> {
        let sums = self.groups.iter().flat_map(move |tables| {
            let mut highest = [0_u16; LANES];
            for row in signs.chunks_exact(tables.len()) {
                let sums = tables.iter().zip(row).fold(MIDDLE, |sums, (table, &byte)| {
                    sums.wrapping_add(table[usize::from(byte)])
                });
                for (lane, highest) in highest.iter_mut().enumerate() {
                    *highest = ((sums >> (16 * lane)) as u16).max(*highest);
                }
            }
            highest
        });
        sums.take(self.count)
            .map(|sum| (f32::from(sum) - f32::from(MIDDLE as u16)) / ONE / KEPT_BY_SIGNS)
    }
}

/// The table for the eight numbers of each vector that belong to `byte`.
fn table(vectors: &[&Vector], byte: usize) -> Table {
    // Signs, taken as a vector of length 1, have numbers of this size.
    let scale = ONE / (vectors[0].0.len() as f32).sqrt();
    let eight: [i128; 8] = std::array::from_fn(|bit| {
        let lanes = vectors
            .iter()
            .map(|Vector(numbers)| i128::from((numbers[8 * byte + bit] * scale).round() as i16));
        lanes.rfold(0, |packed, lane| (packed << 16) + lane)
    });
    let mut table =
        [eight.iter().fold(0_u128, |sum, &lanes| sum.wrapping_sub(lanes.cast_unsigned())); 256];
    // Each value differs from an earlier one by its lowest bit.
    for value in 1..table.len() {
        let flipped = eight[value.trailing_zeros() as usize].cast_unsigned();
        table[value] = table[value & (value - 1)].wrapping_add(flipped << 1);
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
