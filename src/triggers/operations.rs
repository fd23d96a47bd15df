//! What can be asked of the queue, by the operator and by agents alike.
//!
//! [`trigger`] scans, lists, or applies one [`Verb`] to a trigger. [`open`] and [`deliver`] serve
//! the status and the morning brief. Each opens a [`Queue`], and commits it if it made a change.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::opinions::{self, Opinions};
use super::policy::Verb;
use super::queue::{Handle, Queue};
pub use super::scan::Report;
use crate::brain::operation::{Replies, Tool};
use crate::brain::trigger::{Status, Trigger};
use crate::brain::{Brain, Damage, link};
use crate::error::{Code, Error, Result};
use crate::text::{line, words};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
pub enum Request {
    /// Look for findings.
    Scan {},
    /// The open ones.
    List {
        status: Option<Status>,
    },
    /// The others.
    History {
        status: Option<Status>,
    },
    Acknowledge {
        id: String,
    },
    /// It has been dealt with.
    Act {
        id: String,
    },
    /// Quiet until the finding changes.
    Dismiss {
        id: String,
    },
    /// Quiet for good.
    Suppress {
        id: String,
    },
    Unsuppress {
        id: String,
    },
    /// Quiet for a few days.
    Snooze {
        id: String,
    },
    Unsnooze {
        id: String,
    },
}

/// A scan's report, a list, or the one trigger that a verb was applied to.
#[derive(Debug, Serialize)]
#[serde(tag = "operation", rename_all = "lowercase")]
pub enum Response {
    Scan(Report),
    List(Listing),
    History(Listing),
    #[serde(untagged)]
    Moved {
        operation: Verb,
        trigger: Box<Trigger>,
    },
}

/// Some triggers, and how many of the whole queue are suppressed or do not read.
#[derive(Debug, Serialize)]
pub struct Listing {
    /// Newest first.
    pub triggers: Vec<Trigger>,
    pub suppressed: usize,
    pub unreadable: Vec<Damage>,
}

/// The MCP tool `brain_trigger`.
pub fn tool() -> Tool {
    Tool::writing(
        "brain_trigger",
        trigger,
        "Scan the memory for what needs attention, such as rules that contradict each other, and answer those findings. \
         Silence one only if the user says so.",
    ).by("operation").replying(Replies::Quotes).asking_a_model()
}

/// Carries out one request. A verb that the policy refuses is an error that gives the reason.
pub fn trigger(brain: &mut Brain<'_>, request: &Request) -> Result<Response> {
    let opinions = if matches!(request, Request::Scan {}) {
        Opinions::gather(brain)?
    } else {
        Opinions::default()
    };
    let brain =
        brain.lock_if(!matches!(request, Request::List { .. } | Request::History { .. }))?;
    let mut queue = Queue::open(brain)?;
    let (verb, id) = match request {
        Request::List { status } => return Ok(Response::List(listing(&queue, *status, true))),
        Request::History { status } => {
            return Ok(Response::History(listing(&queue, *status, false)));
        }
        Request::Scan {} => {
            let report = queue.scan(opinions)?;
            queue.commit()?;
            // A finding that lapses has mattered: the usual way to deal with a pair of rules is
            // to reject one.
            let lapsed =
                queue.handles().filter(|&handle| report.lapsed.contains(&queue.record(handle).id));
            lapsed.for_each(|handle| opinions::note_outcome(&queue, handle, true));
            return Ok(Response::Scan(report));
        }
        Request::Acknowledge { id } => (Verb::Acknowledge, id),
        Request::Act { id } => (Verb::Act, id),
        Request::Dismiss { id } => (Verb::Dismiss, id),
        Request::Suppress { id } => (Verb::Suppress, id),
        Request::Unsuppress { id } => (Verb::Unsuppress, id),
        Request::Snooze { id } => (Verb::Snooze, id),
        Request::Unsnooze { id } => (Verb::Unsnooze, id),
    };
    let handle = apply(&mut queue, id, verb, None)?;
    Ok(Response::Moved { operation: verb, trigger: queue.shown(handle).into() })
}

/// Applies `verb` for a review, and also returns the id by which `brain rollback` takes that back. It starts with `run`.
pub fn answer(brain: &mut Brain<'_>, id: &str, verb: Verb, run: &str) -> Result<(Trigger, String)> {
    let brain = brain.lock()?;
    let run_id = brain.new_run_id(run)?;
    let mut queue = Queue::open(brain)?;
    let handle = apply(&mut queue, id, verb, Some(&run_id))?;
    Ok((queue.shown(handle), run_id))
}

