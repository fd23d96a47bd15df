//! Recording feedback that was found in a note or a transcript, once however often it is found.

use std::collections::HashMap;

use super::draft::Draft;
use super::{Brain, feedback};
use crate::change::Plan;
use crate::error::Result;
use crate::vault::log::Event;
use crate::vault::signal::{self, FoundIn, NewSignal};

/// The hash of what a signal says, its project and, where that counts, its session.
type Said = (String, Option<String>, Option<String>);

pub struct Capture<'a> {
    draft: Draft<'a>,
    /// The id of each signal that was found in a text, by what it says.
    found: HashMap<Said, String>,
    /// And of each that was given live, which its transcript will repeat.
    live: HashMap<Said, String>,
    /// Whether the same words in another session are a new signal.
    per_session: bool,
}

#[derive(Debug)]
pub struct Captured {
    pub signal_id: String,
    pub is_new: bool,
}

impl<'a> Capture<'a> {
    /// For notes and transcripts, which may be copied and read again. A resumed session repeats its turns under a new id.
    pub fn new(brain: &'a Brain<'a>) -> Result<Self> {
        Self::open(brain, false)
    }

    /// For prompts as they are typed: to say a thing again in a later session is to insist on it.
    pub fn of_prompts(brain: &'a Brain<'a>) -> Result<Self> {
        Self::open(brain, true)
    }

    fn open(brain: &'a Brain<'a>, per_session: bool) -> Result<Self> {
        let (draft, mut found, mut live) =
            (Draft::of_few_rules(brain)?, HashMap::new(), HashMap::new());
        for known in draft.inbox.waiting().chain(draft.inbox.shelved()?) {
            let said = || {
                signal::dedup_hash(
                    &known.topic,
                    known.sign,
                    &known.principle,
                    known.scope.as_deref(),
                )
            };
            let key = |hash| {
                (hash, known.home.clone(), known.session_ref.clone().filter(|_| per_session))
            };
            match &known.dedup_hash {
                Some(hash) => found.insert(key(hash.clone()), known.id.clone()),
                None => live.insert(key(said()), known.id.clone()),
            };
        }
        Ok(Self { draft, found, live, per_session })
    }

    /// Fails with `InvalidInput` if the feedback breaks a rule or a limit.
    pub fn record(
        &mut self,
        feedback: &feedback::Request,
        found_in: FoundIn,
        project: Option<String>,
    ) -> Result<Captured> {
        let brain = self.draft.brain;
        let new = NewSignal { project, found_in: Some(found_in), ..feedback.signal(brain)? };
        let said = (
            new.dedup_hash(),
            new.project.clone(),
            new.session().filter(|_| self.per_session).map(str::to_owned),
        );
        // One project's signal does not stand for another's, but a global one stands for all.
        let known = [&said, &(said.0.clone(), None, said.2.clone())].into_iter().find_map(|said| {
            self.found.get(said).or(self.live.get(said).filter(|_| new.session().is_some()))
        });
        if let Some(id) = known {
            return Ok(Captured { signal_id: id.clone(), is_new: false });
        }
        let signal = self.draft.record_signal(&new, &brain.device.tag(new.topic.as_str(), '-'))?;
        self.draft.learn_from(&signal)?;
        self.found.insert(said, signal.id.clone());
        Ok(Captured { signal_id: signal.id, is_new: true })
    }

    /// Commits the new signals and their rules together with `plan` and the events that tell of it.
    pub fn commit(mut self, plan: Plan, events: impl IntoIterator<Item = Event>) -> Result<()> {
        events.into_iter().for_each(|event| self.draft.log(event));
        self.draft.commit_records(plan)
    }
}
