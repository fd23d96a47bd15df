//! What a new signal will lead to. The answer comes from asking the policy, as a dream would, so
//! it stays true under any override.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::draft::Draft;
use super::dream::signals::Thread;
use super::learning::{PromoteAction, RebutAction, TriageAction};
use crate::context::Actor;
use crate::error::Result;
use crate::policy::Reason;
use crate::text::{line, words};
use crate::vault::Topic;
use crate::vault::preference::Preference;
use crate::vault::signal::Signal;

/// How many more signals are imagined before the answer is that none would do.
const MAX_IMAGINED_SIGNALS: usize = 50;
const MAX_SIMILAR_TOPICS: usize = 5;

#[derive(Debug, Serialize)]
pub struct Forecast {
    /// More signals like this one until a dream makes a rule of it; null if no number would.
    pub signals_needed: Option<usize>,
    /// Other topics that may be the same subject.
    pub similar_topics: Vec<SimilarTopic>,
    /// The policy rule that a dream would now decide the topic by.
    pub decided_by: Option<String>,
    /// All of that in words, with the next step.
    pub next: String,
}

#[derive(Debug, Serialize)]
pub struct SimilarTopic {
    pub topic: Topic,
    pub principle: String,
    pub preference_id: Option<String>,
    pub waiting_signals: usize,
}

impl Forecast {
    pub(super) fn settled(next: impl Into<String>) -> Self {
        Self {
            signals_needed: None,
            similar_topics: Vec::new(),
            decided_by: None,
            next: next.into(),
        }
    }

    fn by(self, reason: &Reason) -> Self {
        Self { decided_by: Some(reason.to_string()), ..self }
    }

    pub(super) fn followed_by(self, notice: Option<String>) -> Self {
        Self {
            next: Vec::from_iter([Some(self.next), notice].into_iter().flatten()).join("\n"),
            ..self
        }
    }

    pub(super) fn after(self, opening: &str) -> Self {
        Self { next: format!("{opening} {}", self.next), ..self }
    }
}

