//! A skill's task set, and the checks by which a transcript passes a task.
//!
//! [`TaskSet::parse`] reads and validates `tasks.json`. A [`Task`] has an input for the agent, and
//! [`Check`]s that the agent is not shown. A check looks only at a transcript's structure, such as
//! which tools were used, so grading needs no model.

use std::collections::HashSet;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::transcripts::Transcript;
use crate::text::{Flaw, Format, document, sha256};

/// With fewer, the split would hold none out.
const MIN_TASKS: usize = 4;
const MAX_TASKS: usize = 1000;

/// The tasks that a skill's rewrites are scored on.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct TaskSet {
    #[schemars(regex(pattern = "^[a-z0-9]+(-[a-z0-9]+)*$"))]
    pub skill: String,
    #[schemars(length(min = MIN_TASKS, max = MAX_TASKS))]
    pub tasks: Vec<Task>,
    /// Each key of a check that has no effect.
    #[serde(skip)]
    pub ignored: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Task {
    #[schemars(regex(pattern = "^[A-Za-z0-9][A-Za-z0-9._-]*$"), length(max = 100))]
    pub id: String,
    kind: Kind,
    /// What the agent is asked to do.
    #[schemars(regex(pattern = r"\S"))]
    pub input: String,
    /// A task passes when all of these do. The agent is not shown them.
    #[schemars(length(min = 1))]
    expects: Vec<Check>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Kind {
    InvocationTranscript,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(tag = "check", rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
enum Check {
    /// It is among `tools_used`.
    ToolUsed { tool: Word },
    /// An artifact's path starts so. It is relative, and has no `..`.
    ArtifactCreated { path_prefix: Word },
    /// These distinct steps come in this order, with any others between them.
    StepOrder {
        #[schemars(length(min = 1))]
        steps: Vec<String>,
    },
    /// It is not among `steps`.
    ForbiddenStep { step: Word },
    /// `output` has this key, with a value of this class.
    OutputField { field: Word, value_class: ValueClass },
}

/// Text that is not blank, without the space around it.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
struct Word(String);

impl TryFrom<String> for Word {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Some(text.trim())
            .filter(|text| !text.is_empty())
            .map(|text| Self(text.to_owned()))
            .ok_or("a check's value is blank")
    }
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum ValueClass {
    NonEmptyString,
    Number,
    Boolean,
    NonEmptyArray,
}

/// The JSON Schema of `tasks.json`, for editors.
pub fn json_schema() -> Value {
    schemars::schema_for!(TaskSet).to_value()
}

impl TaskSet {
    /// Reads the task set of `skill`. A flaw points at the first value that is wrong.
    pub fn parse(text: &str, skill: &str) -> Result<Self, Flaw> {
        let set: Self = document::typed(Format::Json, text)?;
        let at = |path: &[&str], message: String| {
            Err(document::flaw_at(
                Format::Json,
                text,
                &path.iter().map(|&step| step.to_owned()).collect_vec(),
                message,
            ))
        };
        if set.skill != skill {
            return at(
                &["skill"],
                format!(
                    "this task set is for `{}`, and lies in the folder of `{skill}`",
                    set.skill
                ),
            );
        }
        let mut ids = HashSet::new();
        for (index, task) in set.tasks.iter().enumerate() {
            // Each id names a file, and some file systems ignore letter case.
            let repeated = (!ids.insert(task.id.to_lowercase()))
                .then(|| (vec!["id".to_owned()], "another task has this id"));
            if let Some((inside, message)) = task.flaw().or(repeated) {
                let path = ["tasks".to_owned(), index.to_string()].into_iter().chain(inside);
                return Err(document::flaw_at(Format::Json, text, &path.collect_vec(), message));
            }
        }
        if !(MIN_TASKS..=MAX_TASKS).contains(&set.tasks.len()) {
            return at(
                &["tasks"],
                format!(
                    "a set has from {MIN_TASKS} to {MAX_TASKS} tasks, and this has {}",
                    set.tasks.len()
                ),
            );
        }
        Ok(Self { ignored: set.ignored_keys(text)?, ..set })
    }

    /// A warning for each key of a check that parsing dropped, such as a misspelt one.
    fn ignored_keys(&self, text: &str) -> Result<Vec<String>, Flaw> {
        let written = document::read(Format::Json, text)?;
        let known = json!(self.tasks);
        let checks = self.tasks.iter().enumerate().flat_map(|(task, Task { expects, .. })| {
            (0..expects.len()).map(move |check| (task, check))
        });
        let ignored = checks.flat_map(|(task, check)| {
            let keys = written["tasks"][task]["expects"][check]
                .as_object()
                .into_iter()
                .flat_map(|keys| keys.keys());
            let known = &known[task]["expects"][check];
            keys.filter(|key| known.get(key).is_none()).map(move |key| {
                format!("`{key}` in check {} of task {} is not tested", check + 1, task + 1)
            })
        });
        Ok(ignored.collect())
    }

    /// The hash of the tasks, which a receipt holds.
    pub fn hash(&self) -> String {
        canonical_hash(json!(self.tasks))
    }
}

/// The hash of `value` as compact JSON with sorted keys, so that layout does not count.
pub(super) fn canonical_hash(mut value: Value) -> String {
    value.sort_all_objects();
    sha256(value.to_string())
}

impl Task {
    /// The first thing wrong with the task: the keys that lead to it, and a message.
    fn flaw(&self) -> Option<(Vec<String>, &'static str)> {
        let is_id = self.id.len() <= 100
            && self.id.starts_with(|c: char| c.is_ascii_alphanumeric())
            && self.id.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
        let own = [
            (
                !is_id,
                "id",
                "an id is at most 100 letters, digits, `.`, `_` and `-`, and starts with a letter or digit",
            ),
            (
                self.input.trim().is_empty(),
                "input",
                "the input is blank; write what the agent is asked to do",
            ),
            (self.expects.is_empty(), "expects", "a task needs at least one check"),
        ];
        let own = own
            .into_iter()
            .find(|(is_wrong, ..)| *is_wrong)
            .map(|(_, key, message)| (vec![key.to_owned()], message));
        let mut checks = self.expects.iter().enumerate();
        own.or_else(|| {
            checks.find_map(|(index, check)| {
                Some((vec!["expects".to_owned(), index.to_string()], check.flaw()?))
            })
        })
    }

    /// The kind of each check that `transcript` fails.
    pub(super) fn failed_checks(&self, transcript: &Transcript) -> Vec<&'static str> {
        self.expects.iter().filter(|check| !check.holds(transcript)).map(<&str>::from).collect()
    }
}

impl Check {
    fn flaw(&self) -> Option<&'static str> {
        match self {
            Self::ArtifactCreated { path_prefix: Word(prefix) }
                if prefix.starts_with(['/', '\\']) || climbs(prefix) =>
            {
                Some("a path_prefix is relative, and has no `..`")
            }
            Self::StepOrder { steps } if steps.is_empty() || !steps.iter().all_unique() => {
                Some("step_order takes one or more steps, each once")
            }
            _ => None,
        }
    }

    fn holds(&self, transcript: &Transcript) -> bool {
        let mut taken = transcript.steps.iter().map(|step| step.trim());
        match self {
            Self::ToolUsed { tool: Word(tool) } => {
                transcript.tools_used.iter().any(|used| used.trim() == tool)
            }
            Self::ArtifactCreated { path_prefix: Word(prefix) } => {
                let slashed =
                    |path: &str| path.replace('\\', "/").trim_start_matches("./").to_owned();
                transcript
                    .artifacts
                    .iter()
                    .any(|path| !climbs(path) && slashed(path).starts_with(&slashed(prefix)))
            }
            // Each search goes on where the last one stopped, which checks the order.
            Self::StepOrder { steps } => {
                steps.iter().all(|wanted| taken.any(|step| step == wanted.trim()))
            }
            Self::ForbiddenStep { step: Word(forbidden) } => {
                taken.all(|step| !step.eq_ignore_ascii_case(forbidden))
            }
            Self::OutputField { field: Word(field), value_class } => {
                match (value_class, transcript.output.get(field)) {
                    (ValueClass::NonEmptyString, Some(Value::String(text))) => {
                        !text.trim().is_empty()
                    }
                    (ValueClass::NonEmptyArray, Some(Value::Array(items))) => !items.is_empty(),
                    (ValueClass::Number, Some(Value::Number(_)))
                    | (ValueClass::Boolean, Some(Value::Bool(_))) => true,
                    _ => false,
                }
            }
        }
    }
}

/// Whether `path` has a `..` in it.
fn climbs(path: &str) -> bool {
    path.split(['/', '\\']).any(|part| part == "..")
}
