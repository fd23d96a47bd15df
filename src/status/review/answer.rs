//! Carrying out the operator's answer to one item, and taking it back.
//!
//! An answer is the verb that the operator could have run by hand. [`give`] picks it, and returns the
//! [`Undo`] of what it did.

use itertools::Itertools;
use serde::Serialize;

use super::{Answer, Item, Kind};
use crate::brain::{Audience, Brain};
use crate::change::consent::{self, Ending, Outcome};
use crate::env::Context;
use crate::error::{Code, Error, Result};
use crate::guard::enforce;
use crate::learning::arguments::Target;
use crate::learning::feedback::place;
use crate::learning::overrule::{self, Reject};
use crate::learning::verdict::{self, Given, Keeping};
use crate::learning::{amend, rollback};
use crate::lessons::lanes::{self, Operation};
use crate::status::setup;
use crate::text::line::{self, shell_word};
use crate::text::words;
use crate::triggers::operations as triggers;
use crate::triggers::policy::Verb;

/// What an answer has done.
#[derive(Debug, Serialize)]
pub struct Done {
    pub text: String,
    /// Absent if nothing was written.
    pub undo: Option<Undo>,
}

/// What takes an answer back. It serialises as its command.
#[derive(Debug, Clone, Serialize)]
#[serde(into = "String")]
pub enum Undo {
    Run(String),
    Receipt(String),
}

impl From<Undo> for String {
    fn from(undo: Undo) -> Self {
        match undo {
            Undo::Run(id) => format!("o2b brain rollback {}", shell_word(&id)),
            Undo::Receipt(id) => format!("o2b undo {id} --apply"),
        }
    }
}

impl Undo {
    pub fn carry_out(&self, context: &Context) -> Result<()> {
        match self {
            Self::Run(id) => {
                let request =
                    rollback::Request { run: Some(id.clone()), ..rollback::Request::default() };
                rollback::rollback(&mut Brain::open(context)?, &request).map(drop)
            }
            Self::Receipt(id) => setup::undo(context, id, &consent::Request::given()).map(drop),
        }
    }
}

impl Done {
    fn run(text: String, run_id: Option<String>) -> Self {
        Self { text, undo: run_id.map(Undo::Run) }
    }

    fn lane<D>(outcome: Outcome<D>) -> Result<Self> {
        match outcome.ending {
            Ending::Written { receipt, .. } => Ok(Self {
                text: format!("Done: {}.", outcome.preview.summary),
                undo: Some(Undo::Receipt(receipt)),
            }),
            Ending::Refused { why, .. } => Err(Error::new(Code::Refused, why)),
            _ => Ok(Self { text: "Nothing was written.".to_owned(), undo: None }),
        }
    }
}

/// The item with this id, or an error that suggests one.
pub fn find(brain: &Brain<'_>, id: &str) -> Result<Item> {
    let items = super::items(brain, true)?;
    items.iter().find(|item| item.id == id).cloned().ok_or_else(|| {
        let closest = words::closest(id, items.iter().map(|item| item.id.as_str()));
        let help = closest.map_or("`o2b review --json` gives the ids".to_owned(), |id| {
            format!("did you mean `{id}`?")
        });
        Error::new(
            Code::NotFound,
            format!("nothing called `{}` waits for review", line::brief(id, 80)),
        )
        .help(help)
    })
}

