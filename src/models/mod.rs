//! Asking a decision model typed questions, to refine a result that stands without it.
//!
//! The machine's settings and the `decision-models` [`policy`] give a `route`, and `resolved` says
//! in which mode each use runs. A feature that has a [`Model`] (in `ask`) puts [`question`]s to it.
//! Each request is redacted, passes the cost gate, is worded by an `adapter`, goes over the one
//! `transport`, and leaves one of the [`records`]. From those, [`fit`] finds the [`thresholds`] at
//! which a use may be enforced. [`check`] reports how all of that stands.
//!
//! It is all off by default, and any failure leaves the feature's own result as it was.

mod adapter;
mod ask;
pub mod check;
pub mod fit;
mod flight;
pub mod policy;
pub mod question;
pub mod records;
mod resolved;
mod route;
pub mod thresholds;
pub mod transport;

use itertools::Itertools;

pub use ask::{Consulted, Inquiry, Model};
pub use resolved::Status;
pub use transport::names_a_secret;

/// Whether the machine has any setting for a model. Without one, nothing is ever sent.
pub fn is_configured(context: &crate::env::Context) -> bool {
    !context.overrides(None).sources_for(&policy::SPEC).is_empty()
}

/// The indices of `scores` from the highest score down. An entry without a score keeps its place,
/// so `[0.1, None, 0.9]` gives `[2, 1, 0]`.
pub fn reordered(scores: &[Option<f64>]) -> Vec<usize> {
    let scored = scores.iter().enumerate().filter_map(|(index, score)| Some((index, (*score)?)));
    let mut ranked = scored.sorted_by(|a, b| b.1.total_cmp(&a.1));
    scores
        .iter()
        .enumerate()
        .map(|(index, score)| score.and_then(|_| ranked.next()).map_or(index, |(moved, _)| moved))
        .collect()
}
