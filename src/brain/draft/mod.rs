//! The records of a Brain as one operation changes them, until they leave as one plan.

use super::learning::{KnownRule, Learning, Rejections};
use super::{Brain, digest};
use crate::change::Plan;
use crate::error::Result;
use crate::policy::Reason;
use crate::text::{Flaw, sha256};
use crate::vault::history::{self, Field, Row};
use crate::vault::inbox::{Inbox, Shelf};
use crate::vault::log::{Event, Kind, Ledger};
use crate::vault::preference::{NewPreference, PRIVATE, Preference, RetiredReason, Retirement};
use crate::vault::rulebook::Rulebook;
use crate::vault::signal::{NewSignal, Sign, Signal};
use crate::vault::{Damage, Topic, link};

mod validity;

pub struct Draft<'a> {
    pub brain: &'a Brain<'a>,
    pub learning: &'a Learning,
    pub rules: Rulebook,
    pub inbox: Inbox,
    /// The dream that these changes are part of.
    pub run_id: Option<String>,
    events: Vec<Event>,
    history: history::BySlug,
}

impl<'a> Draft<'a> {
    pub fn new(brain: &'a Brain<'a>) -> Result<Self> {
        Self::with(brain, brain.vault.rulebook()?)
    }

    /// Quicker for an operation that looks at few of the rules.
    pub fn of_few_rules(brain: &'a Brain<'a>) -> Result<Self> {
        Self::with(brain, brain.vault.lazy_rulebook(brain.context)?)
    }

    fn with(brain: &'a Brain<'a>, rules: Rulebook) -> Result<Self> {
        let mut draft = Self {
            brain,
            learning: brain.learning()?,
            rules,
            inbox: brain.vault.inbox()?,
            run_id: None,
            events: Vec::new(),
            history: history::BySlug::new(),
        };
        // A repository that gains a remote gets a new id, and takes its records along.
        if let Some(project) =
            brain.project.as_ref().filter(|project| project.id != project.local_id)
        {
            draft.rename_project(&project.local_id, &project.id);
        }
        Ok(draft)
    }

    /// A record whose file cannot be edited stays behind.
    pub fn rename_project(&mut self, old: &str, new: &str) {
        self.inbox.rename_project(old, new);
        let left_behind =
            self.rules.headlines().filter(|rule| rule.project.as_deref() == Some(old));
        let renamed: Vec<_> = left_behind
            .filter_map(|rule| self.rules.get(&rule.id)?.in_project(Some(new)).ok())
            .collect();
        renamed.into_iter().for_each(|rule| self.rules.put(rule));
    }

    pub fn log(&mut self, event: Event) {
        self.events.push(event.with("run_id", self.run_id.clone()));
    }

    /// Puts a signal in the inbox, and logs it.
    pub fn record_signal(&mut self, new: &NewSignal, slug: &str) -> Result<Signal> {
        let signal = self.inbox.add(new, slug, self.brain.context.actor)?;
        self.log(self.brain.event(Kind::Feedback, signal.project.as_deref(), |event| {
            event
                .with("signal", link::to(&signal.id))
                .with("topic", signal.topic.as_str())
                .with("sign", signal.sign.to_string())
                .with("session_id", new.session())
        }));
        Ok(signal)
    }

    /// The live rule that a signal on `topic` meets: its project's own, or else the global one.
    pub fn rule_for(&self, topic: &Topic, project: Option<&str>) -> Option<&Preference> {
        self.rules.rule_on(topic, project).or_else(|| self.rules.rule_on(topic, None))
    }

    /// A preference does not store its sign. It is that of most of the signals that made it.
    pub fn sign_of(&self, rule: &Preference) -> Result<Sign> {
        let origins =
            rule.evidenced_by.iter().filter_map(|origin| self.inbox.find(link::target(origin)));
        if let Some(sign) = Sign::majority(origins.map(|signal| signal.sign)) {
            return Ok(sign);
        }
        let on_topic =
            |signal: &&Signal| signal.topic == rule.topic && signal.project == rule.project;
        let earlier =
            Sign::majority(self.inbox.shelved()?.iter().filter(on_topic).map(|signal| signal.sign));
        // With nothing to go by, new signals are taken to be corrections of it. A tie is positive.
        let corrected = || {
            Sign::majority(
                self.inbox.waiting().filter(on_topic).map(|signal| signal.sign.opposite()),
            )
        };
        Ok(earlier.or_else(corrected).unwrap_or_default())
    }

