//! A decision model's second opinion on findings about two rules. It can lower one's urgency, and
//! can neither raise nor hide one.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use super::policy::Params;
use super::queue::{Handle, Queue};
use crate::brain::Brain;
use crate::brain::trigger::{ScanFinding, Urgency};
use crate::error::Result;
use crate::models::policy::{Mode, Use};
use crate::models::question::{Answer, Question};
use crate::models::{Consulted, Inquiry, Model};

pub const USES: [Use; 2] = [Use::Dedup, Use::Tension];

/// The first option of each is that the finding is right. The last is furthest from it.
const DEDUP: &[(&str, &str)] = &[
    ("same", "Either rule could stand for both"),
    ("related", "They overlap, and each adds something"),
    ("different", "They ask for different things"),
];
const TENSION: &[(&str, &str)] = &[
    ("contradicts", "Following one breaks the other"),
    ("compatible", "Both can be followed"),
    ("unrelated", "They are about different things"),
];

/// The use that is asked about findings of this kind.
fn use_for(kind: &str, params: &Params) -> Option<Use> {
    let kinds = [(Use::Dedup, &params.dedup_kinds), (Use::Tension, &params.tension_kinds)];
    kinds
        .into_iter()
        .find(|(_, kinds)| kinds.iter().any(|named| named == kind))
        .map(|(purpose, _)| purpose)
}

/// Keeps what became of a finding, for fitting.
pub fn note_outcome(queue: &Queue<'_>, handle: Handle, mattered: bool) {
    let record = queue.record(handle);
    if let Some(model) = use_for(&record.kind, &queue.params)
        .and_then(|purpose| Model::for_any(queue.brain, &[purpose]))
    {
        model.note_outcome(&record.cooldown_key, mattered);
    }
}

#[derive(Debug, Default)]
pub struct Opinions {
    /// By a finding's key: what an enforced model said, and whether that lowers its urgency.
    verdicts: HashMap<String, (&'static str, bool)>,
    pub consulted: Vec<Consulted>,
}

struct Pairs<'a> {
    purpose: Use,
    findings: Vec<&'a ScanFinding>,
}

fn ground<'f>(finding: &'f ScanFinding, name: &str) -> Option<&'f str> {
    finding.grounds.iter().find(|(known, _)| *known == name).map(|(_, words)| words.as_str())
}

impl Inquiry for Pairs<'_> {
    fn subjects(&self) -> Vec<&str> {
        self.findings.iter().map(|finding| finding.key.as_str()).collect()
    }

    fn pose(&self, count: usize) -> (Value, Vec<Question>) {
        let sides = self.findings[..count].iter().enumerate().flat_map(|(k, finding)| {
            [
                (format!("A{k}"), json!(ground(finding, "first"))),
                (format!("B{k}"), json!(ground(finding, "second"))),
            ]
        });
        let options = if self.purpose == Use::Dedup { DEDUP } else { TENSION };
        let questions = (0..count).map(|k| {
            Question::choice(
                format!("pair_{k}"),
                format!("How do the rules `pairs.A{k}` and `pairs.B{k}` relate?"),
                options,
            )
        });
        (json!({ "pairs": Map::from_iter(sides) }), questions.collect())
    }

    /// How likely it is that the finding is not worth the operator's time.
    fn score(&self, purpose: Use, index: usize, answers: &Consulted) -> Option<f64> {
        let Answer::Choice { probabilities, .. } = answers.answer(&format!("pair_{index}"))? else {
            return None;
        };
        let idle = if purpose == Use::Dedup { &DEDUP[2..] } else { &TENSION[1..] };
        Some(
            idle.iter()
                .filter_map(|(option, _)| probabilities.get(option))
                .fold(0.0, |sum, share| f64::min(sum + share, 1.0)),
        )
    }
}

impl Opinions {
    /// Before the scan takes the vault's lock, which is never held across a request.
    pub fn gather(brain: &Brain<'_>) -> Result<Self> {
        let mut opinions = Self::default();
        let Some(model) = Model::for_any(brain, &USES) else { return Ok(opinions) };
        let queue = Queue::open(brain)?;
        let mut findings = queue.unanswered()?;
        findings.retain(|finding| {
            !finding.audience.is_private() && ground(finding, "second").is_some()
        });
        for purpose in USES.into_iter().filter(|&purpose| model.mode(purpose) != Mode::Off) {
            let pairs = Pairs {
                purpose,
                findings: findings
                    .iter()
                    .filter(|finding| use_for(&finding.kind, &queue.params) == Some(purpose))
                    .collect(),
            };
            if pairs.findings.is_empty() {
                continue;
            }
            let consulted = model.ask(&[purpose], &pairs, None);
            for (index, finding) in
                pairs.findings.iter().enumerate().filter(|_| model.mode(purpose) == Mode::Enforce)
            {
                if let Some(Answer::Choice { choice, .. }) =
                    consulted.answer(&format!("pair_{index}"))
                {
                    opinions.verdicts.insert(
                        finding.key.clone(),
                        (*choice, model.acts(purpose, pairs.score(purpose, index, &consulted))),
                    );
                }
            }
            opinions.consulted.push(consulted);
        }
        Ok(opinions)
    }

    pub fn apply(&self, findings: &mut [ScanFinding]) {
        for finding in &mut *findings {
            if let Some((verdict, is_idle)) = self.verdicts.get(&finding.key) {
                finding.reason.push_str(&format!(" The decision model's verdict: {verdict}."));
                finding.urgency = if *is_idle { Urgency::Low } else { finding.urgency };
            }
        }
        findings.sort_by_key(|finding| finding.urgency);
    }
}
