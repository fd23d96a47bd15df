//! The `rewrite-` verbs of `o2b brain skill-proposals`, which test a new version of a skill.
//!
//! They are run in order: init, freeze, plan and score. Plan prints the prompts for an agent to
//! run, and score grades the transcripts. A candidate that wins becomes a proposal.

use std::path::PathBuf;

use serde_json::json;

use crate::brain::Brain;
use crate::cli::consent::{self, Flags};
use crate::cli::reply::{BOLD, Reply, Table};
use crate::error::Result;
use crate::skills::Name;
use crate::skills::envelopes::{self, Envelope};
use crate::skills::freeze::{self, Frozen};
use crate::skills::score::{self, Judgment, Scored};
use crate::text::line;

#[derive(Debug, clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Start a skill's task set
    #[command(name = "rewrite-init")]
    Init { skill: String },
    /// Split the tasks into dev and held out; only doing it again needs --apply
    #[command(name = "rewrite-freeze")]
    Freeze {
        skill: String,
        #[command(flatten)]
        consent: Flags,
    },
    /// Print the dev tasks for an agent to run, with the skill as it is and with a candidate
    #[command(name = "rewrite-plan")]
    Plan(Trial),
    /// Grade the transcripts, and stage a candidate that wins
    #[command(name = "rewrite-score")]
    Score(Trial),
}

#[derive(Debug, clap::Args)]
pub struct Trial {
    skill: String,
    /// The new SKILL.md, or only its body
    #[arg(long, value_name = "FILE")]
    candidate_file: PathBuf,
    /// The folder of the skills [default: Brain/skills]
    #[arg(long, value_name = "DIR")]
    skills_root: Option<PathBuf>,
    /// The folder of the transcripts [default: the benchmark's rounds/]
    #[arg(long, value_name = "DIR")]
    rounds_dir: Option<PathBuf>,
}

impl Trial {
    fn request(self) -> Result<envelopes::Request> {
        let Self { skill, candidate_file, skills_root, rounds_dir } = self;
        Ok(envelopes::Request {
            skill: Name::parse(&skill)?,
            candidate_file,
            skills_root,
            rounds_dir,
        })
    }
}

/// Runs one step of a rewrite, and names the next.
pub fn run(brain: &mut Brain<'_>, command: Command, json: bool) -> Result<Reply> {
    Ok(match command {
        Command::Init { skill } => {
            let path = freeze::init(brain, &Name::parse(&skill)?)?;
            let text = format!(
                "Write your tasks into {}; a dozen is a good start.\nThen: o2b brain skill-proposals rewrite-freeze {skill}",
                brain.context.display(&path)
            );
            Reply::new(&json!({ "skill": skill, "path": path }), text)
        }
        Command::Freeze { skill, consent } => {
            match freeze::freeze(
                brain,
                &Name::parse(&skill)?,
                consent.wants_preview(),
                &consent.request(json),
            )? {
                Frozen::OnLadder(outcome) => consent::reply(brain.context, &outcome),
                Frozen::First { summary, warnings } => {
                    let text = format!(
                        "Frozen: {} tasks for dev, and {} held out.\nNext: o2b brain skill-proposals rewrite-plan {skill} --candidate-file FILE",
                        summary.dev_task_ids.len(),
                        summary.heldout_task_count
                    );
                    Reply::new(&json!({ "written": true, "receipt_summary": summary, "warnings": warnings }), text).with_warnings(&warnings)
                }
            }
        }
        Command::Plan(trial) => {
            let planned = envelopes::plan(brain, &trial.request()?)?;
            let text = format!(
                "{}{}When each has its transcript, run rewrite-score with the same options.",
                prompts(&planned.rounds.baseline),
                prompts(&planned.rounds.candidate)
            );
            let spent = (planned.looks > 0).then(|| {
                format!(
                    "this frozen set has had {} already",
                    line::count(planned.looks, "held-out check")
                )
            });
            Reply::new(&planned, text).with_warnings(spent)
        }
        Command::Score(trial) => {
            let scored = score::score(brain, &trial.request()?)?;
            Reply::new(&scored, verdict(&scored)).with_warnings(&scored.warnings)
        }
    })
}

/// Each prompt that an agent is to run, under its round and task.
fn prompts(envelopes: &[Envelope]) -> String {
    let prompts = envelopes.iter().map(|Envelope { round, task_id, prompt, .. }| {
        format!("{BOLD}needs-llm-step: {round} {task_id}{BOLD:#}\n{}\n\n", line::visible(prompt))
    });
    prompts.collect()
}

/// The dev tasks side by side, the verdict with its evidence, and the next step.
fn verdict(scored: &Scored) -> String {
    let cell = |failed: &Option<Vec<&str>>| match failed.as_deref() {
        None => "no transcript".to_owned(),
        Some([]) => "pass".to_owned(),
        Some(checks) => format!("fails {}", checks.join(", ")),
    };
    let mut table = Table::with_header(&["DEV TASK", "BASELINE", "CANDIDATE"]);
    scored.dev.iter().for_each(|row| {
        table.row([row.task_id.clone(), cell(&row.baseline), cell(&row.candidate)])
    });
    let judge = match &scored.judge {
        Judgment::Skipped => String::new(),
        Judgment::Error { detail } => {
            format!("The judge, which decides nothing, failed: {detail}\n")
        }
        Judgment::Ran(opinion) => format!(
            "The judge, which decides nothing, said {}\n",
            line::single(&json!(opinion.verdicts).to_string())
        ),
    };
    let next = match &scored.staged {
        Some(staged) => {
            format!("The user's step: o2b brain skill-proposals accept {}", staged.slug)
        }
        None if scored.heldout_envelopes.is_empty() => String::new(),
        None => format!(
            "\n{}Run these with the candidate as it is, then score again. They are graded once.",
            prompts(&scored.heldout_envelopes)
        ),
    };
    format!(
        "{}\n{BOLD}{}{BOLD:#}: {}\n{}\n{judge}{next}",
        table.render(),
        scored.grade.verdict,
        scored.why,
        scored.evidence
    )
}
