//! One skill's lane as an agent may see it: ids and rates, and no text or held-out id.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Name;
use super::benchmark::{self, Receipt, Summary};
use super::proposal::{self, Status};
use super::records::{History, Verdict};
use crate::brain::Brain;
use crate::context::Context;
use crate::error::{Code, Error, Result};
use crate::time::Timestamp;

const MAX_GRADES: usize = 10;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Request {
    pub skill_name: String,
}

#[derive(Debug, Serialize)]
pub struct Lane {
    pub skill: Name,
    pub receipt: Option<Checked>,
    /// The latest, oldest first.
    pub grades: Vec<Rates>,
    pub heldout_looks: usize,
    pub pending_rewrite_slug: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Checked {
    #[serde(flatten)]
    pub summary: Summary,
    pub take_verifies: bool,
    pub take_reason: Option<&'static str>,
}

#[derive(Debug, Serialize)]
pub struct Rates {
    pub created_at: Timestamp,
    pub verdict: Verdict,
    pub baseline_rate: f64,
    pub candidate_rate: f64,
    pub spec_hash: String,
}

pub fn status(context: &Context, request: &Request) -> Result<Lane> {
    let (brain, skill) = (Brain::read(context)?, Name::parse(&request.skill_name)?);
    let history = History::read(&brain, &skill)?;
    // A parser's message may quote either file.
    let receipt = Receipt::read(&brain, &skill)
        .map_err(|_| Error::new(Code::Unreadable, "the receipt does not read"))?;
    let receipt = receipt.map(|receipt| {
        let take_reason = benchmark::read_tasks(&brain, &skill)
            .map_or(Some("the task set does not read"), |set| receipt.fault(&set, &history));
        Checked { summary: receipt.summary(), take_verifies: take_reason.is_none(), take_reason }
    });
    let latest = history.grades.iter().skip(history.grades.len().saturating_sub(MAX_GRADES));
    let grades = latest.map(|record| {
        let grade = &record.payload;
        Rates {
            created_at: record.created_at,
            verdict: grade.verdict,
            baseline_rate: grade.baseline_rate,
            candidate_rate: grade.candidate_rate,
            spec_hash: grade.spec_hash.clone(),
        }
    });
    let pending = proposal::all(&brain)?.0.into_iter().filter(|proposal| {
        proposal.status == Status::Pending && proposal.skill_name.as_ref() == Some(&skill.0)
    });
    let pending_rewrite_slug =
        pending.max_by_key(|proposal| proposal.created_at).map(|proposal| proposal.slug);
    Ok(Lane {
        skill,
        receipt,
        grades: grades.collect(),
        heldout_looks: history.looks_ever(),
        pending_rewrite_slug,
    })
}