/// Gives `answer` to `item`. `words` are those of an edit, and `consent` is for a lesson.
pub fn give(
    context: &Context,
    item: &Item,
    answer: Answer,
    words: Option<&str>,
    consent: &consent::Request<'_>,
) -> Result<Done> {
    let command =
        item.commands.iter().find(|(offered, _)| *offered == answer).map(|(_, command)| command);
    let Some(command) = command else {
        let offered = item.commands.iter().map(|(offered, _)| offered).join(", ");
        return Err(Error::new(Code::Usage, format!("`{answer}` is no answer to {}", item.id))
            .help(format!("use one of: {offered}")));
    };
    if answer == Answer::Enforce || (answer == Answer::Edit) != words.is_some() {
        return Err(Error::new(Code::Usage, format!("that is not how to {answer} it"))
            .help(format!("run `{command}`")));
    }
    let brain = &mut Brain::open(context)?;
    match (item.kind, &item.nomination) {
        (_, Some(nomination)) if answer == Answer::Reject => {
            Ok(Done::run("Dropped.".to_owned(), verdict::dismiss(brain, &nomination.id)?.run_id))
        }
        (_, Some(nomination)) => {
            let audience =
                if answer == Answer::Share { Audience::Everyone } else { item.project.clone() };
            let Given { rule, run_id } =
                verdict::adopt(brain, nomination, words.unwrap_or(&item.text), audience.clone())?;
            Ok(Done::run(
                format!("{} is in force {}.", rule.unwrap_or_default(), place(&audience)),
                run_id,
            ))
        }
        (Kind::Trigger, _) => {
            let verb = if answer == Answer::Keep { Verb::Acknowledge } else { Verb::Dismiss };
            let (trigger, run_id) = triggers::answer(brain, &item.id, verb, verdict::RUN)?;
            Ok(Done::run(format!("{} is {}.", trigger.id, trigger.status), Some(run_id)))
        }
        (Kind::Lesson, _) => {
            let name = item.rules[0].clone();
            let operation = if answer == Answer::Keep {
                Operation::Approve { name, targets: Vec::new() }
            } else {
                Operation::Deny { name }
            };
            Done::lane(lanes::run(context, &operation, false, consent)?)
        }
        _ => change_rule(brain, item, answer, words),
    }
}

/// Gives the item's rule a check, with consent.
pub fn enforce(
    context: &Context,
    request: &enforce::Request,
    consent: &consent::Request<'_>,
) -> Result<Done> {
    Done::lane(enforce::enforce(context, request, consent)?)
}

fn change_rule(
    brain: &mut Brain<'_>,
    item: &Item,
    answer: Answer,
    words: Option<&str>,
) -> Result<Done> {
    let later = &item.rules[0];
    let earlier = item.rules.get(1).unwrap_or(later);
    Ok(match (answer, item.kind) {
        (Answer::Reject, kind) => {
            let id = if kind == Kind::Pair { earlier } else { later };
            let request = Reject {
                target: Target::named(id),
                reason: Some("Rejected in a review".to_owned()),
                even_if_pinned: true,
            };
            Done::run(
                format!("{id} is rejected, and will not be learned again."),
                overrule::reject(brain, &request, Some(verdict::RUN))?.run_id,
            )
        }
        (Answer::Edit, _) => {
            let request = amend::Edit {
                preference: later.clone(),
                rule: words.map(str::to_owned),
                principle: None,
                scope: None,
            };
            let edited = amend::edit(brain, &request)?;
            Done::run(format!("{later} says: {}", edited.principle), edited.run_id)
        }
        (Answer::Merge, _) => {
            // The one that holds more widely stays, and else the one in the user's own words.
            let rules = brain.rules()?;
            let weight = |id: &str| {
                rules.get(id).map(|rule| (rule.audience.is_global(), rule.is_the_users_word()))
            };
            let [keep, drop] =
                if weight(earlier) > weight(later) { [earlier, later] } else { [later, earlier] };
            let merged = amend::merge(brain, keep, drop)?;
            Done::run(format!("{drop} is now part of {keep}: {}", merged.principle), merged.run_id)
        }
        (Answer::Share, _) => {
            Done::run(format!("{later} holds everywhere."), amend::share(brain, later)?.run_id)
        }
        (_, Kind::Challenge) => Done::run(
            format!("{later} stands in place of {earlier}."),
            overrule::pin(brain, later, true, Some(verdict::RUN))?.run_id,
        ),
        (_, kind) => {
            let mark = kind.mark();
            let keeping = match kind {
                Kind::New | Kind::Resting => Keeping::Confirmed,
                Kind::SourceGone => Keeping::WithoutSource,
                Kind::Pair => Keeping::Marked(earlier),

                _ => Keeping::Marked(&mark),
            };
            Done::run(
                format!("Kept {}.", item.rules.join(" and ")),
                verdict::keep(brain, later, keeping)?.run_id,
            )
        }
    })
}
