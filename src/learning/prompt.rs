//! What the user types into a prompt for o2b: a first line that starts with `remember:`, and `@osb
//! feedback` markers.
//!
//! The prompt hook calls [`remember`] for the one and [`capture`] for the other. What cannot be
//! recorded at once is left [`waiting`] for the next writer.

use serde::Deserialize;
use serde_json::json;

use super::capture::Capture;
use super::draft::Draft;
use super::waiting::{self, Queue};
use super::{feedback, teach};
use crate::brain::marker::{self, Marker};
use crate::brain::signal::{FoundIn, NewSignal, Verb};
use crate::brain::{Audience, Brain, input};
use crate::change::Plan;
use crate::error::{Error, Result};
use crate::text::{Flaw, line, words};

const MAX_MARKERS: usize = 20;

/// Feedback that a hook has left in the state folder, one to a file.
#[derive(Deserialize)]
struct Waiting {
    feedback: feedback::Request,
    session: String,
    #[serde(rename = "project")]
    audience: Audience,
    /// Absent for a marker.
    verb: Option<Verb>,
}

/// A rule that the user has asked for in a prompt.
#[derive(Debug, Clone, Copy)]
pub struct Wish<'p> {
    pub principle: &'p str,
    everywhere: bool,
}

impl<'p> Wish<'p> {
    /// The wish that `typed` starts with, if it does.
    pub fn at_start_of(typed: &'p str) -> Option<Self> {
        let (opening, principle) = typed.trim_start().lines().next()?.split_once([':', '：'])?;
        match words::fold(&line::single(opening)).as_str() {
            "remember" => Some(Self { principle, everywhere: false }),
            "remember everywhere" => Some(Self { principle, everywhere: true }),
            _ => None,
        }
    }

    fn signal(&self, brain: &Brain<'_>, session: &str) -> Result<NewSignal> {
        let principle = input::principle(self.principle)?;
        let topic = teach::opening_of(&principle).to_string();
        let signal =
            feedback::Request { topic, principle, ..feedback::Request::default() }.signal(brain)?;
        Ok(NewSignal {
            audience: if self.everywhere { Audience::Everyone } else { brain.home()? },
            found_in: Some(FoundIn::Session(session.to_owned())),
            verb: Some(Verb::Prompt),
            ..signal
        })
    }
}

/// Makes a confirmed rule of `wish`. `None` if another writer is busy, and the next will record it.
pub fn remember(
    brain: &mut Brain<'_>,
    wish: &Wish<'_>,
    session: &str,
) -> Result<Option<feedback::Response>> {
    let is_locked = brain.try_lock()?;
    let signal = wish.signal(brain, session)?;
    // It stays there if it cannot be recorded now, as under a broken policy.
    match is_locked.then(|| record(brain, &signal, Plan::default())) {
        Some(Ok(response)) => Ok(Some(response)),
        _ => leave(brain, &signal, session).map(|()| None),
    }
}

/// Takes in the markers of `prompt`. For each, it returns its signal or what is wrong with it.
pub fn capture(
    brain: &mut Brain<'_>,
    prompt: &str,
    session: &str,
) -> Result<Vec<Result<NewSignal, String>>> {
    let markers = marker::find(prompt);
    if markers.is_empty() {
        return Ok(Vec::new());
    }
    if markers.len() > MAX_MARKERS {
        return Err(Error::invalid(format!("a prompt may hold {MAX_MARKERS} markers")));
    }

    let left = |found: Result<Marker, Flaw>| {
        let marker = found.map_err(|flaw| format!("line {}: {}", flaw.line, flaw.message))?;
        let signal = brain.home().and_then(|_| feedback::Request::from(&marker).signal(brain));
        signal
            .and_then(|signal| leave(brain, &signal, session).map(|()| signal))
            .map_err(|error| format!("line {}: {}", marker.line, error.message))
    };
    let outcomes = markers.into_iter().map(left).collect();
    waiting::record_unless_busy(brain);
    Ok(outcomes)
}

/// Records the feedback that hooks have left, for a `brain` that holds the lock.
pub(super) fn record_waiting(brain: &mut Brain<'_>) -> Result<()> {
    let mut markers = Vec::new();
    for (waiting, removal) in Queue::Feedback.items::<Waiting>(&brain.vault)? {
        if waiting.verb.is_none() {
            markers.push((waiting, removal));
            continue;
        }
        let Waiting { feedback, session, audience, verb } = waiting;
        let found_in = Some(FoundIn::Session(session));
        let signal = NewSignal { audience, verb, found_in, ..feedback.signal(brain)? };
        record(brain.lock()?, &signal, [removal].into_iter().collect())?;
    }
    if markers.is_empty() {
        return Ok(());
    }
    let mut capture = Capture::for_prompts(brain.lock()?)?;
    let mut removals = Plan::default();
    for (Waiting { feedback, session, audience, .. }, removal) in markers {
        if capture.record(&feedback, FoundIn::Session(session), audience).is_ok() {
            removals.push(removal);
        }
    }
    capture.commit(removals, [])
}

fn record(brain: &Brain<'_>, signal: &NewSignal, plan: Plan) -> Result<feedback::Response> {
    let mut draft = Draft::with_few_records(brain)?;
    let response = draft.hear(signal, &brain.device.tag(signal.topic.as_str(), '-'))?;
    draft.commit_records(plan)?;
    Ok(response)
}

/// Leaves `signal` for the next writer. It takes a signal and not the raw text, so that the words
/// are checked and redacted before any file holds them.
fn leave(brain: &Brain<'_>, signal: &NewSignal, session: &str) -> Result<()> {
    let feedback = json!({
        "topic": signal.topic, "signal": signal.sign, "principle": signal.principle, "scope": signal.scope,
        "source": signal.source, "agent": signal.agent, "raw": signal.raw, "event_time": signal.created_at,
    });
    let waiting = json!({ "feedback": feedback, "session": session, "project": signal.audience, "verb": signal.verb });
    Queue::Feedback.leave(&brain.vault, &waiting)
}
