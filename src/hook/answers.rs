//! What the hooks within a turn have to say, if anything.
//!
//! Each public function is one hook, and an [`Answer`]: it reads an [`Exchange`], calls a feature,
//! and returns the [`Reply`]. None of them knows which host is calling.

use std::mem::ManuallyDrop;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use super::capture;
use super::exchange::{Exchange, Kind, Reply};
use crate::brain::Brain;
use crate::env::activity::Deed;
use crate::error::Result;
use crate::guard::ruling::{Caller, Ruling};
use crate::guard::{self, Guard};
use crate::hosts::Catalog;
use crate::search::recall;
use crate::sessions::once;

/// One hook. With `None` it prints nothing, and the host goes on.
pub type Answer = fn(&Exchange<'_>) -> Result<Option<Reply>>;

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
    exchange.note(Deed::Guard);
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

/// When the host would ask the user about our on-demand tool: allows the call, if the tool behind it is one that
/// install allows. Hosts go by a tool's name alone, so to allow this one outright would allow all.
pub fn permit_tool(exchange: &Exchange<'_>) -> Result<Option<Reply>> {
    let Some((arguments, vault)) = exchange.on_demand_arguments().zip(exchange.vault.clone())
    else {
        return Ok(None);
    };
    let catalog = Catalog::in_any_case(&exchange.context, vault);
    let host = catalog.find(exchange.host())?;
    let is_allowed = |tool: &String| arguments["tool"] == *tool && !catalog.restricts(host, tool);
    let may_run =
        arguments["action"] == "describe" || exchange.params.allowed_tools.iter().any(is_allowed);
    Ok(may_run.then(|| Reply::new(Kind::Allow, String::new())))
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
