//! How one rule, or all the rules of a topic, came and went.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::brain::Brain;
use crate::error::{Error, Result};
use crate::time::Timestamp;
use crate::vault::log::{Evidence, Verdict};
use crate::vault::preference::Preference;
use crate::vault::{Topic, link};
use crate::views::changes::{self, Change};

/// The timeline has the earlier ones.
const MAX_EVIDENCE: usize = 100;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Request {
    pref_id: Option<String>,
    topic: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Evolution {
    transitions: Vec<Change>,
    /// The latest reports, oldest first.
    evidence: Vec<Report>,
    evidence_total: usize,
    retirements: Vec<Retirement>,
}

#[derive(Debug, Serialize)]
struct Report {
    preference: String,
    #[serde(flatten)]
    evidence: Evidence,
    /// Of its rule, up to and with this report.
    running_applied: usize,
    running_violated: usize,
}

#[derive(Debug, Serialize)]
struct Retirement {
    preference: String,
    retired_at: Timestamp,
    reason: Option<String>,
    superseded_by: Vec<String>,
}

pub fn evolution(brain: &Brain<'_>, request: &Request) -> Result<Evolution> {
    let (book, ledger) = (brain.vault.rulebook()?, brain.vault.ledger()?);
    let rules = match (&request.pref_id, request.topic.as_deref().map(Topic::of)) {
        (Some(name), None) => vec![brain.find(&book, name)?],
        (None, Some(topic)) => book
            .all()
            .filter(|rule| rule.topic == topic && brain.sees(rule.project.as_deref()))
            .collect(),
        _ => return Err(Error::invalid("give exactly one of pref_id and topic")),
    };
    let mut evidence = Vec::new();
    for rule in &rules {
        let (mut running_applied, mut running_violated) = (0, 0);
        for report in
            ledger.of(rule).into_iter().filter(|report| brain.sees(report.project.as_deref()))
        {
            running_applied += usize::from(report.verdict == Verdict::Applied);
            running_violated += usize::from(report.verdict == Verdict::Violated);
            let preference = rule.id.clone();
            evidence.push(Report {
                preference,
                evidence: report.redacted(),
                running_applied,
                running_violated,
            });
        }
    }
    evidence.sort_by_key(|report| report.evidence.at);
    Ok(Evolution {
        transitions: changes::of(brain, &ledger, rules.iter().copied())?,
        evidence_total: evidence.len(),
        evidence: evidence.split_off(evidence.len().saturating_sub(MAX_EVIDENCE)),
        retirements: rules.into_iter().filter_map(retirement).collect(),
    })
}

fn retirement(rule: &Preference) -> Option<Retirement> {
    Some(Retirement {
        preference: rule.id.clone(),
        retired_at: rule.retired_at?,
        reason: rule.retired_reason.clone(),
        superseded_by: rule
            .superseded_by
            .iter()
            .map(|next| link::target(next).to_owned())
            .collect(),
    })
}
