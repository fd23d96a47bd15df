//! The records of a Brain as one operation changes them, until they leave as one plan.
//!
//! A [`Draft`] holds the rules and the inbox in memory. `intake` turns signals into rules, on the
//! facts that `weigh` gathers. `standing` and `succession` hold the changes that feedback, a dream
//! and the operator all make to a rule. Each change adds its history rows and log events, and
//! [`Draft::commit`] writes it all at once.

mod intake;
mod standing;
mod succession;
mod weigh;

use std::collections::HashMap;

use itertools::Itertools;

use super::digest;
use super::news::News;
use super::policy::Learning;
use crate::brain::history::{self, Field, Row};
use crate::brain::inbox::Inbox;
use crate::brain::log::{Event, Kind, Ledger, Origin};
use crate::brain::rule::Rule;
use crate::brain::rulebook::Rulebook;
use crate::brain::signal::{NewSignal, Signal};
use crate::brain::{Brain, Damage, link};
use crate::change::Plan;
use crate::change::undo::Shelf;
use crate::env::decisions;
use crate::env::project::seen;
use crate::error::{Code, Result};
use crate::policy::Reason;
use crate::text::Flaw;
pub use intake::Filed;
pub use succession::{Heirs, take_back_command};

/// Opens the unfiltered records. A signal is weighed against every rule, and a dream works for all
/// projects, so a draft needs them. Nothing outside this module can make a key.
#[derive(Debug)]
pub struct Key(());

/// One operation's changes, in memory. Its records are unfiltered, so whatever is told to the
/// caller must come from [`Self::seen`].
pub struct Draft<'a> {
    pub brain: &'a Brain<'a>,
    pub learning: &'a Learning,
    pub rules: Rulebook,
    pub inbox: Inbox,
    /// What `brain rollback` will know these changes by.
    pub run_id: Option<String>,
    pub news: Vec<News>,
    /// What was left as it is, because a file stood in the way.
    pub warnings: Vec<String>,
    /// What became of each signal that has left the inbox, by its id.
    pub filed: HashMap<String, Filed>,
    /// Why each signal that asked for a rule outright did not get one.
    pub declined: HashMap<String, Reason>,
    events: Vec<Event>,
    history: history::BySlug,
}

impl<'a> Draft<'a> {
    /// A draft of the Brain's records as they stand, with no changes yet.
    pub fn new(brain: &'a Brain<'a>) -> Result<Self> {
        Self::with_records(brain, brain.rules()?, brain.inbox()?)
    }

    /// Quicker for an operation that looks at few of the rules and signals.
    pub fn with_few_records(brain: &'a Brain<'a>) -> Result<Self> {
        Self::with_records(brain, brain.few_rules()?, brain.few_signals()?)
    }

    /// For a change by the operator that `brain rollback` can take back. `verb` starts its id.
    pub fn undoable(brain: &'a Brain<'a>, verb: &str) -> Result<Self> {
        Ok(Self { run_id: Some(brain.new_run_id(verb)?), ..Self::new(brain)? })
    }

    /// As [`Self::undoable`] if a verb is given, and else as [`Self::new`].
    pub fn undoable_as(brain: &'a Brain<'a>, verb: Option<&str>) -> Result<Self> {
        verb.map_or_else(|| Self::new(brain), |verb| Self::undoable(brain, verb))
    }

    fn with_records(brain: &'a Brain<'a>, rules: &Rulebook, inbox: &Inbox) -> Result<Self> {
        let mut draft = Self {
            brain,
            learning: brain.learning()?,
            rules: rules.unfiltered(&Key(())),
            inbox: inbox.unfiltered(&Key(())),
            run_id: None,
            news: Vec::new(),
            warnings: Vec::new(),
            filed: HashMap::new(),
            declined: HashMap::new(),
            events: Vec::new(),
            history: history::BySlug::new(),
        };
        // A project whose id has changed, as when it gains a remote, takes its records along.
        if let Some(project) = &brain.project {
            let of_rules = draft.rules.headlines().filter_map(|rule| rule.audience.project());
            let former = of_rules
                .chain(draft.inbox.projects())
                .unique()
                .filter(|id| *id != project.id && project.is(id));
            for id in former.map(str::to_owned).collect_vec() {
                draft.rename_project(&id, &project.id);
            }
        }
        Ok(draft)
    }

    /// The rules as they now stand, as the caller may see them.
    pub fn seen(&self) -> Rulebook {
        self.rules.narrowed(self.brain.sight())
    }

    /// The evidence from every project.
    pub fn ledger(&self) -> Result<Ledger> {
        Ok(self.brain.ledger()?.unfiltered(&Key(())))
    }

