//! The routine work in one call, a dream and then the index, and the journal of such runs.

use std::cmp::Reverse;
use std::time::Instant;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::brain::cursor::{Paging, Walk};
use crate::brain::index::Start;
use crate::brain::stream::Stream;
use crate::brain::{Brain, layout};
use crate::change::Plan;
use crate::env::Context;
use crate::env::time::Timestamp;
use crate::error::{Error, Result};
use crate::learning::dream;
use crate::search;

const JOURNAL: Stream<'_> = Stream { folder: layout::STATE, base: "maintenance-runs" };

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
    /// Only its code, since the journal is synced and a message may name a path.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Response {
    Ran { tasks: Vec<Entry>, errors: Vec<Error> },
    Journal { journal: Vec<Entry>, journal_total: usize, next_cursor: Option<String> },
}

pub fn maintenance(context: &Context, request: &Request) -> Result<Response> {
    match request {
        Request::Run { agent } => run(context, agent.as_deref()),
        Request::Status(paging) => {
            let rows = JOURNAL.read::<Entry>(&Brain::read(context)?.vault)?.into_iter();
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

/// A task that fails does not stop the next.
fn run(context: &Context, agent: Option<&str>) -> Result<Response> {
    let holder = Brain::read(context)?.as_agent(agent)?.agent;
    let request = dream::Request { agent: Some(holder.clone()), ..dream::Request::default() };
    let work: [(&str, &dyn Fn() -> Result<()>); 2] = [
        ("dream", &|| dream::dream(context, &request).map(drop)),
        ("reindex", &|| search::index(context, Start::FromWhatIsThere).map(drop)),
    ];
    let mut tasks = Vec::new();
    let mut errors = Vec::new();
    for (task, perform) in work {
        let ts = context.now();
        let started = Instant::now();
        let error = perform().err();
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
    let brain = Brain::write(context)?;
    let mut plan = Plan::default();
    JOURNAL.append(&mut plan, &brain.vault, &brain.device, &tasks)?;
    brain.writer().commit(plan)?;
    Ok(Response::Ran { tasks, errors })
}
