//! What the continuity log holds of each call, and of what was done afterwards. Never any text.
//!
//! A search or a hook must not wait for the vault's lock, so these rows have a file of their own.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::policy::{Mode, Spending, Use};
use crate::brain::Brain;
use crate::change::{self, random_hex};
use crate::error::{Error, Result};
use crate::text::sha256;
use crate::vault::continuity::{Payload, Record};
use crate::vault::{layout, stream};

pub const OK: &str = "ok";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CostSource {
    Reported,
    Estimated,
    #[default]
    Unknown,
}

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
    pub state_hash: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub scores: Vec<Scores>,
}

impl Payload for Call {
    const KIND: &'static str = "decision_model_call";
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

/// What an operator or an agent did with a note or a finding.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Outcome {
    pub subject: String,
    /// It was opened or acted on, and not dismissed.
    pub mattered: bool,
}

impl Payload for Outcome {
    const KIND: &'static str = "decision_model_outcome";
}

/// What stands in a record for a note's path or a finding's key.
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

pub(super) fn append(brain: &Brain<'_>, payload: impl Payload) -> Result<()> {
    let (path, record) =
        (path(brain), Record::new(brain.now, payload, Vec::new(), &random_hex::<8>()?));
    change::append_row(&path, &json!(record)).map_err(Error::io("write", &path))
}

/// Of every device, in this UTC day.
pub(super) fn spent_today(brain: &Brain<'_>) -> Result<Spending> {
    let month = stream::read::<Record<Call>>(
        &brain.vault.path(layout::CONTINUITY),
        &brain.now.format("%Y-%m"),
        Call::KIND,
    )?;
    let today = month.iter().filter(|(_, record)| record.created_at.date() == brain.now.date());
    Ok(today.fold(Spending::default(), |spent, (_, Record { payload, .. })| Spending {
        usd: spent.usd + payload.cost_usd.unwrap_or(0.0).max(0.0),
        unpriced_calls: spent.unpriced_calls
            + usize::from(payload.state_hash.is_some() && payload.cost_usd.is_none()),
    }))
}
