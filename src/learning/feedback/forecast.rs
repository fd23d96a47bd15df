//! What a signal that has to wait will lead to.
//!
//! A [`Forecast`] comes from asking the policy, as a dream would, so it stays true under any override.

use crate::brain::rule::Rule;
use crate::brain::signal::Signal;
use crate::env::Actor;
use crate::error::Result;
use crate::learning::draft::Draft;
use crate::learning::policy::{PromoteAction, RebutAction, TriageAction};
use crate::policy::Reason;
use crate::text::line;

/// How many more signals are imagined before the answer is that none would do.
const MAX_IMAGINED_SIGNALS: usize = 50;

/// What a signal has led to, or will.
#[derive(Debug)]
pub struct Forecast {
    /// More signals like this one until they make a rule; `None` if no number would.
    pub signals_needed: Option<usize>,
    /// The policy rule that decides its fate at present.
    pub reason: Option<Reason>,
    pub words: String,
}

impl Forecast {
    /// A forecast that more signals would not change.
    pub fn settled(words: impl Into<String>, reason: Option<Reason>) -> Self {
        Self { signals_needed: None, reason, words: words.into() }
    }
}

impl Draft<'_> {
    /// What the waiting `signal` will lead to. No record is changed.
    pub(super) fn forecast(&self, signal: &Signal) -> Result<Forecast> {
        if !self.warnings.is_empty()
            || self.rules.doubt_about(&signal.topic, &signal.audience).is_some()
        {
            let words = "A file on this topic is unreadable, and the signal waits for it; see `o2b brain status`.";
            return Ok(Forecast::settled(words, None));
        }
        let mut counted = Vec::new();
        for other in self.meeting(signal) {
            let triage = self.triage(&other, self.same_rule(&other).as_ref())?;
            let words = match triage.outcome.action {
                TriageAction::Count => {
                    counted.push(other);
                    continue;
                }
                _ if other.id != signal.id => continue,
                TriageAction::Redundant | TriageAction::Restate => triage.rule.why.clone(),
                _ => format!("It will not count. {}", triage.rule.why),
            };
            return Ok(Forecast::settled(words, Some(triage.reason())));
        }
        self.count_down(signal, counted)
    }

    /// Imagines more signals like `signal` until the policy would act on them.
    fn count_down(&self, signal: &Signal, mut counted: Vec<Signal>) -> Result<Forecast> {
        let opposed = self.rules.rule_on(&signal.topic, &signal.audience);
        let opposed = opposed.filter(|_| self.learning.meets_by_topic());
        let weigh = |counted: &[Signal]| match opposed {
            Some(rule) => self
                .weigh_rebuttal(rule, counted)
                .map(|decided| (decided.outcome.action == RebutAction::Rebut, decided.reason())),
            None => self
                .weigh_promotion(counted)
                .map(|decided| (decided.outcome.action == PromoteAction::Learn, decided.reason())),
        };
        let (_, at_present) = weigh(&counted)?;
        let mut obstacle = String::new();
        for more in 0..=MAX_IMAGINED_SIGNALS {
            let (is_enough, reason) = weigh(&counted)?;
            if is_enough {
                let words = self.still_needed(more, opposed);
                return Ok(Forecast {
                    signals_needed: Some(more),
                    reason: Some(at_present),
                    words,
                });
            }
            obstacle = reason.why;
            counted.push(signal.clone());
        }
        let words = format!("More signals like it will not make a rule yet. {obstacle}");
        Ok(Forecast::settled(words, Some(at_present)))
    }

    /// Says that it takes `more` signals to make a rule, or to overturn the rule `against`.
    fn still_needed(&self, more: usize, against: Option<&Rule>) -> String {
        let goal = match against {
            Some(rule) if rule.pinned => format!("challenge {}, which is pinned", rule.id),
            Some(rule) => format!("replace {}", rule.id),
            None => "make a rule".to_owned(),
        };
        match (more, self.brain.context.actor) {
            (0, Actor::Agent) => {
                format!("There are enough signals to {goal}, which o2b does by itself.")
            }
            (0, Actor::Operator) => {
                format!("There are enough signals to {goal}. Run `o2b brain dream`.")
            }
            _ => format!("It takes {} to {goal}.", line::count(more, "more signal")),
        }
    }
}