    pub fn known_rule(&self, rule: &Preference, sign: Sign, principle: &str) -> KnownRule {
        KnownRule {
            id: rule.id.clone(),
            status: rule.status,
            sign,
            project: rule.project.clone(),
            pinned: rule.pinned,
            overlap: self.learning.overlap(&rule.principle, principle),
        }
    }

    /// The rules on `topic` that the operator rejected, globally or in `project`.
    pub fn rejected(&self, topic: &Topic, project: Option<&str>) -> Vec<&Preference> {
        let rejected = self
            .rules
            .on(topic)
            .filter(|rule| rule.user_rejected_reason.is_some() && !rule.is_live());
        rejected
            .filter(|rule| {
                rule.home.is_none()
                    || [rule.home.as_deref(), rule.project.as_deref()].contains(&project)
            })
            .collect()
    }

    pub fn rejections(&self, signal: &Signal) -> Rejections {
        let rejected = self.rejected(&signal.topic, signal.project.as_deref());
        Rejections {
            whole_topic: rejected.iter().filter(|rule| rule.scope.is_none()).count(),
            same_scope: rejected
                .iter()
                .filter(|rule| rule.scope.is_some() && rule.scope == signal.scope)
                .count(),
        }
    }

    /// Puts a rule on trial in the words of `wording`, and marks `signals` as processed.
    pub fn create_rule(
        &mut self,
        wording: &Signal,
        signals: &[Signal],
        rebuts: Option<&Preference>,
        reason: Reason,
    ) -> Result<Preference> {
        let now = self.brain.now;
        let earlier = self
            .rules
            .on(&wording.topic)
            .filter(|rule| !rule.is_live() && rule.project == wording.project);
        let (valid_from, valid_until) = validity::of(wording, now);
        let topic =
            rebuts.map_or_else(|| Topic::slug(&wording.topic_text), |rule| rule.topic_text.clone());
        // Two devices may learn one topic in two projects before they sync, and must not pick one id.
        let home = wording.project.as_ref().map(|project| format!("-{}", &sha256(project)[..4]));
        let slug = rebuts.map_or_else(
            || format!("{topic}{}", home.unwrap_or_default()),
            |rule| format!("{}-rebut", Topic::slug(rule.slug())),
        );
        let new = NewPreference {
            topic,
            principle: wording.principle.clone(),
            scope: wording.scope.clone(),
            project: wording.project.clone(),
            signal_ids: signals.iter().map(|signal| signal.id.clone()).collect(),
            created_at: now,
            unconfirmed_until: now.plus_days(self.learning.params.unconfirmed_window_days),
            supersedes: rebuts.or(earlier.max_by_key(|rule| rule.retired_at)).map(Preference::link),
            valid_from,
            valid_until,
        };
        let rule = self.rules.create(&slug, new)?;
        signals.iter().for_each(|signal| self.inbox.shelve(&signal.id, Shelf::Processed));
        self.note_change(&rule, Field::Principle, None, Some(rule.principle.clone()), None);
        if rule.scope.is_some() {
            self.note_change(&rule, Field::Scope, None, rule.scope.clone(), None);
        }
        self.note_change(&rule, Field::Status, None, Some(rule.status.to_string()), Some(reason));
        Ok(rule)
    }

    /// Takes the outcome of editing `rule`, or says where its file stood in the way.
    pub fn accept(
        &mut self,
        rule: &Preference,
        edited: Result<Preference, Flaw>,
    ) -> Result<Preference, Damage> {
        let edited = edited.map_err(|flaw| self.rules.uneditable(rule, &flaw))?;
        self.rules.put(edited.clone());
        Ok(edited)
    }

