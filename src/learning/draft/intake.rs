//! How a signal becomes a rule, or part of one. Feedback and dreams both come this way.
//!
//! A signal that asks for a rule outright goes to the `remember` decision, and any other to
//! `triage`. One that repeats a rule confirms it. Those that count go on to `promote`: by their
//! words as they come, and what is left by topic.

use std::collections::BTreeMap;

use super::Draft;
use super::weigh::{self, Same, newest_of_majority};
use crate::brain::check::Check;
use crate::brain::history::Field;
use crate::brain::inbox::Destination;
use crate::brain::link;
use crate::brain::log::Kind;
use crate::brain::rule::{NewRule, RetiredReason, Rule};
use crate::brain::signal::{Signal, Verb};
use crate::brain::topic::Topic;
use crate::env::Actor;
use crate::error::Result;
use crate::learning::news::{Happening, News};
use crate::learning::policy::{
    PromoteAction, RebutAction, RememberAction, RetireAction, TriageAction,
};
use crate::policy::Reason;
use crate::text::sha256;

/// What became of a signal that has left the inbox.
#[derive(Debug, Clone)]
pub struct Filed {
    pub happening: Happening,
    /// The slug of the rule that it made, or that it repeats.
    pub rule: Option<String>,
    pub reason: Reason,
}

