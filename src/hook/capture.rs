//! The hooks that take something from a session: at a prompt, and when the agent stops.
//!
//! A prompt may give a rule outright, or open a nomination. The end of a turn leaves that nomination for
//! the review, and keeps the hand-off. The hooks at a stop never reply, since some hosts would go on for ever.

use std::mem::ManuallyDrop;
use std::path::Path;

use super::exchange::{Exchange, Reply};
use crate::brain::signal::NewSignal;
use crate::brain::{Brain, input, marker};
use crate::env::activity::Deed;
use crate::env::background;
use crate::error::Result;
use crate::hosts::call::Call;
use crate::learning::feedback;
use crate::learning::nominations::{self, Nomination};
use crate::learning::prompt::{self, Wish};
use crate::learning::session::for_the_user;
use crate::sessions::hand_off::Slate;
use crate::sessions::once;
use crate::sessions::policy::{self, Params};
use crate::sessions::spot::Spotter;
use crate::sessions::transcript::{is_belied_by_log, opening_typed_by_user, typed_by_user};
use crate::text::{self, line};

/// At a prompt: records what the user has given outright, or else asks the agent to record a likely rule.
pub fn session_capture(exchange: &Exchange<'_>) -> Result<Option<Reply>> {
    exchange.note(Deed::Hook);
    let prompt = exchange.prompt().unwrap_or_default();
    let logged = exchange.transcript().zip(exchange.session());
    if exchange.tells(&exchange.dialect.subagent)
        || logged.is_some_and(|(path, session)| is_belied_by_log(path, session, prompt))
    {
        return Ok(None);
    }
    let typed = typed_by_user(prompt);
    let wish = Wish::at_start_of(opening_typed_by_user(prompt));
    let is_outright = wish.is_some() || marker::may_be_in(prompt);
    let spotter = load_spotter(exchange);
    let spotted = if is_outright { None } else { spotter.spot(&typed)? };
    if (is_outright || spotted.is_some()) && !exchange.is_first() {
        return Ok(None);
    }

    if let Some(vault) = exchange.vault.as_ref().filter(|_| !typed.is_empty()) {
        // A turn that the user has interrupted has no end of its own.
        nominations::end_turn(vault, &session_id(exchange));
        if let Some(mut slate) = slate(exchange, &spotter) {
            slate.note_request(&typed, || is_outright || spotted.is_some());
            let _ = slate.save();
        }
    }
    let reply = match spotted.filter(|_| exchange.vault.is_some()) {
        Some(text) => nominate(exchange, text, &spotter.params)?,
        None if is_outright => record_outright(exchange, wish, &typed),
        None => return Ok(None),
    };
    Ok(Some(reply).filter(|reply| !reply.text.is_empty()))
}

/// When the agent has answered: a nomination that it has not recorded now waits, and the hand-off is kept.
pub fn turn_end(exchange: &Exchange<'_>) -> Result<Option<Reply>> {
    if let Some(vault) =
        exchange.vault.as_ref().filter(|_| !exchange.tells(&exchange.dialect.subagent))
    {
        nominations::end_turn(vault, &session_id(exchange));
    }
    exchange.note(Deed::Hook);
    keep_hand_off(exchange)
}

/// Before a compaction, which may drop the rules: keeps the hand-off.
pub fn pre_compact(exchange: &Exchange<'_>) -> Result<Option<Reply>> {
    once::swap_told(&exchange.context, &exchange.conversation(), None);
    keep_hand_off(exchange)
}

fn keep_hand_off(exchange: &Exchange<'_>) -> Result<Option<Reply>> {
    let spotter = load_spotter(exchange);
    let Some(mut slate) = slate(exchange, &spotter) else { return Ok(None) };
    if let Some(path) = exchange.transcript() {
        slate.catch_up(path, &exchange.dialect);
    }
    // A host may write its transcript later than it calls.
    if let Some(answer) = exchange.answer() {
        slate.note_answer(answer);
    }
    slate.stop().map(|()| None)
}

/// At the end of a session: ends its turn, and has it imported if the user has agreed to that. A host
/// gives this hook a second or so, which is why the import is detached.
pub fn session_end(exchange: &Exchange<'_>) -> Result<Option<Reply>> {
    let spotter = load_spotter(exchange);
    let noted = || slate(exchange, &spotter)?.transcript().map(Path::to_owned);
    if spotter.params.import_sessions
        && let Some(vault) = &exchange.vault
        && let Some(path) = exchange.transcript().map(Path::to_owned).or_else(noted)
        && exchange.is_first()
    {
        let mut command = background::command(&exchange.context, vault, &["hook", "import-ended"]);
        background::detach(command.arg("--transcript").arg(path));
    }
    turn_end(exchange)
}

/// After a tool call: notes the files that it has written.
pub fn note_edits(exchange: &Exchange<'_>, call: &Call) {
    let spotter = load_spotter(exchange);
    if let Some(mut slate) = slate(exchange, &spotter) {
        slate.note_edits(call);
        let _ = slate.save();
    }
}

