//! Making a rule at once, without waiting for more signals or a dream.

use super::draft::Draft;
use super::dream::signals::subject_of;
use super::learning::{Remember, RememberAction, RememberRequest, Verb};
use crate::error::Result;
use crate::policy::Reason;
use crate::vault::history::Field;
use crate::vault::inbox::Shelf;
use crate::vault::log::Kind;
use crate::vault::preference::{Preference, RetiredReason, Standing, Status};
use crate::vault::signal::Signal;

pub struct Remembered {
    pub rule: Preference,
    /// The rule on the same topic that it took the place of.
    pub replaced: Option<Preference>,
}

impl Remembered {
    pub fn announcement(&self) -> String {
        let Preference { id, status, project, .. } = &self.rule;
        let state = if *status == Status::Unconfirmed { "on trial" } else { "in force" };
        let place =
            project.as_ref().map_or("everywhere".to_owned(), |project| format!("in {project}"));
        let replaced = self
            .replaced
            .as_ref()
            .map(|old| format!(", in place of {}", old.id))
            .unwrap_or_default();
        format!(
            "{id} is {state} {place}{replaced}. To drop it: `{}`",
            super::overrule::reject_command(&self.rule)
        )
    }
}

impl Draft<'_> {
    /// Makes a rule of `signal`, or returns the policy's reason not to.
    pub fn remember(&mut self, signal: &Signal, verb: Verb) -> Result<Result<Remembered, Reason>> {
        if let Some(damage) = self.rules.doubt_about(&signal.topic, signal.project.as_deref()) {
            return Err(damage.clone().into());
        }
        let known = self.rule_for(&signal.topic, signal.project.as_deref()).cloned();
        let known_sign = known.as_ref().map(|rule| self.sign_of(rule)).transpose()?;
        self.learning.policy.start_recording();
        let verdict = self.learning.decide(
            &subject_of(signal),
            Remember {
                request: RememberRequest {
                    verb,
                    by: self.brain.context.actor,
                    topic: signal.topic.to_string(),
                    sign: signal.sign,
                    scope: signal.scope.clone(),
                    project: signal.project.clone(),
                },
                rule: known
                    .as_ref()
                    .zip(known_sign)
                    .map(|(rule, sign)| self.known_rule(rule, sign, &signal.principle)),
                rejections: self.rejections(signal),
            },
        )?;
        let (action, reason) = (verdict.outcome.action, verdict.reason());
        self.brain.keep_decisions()?;
        if action == RememberAction::Decline {
            return Ok(Err(reason));
        }

        let own = known.filter(|rule| rule.project == signal.project);
        let is_restated =
            |rule: &Preference| self.learning.is_same_rule(&rule.principle, &signal.principle);
        let is_confirmed = matches!(action, RememberAction::Confirm | RememberAction::Pin);
        let (mut rule, replaced) = match own {
            Some(rule) if is_restated(&rule) => {
                self.inbox.shelve(&signal.id, Shelf::Processed);
                let scope =
                    signal.scope.as_deref().filter(|_| is_confirmed && signal.scope != rule.scope);
                (scope.map_or(Ok(rule.clone()), |scope| self.rescope(&rule, scope))?, None)
            }
            other => {
                if let Some(old) = other.as_ref().filter(|_| action != RememberAction::Trial) {
                    self.retire(
                        old,
                        &self.retirement(RetiredReason::Rebutted),
                        Some(reason.clone()),
                    )?;
                }
                (
                    self.create_rule(
                        signal,
                        std::slice::from_ref(signal),
                        other.as_ref(),
                        reason.clone(),
                    )?,
                    other,
                )
            }
        };
        if is_confirmed {
            rule = self.confirm(&rule, reason)?;
        }
        if action == RememberAction::Pin {
            rule = self.accept(&rule, rule.with_pin(true))?;
        }
        self.log(self.brain.event(Kind::ForceConfirmed, rule.project.as_deref(), |event| {
            event.with("preference", rule.link()).with("status", rule.status.to_string())
        }));
        Ok(Ok(Remembered { rule, replaced }))
    }

    /// The rule keeps its evidence, since its words are the same.
    fn rescope(&mut self, rule: &Preference, scope: &str) -> Result<Preference> {
        let moved = self.accept(rule, rule.in_scope(scope))?;
        self.note_change(&moved, Field::Scope, rule.scope.clone(), moved.scope.clone(), None);
        Ok(moved)
    }

    fn confirm(&mut self, rule: &Preference, reason: Reason) -> Result<Preference> {
        if rule.status == Status::Confirmed {
            return Ok(rule.clone());
        }
        let standing = Standing {
            status: Status::Confirmed,
            confirmed_at: rule.confirmed_at.or(Some(self.brain.now)),
            ..rule.standing()
        };
        let confirmed = self.accept(rule, rule.revised(&standing, None, None))?;
        self.note_change(
            &confirmed,
            Field::Status,
            Some(rule.status.to_string()),
            Some(confirmed.status.to_string()),
            Some(reason),
        );
        Ok(confirmed)
    }
}
