//! What an agent hands in for each task, and the grading of one arm.
//!
//! A [`Transcript`] is a JSON file that says what the agent did, and may not say whether that
//! succeeded. [`grade`] reads those of one [`Arm`], and runs each task's checks on them.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::benchmark::Benchmark;
use super::policy::ArmFacts;
use crate::env::{Context, files};
use crate::error::Result;
use crate::text::{Flaw, Format, document};

/// Keys by which an agent would grade itself.
const SELF_REPORTS: [&str; 4] = ["success", "passed", "succeeded", "ok"];

/// One text on one group of tasks: the incumbent on dev, the candidate on dev, or the candidate on
/// the held-out tasks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Arm {
    Baseline,
    Candidate,
    Heldout,
}

/// The agent's own report of how it did one task.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Transcript {
    task_id: String,
    candidate_sha256: Option<String>,
    #[serde(default)]
    pub steps: Vec<String>,
    #[serde(default)]
    pub tools_used: Vec<String>,
    #[serde(default)]
    pub artifacts: Vec<String>,
    #[serde(default)]
    pub output: Map<String, Value>,
}

/// The results of one arm.
#[derive(Debug, Default)]
pub struct Graded {
    /// For each task that has a transcript, the checks that it fails.
    pub failed: BTreeMap<String, Vec<&'static str>>,
    empty: usize,
}

impl Graded {
    /// The totals that the policy decides on.
    pub fn facts(&self) -> ArmFacts {
        let passed = self.failed.values().filter(|failed| failed.is_empty()).count();
        ArmFacts { covered: self.failed.len(), passed, empty: self.empty }
    }
}

/// Grades the transcripts in the arm's folder under `rounds`. Each must name `hash`, the hash of
/// the text under test, so that one from an earlier candidate cannot count.
pub fn grade(
    context: &Context,
    benchmark: &Benchmark,
    rounds: &Path,
    arm: Arm,
    hash: &str,
) -> Result<Graded> {
    let folder = rounds.join(arm.to_string());
    let tasks = benchmark.tasks_of(arm);
    let mut graded = Graded::default();
    let names = files::list(&folder)?.files.into_iter().filter(|name| {
        Format::from_path(Path::new(name)) == Some(Format::Json) && !files::is_conflict_copy(name)
    });
    for name in names {
        super::read(context, &folder.join(name), |text| {
            let transcript = parse(text, arm, hash)?;
            let id = &transcript.task_id;
            // Saying whether another arm has the id would give the held-out ids away.
            let task = tasks.iter().find(|task| task.id == *id).ok_or_else(|| {
                flaw_at_key(
                    text,
                    "task_id",
                    format!("unknown-task: `{id}` is not a task of the {arm} arm"),
                )
            })?;
            let Transcript { steps, tools_used, artifacts, output, .. } = &transcript;
            graded.empty +=
                usize::from(steps.len() + tools_used.len() + artifacts.len() + output.len() == 0);
            match graded.failed.insert(id.clone(), task.failed_checks(&transcript)) {
                Some(_) => Err(flaw_at_key(
                    text,
                    "task_id",
                    format!("duplicate-task: another transcript of the {arm} arm is for `{id}`"),
                )),
                None => Ok(()),
            }
        })?;
    }
    Ok(graded)
}

fn parse(text: &str, arm: Arm, hash: &str) -> Result<Transcript, Flaw> {
    if text.trim_start().starts_with("```") {
        return Err(Flaw::whole("a transcript is the JSON alone, without a code fence"));
    }
    let keys = document::read(Format::Json, text)?;
    if let Some(key) = SELF_REPORTS.into_iter().find(|key| keys.get(key).is_some()) {
        return Err(flaw_at_key(
            text,
            key,
            format!(
                "self-reported-success: `{key}` is refused; report what was done, and o2b grades it"
            ),
        ));
    }
    let transcript: Transcript = document::typed(Format::Json, text)?;
    let message = match &transcript.candidate_sha256 {
        Some(bound) if bound.trim().eq_ignore_ascii_case(hash) => return Ok(transcript),
        Some(_) => format!(
            "stale-binding: candidate_sha256 is not that of the text which the {arm} arm tests now; run the task again"
        ),
        None => "missing-binding: there is no candidate_sha256; copy it from the task's envelope"
            .to_owned(),
    };
    Err(flaw_at_key(text, "candidate_sha256", message))
}

fn flaw_at_key(text: &str, key: &str, message: String) -> Flaw {
    document::flaw_at(Format::Json, text, &[key.to_owned()], message)
}
