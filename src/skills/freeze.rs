//! Starting a task set, and freezing it.

use std::path::PathBuf;

use serde::Serialize;
use serde_json::json;

use super::benchmark::{self, RECEIPT, Receipt, Summary, TASKS};
use super::records::{Freeze, History};
use super::{Name, policy, tasks};
use crate::brain::Brain;
use crate::change::consent::{self, Ladder, Outcome, Proposal};
use crate::change::{self, Device, Plan};
use crate::context::{Context, files};
use crate::error::{Code, Error, Result};
use crate::text::line::count;
use crate::text::sha256;

const SCHEMA_FILE: &str = "tasks.schema.json";

/// Writes a task set to fill in, with its schema beside it. Returns its path.
pub fn init(context: &Context, skill: &Name) -> Result<PathBuf> {
    let brain = Brain::write(context)?;
    let (path, schema) =
        (benchmark::path(&brain, skill, TASKS), benchmark::path(&brain, skill, SCHEMA_FILE));
    if path.exists() {
        return Err(Error::new(
            Code::Exists,
            format!("{} is there already", context.display(&path)),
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
    let set = json!({ "$schema": format!("./{SCHEMA_FILE}"), "skill": skill, "tasks": Vec::from_iter(tasks) });
    let mut plan = Plan::default();
    plan.write(path.clone(), None, format!("{set:#}\n"));
    plan.write(
        schema.clone(),
        files::read_whole(&schema)?,
        format!("{:#}\n", tasks::json_schema()),
    );
    brain.writer().commit(plan)?;
    // A host's protection can open only a folder that exists.
    change::create_folder(&benchmark::path(&brain, skill, "rounds"))?;
    Ok(path)
}

#[derive(Debug, Serialize)]
pub struct Details {
    pub receipt_summary: Summary,
}

#[derive(Debug)]
pub enum Frozen {
    First(Summary),
    Again(Box<Outcome<Details>>),
}

/// Freezing again allows another held-out check, so it needs consent, even if the receipt was deleted.
pub fn freeze(context: &Context, skill: &Name, consent: &consent::Request<'_>) -> Result<Frozen> {
    let brain = Brain::write(context)?;
    let history = History::read(&brain, skill)?;
    if history.freezes.is_empty()
        && history.looks_ever() == 0
        && !benchmark::path(&brain, skill, RECEIPT).exists()
    {
        let (proposal, details) = derive(&brain, &brain.device, skill, 0)?;
        brain.writer().commit(proposal.records)?;
        return Ok(Frozen::First(details.receipt_summary));
    }
    drop(brain);
    let again = Ladder::new(context, &context.vault()?, "skill-refreeze")?.climb(consent, |device| {
        let brain = Brain::read(context)?;
        let history = History::read(&brain, skill)?;
        // The seed is not the caller's to choose, or it could be shopped for an easy split.
        let seed = history.freezes.iter().map(|freeze| freeze.seed).max().unwrap_or(0) + 1;
        let (mut proposal, details) = derive(&brain, device, skill, seed)?;
        proposal.notes.push(format!(
            "These tasks have had {}. This allows another, on a new split in which tasks that an agent has seen may be held out. New tasks make it a fair test again.",
            count(history.looks_ever(), "held-out check")
        ));
        Ok((proposal, details))
    })?;
    Ok(Frozen::Again(Box::new(again)))
}

/// The receipt is among the records that are not shown, since it names the held-out tasks.
fn derive(
    brain: &Brain<'_>,
    device: &Device,
    skill: &Name,
    seed: u64,
) -> Result<(Proposal, Details)> {
    let receipt = Receipt::new(
        &benchmark::read_tasks(brain, skill)?,
        seed,
        &policy::load(brain.context)?.params(),
    );
    let (path, summary) = (benchmark::path(brain, skill, RECEIPT), receipt.summary());
    let found = files::read_whole(&path)?;
    let mut proposal = Proposal {
        summary: format!(
            "freeze the tasks of {skill} again, {} for dev and {} held out",
            summary.dev_task_ids.len(),
            summary.heldout_task_count
        ),
        target: skill.to_string(),
        inputs: vec![found.as_ref().map(sha256), Some(receipt.hash())],
        ..Proposal::default()
    };
    proposal.records.write(path, found, format!("{:#}\n", json!(receipt)));
    Freeze { skill: skill.to_string(), spec_hash: receipt.hash(), seed }.plan(
        brain,
        device,
        &mut proposal.records,
    )?;
    Ok((proposal, Details { receipt_summary: summary }))
}
