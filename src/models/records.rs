//! What the continuity log holds of each [`Call`], and of the [`Outcome`] that followed.
//!
//! A row has counts, scores and hashes, and never any text of the vault. A search or a hook must
//! not wait for the vault's lock, so these rows have a file of their own. The cost gate and fitting
//! read them back, and [`report`] sums them up.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::check;
use super::policy::{Mode, Spending, Use};
use crate::brain::stream::{Payload, Record};
use crate::brain::{Audience, Brain, Owned, layout};
use crate::change::{self, random_hex};
use crate::env::time::{Timestamp, When};
use crate::error::{Error, Result};
use crate::text::sha256;

/// The outcome of a call that gave answers.
pub const OK: &str = "ok";

/// Whether a cost is the server's own figure, or worked out from the route's prices.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CostSource {
    Reported,
    Estimated,
    #[default]
    Unknown,
}

/// One call, whether it was sent or held back.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Call {
    /// A use, or `ping`.
    #[serde(rename = "use")]
    pub purpose: String,
    pub mode: Mode,
    pub provider: String,
    pub model: String,
    pub route: String,
    pub egress: String,
    pub calibrated: bool,
    pub question_count: usize,
    pub candidate_count: usize,
    /// The questions that got a valid answer.
    pub answered: usize,
    /// `ok`, or why it failed.
    pub outcome: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    pub latency_ms: u64,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cost_usd: Option<f64>,
    pub cost_source: CostSource,
    /// `None` if the call was never sent.
    pub state_hash: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub scores: Vec<Scores>,
}

impl Payload for Call {
    const KIND: &'static str = "decision_model_call";
}

impl Owned for Call {
    fn audience(&self) -> Audience {
        Audience::Everyone
    }
}

/// What one use made of the candidates, in the order that they had without the model.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Scores {
    #[serde(rename = "use")]
    pub purpose: Use,
    pub mode: Mode,
    /// Each a [`subject`] and its score.
    pub items: Vec<(String, Option<f64>)>,
}

/// What an operator or an agent did with a note or a trigger.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Outcome {
    pub subject: String,
    /// It was opened or acted on, and not dismissed.
    pub mattered: bool,
}

impl Payload for Outcome {
    const KIND: &'static str = "decision_model_outcome";
}

impl Owned for Outcome {
    fn audience(&self) -> Audience {
        Audience::Everyone
    }
}

/// The hash that stands in a record for a note's path or a trigger's key.
pub(super) fn subject(name: &str) -> String {
    sha256(name)[..12].to_owned()
}

fn path(brain: &Brain<'_>) -> std::path::PathBuf {
    brain.vault.path(layout::CONTINUITY).join(format!(
        "{}.{}.jsonl",
        brain.now.format("%Y-%m"),
        brain.device.tag("calls", '-')
    ))
}

pub(super) fn is_writable(brain: &Brain<'_>) -> bool {
    change::open_rows(&path(brain)).is_ok()
}

/// Adds a row to this device's file for the month, without taking the lock.
pub(super) fn append(brain: &Brain<'_>, payload: impl Payload) -> Result<()> {
    let path = path(brain);
    let record = Record::new(brain.now, payload, Vec::new(), &random_hex::<8>()?);
    change::append_row(&path, &json!(record)).map_err(Error::io("write", &path))
}

/// The calls of all devices that were sent on the user's present day.
pub(super) fn sent_today(brain: &Brain<'_>) -> Result<Vec<Call>> {
    let today = When::Day(brain.now.day());
    let mut calls = Vec::new();
    for month in [today.start(), brain.now].map(|at| at.format("%Y-%m")).iter().dedup() {
        let records =
            brain.continuity_in::<Call>(&brain.vault.path(layout::CONTINUITY), month)?.into_iter();
        calls.extend(
            records
                .filter(|(_, record)| record.created_at.day() == today.day())
                .map(|(_, record)| record.payload),
        );
    }
    calls.retain(|call| call.state_hash.is_some() || call.cost_usd.is_some());
    Ok(calls)
}

