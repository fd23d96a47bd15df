//! A place in a note that a cursor can find again after the note is edited.

use serde::{Deserialize, Serialize};

use crate::context::memo;

/// The key of a row that is a piece of a note: its last line. An edit above moves that line, so it
/// is also known by what stands around it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Spot {
    line: usize,
    own: u32,
    /// Of the lines up to it and with it.
    above: u32,
    below: u32,
    lines_below: usize,
}

/// The running sums of the hashes of a note's lines, which give the hash of any run of them.
#[derive(Debug)]
pub struct Spots(Vec<u32>);

impl Spots {
    pub fn of(text: &str) -> Self {
        let sums = text.lines().scan(0_u32, |sum, row| {
            *sum = sum.wrapping_add(memo::fingerprint(row) as u32);
            Some(*sum)
        });
        Self([0].into_iter().chain(sums).collect())
    }

    /// Of the `count` lines that follow the line `after`.
    fn run(&self, after: usize, count: usize) -> Option<u32> {
        Some(self.0.get(after.checked_add(count)?)?.wrapping_sub(self.0[after]))
    }

    pub fn at(&self, line: usize) -> Spot {
        let line = line.min(self.0.len() - 1);
        let lines_below = self.0.len() - 1 - line;
        let [own, above, below] = [(line.saturating_sub(1), 1), (0, line), (line, lines_below)]
            .map(|(after, count)| self.run(after, count).unwrap_or(0));
        Spot { line, own, above, below, lines_below }
    }

    /// Moves a spot of an earlier version of the note to where it is now.
    pub fn follow(&self, spot: &mut Spot) {
        let lines = || 0..self.0.len();
        let unmoved = Some(spot.line).filter(|&line| self.run(0, line) == Some(spot.above));
        let by_rest =
            || lines().rfind(|&line| self.run(line, spot.lines_below) == Some(spot.below));
        let by_text = || {
            let alike = lines().skip(1).filter(|line| self.run(line - 1, 1) == Some(spot.own));
            alike.min_by_key(|line| line.abs_diff(spot.line))
        };
        *spot = self.at(unmoved.or_else(by_rest).or_else(by_text).unwrap_or(spot.line));
    }
}