    pub fn retirement(&self, reason: RetiredReason) -> Retirement {
        let by = link::to(&self.brain.device.log_stem(self.brain.now.date()));
        Retirement { reason, at: self.brain.now, by, superseded_by: None, user_reason: None }
    }

    /// `reason` is absent when the operator decided.
    pub fn retire(
        &mut self,
        rule: &Preference,
        retirement: &Retirement,
        reason: Option<Reason>,
    ) -> Result<Preference, Damage> {
        let retired = self.accept(rule, rule.retired(retirement))?;
        self.note_change(
            &retired,
            Field::Status,
            Some(rule.status.to_string()),
            Some(retired.status.to_string()),
            reason,
        );
        Ok(retired)
    }

    pub fn make_global(
        &mut self,
        rule: &Preference,
        reason: Option<Reason>,
    ) -> Result<Preference, Damage> {
        let global = self.accept(rule, rule.in_project(None))?;
        self.note_change(&global, Field::Project, rule.project.clone(), None, reason);
        Ok(global)
    }

    /// Retires `drop`, and from now on counts its evidence for `keep`.
    pub fn merge(
        &mut self,
        keep: &Preference,
        drop: &Preference,
        reason: Option<Reason>,
    ) -> Result<Preference, Damage> {
        let retirement = Retirement {
            superseded_by: Some(keep.link()),
            ..self.retirement(RetiredReason::MergedInto)
        };
        let retired = self.retire(drop, &retirement, reason)?;
        self.log(self.brain.event(Kind::Merge, drop.project.as_deref(), |event| {
            event.with("keep", keep.link()).with("drop", drop.link())
        }));
        Ok(retired)
    }

    /// Merges into a global rule the project rules that say the same. Returns their ids, and the
    /// ids of those that differ.
    pub fn absorb_copies(&mut self, global: &Preference) -> Result<(Vec<String>, Vec<String>)> {
        let local = self.rules.live().filter(|rule| {
            global.project.is_none()
                && rule.project.as_ref().is_some_and(|id| id != PRIVATE)
                && rule.topic == global.topic
        });
        let (copies, exceptions): (Vec<_>, Vec<_>) = local
            .cloned()
            .partition(|rule| self.learning.is_same_rule(&rule.principle, &global.principle));
        for copy in &copies {
            self.merge(global, copy, None)?;
        }
        let ids = |rules: Vec<Preference>| rules.into_iter().map(|rule| rule.id).collect();
        Ok((ids(copies), ids(exceptions)))
    }

    pub fn note_change(
        &mut self,
        rule: &Preference,
        field: Field,
        before: Option<String>,
        after: Option<String>,
        reason: Option<Reason>,
    ) {
        let (ts, agent, run_id) = (self.brain.now, self.brain.agent.clone(), self.run_id.clone());
        let row = Row { ts, agent, revision: rule.revision, field, before, after, run_id, reason };
        self.history.entry(rule.slug().to_owned()).or_default().push(row);
    }

    /// `plan`, and the changes to signals and preferences.
    pub fn plan_records(&self, mut plan: Plan) -> Plan {
        self.rules.plan(&mut plan);
        self.inbox.plan(&mut plan);
        plan
    }

    /// Adds the history rows and log events that tell of the changes.
    pub fn plan_account(&self, plan: &mut Plan) -> Result<()> {
        self.brain.vault.plan_history(plan, &self.brain.device, &self.history)?;
        self.brain.vault.plan_events(plan, &self.brain.device, &self.events)
    }

    pub fn plan_digests(&self, plan: &mut Plan, ledger: &Ledger) -> Result<()> {
        digest::plan(plan, self.brain, &self.rules, ledger)
    }

    /// Commits everything, along with `plan`. The log is read only if a rule changed, since then
    /// the digests must follow.
    pub fn commit_with(self, plan: Plan) -> Result<()> {
        let mut plan = self.plan_records(plan);
        if self.rules.changed().next().is_some() {
            self.plan_digests(&mut plan, &self.brain.vault.ledger()?)?;
        }
        self.plan_account(&mut plan)?;
        self.brain.writer().commit(plan)
    }

    pub fn commit(self) -> Result<()> {
        self.commit_with(Plan::default())
    }
}
