//! A skill's benchmark: its task set, and the receipt that freezes it.
//!
//! A [`Receipt`] fixes the tasks, their split into dev and held-out, and the margin to win by.
//! [`Benchmark::verified`] opens the two only if they still agree, so that nobody can move the goal
//! after seeing a result.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Name;
use super::policy::Params;
use super::records::History;
use super::tasks::{Task, TaskSet, canonical_hash};
use super::transcripts::Arm;
use crate::brain::{Brain, layout};
use crate::error::{Code, Error, Result};
use crate::text::{Format, document, sha256};

const SCHEMA: &str = "o2b.skill-rewrite.v1";
const SPLIT_RULE: &str = "hash-order-70-30";
/// The task set's file, in the benchmark's folder.
pub const TASKS: &str = "tasks.json";
/// The receipt's file, in the same folder.
pub const RECEIPT: &str = "spec.json";

/// A task set that is known to match its receipt.
#[derive(Debug)]
pub struct Benchmark {
    pub skill: Name,
    pub receipt: Receipt,
    pub history: History,
    set: TaskSet,
}

impl Benchmark {
    /// Fails unless the live tasks are those that were frozen.
    pub fn verified(brain: &Brain<'_>, skill: &Name) -> Result<Self> {
        let set = read_tasks(brain, skill)?;
        let history = History::read(brain, skill)?;
        let freeze = format!("`o2b brain skill-proposals rewrite-freeze {skill}`");
        let receipt = Receipt::read(brain, skill)?.ok_or_else(|| {
            Error::new(Code::Refused, format!("the tasks of {skill} are not frozen"))
                .help(format!("run {freeze}"))
        })?;
        if let Some(why) = receipt.mismatch(&set, &history) {
            return Err(Error::new(Code::Refused, format!("receipt-mismatch: {why}")).help(
                format!(
                    "put the files in {} back, or have the user run {freeze} again",
                    folder(skill)
                ),
            ));
        }
        Ok(Self { skill: skill.clone(), receipt, history, set })
    }

    /// The tasks that an arm runs. The baseline and the candidate share the dev tasks.
    pub fn tasks_of(&self, arm: Arm) -> Vec<&Task> {
        let ids = if arm == Arm::Heldout {
            &self.receipt.held_out_task_ids
        } else {
            &self.receipt.dev_task_ids
        };
        self.set.tasks.iter().filter(|task| ids.contains(&task.id)).collect()
    }
}

/// What a freeze fixed, before any transcript was seen.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    schema_version: String,
    skill_name: String,
    tasks_hash: String,
    #[serde(default)]
    pub seed: u64,
    split_rule: String,
    pub dev_task_ids: Vec<String>,
    held_out_task_ids: Vec<String>,
    pub required_margin: f64,
    pub min_dev_tasks: usize,
}

/// A receipt as it is shown, which never names a held-out task.
#[derive(Debug, Serialize)]
pub struct Summary {
    pub schema_version: String,
    pub spec_hash: String,
    pub tasks_hash: String,
    pub seed: u64,
    pub split_rule: String,
    pub dev_task_ids: Vec<String>,
    pub heldout_task_count: usize,
    pub required_margin: f64,
    pub min_dev_tasks: usize,
}

impl Receipt {
    /// Splits `set` by `seed`, and takes the thresholds from the policy.
    pub fn new(set: &TaskSet, seed: u64, params: &Params) -> Self {
        let (dev_task_ids, held_out_task_ids) = split(set, seed);
        Self {
            schema_version: SCHEMA.to_owned(),
            skill_name: set.skill.clone(),
            tasks_hash: set.hash(),
            seed,
            split_rule: SPLIT_RULE.to_owned(),
            dev_task_ids,
            held_out_task_ids,
            required_margin: params.required_margin,
            min_dev_tasks: params.min_dev_tasks,
        }
    }

    /// The stored receipt, not yet checked against the tasks. `None` if there is none.
    pub fn read(brain: &Brain<'_>, skill: &Name) -> Result<Option<Self>> {
        super::read(brain.context, &path(brain, skill, RECEIPT), |text| {
            document::typed(Format::Json, text)
        })
    }

    /// The `spec_hash` by which verdicts and proposals name this receipt.
    pub fn hash(&self) -> String {
        // JavaScript writes 0 where we would write 0.0.
        let margin =
            if self.required_margin == 0.0 { Value::from(0) } else { self.required_margin.into() };
        canonical_hash(json!({
            "devTaskIds": self.dev_task_ids, "heldoutTaskIds": self.held_out_task_ids, "minDevTasks": self.min_dev_tasks,
            "requiredMargin": margin, "schemaVersion": self.schema_version, "seed": self.seed,
            "skillName": self.skill_name, "splitRule": self.split_rule, "tasksHash": self.tasks_hash,
        }))
    }

    pub fn summary(&self) -> Summary {
        Summary {
            schema_version: self.schema_version.clone(),
            spec_hash: self.hash(),
            tasks_hash: self.tasks_hash.clone(),
            seed: self.seed,
            split_rule: self.split_rule.clone(),
            dev_task_ids: self.dev_task_ids.clone(),
            heldout_task_count: self.held_out_task_ids.len(),
            required_margin: self.required_margin,
            min_dev_tasks: self.min_dev_tasks,
        }
    }

    /// Why the receipt is not valid for `set`, if so, in words that give nothing of the tasks away.
    pub fn mismatch(&self, set: &TaskSet, history: &History) -> Option<&'static str> {
        let mismatches = [
            (
                self.schema_version != SCHEMA || self.split_rule != SPLIT_RULE,
                "the receipt is of a format that this o2b does not know",
            ),
            (self.skill_name != set.skill, "the receipt is another skill's"),
            (self.tasks_hash != set.hash(), "the tasks have changed since they were frozen"),
            (
                split(set, self.seed)
                    != (self.dev_task_ids.clone(), self.held_out_task_ids.clone()),
                "the receipt's split is not that of its seed",
            ),
            (!history.vouches_for(&self.hash()), "the receipt is not one that a freeze wrote"),
        ];
        mismatches.into_iter().find_map(|(is_wrong, why)| is_wrong.then_some(why))
    }
}

/// Reads and checks a skill's task set, be it frozen or not. Fails if there is none.
pub fn read_tasks(brain: &Brain<'_>, skill: &Name) -> Result<TaskSet> {
    let set = super::read(brain.context, &path(brain, skill, TASKS), |text| {
        TaskSet::parse(text, &skill.0)
    })?;
    set.ok_or_else(|| {
        Error::new(Code::NotFound, format!("{skill} has no task set"))
            .help(format!("run `o2b brain skill-proposals rewrite-init {skill}`"))
    })
}

/// The full path of `file` in a skill's benchmark.
pub fn path(brain: &Brain<'_>, skill: &Name, file: &str) -> PathBuf {
    brain.vault.path(&folder(skill)).join(file)
}

/// The folder of a skill's benchmark, relative to the vault.
fn folder(skill: &Name) -> String {
    format!("{}/{skill}", layout::SKILL_BENCHMARKS)
}

/// The ids of the dev tasks and of the held-out tasks, each sorted. Seven in ten are dev tasks.
fn split(set: &TaskSet, seed: u64) -> (Vec<String>, Vec<String>) {
    let mut dev: Vec<_> = set.tasks.iter().map(|task| task.id.clone()).collect();
    dev.sort_by_cached_key(|id| sha256(format!("{seed}:{id}")));
    let mut held_out = dev.split_off((7 * dev.len()).div_ceil(10));
    dev.sort();
    held_out.sort();
    (dev, held_out)
}
