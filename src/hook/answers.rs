//! What each hook has to say, if anything.
//!
//! Each public function is one hook, and an [`Answer`]: it reads an [`Exchange`], calls a feature,
//! and returns the [`Reply`]. None of them knows which host is calling.

use std::mem::ManuallyDrop;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use tracing::debug;

use super::exchange::{Exchange, Kind, Reply};
use crate::brain::signal::NewSignal;
use crate::brain::{Brain, input, marker};
use crate::error::{Code, Error, Result};
use crate::guard::approvals::{self, Approvals};
use crate::guard::ruling::{Caller, Ruling};
use crate::guard::{self, Guard};
use crate::hosts::links;
use crate::learning::feedback;
use crate::learning::prompt::{self, Wish};
use crate::learning::session::{Reach, broken_policy_notice, for_the_user};
use crate::search::recall;
use crate::sessions::once;
use crate::sessions::receipts::{self, Occasion};
use crate::sessions::transcript::{is_belied_by_log, opening_typed_by_user, typed_by_user};
use crate::status::upkeep;
use crate::text::{self, line};

/// One hook. With `None` it prints nothing, and the host goes on.
pub type Answer = fn(&Exchange<'_>) -> Result<Option<Reply>>;

/// At the start of a session: the rules that hold in its project, or why they could not be loaded.
/// It also heals the links, and starts the upkeep.
pub fn active_inject(exchange: &Exchange<'_>) -> Result<Option<Reply>> {
    let context = &exchange.context;
    // `o2b doctor` tells of a link that stays broken.
    let _ = links::heal(context);
    if !exchange.is_first() {
        debug!("another registration of this hook has answered");
        return Ok(None);
    }
    // Only `guard` and `hosts` are checked here. The session's own context tells of `_brain.yaml`,
    // and of a file that stops every policy.
    let broken = exchange.policy_errors(&guard::policy::SPEC);
    let problem = broken.iter().chain(&exchange.broken).next();
    let damage = exchange.vault.as_ref().and_then(|vault| Approvals::read(vault).err());
    let notices = [
        problem.map(broken_policy_notice),
        damage.as_ref().map(approvals::damage_notice),
        context.untrusted_notice(),
    ];
    let notices = notices.into_iter().flatten();
    let notice: String = notices.map(|notice| for_the_user(&notice)).collect();
    let reach = Reach {
        most_chars: exchange
            .dialect
            .context_chars
            .map(|most| most.saturating_sub(notice.chars().count())),
        hears_on_touch: exchange.dialect.hears_before_tool,
    };
    let is_fresh = !exchange.tells(&exchange.dialect.continued);
    if !is_fresh {
        once::forget_sights(context, &exchange.conversation());
    }
    let occasion = Occasion::SessionStart { session_id: exchange.session(), is_fresh };
    let rules = match Brain::open_unchecked(context)
        .and_then(|mut brain| receipts::inject(&mut brain, occasion, reach))
    {
        Ok(session) => session.content,
        Err(error) if error.code == Code::NoVault && !exchange.expects_vault() => {
            return Err(error);
        }
        Err(Error { message, .. }) => {
            debug!(error = message, "no rules");
            for_the_user(&format!(
                "o2b could not load their rules: {message}. `o2b doctor` says what to do."
            ))
        }
    };
    upkeep::start(context);
    Ok(Some(if rules.contains(&notice) { rules } else { format!("{rules}{notice}") }.into()))
}

/// At a prompt: records a first line that starts with `remember:`, and any `@osb` markers. The
/// reply says what became of each, even if the Brain does not open.
pub fn session_capture(exchange: &Exchange<'_>) -> Result<Option<Reply>> {
    let dialect = &exchange.dialect;
    let prompt = exchange.prompt().unwrap_or_default();
    let wish = Wish::at_start_of(opening_typed_by_user(prompt));
    let may_hold_markers = marker::may_be_in(prompt);
    let is_belied = || {
        let logged = exchange.transcript().zip(exchange.session());
        logged.is_some_and(|(path, session)| is_belied_by_log(path, session, prompt))
    };
    if !(wish.is_some() || may_hold_markers)
        || exchange.tells(&dialect.subagent)
        || is_belied()
        || !exchange.is_first()
    {
        return Ok(None);
    }
    let session = line::brief(&text::redact(exchange.session().unwrap_or("prompt")), 200);
    let wish = wish.filter(|_| !exchange.tells(&dialect.headless));
    let (remembered, markers) = match Brain::open(&exchange.context) {
        Ok(mut brain) => {
            let remembered = wish.map(|wish| {
                prompt::remember(&mut brain, &wish, &session).map_err(|error| error.message)
            });
            let markers = may_hold_markers.then(|| {
                prompt::capture(&mut brain, &typed_by_user(prompt), &session)
                    .unwrap_or_else(|error| vec![Err(error.message)])
            });
            (remembered, markers)
        }
        // The user believes that their words are recorded, so they must hear why not.
        Err(Error { message, .. }) => {
            (wish.map(|_| Err(message.clone())), may_hold_markers.then(|| vec![Err(message)]))
        }
    };
    let mut reply = wish
        .zip(remembered)
        .map(|(wish, outcome)| reply_to_wish(&wish, outcome))
        .unwrap_or_default();
    reply.text.extend(markers.into_iter().flatten().map(reply_to_marker));
    Ok(Some(reply).filter(|reply| !reply.text.is_empty()))
}

/// At a prompt, if switched on: the notes that match it, provided that they are found in time.
pub fn recall_inject(exchange: &Exchange<'_>) -> Result<Option<Reply>> {
    let Some(prompt) =
        exchange.prompt().filter(|_| exchange.params.recall_inject && exchange.is_first())
    else {
        return Ok(None);
    };
    let context = exchange.context.clone();
    let prompt = prompt.to_owned();
    let (sender, found) = mpsc::channel();
    let budget = Duration::from_millis(exchange.params.recall_milliseconds);
    let deadline = Instant::now() + budget;
    // A search that is too slow ends with the process. The index keeps what it has finished.
    thread::spawn(move || {
        sender
            .send(Brain::open(&context).and_then(|brain| recall::recall(&brain, &prompt, deadline)))
    });
    Ok(found.recv_timeout(budget).unwrap_or(Ok(None))?.map(Reply::from))
}

/// Before a tool call: what the guard rules and the checks make of it, or the rules about its files.
pub fn guard(exchange: &Exchange<'_>) -> Result<Option<Reply>> {
    let Some(call) = exchange.call() else { return Ok(None) };
    let caller = Caller {
        session: &exchange.conversation(),
        can_ask: exchange.dialect.ask.is_some(),
        hears_on_touch: exchange.dialect.hears_before_tool,
        is_first: &|| exchange.is_first(),
    };
    let reply = match load_guard(exchange).judge(&call, &caller)? {
        Ruling::Proceed(text) => Reply::new(Kind::Context, text),
        Ruling::Ask(reason) => Reply::new(Kind::Ask, reason),
        Ruling::Stop(reason) => Reply::new(Kind::Deny, reason),
    };
    Ok(Some(reply).filter(|reply| !reply.text.is_empty()))
}

/// Before a tool call: the reason to deny it, if it writes a protected file.
pub fn protect(exchange: &Exchange<'_>) -> Result<Option<Reply>> {
    let Some(call) =
        exchange.call().filter(|call| !call.edits.is_empty() || !call.command.is_empty())
    else {
        return Ok(None);
    };
    Ok(load_guard(exchange).protect(&call)?.map(|reason| Reply::new(Kind::Deny, reason)))
}

/// After a tool call: the policy's `reminder`, if this was the session's first write.
pub fn post_write_reminder(exchange: &Exchange<'_>) -> Result<Option<Reply>> {
    let reminder = &exchange.params.reminder;
    let has_written = exchange.call().is_some_and(|call| !call.edits.is_empty());
    let is_due = has_written
        && exchange.vault.is_some()
        && !reminder.is_empty()
        && exchange.session().is_none_or(|session| {
            once::first_time(&exchange.context, session, "reminder") != Some(false)
        });
    Ok(is_due.then(|| reminder.clone().into()))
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

/// It is never dropped: the process is about to end, and the host is waiting.
fn load_guard<'a>(exchange: &'a Exchange<'_>) -> ManuallyDrop<Guard<'a>> {
    let policy = exchange.policy(&guard::policy::SPEC).skipping_failures();
    ManuallyDrop::new(Guard::new(&exchange.context, exchange.vault.as_ref(), policy))
}
