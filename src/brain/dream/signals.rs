//! A dream's first step: what the waiting signals add up to.

use std::collections::{BTreeMap, BTreeSet};

use super::{Finding, Happening, Pass};
use crate::brain::draft::Draft;
use crate::brain::learning::{
    Opposition, PreferenceFacts, Promote, PromoteAction, Rebut, RebutAction, RetireAction,
    SignalFacts, TopicFacts, Triage, TriageAction, Votes,
};
use crate::error::Result;
use crate::policy::Decided;
use crate::vault::inbox::Shelf;
use crate::vault::log::Kind;
use crate::vault::preference::{Preference, RetiredReason};
use crate::vault::signal::{Sign, Signal};
use crate::vault::{Topic, link};

/// The waiting signals of one project on one topic, oldest first.
pub struct Thread {
    pub topic: Topic,
    pub project: Option<String>,
    pub signals: Vec<Signal>,
}

impl<'a> Draft<'a> {
    /// Global threads come first, so that a project's signals meet a rule learned in this dream.
    pub fn threads(&self) -> Vec<Thread> {
        let mut threads: BTreeMap<_, Vec<Signal>> = BTreeMap::new();
        for signal in self.inbox.waiting() {
            threads
                .entry((signal.project.clone(), signal.topic.clone()))
                .or_default()
                .push(signal.clone());
        }
        threads
            .into_iter()
            .map(|((project, topic), signals)| Thread { topic, project, signals })
            .collect()
    }

    /// Asks what becomes of each signal of the thread.
    pub fn triage(&self, thread: &Thread) -> Result<Vec<Decided<'a, Triage>>> {
        let rule = self.rule_for(&thread.topic, thread.project.as_deref());
        let sign = rule.map(|rule| self.sign_of(rule)).transpose()?;
        let decide = |signal: &Signal| {
            self.learning.decide(
                &signal.id,
                Triage {
                    signal: SignalFacts {
                        id: signal.id.clone(),
                        topic: signal.topic.to_string(),
                        sign: signal.sign,
                        agent: signal.agent.clone(),
                        scope: signal.scope.clone(),
                        project: signal.project.clone(),
                        age_days: self.brain.now.days_since(signal.created_at),
                    },
                    rule: rule
                        .zip(sign)
                        .map(|(rule, sign)| self.known_rule(rule, sign, &signal.principle)),
                    rejections: self.rejections(signal),
                },
            )
        };
        Ok(thread.signals.iter().map(decide).collect::<Result<_, _>>()?)
    }

    /// Asks whether `counted`, which is not empty, makes a rule.
    pub fn weigh_promotion(&self, counted: &[Signal]) -> Result<Decided<'a, Promote>> {
        let newest = newest_of_majority(counted);
        let majority: Vec<_> = counted.iter().filter(|signal| signal.sign == newest.sign).collect();
        let oldest_age = majority
            .iter()
            .map(|signal| self.brain.now.days_since(signal.created_at))
            .fold(0.0, f64::max);
        Ok(self.learning.decide(
            &subject_of(newest),
            Promote {
                topic: TopicFacts {
                    name: newest.topic.to_string(),
                    project: newest.project.clone(),
                    scope: newest.scope.clone(),
                    global_rules: self.rules.rule_on(&newest.topic, None).iter().len(),
                },
                signals: Votes {
                    majority: majority.len(),
                    minority: counted.len() - majority.len(),
                    agents: distinct_agents(majority),
                    oldest_age_days: oldest_age as u32,
                },
            },
        )?)
    }

    pub fn weigh_rebuttal(
        &self,
        rule: &Preference,
        counted: &[Signal],
    ) -> Result<Decided<'a, Rebut>> {
        Ok(self.learning.decide(
            &rule.id,
            Rebut {
                preference: PreferenceFacts::saved(rule, &self.learning.params, self.brain.now),
                signals: Opposition { opposing: counted.len(), agents: distinct_agents(counted) },
            },
        )?)
    }
}

/// How records of decisions name a signal's topic: `topic`, or `topic in project`.
pub fn subject_of(signal: &Signal) -> String {
    signal.project.as_ref().map_or_else(
        || signal.topic.to_string(),
        |project| format!("{} in {project}", signal.topic),
    )
}

/// The signal whose wording a new rule takes.
fn newest_of_majority(counted: &[Signal]) -> &Signal {
    let sign = Sign::majority(counted.iter().map(|signal| signal.sign));
    counted
        .iter()
        .rfind(|signal| Some(signal.sign) == sign)
        .expect("a thread is weighed only if a signal counts")
}

fn distinct_agents<'s>(signals: impl IntoIterator<Item = &'s Signal>) -> usize {
    signals.into_iter().map(|signal| &signal.agent).collect::<BTreeSet<_>>().len()
}