impl Draft<'_> {
    /// Weighs a signal that has just been recorded, with those that wait and meet it. Where the
    /// policy leaves that to dreams, only what somebody has judged takes effect now.
    pub fn learn_from(&mut self, signal: &Signal) -> Result<()> {
        self.learning.policy.start_recording();
        if self.learning.params.learn_at_once {
            self.take_in(self.meeting(signal))
        } else if signal.verb.is_some() || !signal.same_as.is_empty() {
            self.take_in(vec![signal.clone()])
        } else {
            Ok(())
        }
    }

    /// The waiting signals that `signal` would be weighed with, itself among them.
    pub fn meeting(&self, signal: &Signal) -> Vec<Signal> {
        let meeting = self.inbox.waiting_on(|topic, principle| {
            *topic == signal.topic || self.shares_words(principle, signal)
        });
        meeting.filter(|other| other.audience == signal.audience).cloned().collect()
    }

    /// Whether `principle` makes the point of `signal` by its wording. Never so where signals meet by topic.
    fn shares_words(&self, principle: &str, signal: &Signal) -> bool {
        !self.learning.meets_by_topic() && self.learning.is_same_rule(principle, &signal.principle)
    }

    /// Weighs `signals`, which are oldest first, and files each one that is done with.
    pub fn take_in(&mut self, mut signals: Vec<Signal>) -> Result<()> {
        // Global ones come first, so that a project's signals meet a rule that they make.
        signals.sort_by(|a, b| a.audience.cmp(&b.audience));
        for in_project in signals.chunk_by(|a, b| a.audience == b.audience) {
            let mut counted = Vec::new();
            for signal in in_project {
                let counts = self.sort_out(signal);
                if self.unless_damaged(counts)? == Some(true) {
                    counted.push(signal.clone());
                    self.promote_by_words(signal, &mut counted)?;
                }
            }
            let mut by_topic: BTreeMap<Topic, Vec<Signal>> = BTreeMap::new();
            for signal in counted {
                by_topic.entry(signal.topic.clone()).or_default().push(signal);
            }
            for thread in by_topic.values() {
                let weighed = self.weigh_thread(thread);
                self.unless_damaged(weighed)?;
            }
        }
        Ok(())
    }

    /// Files the signal if it is done with. Returns whether it counts towards a new rule.
    fn sort_out(&mut self, signal: &Signal) -> Result<bool> {
        if let Some(damage) = self.rules.doubt_about(&signal.topic, &signal.audience) {
            let path = &damage.path;
            self.warnings.push(format!("{} waits until {path} is mended", signal.id));
            return Ok(false);
        }
        let same = self.same_rule(signal);
        if let Some(verb) = signal.verb
            && self.remember(signal, verb, same.as_ref())?
        {
            return Ok(false);
        }
        let triage = self.triage(signal, same.as_ref())?;
        let (happening, destination) = match triage.outcome.action {
            TriageAction::Count => return Ok(true),
            TriageAction::Wait => return Ok(false),
            TriageAction::Restate => {
                return Ok(self.restate(signal, same.as_ref(), &triage.reason())?.is_none());
            }
            TriageAction::Archive => (Happening::Archived, Destination::Archived),
            TriageAction::Redundant => {
                self.log_redundant(signal);
                (Happening::Redundant, Destination::Processed)
            }
            TriageAction::Suppress => {
                self.suppress(signal, same.as_ref(), &triage.reason())?;
                (Happening::Suppressed, Destination::Processed)
            }
        };
        self.inbox.file(&signal.id, destination);
        self.news.push(News::about_signal(happening, signal).by(triage.reason()));
        self.filed
            .insert(signal.id.clone(), Filed { happening, rule: None, reason: triage.reason() });
        Ok(false)
    }

    /// Makes a rule that is asked for outright. Returns whether the policy agreed.
    fn remember(&mut self, signal: &Signal, verb: Verb, same: Option<&Same>) -> Result<bool> {
        let decided = self.weigh_request(signal, verb, same)?;
        let action = decided.outcome.action;
        let reason = decided.reason();
        if action == RememberAction::Decline {
            self.declined.insert(signal.id.clone(), reason);
            return Ok(false);
        }
        let on_topic = self.rules.rule_on(&signal.topic, &signal.audience).cloned();
        // A pin is for the place that the operator named, whatever holds elsewhere.
        let same = same
            .filter(|same| action != RememberAction::Pin || same.rule.audience == signal.audience);
        let mut rule = match self.restate(signal, same, &reason)? {
            Some(rule) => rule,
            None => self.learn(std::slice::from_ref(signal), None, &reason)?,
        };
        if let Some(old) =
            on_topic.filter(|old| action == RememberAction::Replace && old.slug() != rule.slug())
        {
            rule = self.replace(&rule, &old, &signal.audience, false)?;
        }
        if action == RememberAction::Pin {
            rule = self.accept(&rule, rule.with_pin(true))?;
        }
        if matches!(action, RememberAction::Confirm | RememberAction::Pin) {
            if verb != Verb::Prompt && signal.scope.is_some() {
                rule = self.reword(&rule, &rule.principle, signal.scope.as_deref())?;
            }
            // A file may have a hundred lines, and they must not crowd out what the user has said since.
            if verb != Verb::Import {
                rule = self.accept(&rule, rule.as_own_words())?;
            }
            rule = self.confirm(&rule, Some(&reason))?;
            if !rule.check.is_scoped() {
                rule = self.absorb_copies(&rule)?;
            }
        }
        if verb != Verb::Memory {
            self.log_outright(&rule);
        }
        Ok(true)
    }

    /// Counts `signal` for the rule that it repeats, and returns that rule. `None` if the signal
    /// needs a rule of its own.
    fn restate(
        &mut self,
        signal: &Signal,
        same: Option<&Same>,
        reason: &Reason,
    ) -> Result<Option<Rule>> {
        let audience = &signal.audience;
        let Some(Same { rule, .. }) = same.filter(|same| same.rule.is_live()) else {
            return Ok(None);
        };
        let reversed = self.reversed_by(std::slice::from_ref(signal));
        // An exception, or a challenge, takes a rule of the project's own.
        if rule.audience != signal.audience
            && !audience.is_global()
            && reversed.iter().any(|old| old.audience.is_global() || old.pinned)
        {
            return Ok(None);
        }
        // The rule that the same call made a moment ago, before the agent had judged it.
        let first_made = self
            .twin(signal)
            .filter(|twin| twin.is_live() && twin.audience == signal.audience)
            .cloned();
        let is_mere_judgment = !signal.replaces.is_empty()
            && first_made.as_ref().is_some_and(|made| made.slug() == rule.slug());

        let mut happening = Happening::Restated;
        let mut rule = rule.clone();
        if rule.audience.is_foreign_to(audience) {
            let copies: Vec<_> = [&rule].into_iter().chain(&first_made).collect();
            let Some(sharing) = self.weigh_sharing(&copies, Some(signal))? else {
                // The other project's rule is not to be had, so this project's own must do.
                let own = first_made.map(|rule| Same { rule, is_named: false });
                return self.restate(signal, own.as_ref(), reason);
            };
            let own = match first_made {
                Some(own) => own,
                None => self.create_rule(std::slice::from_ref(signal), None, reason)?,
            };
            let global = self.make_global(&own, Some(&sharing))?;
            rule = self.merge(&global, &rule, Some(&sharing))?;
            happening = Happening::MadeGlobal;
        } else if let Some(made) = first_made.filter(|made| made.slug() != rule.slug()) {
            rule = self.fold(rule, &made, reason)?;
        }
        // What the user gave to one project is for them to offer to others.
        let may_offer = signal.teller() == Actor::Operator || !rule.is_the_users_word();
        if signal.everywhere && !rule.audience.is_global() && may_offer {
            rule = self.accept(&rule, rule.marked_everywhere(true))?;
        }
        rule = self.take_check(&rule, signal)?;
        if is_mere_judgment {
            happening = Happening::Learned;
            rule = self.put_in_force(&rule, Some(reason))?;
        } else {
            rule = self.count_restatement(&rule, signal, reason)?;
            self.news.push(News::about_rule(happening, &rule).by(reason.clone()));
        }
        // To repeat a global rule is to take back the project's exception to it.
        let mut exceptions = self.exceptions_to(&rule, audience);
        exceptions.retain(|exception| !exception.pinned || signal.is_outright());
        for old in reversed.iter().chain(&exceptions) {
            rule = self.replace(&rule, old, audience, signal.is_outright())?;
        }
        self.consume(std::slice::from_ref(signal), happening, Some(&rule), reason);
        Ok(Some(rule))
    }

    /// Gives `rule` the check that comes with `signal`. An agent can only add to the check of its own
    /// project's rule. It cannot narrow the user's word to some files, which would hide it.
    fn take_check(&mut self, rule: &Rule, signal: &Signal) -> Result<Rule> {
        let check = if signal.teller() == Actor::Operator {
            rule.check.overlaid(&signal.check)
        } else if rule.audience != signal.audience {
            return Ok(rule.clone());
        } else if rule.is_the_users_word() && !rule.check.is_scoped() {
            rule.check.and(&Check { applies_to: Vec::new(), ..signal.check.clone() })
        } else {
            rule.check.and(&signal.check)
        };
        self.set_check(rule, &check)
    }

    /// Makes one rule of two that have been judged the same. It never costs the user their own words.
    fn fold(&mut self, named: Rule, made: &Rule, reason: &Reason) -> Result<Rule> {
        if !made.is_the_users_word() {
            self.merge(&named, made, Some(reason))
        } else if !named.is_the_users_word() && named.audience == made.audience {
            self.merge(made, &named, Some(reason))
        } else {
            Ok(named)
        }
    }

    /// The live rules that `signals` name in `replaces`, if they hold where the signals are from.
    fn reversed_by(&self, signals: &[Signal]) -> Vec<Rule> {
        let named = signals.iter().flat_map(|signal| {
            let named = signal.replaces.iter().filter_map(|name| self.rules.survivor(name));
            named.filter(|old| !old.home.is_foreign_to(&signal.audience))
        });
        named.filter(|old| old.is_live()).cloned().collect()
    }

    /// Takes the signals in the words of `signal` out of `counted`, if they make a rule.
    fn promote_by_words(&mut self, signal: &Signal, counted: &mut Vec<Signal>) -> Result<()> {
        let alike: Vec<_> = counted
            .iter()
            .filter(|other| self.shares_words(&other.principle, signal))
            .cloned()
            .collect();
        if alike.is_empty() {
            return Ok(());
        }
        let promotion = self.weigh_promotion(&alike)?;
        if promotion.outcome.action == PromoteAction::Learn {
            counted.retain(|other| !self.shares_words(&other.principle, signal));
            let learned = self.learn(&alike, None, &promotion.reason());
            self.unless_damaged(learned)?;
        }
        Ok(())
    }

    /// Weighs the signals that count on one topic in one project.
    fn weigh_thread(&mut self, counted: &[Signal]) -> Result<()> {
        let wording = newest_of_majority(counted);
        let rule = self.rules.rule_on(&wording.topic, &wording.audience);
        if let Some(rule) = rule.filter(|_| self.learning.meets_by_topic()).cloned() {
            return self.oppose(&rule, counted);
        }
        let promotion = self.weigh_promotion(counted)?;
        let happening = match promotion.outcome.action {
            PromoteAction::Wait => return Ok(()),
            PromoteAction::Learn => {
                return self.learn(counted, None, &promotion.reason()).map(drop);
            }
            PromoteAction::Contradiction => Happening::Contradiction,
            PromoteAction::Hold => Happening::Held,
        };
        self.news.push(News::about_topic(happening, wording).by(promotion.reason()));
        Ok(())
    }

    /// Weighs the signals against a topic's rule. If they win, their wording goes on trial.
    fn oppose(&mut self, rule: &Rule, counted: &[Signal]) -> Result<()> {
        let rebuttal = self.weigh_rebuttal(rule, counted)?;
        let reason = rebuttal.reason();
        if rebuttal.outcome.action == RebutAction::Contradiction {
            let wording = newest_of_majority(counted);
            self.news.push(News::about_topic(Happening::Contradiction, wording).by(reason));
            return Ok(());
        }
        match self.weigh_retirement(rule, RetiredReason::Rebutted, &[])? {
            RetireAction::Keep | RetireAction::Ask => {
                self.consume(counted, Happening::Kept, None, &reason);
                return Ok(());
            }
            RetireAction::Retire => {
                self.retire(rule, &self.retirement(RetiredReason::Rebutted), Some(&reason))?;
            }
            RetireAction::Withhold => {}
        }
        self.learn(counted, Some(rule), &reason).map(drop)
    }

    /// Puts a rule on trial, in place of any that `signals` replace.
    fn learn(
        &mut self,
        signals: &[Signal],
        rebuts: Option<&Rule>,
        reason: &Reason,
    ) -> Result<Rule> {
        let mut rule = self.create_rule(signals, rebuts, reason)?;
        self.news.push(News::about_rule(Happening::Learned, &rule).by(reason.clone()));
        self.consume(signals, Happening::Learned, Some(&rule), reason);
        for old in self.reversed_by(signals) {
            rule =
                self.replace(&rule, &old, &rule.audience, signals.iter().any(Signal::is_outright))?;
        }
        Ok(rule)
    }

    /// Makes again the rule of a signal that has left the inbox, after a conflict has hidden it.
    pub fn relearn(&mut self, signal: &Signal) -> Result<()> {
        if self.sort_out(signal)? {
            let reason = self.triage(signal, self.same_rule(signal).as_ref())?.reason();
            self.learn(std::slice::from_ref(signal), None, &reason)?;
        }
        Ok(())
    }

    /// Makes and logs a rule on trial, in the newest wording of the majority of `signals`.
    fn create_rule(
        &mut self,
        signals: &[Signal],
        rebuts: Option<&Rule>,
        reason: &Reason,
    ) -> Result<Rule> {
        let now = self.brain.now;
        let wording = newest_of_majority(signals);
        let claims_its_topic = self.learning.meets_by_topic();
        let earlier = self
            .rules
            .on(&wording.topic)
            .filter(|rule| claims_its_topic && rule.audience == wording.audience);
        let (valid_from, valid_until) = weigh::validity_period(wording, now);
        let topic =
            rebuts.map_or_else(|| Topic::slug(&wording.topic_text), |rule| rule.topic_text.clone());
        // Two devices may learn one topic in two projects before they sync, and must not pick one id.
        let home = wording.audience.key().map(|project| format!("-{}", &sha256(project)[..4]));
        let slug = rebuts.map_or_else(
            || format!("{topic}{}", home.unwrap_or_default()),
            |rule| format!("{}-rebut", Topic::slug(rule.slug())),
        );
        let new = NewRule {
            topic,
            principle: wording.principle.clone(),
            scope: wording.scope.clone(),
            audience: wording.audience.clone(),
            signal_ids: signals.iter().map(|signal| signal.id.clone()).collect(),
            created_at: now,
            unconfirmed_until: now.plus_days(self.learning.params.unconfirmed_window_days),
            supersedes: rebuts
                .or(earlier.max_by_key(|rule| (rule.is_live(), rule.retired_at)))
                .map(Rule::link),
            valid_from,
            valid_until,
            stated_at: self.time_of(wording),
            everywhere: !wording.audience.is_global()
                && signals.iter().any(|signal| signal.everywhere),
            claims_its_topic,
            check: signals.iter().fold(Check::default(), |check, signal| check.and(&signal.check)),
        };
        let rule = self.rules.create(&slug, new)?;
        self.note_change(&rule, Field::Principle, None, Some(rule.principle.clone()), None);
        if rule.scope.is_some() {
            self.note_change(&rule, Field::Scope, None, rule.scope.clone(), None);
        }
        self.note_change(
            &rule,
            Field::Status,
            None,
            Some(rule.status.to_string()),
            Some(reason.clone()),
        );
        self.log_about(&rule, Kind::Promote, |event| {
            event.with("signal", link::to(&wording.id)).with("to", rule.status.to_string())
        });
        Ok(rule)
    }

    /// Files `signals` as processed, and notes what became of them.
    fn consume(
        &mut self,
        signals: &[Signal],
        happening: Happening,
        rule: Option<&Rule>,
        reason: &Reason,
    ) {
        for signal in signals {
            self.inbox.file(&signal.id, Destination::Processed);
            self.news.push(News::about_signal(Happening::Consumed, signal));
            let rule = rule.map(|rule| rule.slug().to_owned());
            self.filed.insert(signal.id.clone(), Filed { happening, rule, reason: reason.clone() });
        }
    }

    fn log_redundant(&mut self, signal: &Signal) {
        let rule = self.rule_for(&signal.topic, &signal.audience).map(Rule::link);
        self.log(self.brain.event(Kind::NotedRedundant, &signal.audience, |event| {
            event.with("preference", rule).with("signal", link::to(&signal.id))
        }));
    }

    /// Logs that a rejection has stopped `signal`. A trial rule that the same call made a moment
    /// ago is merged into the rejected one.
    fn suppress(&mut self, signal: &Signal, same: Option<&Same>, reason: &Reason) -> Result<()> {
        let rejected = same.map(|same| &same.rule).filter(|rule| rule.is_rejected());
        let first_made =
            self.twin(signal).filter(|twin| twin.is_untried() && twin.audience == signal.audience);
        if let Some((rejected, made)) = rejected.zip(first_made.cloned()) {
            self.retire_into(rejected, &made, Some(reason))?;
        }
        let on_topic = self.rejected(&signal.topic, &signal.audience).into_iter();
        let cause = rejected
            .into_iter()
            .chain(on_topic.filter(|rule| rule.scope.is_none() || rule.scope == signal.scope))
            .next();
        let event = self.brain.event(Kind::SignalSuppressed, &signal.audience, |event| {
            event
                .with("signal", link::to(&signal.id))
                .with("retired", cause.map(Rule::link))
                .with("topic", signal.topic.as_str())
                .with("reason", cause.and_then(|rule| rule.user_rejected_reason.clone()))
        });
        self.log(event);
        Ok(())
    }
}
