//! A rule's confidence over time. Files keep only the latest value, so it is replayed from the log.

use serde::Serialize;

use super::confidence::Tally;
use crate::brain::Brain;
use crate::brain::learning::Discount;
use crate::error::Result;
use crate::time::Timestamp;
use crate::vault::log::Ledger;
use crate::vault::preference::Preference;

const STEPS: i64 = 60;

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Point {
    pub at: Timestamp,
    pub confidence: f64,
}

/// What a dream under today's policy would have found, at even steps through the rule's life.
pub fn of(brain: &Brain<'_>, rule: &Preference, ledger: &Ledger) -> Result<Vec<Point>> {
    let (learning, evidence) = (brain.learning()?, ledger.of(rule));
    let lifetime = (rule.retired_at.unwrap_or(brain.now).unix() - rule.created_at.unix()).max(0);
    let points = (0..=STEPS).map(|step| {
        let at = rule.created_at.plus_seconds(lifetime * step / STEPS);
        let tally = Tally::of(&evidence[..evidence.partition_point(|report| report.at <= at)]);
        let discount = learning.decide(&rule.id, Discount { outcomes: tally.outcomes() })?;
        Ok(Point {
            at,
            confidence: tally.confidence(&learning.params, at) * discount.outcome.factor,
        })
    });
    points.collect()
}
