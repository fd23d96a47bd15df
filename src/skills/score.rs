//! Scoring a candidate: from transcripts to a verdict.
//!
//! [`score`] grades the two dev arms of a [`Trial`] and asks the policy. After a dev win it hands
//! out the held-out tasks, and grades them when it is called again. It records the verdict, and
//! stages a winner as a proposal.
//!
//! Last, the operator's judge command may give a [`Judgment`], which is reported and decides
//! nothing.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Name;
use super::benchmark::Receipt;
use super::envelopes::{Envelope, Request, Trial};
use super::policy::{self, Dev, DevVerdict, FinalVerdict, Frozen, HeldOut, Params};
use super::proposal::{self, Status};
use super::records::{Grade, History, Verdict};
use super::transcripts::{self, Arm, Graded};
use crate::brain::stream::Record;
use crate::brain::{Brain, layout};
use crate::change::Plan;
use crate::env::{Context, files, platform};
use crate::error::{Code, Error, Result};
use crate::policy::{Asked, Policy};
use crate::text::sha256;

/// How much of the judge's output is read.
const MAX_REPLY_BYTES: u64 = 64 * 1024;

/// The verdict on a candidate, with the results behind it.
#[derive(Debug, Serialize)]
pub struct Scored {
    #[serde(flatten)]
    pub grade: Grade,
    /// The policy rule's reason.
    pub why: String,
    pub evidence: String,
    pub dev: Vec<DevRow>,
    /// The held-out tasks, if the candidate has won on dev and has yet to do them.
    pub heldout_envelopes: Vec<Envelope>,
    pub staged: Option<Staged>,
    pub grade_record_id: Option<String>,
    pub judge: Judgment,
    pub warnings: Vec<String>,
}

/// The checks that one dev task failed in each arm. An arm without a transcript has `None`.
#[derive(Debug, Serialize)]
pub struct DevRow {
    pub task_id: String,
    pub baseline: Option<Vec<&'static str>>,
    pub candidate: Option<Vec<&'static str>>,
}

/// The proposal that a winner has become.
#[derive(Debug, Serialize)]
pub struct Staged {
    pub id: String,
    pub slug: String,
}

/// What came of the judge command. It is skipped if none is set, or there is no verdict yet.
#[derive(Debug, Serialize)]
#[serde(tag = "status", rename_all = "lowercase")]
pub enum Judgment {
    Skipped,
    Error { detail: String },
    Ran(Opinion),
}

/// What the judge command prints.
#[derive(Debug, Serialize, Deserialize)]
pub struct Opinion {
    pub verdicts: BTreeMap<String, bool>,
}

/// Grades the transcripts that have been handed in, and records the verdict. A dev win without
/// held-out transcripts records only that those tasks were shown.
pub fn score(brain: &mut Brain<'_>, request: &Request) -> Result<Scored> {
    let policy = policy::load(brain.context)?;
    let params: Params = policy.params();
    // Under the lock, so that two runs cannot both take the one look.
    let brain = brain.lock()?;
    let trial = Trial::open(brain, request)?;
    trial.refuse_repeat()?;
    if request.rounds_dir.is_some() && !trial.rounds.is_dir() {
        return Err(Error::new(
            Code::NotFound,
            format!("there is no folder {}", brain.context.display(&trial.rounds)),
        ));
    }
    let mut scored = trial.grade_dev(&policy, &params)?;
    if scored.grade.verdict == Verdict::HeldoutPending {
        trial.grade_held_out(&policy, &mut scored)?;
    }
    scored.evidence = scored.grade.evidence();
    if scored.grade.verdict == Verdict::HeldoutPending {
        let reveal = scored.grade.reveal();
        if !trial.benchmark.history.open_reveals.contains(&reveal) {
            let mut plan = Plan::default();
            brain.plan_continuity(&mut plan, &[Record::new(brain.now, reveal, Vec::new(), "")])?;
            brain.writer().commit(plan)?;
        }
        return Ok(scored);
    }

    let mut plan = Plan::default();
    if scored.grade.verdict == Verdict::Promote {
        let slug =
            proposal::stage(brain, &mut plan, &scored.grade, &trial.incumbent, &trial.candidate)?;
        scored.staged = Some(Staged { id: format!("prop-{slug}"), slug });
    }
    scored.grade_record_id = Some(scored.grade.plan(brain, &mut plan)?);
    brain.writer().commit(plan)?;
    brain.unlock();
    // The judge runs once the verdict is on disk, so that it cannot change the verdict.
    scored.judge = ask_judge(brain.context, &scored.grade, params.judge_seconds);
    Ok(scored)
}

