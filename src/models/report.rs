//! What the calls so far came to.

use std::collections::BTreeMap;

use serde::Serialize;

use super::check;
use super::policy::Use;
use super::records::Call;
use crate::brain::Brain;
use crate::context::Context;
use crate::error::Result;
use crate::time::Timestamp;

#[derive(Debug, Serialize)]
pub struct Report {
    pub uses: BTreeMap<String, Totals>,
    /// Absent until a search has been reranked.
    pub rerank: Option<Agreement>,
    /// The mode that each use runs in now.
    pub modes: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Totals {
    pub calls: usize,
    pub outcomes: BTreeMap<String, usize>,
    /// Of the calls that were sent.
    pub p50_ms: Option<u64>,
    pub p95_ms: Option<u64>,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cost_usd: f64,
    pub unpriced_calls: usize,
}

/// How far the model's order is that of the search itself, from 0 to 1.
#[derive(Debug, Serialize)]
pub struct Agreement {
    pub top1_agreement: f64,
    pub top5_overlap: f64,
}

pub fn report(context: &Context, since: Option<Timestamp>, purpose: Option<Use>) -> Result<Report> {
    let records =
        Brain::read(context)?.vault.continuity::<Call>()?.into_iter().map(|(_, record)| record);
    let is_wanted = |call: &Call| {
        purpose.is_none_or(|purpose| {
            call.purpose == purpose.to_string()
                || call.scores.iter().any(|scores| scores.purpose == purpose)
        })
    };
    let mut calls = Vec::from_iter(
        records
            .filter(|record| since.is_none_or(|since| record.created_at >= since))
            .map(|record| record.payload)
            .filter(is_wanted),
    );
    calls.sort_by(|a, b| a.purpose.cmp(&b.purpose));
    let uses = calls
        .chunk_by(|a, b| a.purpose == b.purpose)
        .map(|calls| (calls[0].purpose.clone(), totals(calls)));
    Ok(Report {
        uses: uses.collect(),
        rerank: agreement(&calls),
        modes: check::check(context, false)?.modes().collect(),
    })
}

fn totals(calls: &[Call]) -> Totals {
    let sent = || calls.iter().filter(|call| call.state_hash.is_some());
    let mut latencies = Vec::from_iter(sent().map(|call| call.latency_ms));
    latencies.sort_unstable();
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
    let orders = Vec::from_iter(reranks.map(|scores| {
        super::reordered(&Vec::from_iter(scores.items.iter().map(|(_, score)| *score)))
    }));
    let overlap = |top: usize| {
        let shares = orders.iter().map(|order| {
            order.iter().take(top).filter(|&&index| index < top).count() as f64
                / order.len().min(top) as f64
        });
        shares.sum::<f64>() / orders.len() as f64
    };
    (!orders.is_empty()).then(|| Agreement { top1_agreement: overlap(1), top5_overlap: overlap(5) })
}