/// Applies `verb` to the trigger `id`, and commits.
fn apply(queue: &mut Queue<'_>, id: &str, verb: Verb, run_id: Option<&str>) -> Result<Handle> {
    let handle = find(queue, id)?;
    let change = queue.decide_move(handle, verb)?.map_err(|why| {
        Error::invalid(format!(
            "cannot {verb} {}, which is {}",
            queue.record(handle).id,
            queue.status(handle)
        ))
        .help(why)
    })?;
    // What is silenced is the finding as it is now, which may have changed since the last scan.
    let findings = if change.to.and_then(Trigger::fingerprint_key).is_some() {
        queue.findings(Some(&queue.record(handle).kind))?.0
    } else {
        Vec::new()
    };
    let finding = findings.iter().find(|finding| finding.key == queue.record(handle).cooldown_key);
    queue.make_move(handle, &change, finding)?;
    queue.catch_up(handle)?;
    // It is the finding that is suppressed, whichever of its records was named.
    for twin in queue.handles().filter(|_| matches!(verb, Verb::Suppress | Verb::Unsuppress)) {
        let is_twin = queue.record(twin).cooldown_key == queue.record(handle).cooldown_key;
        if is_twin
            && (verb == Verb::Unsuppress
                || queue.is_open(twin)
                || queue.status(twin) == Status::Snoozed)
            && let Ok(change) = queue.decide_move(twin, verb)?
        {
            queue.make_move(twin, &change, None)?;
        }
    }
    match run_id {
        Some(run_id) => queue.brain.writer().commit_as(run_id, queue.plan())?,
        None => queue.commit()?,
    }
    if matches!(verb, Verb::Act | Verb::Dismiss | Verb::Suppress) {
        opinions::note_outcome(queue, handle, verb == Verb::Act);
    }
    Ok(handle)
}

/// The open triggers, the most urgent first.
pub fn open(brain: &Brain<'_>) -> Result<Vec<Trigger>> {
    let mut triggers = listing(&Queue::open(brain)?, None, true).triggers;
    triggers.sort_by_key(|trigger| trigger.urgency);
    Ok(triggers)
}

/// The triggers for a brief, the most urgent first. Each that is due is offered to `fits`, and
/// those that it takes are marked as delivered and returned.
pub fn deliver(
    brain: &mut Brain<'_>,
    with_housekeeping: bool,
    mut fits: impl FnMut(&Trigger) -> bool,
) -> Result<Vec<Trigger>> {
    let due = |queue: &Queue<'_>| {
        let mut due = Vec::new();
        for handle in queue.handles().filter(|&handle| {
            let trigger = queue.record(handle);
            (queue.brain.is_here(&trigger.audience) || queue.brain.project.is_none())
                && (with_housekeeping || !trigger.is_housekeeping())
        }) {
            due.extend(
                queue.decide_move(handle, Verb::Deliver)?.ok().map(|change| (handle, change)),
            );
        }
        due.sort_by_key(|(handle, _)| queue.record(*handle).urgency);
        due.truncate(queue.params.brief_limit);
        Ok::<_, Error>(due)
    };
    // Most briefs have no trigger to show, and need not wait for the lock.
    if due(&Queue::open(brain)?)?.is_empty() {
        return Ok(Vec::new());
    }
    let brain = brain.lock()?;
    let mut delivered = Vec::new();
    let mut queue = Queue::open(brain)?;
    for (handle, change) in due(&queue)? {
        if fits(queue.record(handle)) {
            queue.make_move(handle, &change, None)?;
            delivered.push(queue.shown(handle));
        }
    }
    queue.commit().map(|()| delivered)
}

/// The other names that `policy explain` should look for: a trigger's id also stands for its
/// finding and its subjects, and a rule's name for the rule's id.
pub fn spellings(brain: &Brain<'_>, name: &str) -> Result<Vec<String>> {
    let records = brain.triggers()?.0.into_iter();
    let keys = records.filter(|record| record.id == name).flat_map(|record| {
        let subjects =
            record.source_artifacts.iter().map(|artifact| link::target(artifact).to_owned());
        [record.cooldown_key.clone()].into_iter().chain(subjects).collect_vec()
    });
    let rule = brain.find(brain.rules()?, name).map(|rule| rule.id.clone());
    Ok(keys.chain(rule).collect())
}

/// The triggers with `status`. Without one, those that are open, or those that are not.
fn listing(queue: &Queue<'_>, status: Option<Status>, is_open: bool) -> Listing {
    let with = |wanted| queue.handles().filter(move |&handle| queue.status(handle) == wanted);
    let handles: Vec<_> = match status {
        Some(status) => with(status).collect(),
        None => queue.handles().filter(|&handle| queue.is_open(handle) == is_open).collect(),
    };
    Listing {
        triggers: handles.into_iter().map(|handle| queue.shown(handle)).collect(),
        suppressed: with(Status::Suppressed).count(),
        unreadable: queue.damage.clone(),
    }
}

/// Finds a trigger by its id, or by the start of it. The records of one finding start alike, and
/// the newest is meant.
fn find(queue: &Queue<'_>, name: &str) -> Result<Handle> {
    let name = link::target(name);
    let id = |handle| queue.record(handle).id.as_str();
    let mut starting =
        queue.handles().filter(|&handle| name.len() > "tr-".len() && id(handle).starts_with(name));
    let key = |handle| &queue.record(handle).cooldown_key;
    let only = starting.next().filter(|&newest| starting.all(|older| key(older) == key(newest)));
    if let Some(handle) = queue.handles().find(|&handle| id(handle) == name).or(only) {
        return Ok(handle);
    }
    if let Some(damage) = queue.damage.iter().find(|damage| link::target(&damage.path) == name) {
        return Err(damage.clone().into());
    }
    let help = words::closest(name, queue.handles().map(id))
        .map_or("`o2b brain trigger list` and `history` give the ids".to_owned(), |id| {
            format!("did you mean `{id}`?")
        });
    Err(Error::new(Code::NotFound, format!("there is no trigger `{}`", line::brief(name, 80)))
        .help(help))
}