    /// The signal that each rule was made of, on each device.
    pub fn origins(&self) -> Result<&'a [Origin]> {
        Ok(self.brain.ledger()?.origins(&Key(())))
    }

    /// Gives the records of the project `old` to `new`. One whose file cannot be edited stays
    /// behind.
    pub fn rename_project(&mut self, old: &str, new: &str) {
        self.inbox.rename_project(old, new);
        let left_behind =
            self.rules.headlines().filter(|rule| rule.audience.project() == Some(old));
        let renamed: Vec<_> = left_behind
            .filter_map(|rule| self.rules.get(&rule.id)?.in_project(Some(new)).ok())
            .collect();
        renamed.into_iter().for_each(|rule| self.rules.put(rule));
    }

    /// Adds an event to the commit, marked with the draft's run id if it has one.
    pub fn log(&mut self, event: Event) {
        self.events.push(event.with("run_id", self.run_id.clone()));
    }

    /// Logs an event about `rule`. `fill` adds the other keys of its kind.
    pub fn log_about(&mut self, rule: &Rule, kind: Kind, fill: impl FnOnce(Event) -> Event) {
        let about = |event: Event| fill(event.with("preference", rule.link()));
        self.log(self.brain.event(kind, &rule.audience, about));
    }

    /// Logs that `rule` was asked for outright. Such a rule never rests.
    pub fn log_outright(&mut self, rule: &Rule) {
        self.log_about(rule, Kind::ForceConfirmed, |event| {
            event.with("status", rule.status.to_string())
        });
    }

    /// The events that the commit will log.
    pub fn events(&self) -> &[Event] {
        &self.events
    }

    /// Puts a signal in the inbox, and logs it.
    pub fn record_signal(&mut self, new: &NewSignal, slug: &str) -> Result<Signal> {
        let signal = self.inbox.add(new, slug, self.brain.context.actor)?;
        self.log(self.brain.event(Kind::Feedback, &signal.audience, |event| {
            event
                .with("signal", link::to(&signal.id))
                .with("topic", signal.topic.as_str())
                .with("sign", signal.sign.to_string())
                .with("session_id", new.session())
        }));
        Ok(signal)
    }

    /// Takes in the outcome of editing `rule`, and returns the edited rule. A failed edit becomes
    /// damage that names the rule's file.
    pub fn accept(&mut self, rule: &Rule, edited: Result<Rule, Flaw>) -> Result<Rule, Damage> {
        let edited = edited.map_err(|flaw| self.rules.uneditable(rule, &flaw))?;
        self.rules.put(edited.clone());
        Ok(edited)
    }

    /// Turns an `Unreadable` error into a warning, since one file that cannot be edited must not
    /// stop the rest.
    pub fn unless_damaged<T>(&mut self, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(error) if error.code == Code::Unreadable => {
                self.warnings.push(error.to_string());
                Ok(None)
            }
            other => other.map(Some),
        }
    }

    /// Adds a row to the history of `rule`. `reason` is absent unless a policy rule decided.
    pub fn note_change(
        &mut self,
        rule: &Rule,
        field: Field,
        before: Option<String>,
        after: Option<String>,
        reason: Option<Reason>,
    ) {
        let row = Row {
            ts: self.brain.now,
            agent: self.brain.agent.clone(),
            revision: rule.revision,
            field,
            before,
            after,
            run_id: self.run_id.clone(),
            reason,
        };
        self.history.entry(rule.slug().to_owned()).or_default().push(row);
    }

    /// `plan`, with the changes to signals and rules added.
    pub fn plan_records(&self, mut plan: Plan) -> Plan {
        self.rules.plan(&mut plan);
        self.inbox.plan(&mut plan);
        plan
    }

    /// Adds the history rows and log events that tell of the changes.
    pub fn plan_account(&self, plan: &mut Plan) -> Result<()> {
        self.brain.plan_history(plan, &self.history)?;
        self.brain.plan_events(plan, &self.events)
    }

    /// Adds `active.md` and `lessons.md` to `plan`, where they have changed.
    pub fn plan_digests(&self, plan: &mut Plan, ledger: &Ledger) -> Result<()> {
        digest::plan(plan, self.brain, &self.rules, ledger)
    }

    /// Commits the records along with `plan`. The digests take the whole log to write, and are
    /// left to the next dream.
    pub fn commit_records(self, plan: Plan) -> Result<()> {
        let plan = self.plan_records(plan);
        self.land(plan)
    }

    /// Commits the records, and the digests if a rule changed.
    pub fn commit(self) -> Result<()> {
        self.commit_with(Plan::default())
    }

    /// Like [`Self::commit`], along with `plan`.
    pub fn commit_with(self, plan: Plan) -> Result<()> {
        let mut plan = self.plan_records(plan);
        if self.rules.changed().next().is_some() {
            let mut ledger = self.ledger()?;
            ledger.foresee(&self.events);
            self.plan_digests(&mut plan, &ledger)?;
        }
        self.land(plan)
    }

    fn land(&self, mut plan: Plan) -> Result<()> {
        self.plan_account(&mut plan)?;
        self.write(plan)
    }

    /// Writes a finished plan, and keeps it for `brain rollback` if it has an id.
    pub fn write(&self, plan: Plan) -> Result<()> {
        let writer = self.brain.writer();
        match &self.run_id {
            Some(run_id) => {
                writer.commit_as(run_id, plan)?;
                writer.prune(Shelf::Runs, self.learning.params.retention_count)?;
            }
            None => writer.commit(plan)?,
        }
        self.brain.project.iter().for_each(|project| seen::note(self.brain.context, project));
        let policy = &self.learning.policy;
        decisions::keep(&self.brain.vault, policy.spec, self.brain.now, policy.take_asked());
        Ok(())
    }
}