/// It is never dropped: the process is about to end, and the host is waiting.
fn load_spotter(exchange: &Exchange<'_>) -> ManuallyDrop<Spotter> {
    ManuallyDrop::new(Spotter::new(exchange.policy(&policy::SPEC).skipping_failures()))
}

/// The hand-off of the calling session. A subagent has none.
fn slate<'a>(exchange: &'a Exchange<'_>, spotter: &'a Spotter) -> Option<Slate<'a>> {
    exchange.session().filter(|_| !exchange.tells(&exchange.dialect.subagent))?;
    Slate::open(
        &exchange.context,
        exchange.vault.as_ref()?,
        spotter,
        exchange.host(),
        &session_id(exchange),
    )
}

/// The session's id, as records may hold it.
fn session_id(exchange: &Exchange<'_>) -> String {
    line::brief(&text::redact(exchange.session().unwrap_or("prompt")), 200)
}

/// Opens a nomination, and returns what the agent is asked.
fn nominate(exchange: &Exchange<'_>, text: String, params: &Params) -> Result<Reply> {
    let brain = Brain::open_unchecked(&exchange.context)?;
    let nomination = Nomination {
        text,
        project: brain.here(),
        host: exchange.host().to_owned(),
        session_id: session_id(exchange),
        said_at: brain.now,
        position: 0,
    };
    // The agent is asked even if this device's state cannot be written.
    let _ = nominations::open(&brain, nomination, params.nominations_kept);
    Ok(params.nudge.clone().into())
}

/// Records a `remember:` line and any `@osb` markers. The reply says what became of each, even if the
/// Brain does not open.
fn record_outright(exchange: &Exchange<'_>, wish: Option<Wish<'_>>, typed: &str) -> Reply {
    let session = session_id(exchange);
    let may_hold_markers = marker::may_be_in(typed);
    let wish = wish.filter(|_| !exchange.tells(&exchange.dialect.headless));
    let (remembered, markers) = match Brain::open(&exchange.context) {
        Ok(mut brain) => {
            let remembered = wish.map(|wish| {
                prompt::remember(&mut brain, &wish, &session).map_err(|error| error.to_string())
            });
            let markers = may_hold_markers.then(|| {
                prompt::capture(&mut brain, typed, &session)
                    .unwrap_or_else(|error| vec![Err(error.to_string())])
            });
            (remembered, markers)
        }
        // The user believes that their words are recorded, so they must hear why not.
        Err(error) => {
            let message = error.to_string();
            (wish.map(|_| Err(message.clone())), may_hold_markers.then(|| vec![Err(message)]))
        }
    };
    if matches!(remembered, Some(Ok(_))) || markers.iter().flatten().any(Result::is_ok) {
        exchange.note(Deed::Feedback);
    }
    let mut reply = wish
        .zip(remembered)
        .map(|(wish, outcome)| reply_to_wish(&wish, outcome))
        .unwrap_or_default();
    reply.text.extend(markers.into_iter().flatten().map(reply_to_marker));
    reply
}

/// What the agent and the user are told of a `remember:` line. `Ok(None)` is a line that was left
/// for the next writer to record.
fn reply_to_wish(wish: &Wish<'_>, outcome: Result<Option<feedback::Response>, String>) -> Reply {
    let recorded = "o2b has recorded the first line of this prompt as a rule. Follow it, and do not record it again.";
    let (text, notice) = match outcome {
        Ok(Some(response)) if response.rule.is_some() => {
            let similar = response.similar_topics.iter().filter_map(|other| {
                let note = other.note.map(|note| format!(" ({note})")).unwrap_or_default();
                Some(format!("- `{}`{note} — {}\n", other.preference_id.as_ref()?, other.principle))
            });
            let similar: String = similar.collect();
            (format!("{recorded} {}\n{similar}", response.next), response.announcement)
        }
        Ok(Some(response)) => (for_the_user(&response.announcement), response.announcement),
        Ok(None) => {
            let masked = input::masking_notice(&text::redact(wish.principle)).unwrap_or_default();
            (
                format!("{recorded}\n"),
                format!("Recorded. `o2b brain list` shows your rules. {masked}"),
            )
        }
        Err(cause) => {
            let notice = format!("The first line was not recorded as a rule: {cause}.");
            (for_the_user(&notice), notice)
        }
    };
    Reply { notice: Some(format!("o2b: {}", line::single(&notice))), ..text.into() }
}

/// What the agent is told of one marker, given its signal or why it was not recorded.
fn reply_to_marker(outcome: Result<NewSignal, String>) -> String {
    match outcome {
        Ok(NewSignal { topic, principle, .. }) => {
            let masked = input::masking_notice(&principle)
                .map(|notice| for_the_user(&notice))
                .unwrap_or_default();
            format!(
                "o2b has recorded the marker on `{topic}`, so do not record it again.\n{masked}"
            )
        }
        Err(cause) => for_the_user(&format!("o2b did not record their @osb marker: {cause}")),
    }
}