impl Draft<'_> {
    pub fn forecast(&self, signal: &Signal) -> Result<Forecast> {
        let mut forecast =
            Forecast { similar_topics: self.similar_topics(signal), ..self.outlook(signal)? };
        if !forecast.similar_topics.is_empty() {
            let names: Vec<_> =
                forecast.similar_topics.iter().map(|similar| similar.topic.as_str()).collect();
            forecast.next.push_str(&format!(
                " Similar topics: {}. If one is the same subject, use it from now on.",
                names.join(", ")
            ));
        }
        Ok(forecast)
    }

    fn outlook(&self, signal: &Signal) -> Result<Forecast> {
        if self.rules.doubt_about(&signal.topic, signal.project.as_deref()).is_some() {
            return Ok(Forecast::settled(
                "A file on this topic is unreadable, and the signal waits for it; see `o2b brain status`.",
            ));
        }
        let siblings = self
            .inbox
            .waiting()
            .filter(|other| other.topic == signal.topic && other.project == signal.project);
        let thread = Thread {
            topic: signal.topic.clone(),
            project: signal.project.clone(),
            signals: siblings.cloned().collect(),
        };
        let mut counted = Vec::new();
        for (sibling, triage) in thread.signals.iter().zip(self.triage(&thread)?) {
            let next = match (
                triage.outcome.action,
                self.rule_for(&signal.topic, signal.project.as_deref()),
            ) {
                (TriageAction::Count, _) => {
                    counted.push(sibling.clone());
                    continue;
                }
                _ if sibling.id != signal.id => continue,
                (TriageAction::Redundant, Some(rule)) => self.agreement(rule, signal),
                _ => format!("It will not count. {}", triage.rule.why),
            };
            return Ok(Forecast::settled(next).by(&triage.reason()));
        }
        self.count_down(signal, counted)
    }

    /// Imagines more signals like `signal` until the policy would act on them.
    fn count_down(&self, signal: &Signal, mut counted: Vec<Signal>) -> Result<Forecast> {
        let own_rule = self.rules.rule_on(&signal.topic, signal.project.as_deref());
        let weigh = |counted: &[Signal]| match own_rule {
            Some(rule) => self
                .weigh_rebuttal(rule, counted)
                .map(|it| (it.outcome.action == RebutAction::Rebut, it.reason())),
            None => self
                .weigh_promotion(counted)
                .map(|it| (it.outcome.action == PromoteAction::Learn, it.reason())),
        };
        let (_, at_present) = weigh(&counted)?;
        let mut obstacle = String::new();
        for more in 0..=MAX_IMAGINED_SIGNALS {
            let (is_enough, reason) = weigh(&counted)?;
            if is_enough {
                return Ok(Forecast {
                    signals_needed: Some(more),
                    ..Forecast::settled(self.still_needed(more, own_rule))
                }
                .by(&at_present));
            }
            obstacle = reason.why;
            counted.push(signal.clone());
        }
        Ok(Forecast::settled(format!("More signals like it will not make a rule yet. {obstacle}"))
            .by(&at_present))
    }

    fn agreement(&self, rule: &Preference, signal: &Signal) -> String {
        if self.learning.is_same_rule(&rule.principle, &signal.principle) {
            return format!("It agrees with {}, and changes nothing.", rule.id);
        }
        format!(
            "It counts as agreeing with {} (\"{}\"). To change that rule, send it again as a {} signal.",
            rule.id,
            line::inert(&rule.principle),
            signal.sign.opposite()
        )
    }

    fn still_needed(&self, more: usize, against: Option<&Preference>) -> String {
        let goal = match against {
            Some(rule) if rule.pinned => format!("challenge {}, which is pinned", rule.id),
            Some(rule) => format!("replace {}", rule.id),
            None => "make a rule".to_owned(),
        };
        match (more, self.brain.context.actor) {
            (0, Actor::Agent) => format!("There are enough signals to {goal}. Call brain_dream."),
            (0, Actor::Operator) => {
                format!("There are enough signals to {goal}. Run `o2b brain dream`.")
            }
            _ => format!("It takes {} to {goal}.", line::count(more, "more signal")),
        }
    }

    fn similar_topics(&self, signal: &Signal) -> Vec<SimilarTopic> {
        let is_elsewhere = |topic: &Topic, project: &Option<String>| {
            *topic != signal.topic && (project.is_none() || *project == signal.project)
        };
        let mut topics: BTreeMap<&Topic, SimilarTopic> = BTreeMap::new();
        let entry = |topic: &Topic, principle: &str| SimilarTopic {
            topic: topic.clone(),
            principle: principle.to_owned(),
            preference_id: None,
            waiting_signals: 0,
        };
        for rule in self
            .rules
            .headlines()
            .filter(|rule| rule.is_live && is_elsewhere(&rule.topic, &rule.project))
        {
            topics.insert(
                &rule.topic,
                SimilarTopic {
                    preference_id: Some(rule.id.clone()),
                    ..entry(&rule.topic, &rule.principle)
                },
            );
        }
        for other in self.inbox.waiting().filter(|other| is_elsewhere(&other.topic, &other.project))
        {
            topics
                .entry(&other.topic)
                .or_insert_with(|| entry(&other.topic, &other.principle))
                .waiting_signals += 1;
        }

        let params = &self.learning.params;
        let stems = |text: &str| words::stems(text, &params.filler_words);
        let (own_name, own_wording) = (stems(signal.topic.as_str()), stems(&signal.principle));
        let likeness = |other: &SimilarTopic| {
            let is_slip = words::closest(signal.topic.as_str(), [other.topic.as_str()]).is_some();
            shared(&own_name, &stems(other.topic.as_str()))
                .max(shared(&own_wording, &stems(&other.principle)))
                .max(f64::from(is_slip))
        };
        let mut similar: Vec<_> =
            topics.into_values().map(|other| (likeness(&other), other)).collect();
        similar.retain(|(likeness, _)| *likeness >= params.similar_topic_overlap);
        similar.sort_by(|(a, _), (b, _)| b.total_cmp(a));
        let closest = similar.into_iter().take(MAX_SIMILAR_TOPICS);
        closest
            .map(|(_, other)| SimilarTopic { principle: line::inert(&other.principle), ..other })
            .collect()
    }
}

/// The Dice coefficient of two sets of words.
fn shared(left: &BTreeSet<String>, right: &BTreeSet<String>) -> f64 {
    2.0 * left.intersection(right).count() as f64 / (left.len() + right.len()).max(1) as f64
}