impl Trial<'_> {
    fn grade(&self, arm: Arm) -> Result<Graded> {
        transcripts::grade(
            self.brain.context,
            &self.benchmark,
            &self.rounds,
            arm,
            &sha256(self.text_of(arm)),
        )
    }

    /// Fails if the operator has rejected this very candidate, or if it is staged already.
    fn refuse_repeat(&self) -> Result<()> {
        let hash = Some(sha256(&self.candidate));
        let spec_hash = Some(self.benchmark.receipt.hash());
        let mut earlier = proposal::all(self.brain)?.0;
        earlier.retain(|proposal| {
            proposal.candidate_sha256 == hash
                && proposal.skill_name.as_ref() == Some(&self.benchmark.skill.0)
        });
        earlier.iter().try_for_each(|proposal| match (proposal.status, &proposal.slug) {
            (Status::Rejected, slug) if !proposal.was_reviewed_by_agent() => Err(Error::new(
                Code::Refused,
                format!("this very candidate was rejected, as {slug}"),
            )
            .help("write another")),
            (Status::Pending, slug) if proposal.spec_hash == spec_hash => Err(Error::new(
                Code::Exists,
                format!("this candidate has won, and is staged as {slug}"),
            )
            .help(format!("the user's step: o2b brain skill-proposals accept {slug}"))),
            _ => Ok(()),
        })
    }

    /// Grades the two dev arms, and asks the policy whether the held-out check may follow.
    fn grade_dev(&self, policy: &Policy, params: &Params) -> Result<Scored> {
        let skill = &self.benchmark.skill;
        let receipt = self.benchmark.receipt.summary();
        let baseline = self.grade(Arm::Baseline)?;
        let candidate = self.grade(Arm::Candidate)?;
        let tasks = receipt.dev_task_ids.len();
        let history = &self.benchmark.history;
        let hash = sha256(&self.candidate);
        // The look that showed this candidate its held-out tasks does not count against it.
        let own_looks = history.open_reveals.iter().filter(|reveal| {
            reveal.spec_hash == receipt.spec_hash && reveal.candidate_sha256 == hash
        });
        let looks = history.looks_at(&receipt.spec_hash) - own_looks.count();
        let facts = Dev {
            skill: skill.to_string(),
            tasks,
            baseline: baseline.facts(),
            candidate: candidate.facts(),
            frozen: frozen(&self.benchmark.receipt, looks),
        };
        let decided = policy.decide(&skill.0, facts)?;
        let why = decided.rule.why.clone();
        let rate = |arm: &Graded| arm.facts().passed as f64 / tasks as f64;
        let verdict = match decided.outcome.verdict {
            DevVerdict::NotEnoughEvidence => Verdict::NotEnoughEvidence,
            DevVerdict::Hold => Verdict::Hold,
            DevVerdict::Win => Verdict::HeldoutPending,
            DevVerdict::Spent => {
                let help = format!(
                    "the user can add tasks, and run `o2b brain skill-proposals rewrite-freeze {skill} --apply`"
                );
                return Err(Error::new(Code::Refused, format!("heldout-spent: {why}")).help(help));
            }
        };
        let row = |id: &String| DevRow {
            task_id: id.clone(),
            baseline: baseline.failed.get(id).cloned(),
            candidate: candidate.failed.get(id).cloned(),
        };
        let all_tasks = tasks + receipt.heldout_task_count;
        Ok(Scored {
            why,
            evidence: String::new(),
            dev: receipt.dev_task_ids.iter().map(row).collect(),
            heldout_envelopes: Vec::new(),
            staged: None,
            grade_record_id: None,
            judge: Judgment::Skipped,
            warnings: (all_tasks < params.few_tasks)
                .then(|| format!("only {all_tasks} tasks stand behind this, so it may be chance"))
                .into_iter()
                .collect_vec(),
            grade: Grade {
                skill: skill.to_string(),
                spec_hash: receipt.spec_hash,
                tasks_hash: receipt.tasks_hash,
                metric: "tasks_passed_rate".to_owned(),
                verdict,
                baseline_rate: rate(&baseline),
                candidate_rate: rate(&candidate),
                dev_tasks: tasks,
                baseline: baseline.facts(),
                candidate: candidate.facts(),
                candidate_sha256: hash,
                incumbent_sha256: self.incumbent.file_hash(),
                ..Grade::default()
            },
        })
    }

    /// Grades the held-out arm, or hands out its tasks if it has no transcript. An incomplete arm
    /// is refused before any of its result shows.
    fn grade_held_out(&self, policy: &Policy, scored: &mut Scored) -> Result<()> {
        let arm = self.grade(Arm::Heldout)?.facts();
        let tasks = self.benchmark.tasks_of(Arm::Heldout).len();
        if arm.covered == 0 {
            scored.heldout_envelopes = self.envelopes(Arm::Heldout);
            return Ok(());
        }
        if arm.covered < tasks {
            let error = Error::new(
                Code::Refused,
                format!(
                    "heldout-incomplete: {} of {tasks} held-out tasks have a transcript",
                    arm.covered
                ),
            );
            return Err(error.help("nothing was written or graded; hand in the rest"));
        }
        let decided = policy.decide(
            &scored.grade.skill,
            HeldOut { skill: scored.grade.skill.clone(), tasks, passed: arm.passed },
        )?;
        scored.grade.verdict = if decided.outcome.verdict == FinalVerdict::Promote {
            Verdict::Promote
        } else {
            Verdict::Hold
        };
        scored.grade.heldout = Some(arm);
        scored.why = decided.rule.why.clone();
        Ok(())
    }
}

