//! What each hook has to say, if anything.
//!
//! Each public function is one hook, and an [`Answer`]: it reads an [`Exchange`], calls a feature,
//! and returns the [`Reply`]. None of them knows which host is calling.

use std::mem::ManuallyDrop;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use tracing::debug;

use super::capture;
use super::exchange::{Exchange, Kind, Reply};
use crate::brain::Brain;
use crate::error::{Code, Error, Result};
use crate::guard::approvals::{self, Approvals};
use crate::guard::ruling::{Caller, Ruling};
use crate::guard::{self, Guard};
use crate::hosts::links;
use crate::instructions::held;
use crate::learning::session::{Reach, broken_policy_notice, for_the_user};
use crate::search::recall;
use crate::sessions::receipts::{self, Occasion};
use crate::sessions::{hand_off, once};
use crate::status::{daily, upkeep};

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
    let is_fresh = !exchange.tells(&exchange.dialect.continued);
    if !is_fresh {
        once::forget_sights(context, &exchange.conversation());
    }
    let mut reply = match Brain::open_unchecked(context)
        .and_then(|mut brain| session_start(exchange, &mut brain, &notice, is_fresh))
    {
        Ok(reply) => reply,
        Err(error) if error.code == Code::NoVault && !exchange.expects_vault() => {
            return Err(error);
        }
        Err(Error { message, .. }) => {
            debug!(error = message, "no rules");
            for_the_user(&format!(
                "o2b could not load their rules: {message}. `o2b doctor` says what to do."
            ))
            .into()
        }
    };
    upkeep::start(context);
    if !reply.text.contains(&notice) {
        reply.text.push_str(&notice);
    }
    Ok(Some(reply))
}

/// The rules, the hand-off and the day's line for the user. Room is left for `notice`.
fn session_start(
    exchange: &Exchange<'_>,
    brain: &mut Brain<'_>,
    notice: &str,
    is_fresh: bool,
) -> Result<Reply> {
    let Exchange { context, dialect, .. } = exchange;
    let offered = if is_fresh || exchange.tells(&dialect.compacted) {
        hand_off::offered(brain).unwrap_or_default()
    } else {
        Vec::new()
    };
    let set_aside =
        notice.chars().count() + if offered.is_empty() { 0 } else { hand_off::MAX_NOTICE_CHARS };
    let reach = Reach {
        most_chars: dialect.context_chars.map(|most| most.saturating_sub(set_aside)),
        hears_on_touch: dialect.hears_before_tool,
        held: held::by(context, &brain.vault, exchange.host(), &context.cwd),
    };
    let occasion = Occasion::SessionStart { session_id: exchange.session(), is_fresh };
    let session = receipts::inject(brain, occasion, &reach)?;

    let mut reply = Reply::from([session.content, hand_off::notice(&offered)].concat());
    let is_watched =
        is_fresh && !exchange.tells(&dialect.headless) && !exchange.tells(&dialect.subagent);
    match is_watched.then(|| daily::line(brain, &session.learned)).flatten() {
        Some(line) if dialect.notice.is_some() => reply.notice = Some(line),
        Some(line) => reply.text.push_str(&for_the_user(&line)),
        None => {}
    }
    Ok(reply)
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

/// After a tool call: notes a write for the hand-off, and gives the policy's `reminder` at the session's first.
pub fn post_write_reminder(exchange: &Exchange<'_>) -> Result<Option<Reply>> {
    let reminder = &exchange.params.reminder;
    let writing = exchange.call().filter(|call| !call.edits.is_empty());
    writing.iter().for_each(|call| capture::note_edits(exchange, call));
    let is_due = writing.is_some()
        && exchange.vault.is_some()
        && !reminder.is_empty()
        && exchange.session().is_none_or(|session| {
            once::first_time(&exchange.context, session, "reminder") != Some(false)
        });
    Ok(is_due.then(|| reminder.clone().into()))
}

/// It is never dropped: the process is about to end, and the host is waiting.
fn load_guard<'a>(exchange: &'a Exchange<'_>) -> ManuallyDrop<Guard<'a>> {
    let policy = exchange.policy(&guard::policy::SPEC).skipping_failures();
    ManuallyDrop::new(Guard::new(&exchange.context, exchange.vault.as_ref(), policy))
}