/// What `calls` have cost.
pub(super) fn spending(calls: &[Call]) -> Spending {
    Spending {
        usd: calls
            .iter()
            .filter_map(|call| call.cost_usd)
            .fold(0.0, |sum, cost| sum + cost.max(0.0)),
        unpriced_calls: calls.iter().filter(|call| call.cost_usd.is_none()).count(),
    }
}

/// What the calls so far came to, by use.
#[derive(Debug, Serialize)]
pub struct Report {
    pub uses: BTreeMap<String, Totals>,
    /// Absent until a search has been reranked.
    pub rerank: Option<Agreement>,
    /// The mode that each use runs in now.
    pub modes: Vec<String>,
}

/// The sums for one use.
#[derive(Debug, Serialize)]
pub struct Totals {
    pub calls: usize,
    pub outcomes: BTreeMap<String, usize>,
    /// The median latency of the calls that were sent.
    pub p50_ms: Option<u64>,
    pub p95_ms: Option<u64>,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cost_usd: f64,
    pub unpriced_calls: usize,
}

/// How far the model's order agrees with the search's own, from 0 to 1.
#[derive(Debug, Serialize)]
pub struct Agreement {
    pub top1_agreement: f64,
    pub top5_overlap: f64,
}

/// Sums up the logged calls, perhaps only those since a time or of one use.
pub fn report(brain: &Brain<'_>, since: Option<Timestamp>, purpose: Option<Use>) -> Result<Report> {
    let records = brain.continuity::<Call>()?.into_iter().map(|(_, record)| record);
    let is_wanted = |call: &Call| {
        purpose.is_none_or(|purpose| {
            call.purpose == purpose.to_string()
                || call.scores.iter().any(|scores| scores.purpose == purpose)
        })
    };
    let mut calls: Vec<_> = records
        .filter(|record| since.is_none_or(|since| record.created_at >= since))
        .map(|record| record.payload)
        .filter(is_wanted)
        .collect();
    calls.sort_by(|a, b| a.purpose.cmp(&b.purpose));
    let uses = calls
        .chunk_by(|a, b| a.purpose == b.purpose)
        .map(|calls| (calls[0].purpose.clone(), totals(calls)));
    Ok(Report {
        uses: uses.collect(),
        rerank: agreement(&calls),
        modes: check::check(brain, false)?.modes().collect(),
    })
}

fn totals(calls: &[Call]) -> Totals {
    let sent = || calls.iter().filter(|call| call.state_hash.is_some());
    let latencies = sent().map(|call| call.latency_ms).sorted().collect_vec();
    let percentile = |percent: usize| {
        latencies.get((latencies.len() * percent).div_ceil(100).saturating_sub(1)).copied()
    };
    let mut outcomes = BTreeMap::new();
    calls.iter().for_each(|call| *outcomes.entry(call.outcome.clone()).or_default() += 1);
    Totals {
        calls: calls.len(),
        outcomes,
        p50_ms: percentile(50),
        p95_ms: percentile(95),
        input_tokens: calls
            .iter()
            .filter_map(|call| call.input_tokens)
            .fold(0, u64::saturating_add),
        output_tokens: calls
            .iter()
            .filter_map(|call| call.output_tokens)
            .fold(0, u64::saturating_add),
        cost_usd: calls.iter().filter_map(|call| call.cost_usd).fold(0.0, |sum, cost| sum + cost),
        unpriced_calls: sent().filter(|call| call.cost_usd.is_none()).count(),
    }
}

fn agreement(calls: &[Call]) -> Option<Agreement> {
    let reranks = calls
        .iter()
        .flat_map(|call| &call.scores)
        .filter(|scores| scores.purpose == Use::Rerank && !scores.items.is_empty());
    let orders: Vec<_> = reranks
        .map(|scores| super::reordered(&scores.items.iter().map(|(_, score)| *score).collect_vec()))
        .collect();
    let overlap = |top: usize| {
        let shares = orders.iter().map(|order| {
            order.iter().take(top).filter(|&&index| index < top).count() as f64
                / order.len().min(top) as f64
        });
        shares.sum::<f64>() / orders.len() as f64
    };
    (!orders.is_empty()).then(|| Agreement { top1_agreement: overlap(1), top5_overlap: overlap(5) })
}
