//! The work that the calling agent is asked to do for a rewrite.
//!
//! A [`Trial`] sets one candidate against the incumbent. For each task of an [`Arm`] it makes an
//! [`Envelope`]: a prompt with the skill's text, the task, and the path for the transcript.
//! [`plan`] gives those of the two dev arms. The held-out ones come from `score`, after a dev win.

use std::path::PathBuf;

use serde::Serialize;
use serde_json::Value;

use super::Name;
use super::benchmark::{self, Benchmark, Summary};
use super::texts::Incumbent;
use super::transcripts::Arm;
use crate::brain::Brain;
use crate::error::Result;
use crate::text::{self, markdown, sha256};

/// What each key of a transcript should hold.
const HINTS: [&str; 6] = [
    "task_id: copy it from this envelope",
    "candidate_sha256: copy it from this envelope",
    "steps: the name of each step that you took, in order",
    "tools_used: the name of each tool that you called",
    "artifacts: the relative path of each file that you made",
    "output: an object with what the skill asks you to produce",
];

/// What `rewrite-plan` and `rewrite-score` both take.
#[derive(Debug)]
pub struct Request {
    pub skill: Name,
    pub candidate_file: PathBuf,
    pub skills_root: Option<PathBuf>,
    /// The folder of the transcripts, if it is not the benchmark's `rounds/`.
    pub rounds_dir: Option<PathBuf>,
}

/// One task for the agent to do. It never holds the task's checks.
#[derive(Debug, Serialize)]
pub struct Envelope {
    status: &'static str,
    step: &'static str,
    pub round: Arm,
    pub task_id: String,
    pub candidate_sha256: String,
    /// Where the transcript goes. It is relative to the vault, if it is inside.
    pub target_path: String,
    pub prompt: String,
    schema_hints: [&'static str; 6],
}

/// The work to do before a candidate can be scored.
#[derive(Debug, Serialize)]
pub struct Planned {
    pub skill: Name,
    pub receipt: Summary,
    pub incumbent_version: Option<Value>,
    /// How many held-out checks this frozen set has had.
    pub looks: usize,
    pub rounds: Rounds,
}

/// The envelopes of the two dev arms.
#[derive(Debug, Serialize)]
pub struct Rounds {
    pub baseline: Vec<Envelope>,
    pub candidate: Vec<Envelope>,
}

/// Lists the dev tasks for the incumbent and for the candidate. Nothing is written.
pub fn plan(brain: &Brain<'_>, request: &Request) -> Result<Planned> {
    let trial = Trial::open(brain, request)?;
    let receipt = trial.benchmark.receipt.summary();
    Ok(Planned {
        skill: request.skill.clone(),
        incumbent_version: trial.incumbent.key("version"),
        looks: trial.benchmark.history.looks_at(&receipt.spec_hash),
        receipt,
        rounds: Rounds {
            baseline: trial.envelopes(Arm::Baseline),
            candidate: trial.envelopes(Arm::Candidate),
        },
    })
}

/// One candidate against one incumbent, on a verified benchmark.
pub(super) struct Trial<'a> {
    pub brain: &'a Brain<'a>,
    pub benchmark: Benchmark,
    pub incumbent: Incumbent,
    pub candidate: String,
    /// The folder that has a folder of transcripts for each arm.
    pub rounds: PathBuf,
}

impl<'a> Trial<'a> {
    /// Fails unless the benchmark matches its receipt, and the candidate is fit to be installed.
    pub fn open(brain: &'a Brain<'a>, request: &Request) -> Result<Self> {
        let benchmark = Benchmark::verified(brain, &request.skill)?;
        let incumbent = Incumbent::read(brain, &request.skill, request.skills_root.as_deref())?;
        let candidate = incumbent.read_candidate(brain, &request.candidate_file)?;
        let rounds = request.rounds_dir.as_ref().map_or_else(
            || benchmark::path(brain, &request.skill, "rounds"),
            |folder| brain.context.resolve(folder),
        );
        Ok(Self { brain, benchmark, incumbent, candidate, rounds })
    }

    /// The text that an arm tests.
    pub fn text_of(&self, arm: Arm) -> &str {
        if arm == Arm::Baseline { self.incumbent.body() } else { &self.candidate }
    }

    /// One envelope for each task of `arm`, bound to the hash of the arm's text.
    pub fn envelopes(&self, arm: Arm) -> Vec<Envelope> {
        let hash = sha256(self.text_of(arm));
        let skill = markdown::fenced(&text::redact(self.text_of(arm)));
        let envelopes = self.benchmark.tasks_of(arm).into_iter().map(|task| {
            let target = self.rounds.join(arm.to_string()).join(format!("{}.json", task.id));
            let prompt = format!(
                "Do the task by this skill, and by no other version of it.\n\nSkill:\n{skill}\n\nTask:\n{}\n\n\
                 Then write what you did to {}, as one JSON object with task_id \"{}\", candidate_sha256 \"{hash}\", \
                 steps, tools_used, artifacts and output. Do not say whether you succeeded.",
                markdown::fenced(&text::redact(&task.input)), target.display(), task.id
            );
            Envelope {
                status: "needs-llm-step",
                step: "skill-rewrite-task",
                round: arm,
                task_id: task.id.clone(),
                candidate_sha256: hash.clone(),
                target_path: self.brain.vault.relative(&target),
                prompt,
                schema_hints: HINTS,
            }
        });
        envelopes.collect()
    }
}
