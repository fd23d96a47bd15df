//! The operator's answers in a review that no other verb gives.
//!
//! Each is one commit, and returns the id by which `brain rollback` takes it back.

use super::draft::Draft;
use super::nominations::{self, Nomination};
use super::{feedback, teach};
use crate::brain::rule::Source;
use crate::brain::signal::{FoundIn, NewSignal, Verb};
use crate::brain::stream::Record;
use crate::brain::{Audience, Brain, input};

use crate::error::{Code, Error, Result};

/// The word that starts the id of a review's run.
pub const RUN: &str = "review";

/// The mark of a rule on trial that the operator has seen.
pub const SEEN: &str = "new";

/// What a verdict has done.
#[derive(Debug)]
pub struct Given {
    /// The rule that it made or changed.
    pub rule: Option<String>,
    pub run_id: Option<String>,
}

/// In which way a rule is kept.
#[derive(Debug, Clone, Copy)]
pub enum Keeping<'k> {
    /// It is confirmed, as the user's own word.
    Confirmed,
    /// It no longer hangs on a line of a file.
    WithoutSource,
    /// It stays as it is, and this mark keeps the question from coming again.
    Marked(&'k str),
}

/// Makes a confirmed rule of a nomination, in `words` and for `audience`.
pub fn adopt(
    brain: &mut Brain<'_>,
    nomination: &Record<Nomination>,
    words: &str,
    audience: Audience,
) -> Result<Given> {
    let principle = input::principle(words)?;
    let brain = brain.lock()?;
    let mut draft = Draft::undoable(brain, RUN)?;
    let said = &nomination.payload;
    let topic = teach::topic_for(&draft, &principle)?;
    let raw = (principle != said.text).then(|| said.text.clone());
    let request = feedback::Request {
        topic: topic.to_string(),
        principle,
        raw,
        ..feedback::Request::default()
    };
    let new = NewSignal {
        audience,
        verb: Some(Verb::Prompt),
        found_in: Some(FoundIn::Session(said.session_id.clone())),
        ..request.signal(brain)?
    };
    let heard = draft.hear(&new, &brain.device.tag(topic.as_str(), '-'))?;
    let made = heard.rule.ok_or_else(|| Error::new(Code::Refused, heard.announcement))?;
    let given = Given { rule: Some(made.preference_id), run_id: draft.run_id.clone() };
    draft
        .commit_with([nominations::settling(&brain.vault, &nomination.id)].into_iter().collect())?;
    Ok(given)
}

/// Settles a nomination, and makes nothing of it.
pub fn dismiss(brain: &mut Brain<'_>, id: &str) -> Result<Given> {
    let brain = brain.lock()?;
    let draft = Draft::undoable(brain, RUN)?;
    let given = Given { rule: None, run_id: draft.run_id.clone() };
    draft.commit_with([nominations::settling(&brain.vault, id)].into_iter().collect())?;
    Ok(given)
}

/// Keeps the live rule `id`.
pub fn keep(brain: &mut Brain<'_>, id: &str, keeping: Keeping<'_>) -> Result<Given> {
    let brain = brain.lock()?;
    let mut draft = Draft::undoable(brain, RUN)?;
    let rule = brain.find_live(&draft.seen(), id)?.clone();
    match keeping {
        Keeping::Confirmed => {
            let own = draft.accept(&rule, rule.as_own_words())?;
            let confirmed = draft.confirm(&own, None)?;
            draft.log_outright(&confirmed);
        }
        Keeping::WithoutSource => drop(draft.accept(&rule, rule.with_source(&Source::default()))?),
        Keeping::Marked(mark) => drop(draft.accept(&rule, rule.as_reviewed(mark))?),
    }
    let given = Given { rule: Some(rule.id), run_id: draft.run_id.clone() };
    draft.commit()?;
    Ok(given)
}
