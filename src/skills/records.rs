//! What the continuity log holds about the rewrites of a skill.
//!
//! There are three kinds of record: a [`Freeze`], a [`Reveal`] of the held-out tasks, and a
//! [`Grade`]. [`History`] reads them back and counts the *looks*: the times that the held-out tasks
//! were shown or graded. Each look makes those tasks a weaker test, so the policy limits them.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Name;
use super::policy::ArmFacts;
use crate::brain::log::Kind;
use crate::brain::stream::{Payload, Record, Stream};
use crate::brain::{Audience, Brain, Owned, layout};
use crate::change::{Plan, random_hex};
use crate::error::Result;

const METRIC: Stream<'_> = Stream { folder: layout::METRICS, base: "skill_rewrite_eval" };

/// The record that a freeze wrote the receipt with this hash.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Freeze {
    pub skill: String,
    pub spec_hash: String,
    pub seed: u64,
}

impl Payload for Freeze {
    const KIND: &'static str = "skill_rewrite_freeze";
}

impl Freeze {
    /// Adds the record and its event to `plan`.
    pub fn plan(self, brain: &Brain<'_>, plan: &mut Plan) -> Result<()> {
        let event = brain.event(Kind::SkillFrozen, &Audience::Everyone, |event| {
            event.with("skill", self.skill.as_str()).with("spec_hash", self.spec_hash.as_str())
        });
        brain.plan_continuity(
            plan,
            &[Record::new(brain.now, self, Vec::new(), brain.device.id())],
        )?;
        brain.plan_events(plan, &[event])
    }
}

impl Owned for Freeze {
    fn audience(&self) -> Audience {
        Audience::Everyone
    }
}

/// The record that the held-out tasks were shown for one candidate. A later candidate could have
/// been fitted to them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reveal {
    pub skill: String,
    pub spec_hash: String,
    pub candidate_sha256: String,
}

impl Payload for Reveal {
    const KIND: &'static str = "skill_rewrite_reveal";
}

impl Owned for Reveal {
    fn audience(&self) -> Audience {
        Audience::Everyone
    }
}

/// What came of scoring a candidate.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    #[default]
    NotEnoughEvidence,
    Hold,
    /// A dev win, which waits for its held-out transcripts. It is no verdict yet.
    HeldoutPending,
    Promote,
}

/// The record of one verdict. Of the held-out arm it has only the totals.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Grade {
    pub skill: String,
    pub spec_hash: String,
    pub tasks_hash: String,
    pub metric: String,
    pub verdict: Verdict,
    pub baseline_rate: f64,
    pub candidate_rate: f64,
    pub dev_tasks: usize,
    pub baseline: ArmFacts,
    pub candidate: ArmFacts,
    /// Present if the held-out check ran.
    pub heldout: Option<ArmFacts>,
    pub candidate_sha256: String,
    /// The hash of the whole file that the candidate was scored against.
    pub incumbent_sha256: String,
    /// The held-out results in a record of the TypeScript o2b, which show that it took a look.
    #[serde(skip_serializing)]
    pub held_out: Option<Vec<serde_json::Value>>,
}

impl Payload for Grade {
    const KIND: &'static str = "skill_rewrite_eval_grade";
}

impl Owned for Grade {
    fn audience(&self) -> Audience {
        Audience::Everyone
    }
}

impl Grade {
    /// The reveal of the held-out tasks for this candidate.
    pub fn reveal(&self) -> Reveal {
        Reveal {
            skill: self.skill.clone(),
            spec_hash: self.spec_hash.clone(),
            candidate_sha256: self.candidate_sha256.clone(),
        }
    }

    fn is_look(&self) -> bool {
        self.heldout.is_some() || self.held_out.as_ref().is_some_and(|rows| !rows.is_empty())
    }