impl Pass<'_> {
    pub(super) fn learn_from_signals(&mut self) -> Result<()> {
        for thread in self.draft.threads() {
            if self.draft.rules.doubt_about(&thread.topic, thread.project.as_deref()).is_some() {
                self.warnings.push(format!(
                    "the signals on {} wait until its unreadable file is mended",
                    thread.topic
                ));
                continue;
            }
            let counted = self.sort_out(&thread)?;
            match self.draft.rules.rule_on(&thread.topic, thread.project.as_deref()).cloned() {
                _ if counted.is_empty() => {}
                Some(rule) => self.challenge(&rule, &counted)?,
                None => self.promote(&counted)?,
            }
        }
        Ok(())
    }

    /// Files away the signals that are done with, and returns those that count.
    fn sort_out(&mut self, thread: &Thread) -> Result<Vec<Signal>> {
        let mut counted = Vec::new();
        for (signal, triage) in thread.signals.iter().zip(self.draft.triage(thread)?) {
            let (happening, shelf) = match triage.outcome.action {
                TriageAction::Wait => continue,
                TriageAction::Count => {
                    counted.push(signal.clone());
                    continue;
                }
                TriageAction::Archive => (Happening::Archived, Shelf::Archived),
                TriageAction::Redundant => {
                    self.log_redundant(signal);
                    (Happening::Redundant, Shelf::Processed)
                }
                TriageAction::Suppress => {
                    self.log_suppressed(signal);
                    (Happening::Suppressed, Shelf::Processed)
                }
            };
            self.draft.inbox.shelve(&signal.id, shelf);
            self.findings.push(Finding::of_signal(happening, signal).by(triage.reason()));
        }
        Ok(counted)
    }

    fn log_redundant(&mut self, signal: &Signal) {
        let rule =
            self.draft.rule_for(&signal.topic, signal.project.as_deref()).map(Preference::link);
        self.draft.log(self.draft.brain.event(
            Kind::NotedRedundant,
            signal.project.as_deref(),
            |event| event.with("preference", rule).with("signal", link::to(&signal.id)),
        ));
    }

    fn log_suppressed(&mut self, signal: &Signal) {
        let rejected = self.draft.rejected(&signal.topic, signal.project.as_deref());
        let cause =
            rejected.into_iter().find(|rule| rule.scope.is_none() || rule.scope == signal.scope);
        let event =
            self.draft.brain.event(Kind::SignalSuppressed, signal.project.as_deref(), |event| {
                event
                    .with("signal", link::to(&signal.id))
                    .with("retired", cause.map(Preference::link))
                    .with("topic", signal.topic.as_str())
                    .with("reason", cause.and_then(|rule| rule.user_rejected_reason.clone()))
            });
        self.draft.log(event);
    }

    fn promote(&mut self, counted: &[Signal]) -> Result<()> {
        let promotion = self.draft.weigh_promotion(counted)?;
        let wording = newest_of_majority(counted);
        let finding = match promotion.outcome.action {
            PromoteAction::Wait => return Ok(()),
            PromoteAction::Contradiction => Finding::of_topic(Happening::Contradiction, wording),
            PromoteAction::Hold => Finding::of_topic(Happening::Held, wording),
            PromoteAction::Learn => {
                self.consume(counted);
                Finding::of_rule(
                    Happening::Learned,
                    &self.draft.create_rule(wording, counted, None, promotion.reason())?,
                )
            }
        };
        self.findings.push(finding.by(promotion.reason()));
        Ok(())
    }

    fn challenge(&mut self, rule: &Preference, counted: &[Signal]) -> Result<()> {
        let rebuttal = self.draft.weigh_rebuttal(rule, counted)?;
        let wording = newest_of_majority(counted);
        if rebuttal.outcome.action == RebutAction::Contradiction {
            self.findings
                .push(Finding::of_topic(Happening::Contradiction, wording).by(rebuttal.reason()));
            return Ok(());
        }
        let action = self.weigh_retirement(rule, RetiredReason::Rebutted)?;
        if action == RetireAction::Retire
            && !self.retire(rule, RetiredReason::Rebutted, rebuttal.reason())
        {
            return Ok(());
        }
        self.consume(counted);
        if matches!(action, RetireAction::Retire | RetireAction::Withhold) {
            let successor =
                self.draft.create_rule(wording, counted, Some(rule), rebuttal.reason())?;
            self.findings
                .push(Finding::of_rule(Happening::Learned, &successor).by(rebuttal.reason()));
        }
        Ok(())
    }

    fn consume(&mut self, signals: &[Signal]) {
        for signal in signals {
            self.draft.inbox.shelve(&signal.id, Shelf::Processed);
            self.findings.push(Finding::of_signal(Happening::Consumed, signal));
        }
    }
}
