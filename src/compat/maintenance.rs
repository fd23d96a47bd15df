//! The routine work in one call: a dream, and then the index.
//!
//! [`maintenance`] runs both and appends an [`Entry`] for each to a journal in the vault, or reads
//! that journal.

use std::cmp::Reverse;
use std::time::Instant;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::brain::cursor::{Paging, Walk};
use crate::brain::index::Start;
use crate::brain::operation::{Replies, Tool};
use crate::brain::stream::Stream;
use crate::brain::{Audience, Brain, Owned, layout};
use crate::change::Plan;
use crate::env::time::Timestamp;
use crate::error::{Error, Result};
use crate::learning::dream;

const JOURNAL: Stream<'_> = Stream { folder: layout::STATE, base: "maintenance-runs" };

type Task = fn(&mut Brain<'_>) -> Result<()>;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
pub enum Request {
    /// Dream, then index.
    Run { agent: Option<String> },
    /// The journal, newest first.
    Status(Paging),
}

/// One task of one run, in the TypeScript o2b's format.
#[derive(Debug, Serialize, Deserialize)]
pub struct Entry {
    pub ts: Timestamp,
    pub holder: String,
    pub verdict: String,
    pub task: Option<String>,
    pub ok: Option<bool>,
    pub duration_ms: Option<u64>,
    /// Only the error's code, since the journal is synced and a message may name a path.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// The entries of this run with their full errors, or a page of the journal.
#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Response {
    Ran { tasks: Vec<Entry>, errors: Vec<Error> },
    Journal { journal: Vec<Entry>, journal_total: usize, next_cursor: Option<String> },
}

/// The MCP tool `brain_maintenance`.
pub fn tool() -> Tool {
    Tool::writing(
        "brain_maintenance",
        maintenance,
        "Run the routine work, or read the journal of such runs.",
    )
    .by("operation")
    .replying(Replies::Quotes)
}

/// Runs the routine work, or lists past runs, newest first.
pub fn maintenance(brain: &mut Brain<'_>, request: &Request) -> Result<Response> {
    match request {
        Request::Run { agent } => run(brain, agent.as_deref()),
        Request::Status(paging) => {
            let rows = brain.rows::<Entry>(JOURNAL)?.into_iter();
            let keyed = rows.map(|(place, entry)| (Reverse((entry.ts, place)), entry));
            let (journal, rest) = Walk::start("maintenance", paging, 10)?.page(keyed.collect());
            Ok(Response::Journal {
                journal,
                journal_total: rest.total,
                next_cursor: rest.next_cursor,
            })
        }
    }
}

/// Runs each task and journals it. A task that fails does not stop the next.
fn run(brain: &mut Brain<'_>, agent: Option<&str>) -> Result<Response> {
    let holder = brain.as_agent(agent)?.agent.clone();
    let work: [(&str, Task); 2] = [
        ("dream", |brain| dream::dream(brain, &dream::Request::default()).map(drop)),
        ("reindex", |brain| brain.update_index(Start::FromWhatIsThere, |_| Ok(()))),
    ];
    let mut tasks = Vec::new();
    let mut errors = Vec::new();
    for (task, perform) in work {
        let ts = brain.context.now();
        let started = Instant::now();
        let error = perform(brain).err();
        brain.unlock();
        tasks.push(Entry {
            ts,
            holder: holder.clone(),
            verdict: "run".to_owned(),
            task: Some(task.to_owned()),
            ok: Some(error.is_none()),
            duration_ms: started.elapsed().as_millis().try_into().ok(),
            error: error.as_ref().map(|error| error.code.to_string()),
        });
        errors.extend(error);
    }
    let brain = brain.lock()?;
    let mut plan = Plan::default();
    JOURNAL.append(&mut plan, brain, &tasks)?;
    brain.writer().commit(plan)?;
    Ok(Response::Ran { tasks, errors })
}

impl Owned for Entry {
    fn audience(&self) -> Audience {
        Audience::Everyone
    }
}
