//! The arithmetic of evidence. Its constants are params of the policy.
//!
//! A [`Tally`] counts a rule's evidence and gives its confidence, and [`trend_facts`] compares two
//! periods of it. A rule's file keeps only the latest confidence, so [`trajectory`] replays the log
//! to show it over time.

use serde::Serialize;

use crate::brain::Brain;
use crate::brain::log::{Evidence, EvidenceResult, Outcome};
use crate::brain::rule::Rule;
use crate::env::Actor;
use crate::env::time::Timestamp;
use crate::error::Result;
use crate::learning::policy::{Discount, HistoryFacts, Outcomes, Params, Period, Trending};

/// Confidence is stored to four decimals.
pub const STEP: f64 = 1e-4;

/// How many equal parts a trajectory divides a rule's life into.
const TRAJECTORY_STEPS: i64 = 60;

/// A rule's evidence, counted.
#[derive(Debug, Default)]
pub struct Tally {
    pub applied: u32,
    pub violated: u32,
    pub outdated: u32,
    pub outdated_by_agents: u32,
    successes: u32,
    failures: u32,
    pub first_applied_at: Option<Timestamp>,
    pub last_at: Option<Timestamp>,
}

impl Tally {
    /// Counts `evidence`, which is oldest first.
    pub fn count(evidence: &[&Evidence]) -> Self {
        let mut tally = Self::default();
        for event in evidence {
            tally.last_at = tally.last_at.max(Some(event.at));
            match (event.result, event.by) {
                (EvidenceResult::Applied, _) => {
                    tally.applied += 1;
                    tally.successes += u32::from(event.outcome == Some(Outcome::Success));
                    tally.failures += u32::from(event.outcome == Some(Outcome::Failure));
                    tally.first_applied_at.get_or_insert(event.at);
                }
                (EvidenceResult::Violated, _) => tally.violated += 1,
                (EvidenceResult::Outdated, Actor::Operator) => tally.outdated += 1,
                (EvidenceResult::Outdated, Actor::Agent) => tally.outdated_by_agents += 1,
            }
        }
        tally
    }

    /// How the work that followed the rule turned out, for the `discount` decision.
    pub fn outcomes(&self) -> Outcomes {
        Outcomes { successes: self.successes, failures: self.failures }
    }

    /// The Wilson lower bound on the share of applications. If the policy says so, it fades to 0
    /// as the evidence ages.
    pub fn confidence(&self, params: &Params, now: Timestamp) -> f64 {
        let n = f64::from(self.applied + self.violated);
        let Some(last_at) = self.last_at.filter(|_| n > 0.0) else {
            return 0.0;
        };
        let p = f64::from(self.applied) / n;
        let z = params.wilson_z;
        let margin = z * (p * (1.0 - p) / n + z * z / (4.0 * n * n)).sqrt();
        let bound = (p + z * z / (2.0 * n) - margin) / (1.0 + z * z / n);
        let idle_days = if params.confidence_fades { now.days_since(last_at) } else { 0.0 };
        let freshness = 1.0 - idle_days / f64::from(params.stale_evidence_days);
        rounded(bound.max(0.0) * freshness.clamp(0.0, 1.0))
    }
}

/// `value` to the nearest [`STEP`], as a rule's file stores it.
pub fn rounded(value: f64) -> f64 {
    (value * STEP.recip()).round() / STEP.recip()
}

/// The facts for the `trend` decision: the evidence of the last window, and of the one before it.
pub fn trend_facts(
    rule: &Rule,
    evidence: &[&Evidence],
    params: &Params,
    now: Timestamp,
) -> Trending {
    let in_lifetime =
        || evidence.iter().filter(|event| (rule.created_at..=now).contains(&event.at));
    let window = f64::from(params.trend_window_days);
    let period = |index: f64| {
        let events = || {
            in_lifetime()
                .filter(move |event| (now.days_since(event.at) / window).ceil().max(1.0) == index)
        };
        let applied = events().filter(|event| event.result == EvidenceResult::Applied).count();
        Period { applied, violated: events().count() - applied }
    };
    Trending {
        history: HistoryFacts {
            age_days: now.days_since(rule.created_at),
            idle_days: in_lifetime().next_back().map(|event| now.days_since(event.at)),
        },
        recent: period(1.0),
        earlier: period(2.0),
    }
}

/// A rule's confidence at one time.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Point {
    pub at: Timestamp,
    pub confidence: f64,
}

/// What a dream under today's policy would have found, at even steps through the rule's life.
pub fn trajectory(brain: &Brain<'_>, rule: &Rule) -> Result<Vec<Point>> {
    let ledger = brain.ledger()?;
    let learning = brain.learning()?;
    let evidence = ledger.evidence_for(rule);
    let lifetime = (rule.retired_at.unwrap_or(brain.now).unix() - rule.created_at.unix()).max(0);
    let points = (0..=TRAJECTORY_STEPS).map(|step| {
        let at = rule.created_at.plus_seconds(lifetime * step / TRAJECTORY_STEPS);
        let tally = Tally::count(&evidence[..evidence.partition_point(|report| report.at <= at)]);
        let discount = learning.decide(&rule.id, Discount { outcomes: tally.outcomes() })?;
        Ok(Point {
            at,
            confidence: tally.confidence(&learning.params, at) * discount.outcome.factor,
        })
    });
    points.collect()
}
