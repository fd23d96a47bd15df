//! Starting a task set, and freezing it.
//!
//! [`init`] writes a template for the operator to fill in. [`freeze`] splits the tasks and writes
//! their [`Receipt`]. Every freeze after the first goes through the `skill-refreeze` consent lane.

use std::path::PathBuf;

use itertools::Itertools;
use serde::Serialize;
use serde_json::json;

use super::benchmark::{self, RECEIPT, Receipt, Summary, TASKS};
use super::proposal::{self, Status};
use super::records::{Freeze, History};
use super::{Name, policy, tasks};
use crate::brain::Brain;
use crate::change::consent::{self, Ladder, Outcome, Proposal};
use crate::change::{self, Plan, Step};
use crate::env::files;
use crate::error::{Code, Error, Result};
use crate::text::line::count;
use crate::text::{Format, sha256};

const SCHEMA_FILE: &str = "tasks.schema.json";

/// Writes a task set to fill in, with its schema beside it. Returns its path.
pub fn init(brain: &mut Brain<'_>, skill: &Name) -> Result<PathBuf> {
    let brain = brain.lock()?;
    let path = benchmark::path(brain, skill, TASKS);
    let schema = benchmark::path(brain, skill, SCHEMA_FILE);
    if path.exists() {
        return Err(Error::new(
            Code::Exists,
            format!("{} is there already", brain.context.display(&path)),
        )
        .help("edit it"));
    }
    let checks = [
        json!({ "check": "tool_used", "tool": "a_tool" }),
        json!({ "check": "artifact_created", "path_prefix": "a/folder/" }),
        json!({ "check": "step_order", "steps": ["first", "second"] }),
        json!({ "check": "forbidden_step", "step": "a-step" }),
        json!({ "check": "output_field", "field": "a_key", "value_class": "non_empty_string" }),
    ];
    let tasks = (1..).zip(checks).map(|(number, check)| json!({ "id": format!("t{number}"), "kind": "invocation_transcript", "input": "", "expects": [check] }));
    let set = json!({ "$schema": format!("./{SCHEMA_FILE}"), "skill": skill, "tasks": tasks.collect_vec() });
    let mut plan = Plan::default();
    plan.write(path.clone(), None, format!("{set:#}\n"));
    plan.write(
        schema.clone(),
        files::read_whole(&schema)?,
        format!("{:#}\n", tasks::json_schema()),
    );
    brain.writer().commit(plan)?;
    // A host's protection can open only a folder that exists.
    change::create_folder(&benchmark::path(brain, skill, "rounds"))?;
    Ok(path)
}

/// What this lane adds to a preview or an outcome.
#[derive(Debug, Serialize)]
pub struct Details {
    pub receipt_summary: Summary,
}

/// How a freeze went: written at once, or put to the operator for consent.
#[derive(Debug)]
pub enum Frozen {
    First { summary: Summary, warnings: Vec<String> },
    OnLadder(Box<Outcome<Details>>),
}

/// Freezes a skill's tasks. Freezing again allows another held-out check, so it needs consent, even
/// if the receipt was deleted. A first freeze needs none, unless the caller `wants_preview`.
pub fn freeze(
    brain: &mut Brain<'_>,
    skill: &Name,
    wants_preview: bool,
    consent: &consent::Request<'_>,
) -> Result<Frozen> {
    brain.lock_if(!wants_preview)?;
    if !wants_preview && next_seed(brain, skill)? == 0 {
        let (proposal, details) = derive(brain, skill)?;
        brain.writer().commit(proposal.records)?;
        return Ok(Frozen::First { summary: details.receipt_summary, warnings: proposal.warnings });
    }
    brain.unlock();
    let context = brain.context;
    let outcome = Ladder::new(context, &brain.vault, "skill-refreeze")?
        .climb(consent, |device| derive(&Brain::open_for_lane(context, device)?, skill))?;
    Ok(Frozen::OnLadder(Box::new(outcome)))
}

/// The seed of the next split, which is 0 for a first freeze. A caller that could choose it could
/// try seeds until the split is easy.
fn next_seed(brain: &Brain<'_>, skill: &Name) -> Result<u64> {
    let history = History::read(brain, skill)?;
    let was_frozen = history.looks_ever() > 0 || benchmark::path(brain, skill, RECEIPT).exists();
    Ok(history.freezes.iter().map(|freeze| freeze.seed + 1).max().unwrap_or(was_frozen.into()))
}

/// The changes that a freeze makes. The receipt goes among the records, which a preview does not
/// show, since it names the held-out tasks.
fn derive(brain: &Brain<'_>, skill: &Name) -> Result<(Proposal, Details)> {
    let set = benchmark::read_tasks(brain, skill)?;
    let seed = next_seed(brain, skill)?;
    let receipt = Receipt::new(&set, seed, &policy::load(brain.context)?.params());
    let path = benchmark::path(brain, skill, RECEIPT);
    let summary = receipt.summary();
    let found = files::read_whole(&path)?;
    let mut proposal = Proposal {
        summary: format!(
            "freeze the tasks of {skill}, {} for dev and {} held out",
            summary.dev_task_ids.len(),
            summary.heldout_task_count
        ),
        target: skill.to_string(),
        inputs: vec![found.as_ref().map(sha256), Some(receipt.hash())],
        warnings: set.ignored,
        ..Proposal::default()
    };
    if seed > 0 {
        start_afresh(brain, skill, &mut proposal)?;
    }
    proposal.records.write(path, found, format!("{:#}\n", json!(receipt)));
    Freeze { skill: skill.to_string(), spec_hash: receipt.hash(), seed }
        .plan(brain, &mut proposal.records)?;
    Ok((proposal, Details { receipt_summary: summary }))
}

/// Removes the old transcripts, which are of other tasks or arms under a new split, and tells the
/// operator what freezing again costs.
fn start_afresh(brain: &Brain<'_>, skill: &Name, proposal: &mut Proposal) -> Result<()> {
    let mut transcripts = files::walk(&benchmark::path(brain, skill, "rounds"), &|_| true)?;
    transcripts.retain(|path| Format::from_path(path) == Some(Format::Json));
    proposal.notes.push(format!(
        "These tasks have had {}. This allows another, and removes {}. Tasks that an agent has seen may be held out now, so add new ones first.",
        count(History::read(brain, skill)?.looks_ever(), "held-out check"),
        count(transcripts.len(), "old transcript")
    ));
    for path in transcripts {
        let before = files::read_whole(&path)?.unwrap_or_default().into();
        proposal.records.push(Step::Remove { path, before });
    }
    let pending = proposal::all(brain)?.0.into_iter().filter(|staged| {
        staged.status == Status::Pending && staged.skill_name.as_ref() == Some(&skill.0)
    });
    proposal
        .warnings
        .extend(pending.map(|staged| format!("{} can then no longer be accepted", staged.slug)));
    Ok(())
}
