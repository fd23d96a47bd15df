//! The hook at the start of a session or a subagent, which gives it the rules.
//!
//! What else it is told depends on how it has started: see [`Start`].

use tracing::debug;

use super::exchange::{Exchange, Reply};
use crate::brain::Brain;
use crate::env::activity::Deed;
use crate::env::config::Config;
use crate::error::{Code, Result};
use crate::guard;
use crate::guard::approvals::{self, Approvals};
use crate::hosts::links;
use crate::instructions::held;
use crate::learning::session::{Held, Reach, Told, broken_policy_notice, for_the_user};
use crate::sessions::receipts::{self, Occasion};
use crate::sessions::{hand_off, once};
use crate::status::{daily, upkeep};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Start {
    Fresh,
    /// It has its task from another agent, and so gets no hand-off and no word for the user.
    Subagent,
    /// It still holds the rules that it was sent, and gets only what has changed.
    Resumed,
    Compacted,
    /// It goes on from another session in some other way, such as a fork.
    Continued,
}

impl Start {
    fn told_by(exchange: &Exchange<'_>) -> Self {
        let dialect = &exchange.dialect;
        let signs = [
            (&dialect.subagent, Self::Subagent),
            (&dialect.resumed, Self::Resumed),
            (&dialect.compacted, Self::Compacted),
            (&dialect.continued, Self::Continued),
        ];
        signs
            .into_iter()
            .find(|(signs, _)| exchange.tells(signs))
            .map_or(Self::Fresh, |(_, start)| start)
    }
}

/// The rules that hold in the session's project, or why they could not be loaded. It also heals the
/// links, and starts the upkeep.
pub fn active_inject(exchange: &Exchange<'_>) -> Result<Option<Reply>> {
    let context = &exchange.context;
    // `o2b doctor` tells of a link that stays broken.
    let _ = links::heal(context);
    exchange.note(Deed::Hook);
    if !exchange.is_first() {
        debug!("another registration of this hook has answered");
        return Ok(None);
    }
    let start = Start::told_by(exchange);
    let notices = if start == Start::Subagent { Vec::new() } else { notices(exchange) };
    if !matches!(start, Start::Fresh | Start::Subagent) {
        once::forget_sights(context, &exchange.conversation());
    }
    let mut reply = match Brain::open_unchecked(context)
        .and_then(|mut brain| rules(exchange, &mut brain, &notices.concat(), start))
    {
        Ok(reply) => reply,
        Err(error) if error.code == Code::NoVault && !exchange.expects_vault() => {
            return Err(error);
        }
        Err(error) => {
            let message = &error.message;
            debug!(error = message, "no rules");
            for_the_user(&format!(
                "o2b could not load their rules: {message}. `o2b doctor` says what to do."
            ))
            .into()
        }
    };
    upkeep::start(context);
    for notice in notices {
        if !reply.text.contains(&notice) {
            reply.text.push_str(&notice);
        }
    }
    Ok(Some(reply).filter(|reply| !reply.text.is_empty()))
}

/// What the user should hear of the machine's settings, `guard` and `hosts`. The session's own context tells of `_brain.yaml`, and of a
/// file that stops every policy.
fn notices(exchange: &Exchange<'_>) -> Vec<String> {
    let broken = exchange.policy_errors(&guard::policy::SPEC);
    let problem = broken.iter().chain(&exchange.broken).next();
    let damage = exchange.vault.as_ref().and_then(|vault| Approvals::read(vault).err());
    let config_flaw = Config::read(&exchange.context.dirs.config_file)
        .and_then(|_| exchange.context.configured_vault())
        .err();
    let notices = [
        config_flaw
            .map(|error| format!("o2b's commands fail until this is mended: {}.", error.message)),
        problem.map(broken_policy_notice),
        damage.as_ref().map(approvals::damage_notice),
        exchange.context.untrusted_notice(),
    ];
    notices.into_iter().flatten().map(|notice| for_the_user(&notice)).collect()
}

/// The rules, the hand-off and the day's line for the user. Room is left for `notice`.
fn rules(
    exchange: &Exchange<'_>,
    brain: &mut Brain<'_>,
    notice: &str,
    start: Start,
) -> Result<Reply> {
    let Exchange { context, dialect, .. } = exchange;
    let offered = match start {
        Start::Fresh | Start::Compacted => hand_off::offered(brain).unwrap_or_default(),
        Start::Subagent | Start::Resumed | Start::Continued => Vec::new(),
    };
    let set_aside =
        notice.chars().count() + if offered.is_empty() { 0 } else { hand_off::MAX_NOTICE_CHARS };
    let reach = Reach {
        most_chars: dialect.context_chars.map(|most| most.saturating_sub(set_aside)),
        hears_on_touch: dialect.hears_before_tool,
        held: if exchange.tells(&dialect.uninstructed) {
            Held::default()
        } else {
            held::by(context, &brain.vault, exchange.host(), &context.cwd)
        },
    };
    let occasion =
        Occasion::SessionStart { session_id: exchange.session(), is_fresh: start == Start::Fresh };
    let session = receipts::inject(brain, occasion, &reach)?;
    exchange.note(Deed::Rules);

    let mut reply = Reply::from(
        [unheard(exchange, session.content, start), hand_off::notice(&offered)].concat(),
    );
    let is_watched = start == Start::Fresh && !exchange.tells(&dialect.headless);
    match is_watched.then(|| daily::line(brain, &session.learned)).flatten() {
        Some(line) if dialect.notice.is_some() => reply.notice = Some(line),
        Some(line) => reply.text.push_str(&for_the_user(&line)),
        None => {}
    }
    Ok(reply)
}

/// What of `content` the conversation does not hold yet. In doubt that is all of it.
fn unheard(exchange: &Exchange<'_>, content: String, start: Start) -> String {
    if exchange.dialect.resumed.is_empty()
        || exchange.session().is_none()
        || start == Start::Subagent
    {
        return content;
    }
    // A rewind keeps the session's id, begins another transcript, and may have dropped the rules.
    let told = Told::new(&content, exchange.transcript());
    let earlier = once::swap_told(&exchange.context, &exchange.conversation(), Some(told.clone()));
    earlier
        .filter(|_| start == Start::Resumed)
        .and_then(|earlier| told.since(&earlier, &content))
        .unwrap_or(content)
}
