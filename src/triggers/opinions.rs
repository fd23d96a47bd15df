//! A decision model's second opinion on findings about two rules.
//!
//! [`Opinions::gather`] asks the model how the rules of each pair relate, and [`Opinions::apply`]
//! adds its verdicts to a scan's findings. A verdict can lower a finding's urgency. It can neither
//! raise it nor hide the finding.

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

const USES: [Use; 2] = [Use::Dedup, Use::Tension];

/// The answers that a model chooses from. Here and in [`TENSION`], the first says that the finding
/// is right, and the last is furthest from that.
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

/// What a model said about the findings of one scan. The default has no opinion.
#[derive(Debug, Default)]
pub struct Opinions {
    /// By a finding's key: what an enforced model said, and whether that lowers its urgency.
    verdicts: HashMap<String, (&'static str, bool)>,
    pub consulted: Vec<Consulted>,
}

impl Opinions {
    /// Asks about the unanswered findings that are not private. Call it before taking the vault's
    /// lock, which must never be held across a request to a model.
    pub fn gather(brain: &Brain<'_>) -> Result<Self> {
        let mut opinions = Self::default();
        let Some(model) = Model::for_any(brain, &USES) else { return Ok(opinions) };
        let queue = Queue::open(brain)?;
        let mut findings = queue.unanswered()?;
        findings.retain(|finding| {
            !finding.audience.is_private() && ground(finding, "second").is_some()
        });
        for purpose in USES.into_iter().filter(|&purpose| model.mode(purpose) != Mode::Off) {
            let is_asked =
                |finding: &&ScanFinding| use_for(&finding.kind, &queue.params) == Some(purpose);
            let pairs = Pairs { purpose, findings: findings.iter().filter(is_asked).collect() };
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

    /// Adds each verdict to its finding's reason, lowers the urgency of those that the model thinks
    /// idle, and sorts the findings again.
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

/// Records whether a trigger's finding mattered, which helps to fit the model's thresholds.
pub fn note_outcome(queue: &Queue<'_>, handle: Handle, mattered: bool) {
    let record = queue.record(handle);
    if let Some(model) = use_for(&record.kind, &queue.params)
        .and_then(|purpose| Model::for_any(queue.brain, &[purpose]))
    {
        model.note_outcome(&record.cooldown_key, mattered);
    }
}

/// The questions for one use: how do the two rules of each finding relate?
struct Pairs<'a> {
    purpose: Use,
    findings: Vec<&'a ScanFinding>,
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
        (json!({ "pairs": sides.collect::<Map<_, _>>() }), questions.collect())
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

/// The use of a model that covers findings of this kind, if any does.
fn use_for(kind: &str, params: &Params) -> Option<Use> {
    let kinds = [(Use::Dedup, &params.dedup_kinds), (Use::Tension, &params.tension_kinds)];
    kinds
        .into_iter()
        .find(|(_, kinds)| kinds.iter().any(|named| named == kind))
        .map(|(purpose, _)| purpose)
}

/// The words of one of a finding's grounds, such as its `first` rule.
fn ground<'f>(finding: &'f ScanFinding, name: &str) -> Option<&'f str> {
    finding.grounds.iter().find(|(known, _)| *known == name).map(|(_, words)| words.as_str())
}
