//! The changes to where one rule stands: its words, its status and its confidence.
//!
//! Most methods here take a rule, put its edited form into the [`Draft`] with a history row, and
//! return that form. The caller goes on with the returned rule, since the one that it passed is out
//! of date.

use std::collections::BTreeSet;

use super::Draft;
use crate::brain::check::Check;
use crate::brain::history::Field;
use crate::brain::link;
use crate::brain::log::{Evidence, EvidenceResult, Kind};
use crate::brain::rule::{Band, RetiredReason, Retirement, Rule, Standing, Status};
use crate::brain::signal::Signal;
use crate::env::Actor;
use crate::env::time::Timestamp;
use crate::error::Result;
use crate::learning::news::{Happening, News};
use crate::learning::policy::{
    Banding, ConfidenceFacts, Retire, RetireAction, RetirementFacts, RuleFacts,
};
use crate::policy::Reason;

impl Draft<'_> {
    /// `standing` with the band that the policy gives it. A rule that is rated high on the user's
    /// word has at least the value at which that band starts.
    pub fn rated(&self, rule: &Rule, standing: Standing) -> Result<Standing> {
        let confidence = ConfidenceFacts {
            value: standing.confidence,
            applied: standing.applied,
            violated: standing.violated,
            restated: standing.restated,
            pinned: rule.pinned,
            own_words: rule.own_words,
        };
        let band = self.learning.decide(&rule.id, Banding { confidence })?.outcome.band;
        let least = if band == Band::High { self.learning.params.high_min } else { 0.0 };
        Ok(Standing { band, confidence: standing.confidence.max(least), ..standing })
    }

    /// Saves a standing that is not a dream's. `reason` is absent when the operator decided.
    pub fn set_standing(
        &mut self,
        rule: &Rule,
        mut standing: Standing,
        reason: Option<&Reason>,
    ) -> Result<Rule> {
        if standing.status == Status::Confirmed {
            standing.confirmed_at.get_or_insert(self.brain.now);
        }
        let revised = self.accept(rule, rule.revised(&self.rated(rule, standing)?, None, None))?;
        self.note_status(rule.status, &revised, reason);
        Ok(revised)
    }

    /// Adds a history row, if the status of `rule` differs from `before`.
    fn note_status(&mut self, before: Status, rule: &Rule, reason: Option<&Reason>) {
        if before != rule.status {
            let [before, after] = [before, rule.status].map(|status| Some(status.to_string()));
            self.note_change(rule, Field::Status, before, after, reason.cloned());
        }
    }

    /// Confirms `rule`, whatever its evidence.
    pub fn confirm(&mut self, rule: &Rule, reason: Option<&Reason>) -> Result<Rule> {
        self.set_standing(rule, Standing { status: Status::Confirmed, ..rule.standing() }, reason)
    }

    /// Rates `rule` afresh, and puts it back on trial if it rests.
    pub fn put_in_force(&mut self, rule: &Rule, reason: Option<&Reason>) -> Result<Rule> {
        let status = if rule.status == Status::Resting { Status::Unconfirmed } else { rule.status };
        self.set_standing(rule, Standing { status, ..rule.standing() }, reason)
    }

    /// When `signal` was said, moved just after any rule that was stated in the same second.
    pub(super) fn time_of(&self, signal: &Signal) -> Timestamp {
        signal.created_at.behind(self.rules.stated_with(signal.created_at))
    }

    /// The user has said the rule again, which confirms it.
    pub(super) fn count_restatement(
        &mut self,
        rule: &Rule,
        signal: &Signal,
        reason: &Reason,
    ) -> Result<Rule> {
        let rule = self.accept(rule, rule.stated(self.time_of(signal)))?;
        let restated = rule.restated_count.saturating_add(1);
        let standing = Standing { status: Status::Confirmed, restated, ..rule.standing() };
        let rule = self.set_standing(&rule, standing, Some(reason))?;
        let audience = if rule.audience.is_global() { &signal.audience } else { &rule.audience };
        self.log(self.brain.event(Kind::NotedRedundant, audience, |event| {
            event
                .with("preference", rule.link())
                .with("signal", link::to(&signal.id))
                .with("restated", true)
        }));
        Ok(rule)
    }

    /// Gives `rule` these words and this scope. It keeps its id and its evidence.
    pub fn reword(&mut self, rule: &Rule, principle: &str, scope: Option<&str>) -> Result<Rule> {
        if rule.principle == principle && rule.scope.as_deref() == scope {
            return Ok(rule.clone());
        }
        let edited = self.accept(rule, rule.reworded(principle, scope))?;
        if edited.principle != rule.principle {
            self.note_change(
                &edited,
                Field::Principle,
                Some(rule.principle.clone()),
                Some(edited.principle.clone()),
                None,
            );
        }
        if edited.scope != rule.scope {
            self.note_change(&edited, Field::Scope, rule.scope.clone(), edited.scope.clone(), None);
        }
        Ok(edited)
    }

    /// Gives `rule` this check and file scope.
    pub fn set_check(&mut self, rule: &Rule, check: &Check) -> Result<Rule> {
        if rule.check == *check {
            return Ok(rule.clone());
        }
        Ok(self.accept(rule, rule.with_check(check))?)
    }

    /// A retirement for `reason` as of now, which links to today's log.
    pub fn retirement(&self, reason: RetiredReason) -> Retirement {
        let by = link::to(&self.brain.device.log_stem(self.brain.now.utc_date()));
        Retirement { reason, at: self.brain.now, by, superseded_by: None, user_reason: None }
    }

    /// Asks whether `rule` may retire, and reports it if not.
    pub fn weigh_retirement(
        &mut self,
        rule: &Rule,
        cause: RetiredReason,
        evidence: &[&Evidence],
    ) -> Result<RetireAction> {
        let facts = Retire {
            preference: RuleFacts::saved(rule, &self.learning.params, self.brain.now),
            retirement: retirement_facts(cause, evidence),
        };
        let decided = self.learning.decide(&rule.id, facts)?;
        let happening = match decided.outcome.action {
            RetireAction::Retire => return Ok(RetireAction::Retire),
            RetireAction::Keep => Happening::Kept,
            RetireAction::Ask => Happening::NeedsOperator,
            RetireAction::Withhold => Happening::Withheld,
        };
        self.news.push(News::about_rule(happening, rule).noting(cause).by(decided.reason()));
        Ok(decided.outcome.action)
    }

    /// Retires `rule` without asking the policy, and returns it under its retired id.
    pub fn retire(
        &mut self,
        rule: &Rule,
        retirement: &Retirement,
        reason: Option<&Reason>,
    ) -> Result<Rule> {
        let retired = self.accept(rule, rule.retired(retirement))?;
        self.note_status(rule.status, &retired, reason);
        let news = News::about_rule(Happening::Retired, &retired).noting(retirement.reason);
        self.news.push(News { reason: reason.cloned(), ..news });
        Ok(retired)
    }

    /// Brings back a retired or resting rule: confirmed if it had got that far, and else on trial.
    pub fn restore(&mut self, rule: &Rule) -> Result<Rule> {
        let now = self.brain.now;
        let mut live = rule.clone();
        if !rule.is_live() {
            let trial_end = now.plus_days(self.learning.params.unconfirmed_window_days);
            live = self.accept(rule, rule.restored(trial_end))?;
        }
        live = self.accept(&live, live.stated(now.behind(self.rules.stated_with(now))))?;
        let was_confirmed = rule.applied_count + rule.restated_count > 0
            || rule.pinned
            || rule.own_words
            || rule.has_retired_as(RetiredReason::StaleNoEvidence);
        let standing = Standing {
            status: if was_confirmed { Status::Confirmed } else { Status::Unconfirmed },
            confirmed_at: was_confirmed.then_some(now),
            ..live.standing()
        };
        let live = self.accept(&live, live.revised(&self.rated(&live, standing)?, None, None))?;
        self.note_status(rule.status, &live, None);
        self.log_about(&live, Kind::Promote, |event| {
            event.with("from", rule.status.to_string()).with("to", live.status.to_string())
        });
        Ok(live)
    }
}

/// Who is behind a proposal to retire a rule.
fn retirement_facts(reason: RetiredReason, evidence: &[&Evidence]) -> RetirementFacts {
    let grounds = match reason {
        RetiredReason::SupersededByContext => Some(EvidenceResult::Outdated),
        RetiredReason::QuarantineViolated => Some(EvidenceResult::Violated),
        _ => None,
    };
    let reports =
        |by| evidence.iter().filter(move |event| Some(event.result) == grounds && event.by == by);
    RetirementFacts {
        reason,
        operator_reports: reports(Actor::Operator).count(),
        reporting_projects: reports(Actor::Agent)
            .map(|event| &event.audience)
            .collect::<BTreeSet<_>>()
            .len(),
    }
}
