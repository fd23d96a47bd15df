//! The sentences of a reply to feedback: what became of the rule, and what to do next.

use crate::brain::Audience;
use crate::brain::check;
use crate::brain::rule::{RetiredReason, Rule, Status};
use crate::brain::rulebook::Rulebook;
use crate::brain::signal::{Signal, Verb};
use crate::env::{Actor, Context, Door};
use crate::learning::draft::{Draft, Filed, take_back_command};
use crate::learning::news::Happening;
use crate::learning::similar::Similar;
use crate::text::line;

impl Draft<'_> {
    /// What the signal has done to `rule`, and how the user takes that back.
    pub(super) fn announce(
        &self,
        seen: &Rulebook,
        filed: &Filed,
        rule: &Rule,
        signal: &Signal,
    ) -> String {
        let id = &rule.id;
        let (to_agree, to_take_back) = match signal.teller() {
            Actor::Operator => ("To agree:", "To take it back:"),
            Actor::Agent => {
                ("Tell the user that to agree they run", "Tell the user, who can take it back with")
            }
        };
        if let Some(old) = seen.challenged_by(rule).first() {
            let pin = format!("o2b brain pin {}", line::shell_word(id));
            return format!(
                "{} stays in force, and {id} waits for the user to let it replace that rule. {to_agree} `{pin}`",
                old.id
            );
        }
        let place = place(&rule.audience);
        let state = if rule.status == Status::Unconfirmed { "on trial" } else { "in force" };
        let (news, take_back) = match (filed.happening, self.replaced_for(seen, rule, signal)) {
            (_, Some(old)) if old.is_live() => (
                format!("{id} is {state} {place}, as an exception to {}.", old.id),
                rule.reject_command(),
            ),
            (_, Some(old)) => (
                format!("{id} is {state} {place}, in place of {}.", old.live_id()),
                old.restore_command(),
            ),
            (Happening::MadeGlobal, _) => (
                format!("A second project has said it, so {id} now holds everywhere."),
                take_back_command(seen, rule),
            ),
            (Happening::Restated, _) if !signal.is_outright() => {
                return format!(
                    "It repeats {id}, which is confirmed {place}: {}",
                    line::inert(&rule.principle)
                );
            }
            _ => (format!("{id} is {state} {place}."), take_back_command(seen, rule)),
        };
        format!("{news} {to_take_back} `{take_back}`")
    }

    /// Tells that a restatement has merged two rules, and how to part them.
    pub(super) fn fold_notice(&self, seen: &Rulebook, filed: Option<&Filed>) -> Option<String> {
        let is_restated = filed?.happening == Happening::Restated;
        let folded =
            self.just_retired(seen, RetiredReason::MergedInto).next().filter(|_| is_restated)?;
        Some(format!(
            "{} is now part of it; `{}` parts them again.",
            folded.live_id(),
            folded.restore_command()
        ))
    }
}

/// Where a rule for `audience` holds, in words.
pub fn place(audience: &Audience) -> String {
    audience.key().map_or("everywhere".to_owned(), |project| format!("in {project}"))
}

/// The one sentence that tells the caller what to do about similar rules.
pub fn question(context: &Context, signal: &Signal, similar: &[Similar]) -> String {
    if similar.iter().all(|other| other.preference_id.is_none()) {
        return "If a similar topic is the same subject, use that topic from now on.".to_owned();
    }
    // An agent can only make one project's exception to a global rule.
    if signal.verb == Some(Verb::Prompt) && signal.audience.is_global() {
        return "If this repeats or reverses a similar rule, tell the user to drop that one with `o2b brain reject <id>`.".to_owned();
    }
    let [again, same_as, replaces] = match context.door {
        Door::CommandLine => ["run this again", "--same-as", "--replaces"],
        Door::Tools | Door::Hook if signal.verb == Some(Verb::Prompt) => {
            ["call brain_feedback in these words", "`same_as`", "`replaces`"]
        }
        Door::Tools | Door::Hook => ["repeat this call", "`same_as`", "`replaces`"],
    };
    format!(
        "If a similar rule makes the same point, {again} with its id as {same_as}, or if this reverses it, as {replaces}; otherwise do nothing."
    )
}

/// A session that began before a change of mind may name a rule that has been replaced since.
pub fn stale_notice(seen: &Rulebook, rule: &Rule, signal: &Signal) -> Option<String> {
    let named = seen.survivor(signal.replaces.first()?)?;
    let heir = *seen.succession_of(named).last()?;
    (heir.is_live() && heir.id != named.id && heir.id != rule.id).then(|| {
            format!(
                "{} had been replaced already, by {}, which still holds: {}. To replace that one, name it.",
                named.live_id(), heir.id, line::inert(&heir.principle)
            )
        })
}

/// What became of the check or the file scope that came with `signal`.
pub fn check_notice(rule: &Rule, signal: &Signal) -> Option<String> {
    let given = Some(&signal.check).filter(|given| !given.is_empty())?;
    let enforce = format!("o2b brain enforce {}", line::shell_word(&rule.id));
    let notice = if rule.check.and(given) != rule.check {
        format!(
            "Only the user can change what that rule covers: `{enforce} {} --apply`",
            rule.check.and(given).as_options()
        )
    } else if !given.forbids_anything() {
        format!("It is shown when an agent touches {}.", check::listed(&rule.check.applies_to))
    } else if rule.check.mode().needs_approval() {
        format!(
            "It forbids {}. `o2b brain status` says if that waits for approval.",
            rule.check.in_words()
        )
    } else {
        format!(
            "It forbids {}, and stops such a call once. To refuse it always: `{enforce} --mode deny --apply`",
            rule.check.in_words()
        )
    };
    Some(line::inert(&notice))
}