fn frozen(receipt: &Receipt, looks: usize) -> Frozen {
    Frozen { required_margin: receipt.required_margin, min_dev_tasks: receipt.min_dev_tasks, looks }
}

/// Asks for each frozen skill's latest verdict again, for `policy explain` and `policy diff`.
pub fn survey(brain: &Brain<'_>, policy: Policy) -> Result<Vec<Asked>> {
    policy.start_recording();
    let folders = files::list(&brain.vault.path(layout::SKILL_BENCHMARKS))?.folders;
    for skill in folders.iter().flat_map(|name| Name::parse(name)) {
        let history = History::read(brain, &skill)?;
        let Some((receipt, grade)) =
            Receipt::read(brain, &skill)?.zip(history.grades.last().map(|record| &record.payload))
        else {
            continue;
        };
        let earlier_looks =
            history.looks_at(&grade.spec_hash) - usize::from(grade.heldout.is_some());
        let Grade { dev_tasks, baseline, candidate, .. } = *grade;
        policy.decide(
            &skill.0,
            Dev {
                skill: skill.to_string(),
                tasks: dev_tasks,
                baseline,
                candidate,
                frozen: frozen(&receipt, earlier_looks),
            },
        )?;
        if let Some(arm) = grade.heldout {
            policy.decide(
                &skill.0,
                HeldOut { skill: skill.to_string(), tasks: arm.covered, passed: arm.passed },
            )?;
        }
    }
    Ok(policy.take_asked())
}

/// Runs the judge command, if one is set. It comes from the machine's config alone, since an agent
/// chooses the environment.
fn ask_judge(context: &Context, grade: &Grade, seconds: u64) -> Judgment {
    let Some(command) = context.config.get("skill_rewrite_judge_cmd") else {
        return Judgment::Skipped;
    };
    run_judge(command, grade, seconds)
        .map_or_else(|detail| Judgment::Error { detail }, Judgment::Ran)
}

/// Runs `command` in a shell with the grade on its input, and stops it after `seconds`.
fn run_judge(command: &str, grade: &Grade, seconds: u64) -> Result<Opinion, String> {
    let [shell, flag] = platform::SHELL;
    let mut judge = Command::new(shell);
    judge.args([flag, command]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut judge = platform::own_group(&mut judge)
        .spawn()
        .map_err(|cause| format!("it did not start: {cause}"))?;
    let (mut input, output) = judge.stdin.take().zip(judge.stdout.take()).expect("both are piped");
    // The judge may exit without reading its input.
    let _ = writeln!(input, "{}", json!(grade));
    drop(input);

    let (sender, replies) = mpsc::channel();
    thread::spawn(move || {
        let mut reply = Vec::new();
        sender.send(output.take(MAX_REPLY_BYTES).read_to_end(&mut reply).map(|_| reply))
    });
    let reply = replies.recv_timeout(Duration::from_secs(seconds));
    // The judge has usually ended already.
    let _ = platform::kill_group(&mut judge).and_then(|()| judge.wait());
    let reply = reply.map_err(|_| format!("it was stopped after {seconds} s"))?.unwrap_or_default();
    serde_json::from_slice(&reply)
        .map_err(|_| r#"it did not print {"verdicts": {"<id>": true}}"#.to_owned())
}