    /// The counts behind the verdict, as a sentence.
    pub fn evidence(&self) -> String {
        let Self { dev_tasks, baseline, candidate, .. } = self;
        let heldout = self
            .heldout
            .map(|arm| format!(" Of {} held-out tasks it passed {}.", arm.covered, arm.passed));
        let passed = |arm: &ArmFacts| {
            let gaps = [
                (dev_tasks.saturating_sub(arm.covered), "have no transcript"),
                (arm.empty, "report nothing at all"),
            ];
            let gaps = gaps
                .into_iter()
                .filter(|(number, _)| *number > 0)
                .map(|(number, gap)| format!(" ({number} {gap})"));
            format!("{}{}", arm.passed, gaps.collect::<String>())
        };
        format!(
            "Of {dev_tasks} dev tasks the incumbent passed {} and the candidate {}.{}",
            passed(baseline),
            passed(candidate),
            heldout.unwrap_or_default()
        )
    }

    /// Adds the record, its metric and its event to `plan`, and returns the record's id.
    pub fn plan(&self, brain: &Brain<'_>, plan: &mut Plan) -> Result<String> {
        let record = Record::new(brain.now, self.clone(), Vec::new(), &random_hex::<8>()?);
        brain.plan_continuity(plan, std::slice::from_ref(&record))?;
        let metric = json!({ "schema": "o2b.metrics.v1", "surface": METRIC.base, "run_at": brain.now, "payload": self });
        METRIC.append(plan, brain, [metric])?;
        let event = brain.event(Kind::SkillScored, &Audience::Everyone, |event| {
            event
                .with("skill", self.skill.as_str())
                .with("verdict", self.verdict.to_string())
                .with("evidence", self.evidence())
        });
        brain.plan_events(plan, &[event])?;
        Ok(record.id)
    }
}

/// The records of one skill, from every device. The grades are oldest first.
#[derive(Debug)]
pub struct History {
    pub freezes: Vec<Freeze>,
    pub grades: Vec<Record<Grade>>,
    /// The reveals that no held-out check has followed.
    pub open_reveals: Vec<Reveal>,
}

impl History {
    pub fn read(brain: &Brain<'_>, skill: &Name) -> Result<Self> {
        let freezes = brain.continuity::<Freeze>()?.into_iter().map(|(_, record)| record.payload);
        let mut grades: Vec<_> =
            brain.continuity::<Grade>()?.into_iter().map(|(_, record)| record).collect();
        grades.retain(|record| record.payload.skill == skill.0);
        grades.sort_by_key(|record| record.created_at);
        let is_open = |reveal: &Reveal| {
            reveal.skill == skill.0
                && grades
                    .iter()
                    .all(|record| !record.payload.is_look() || record.payload.reveal() != *reveal)
        };
        let open_reveals = brain
            .continuity::<Reveal>()?
            .into_iter()
            .map(|(_, record)| record.payload)
            .filter(is_open)
            .collect();
        Ok(Self {
            freezes: freezes.filter(|freeze| freeze.skill == skill.0).collect(),
            grades,
            open_reveals,
        })
    }

    /// For each look, the hash of the receipt that it was taken under.
    fn looks(&self) -> impl Iterator<Item = &String> {
        let graded =
            self.grades.iter().map(|record| &record.payload).filter(|grade| grade.is_look());
        graded
            .map(|grade| &grade.spec_hash)
            .chain(self.open_reveals.iter().map(|reveal| &reveal.spec_hash))
    }

    /// How many looks were taken under any freeze, however the tasks were edited in between.
    pub fn looks_ever(&self) -> usize {
        self.looks().count()
    }

    /// How many looks were taken under one receipt.
    pub fn looks_at(&self, spec_hash: &str) -> usize {
        self.looks().filter(|looked_at| *looked_at == spec_hash).count()
    }

    /// Whether a freeze wrote this receipt. One that was written by hand, as for the TypeScript
    /// o2b, counts only while it is the skill's first. Otherwise a new seed would buy a new look.
    pub fn vouches_for(&self, spec_hash: &str) -> bool {
        self.freezes.iter().any(|freeze| freeze.spec_hash == spec_hash)
            || (self.freezes.is_empty() && self.looks_at(spec_hash) == self.looks_ever())
    }
}
