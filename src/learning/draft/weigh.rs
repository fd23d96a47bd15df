//! The facts about a signal, and the questions that are put to the policy with them.
//!
//! [`Draft::same_rule`] finds the rule that a signal repeats. [`Draft::triage`] and the `weigh_`
//! methods each gather the facts of one decision and ask it, and `intake` acts on the answers.
//! [`validity_period`] reads from a signal when its rule is to hold. Nothing here changes a record.

use std::collections::BTreeSet;

use super::Draft;
use crate::brain::rule::Rule;
use crate::brain::signal::{Sign, Signal, Verb};
use crate::brain::topic::Topic;
use crate::brain::{Audience, link};
use crate::env::time::Timestamp;
use crate::error::Result;
use crate::learning::policy::{
    KnownRule, Opposition, Promote, Rebut, Rejections, Remember, RememberRequest, RuleFacts,
    SameRule, SignalFacts, TopicFacts, Triage, Votes,
};
use crate::policy::Decided;

/// The rule that a signal repeats: a live one, or one that the operator rejected.
#[derive(Debug, Clone)]
pub struct Same {
    pub rule: Rule,
    /// Whether the signal names it, and does not merely have its words.
    pub is_named: bool,
}

impl Same {
    fn facts(&self) -> SameRule {
        SameRule {
            id: self.rule.id.clone(),
            named: self.is_named,
            rejected: self.rule.is_rejected(),
            project: self.rule.home.project().map(str::to_owned),
        }
    }
}

impl<'a> Draft<'a> {
    /// The rule that `signal` names in `same_as`, or else one in its words. Words that the operator
    /// rejected stay rejected, whichever rule the signal names.
    pub fn same_rule(&self, signal: &Signal) -> Option<Same> {
        let twin = self.twin(signal);
        let audience = &signal.audience;
        let named = signal.same_as.iter().filter_map(|name| self.rules.surviving_headline(name));
        let named =
            named.filter(|rule| rule.reaches(audience)).find_map(|rule| self.rules.get(&rule.id));
        let named = named.filter(|rule| self.can_be_repeated(rule));
        let rule = twin.filter(|twin| twin.is_rejected()).or(named).or(twin)?;
        Some(Same { rule: rule.clone(), is_named: named.is_some() })
    }

    /// The rule in the words of `signal`, or the one that such a rule was merged into. The
    /// project's own comes first, then a global one, a rejected one, and another project's.
    pub(super) fn twin(&self, signal: &Signal) -> Option<&Rule> {
        let audience = &signal.audience;
        let in_its_words = self.rules.headlines().filter(|rule| {
            rule.reaches(audience) && self.learning.is_same_rule(&rule.principle, &signal.principle)
        });
        let survivors = in_its_words.filter_map(|rule| self.rules.surviving_headline(&rule.id));
        let twins = survivors
            .filter(|rule| rule.reaches(audience))
            .filter_map(|rule| self.rules.get(&rule.id));
        let has_other_words =
            |rule: &Rule| !self.learning.is_same_rule(&rule.principle, &signal.principle);
        // A merge may have been an agent's mistake, and the user's own words must not hang on it.
        let is_bypassed = |rule: &Rule| signal.is_outright() && has_other_words(rule);
        // Whoever says that the one replaces the other has seen a difference that we do not.
        let is_reversed = |rule: &Rule| {
            rule.principle != signal.principle
                && signal.replaces.iter().any(|old| link::slug(link::target(old)) == rule.slug())
        };
        let twins = twins
            .filter(|rule| self.can_be_repeated(rule) && !is_bypassed(rule) && !is_reversed(rule));
        twins.min_by_key(|rule| {
            (
                rule.audience.is_foreign_to(audience),
                rule.is_rejected(),
                has_other_words(rule),
                rule.audience.is_global(),
            )
        })
    }

    fn can_be_repeated(&self, rule: &Rule) -> bool {
        rule.is_rejected() || (rule.is_live() && !rule.is_expired(self.brain.now))
    }

    /// The live rule on `topic`: the project's own, or else the global one.
    pub fn rule_for(&self, topic: &Topic, audience: &Audience) -> Option<&Rule> {
        self.rules
            .rule_on(topic, audience)
            .or_else(|| self.rules.rule_on(topic, &Audience::Everyone))
    }

    /// The sign of most of the signals that made `rule`. A rule's file does not store one.
    pub fn sign_of(&self, rule: &Rule) -> Result<Sign> {
        if let Some(sign) = self.inbox.sign_of(rule) {
            return Ok(sign);
        }
        let on_topic =
            |signal: &&Signal| signal.topic == rule.topic && signal.audience == rule.audience;
        let earlier =
            Sign::majority(self.inbox.filed()?.filter(on_topic).map(|signal| signal.sign));
        // With nothing to go by, new signals are taken to be corrections of it. A tie is positive.
        let corrected = || {
            Sign::majority(
                self.inbox.waiting().filter(on_topic).map(|signal| signal.sign.opposite()),
            )
        };
        Ok(earlier.or_else(corrected).unwrap_or_default())
    }

    fn known_rule(&self, signal: &Signal) -> Result<Option<KnownRule>> {
        let Some(rule) = self.rule_for(&signal.topic, &signal.audience) else {
            return Ok(None);
        };
        Ok(Some(KnownRule {
            id: rule.id.clone(),
            status: rule.status,
            sign: self.sign_of(rule)?,
            project: rule.home.project().map(str::to_owned),
            pinned: rule.pinned,
            overlap: self.learning.overlap(&rule.principle, &signal.principle),
        }))
    }

    /// The rules on `topic` that the operator rejected, globally or for `audience`.
    pub fn rejected(&self, topic: &Topic, audience: &Audience) -> Vec<&Rule> {
        let rejected = self.rules.on(topic).filter(|rule| rule.is_rejected());
        rejected
            .filter(|rule| {
                rule.home.is_global() || [&rule.home, &rule.audience].contains(&audience)
            })
            .collect()
    }

    fn rejections(&self, signal: &Signal) -> Rejections {
        let rejected = self.rejected(&signal.topic, &signal.audience);
        Rejections {
            whole_topic: rejected.iter().filter(|rule| rule.scope.is_none()).count(),
            same_scope: rejected
                .iter()
                .filter(|rule| rule.scope.is_some() && rule.scope == signal.scope)
                .count(),
        }
    }

    /// Asks `triage` what becomes of `signal`, which repeats the rule `same` if there is one.
    pub fn triage(&self, signal: &Signal, same: Option<&Same>) -> Result<Decided<'a, Triage>> {
        let facts = Triage {
            signal: SignalFacts {
                id: signal.id.clone(),
                topic: signal.topic.to_string(),
                sign: signal.sign,
                agent: signal.agent.clone(),
                scope: signal.scope.clone(),
                project: signal.home.project().map(str::to_owned),
                age_days: self.brain.now.days_since(signal.created_at),
            },
            same: same.map(Same::facts),
            rule: self.known_rule(signal)?,
            rejections: self.rejections(signal),
        };
        Ok(self.learning.decide(&signal.id, facts)?)
    }

    /// Asks `remember` about a signal that wants a rule outright.
    pub(super) fn weigh_request(
        &self,
        signal: &Signal,
        verb: Verb,
        same: Option<&Same>,
    ) -> Result<Decided<'a, Remember>> {
        let facts = Remember {
            request: RememberRequest {
                verb,
                by: signal.teller(),
                topic: signal.topic.to_string(),
                sign: signal.sign,
                scope: signal.scope.clone(),
                project: signal.home.project().map(str::to_owned),
            },
            same: same.map(Same::facts),
            rule: self.known_rule(signal)?,
            rejections: self.rejections(signal),
        };
        Ok(self.learning.decide(&subject_of(signal), facts)?)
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
                    project: newest.home.project().map(str::to_owned),
                    scope: newest.scope.clone(),
                    global_rules: self
                        .rules
                        .rule_on(&newest.topic, &Audience::Everyone)
                        .iter()
                        .len(),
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

    /// Asks `rebut` whether the signals in `counted` overturn `rule`.
    pub fn weigh_rebuttal(&self, rule: &Rule, counted: &[Signal]) -> Result<Decided<'a, Rebut>> {
        Ok(self.learning.decide(
            &rule.id,
            Rebut {
                preference: RuleFacts::saved(rule, &self.learning.params, self.brain.now),
                signals: Opposition { opposing: counted.len(), agents: distinct_agents(counted) },
            },
        )?)
    }
}

/// How records of decisions name a signal's topic: `topic`, or `topic in project`.
fn subject_of(signal: &Signal) -> String {
    signal.audience.key().map_or_else(
        || signal.topic.to_string(),
        |project| format!("{} in {project}", signal.topic),
    )
}

/// The signal whose wording a new rule takes.
pub(super) fn newest_of_majority(counted: &[Signal]) -> &Signal {
    let sign = Sign::majority(counted.iter().map(|signal| signal.sign));
    counted
        .iter()
        .rfind(|signal| Some(signal.sign) == sign)
        .expect("a thread is weighed only if a signal counts")
}

fn distinct_agents<'s>(signals: impl IntoIterator<Item = &'s Signal>) -> usize {
    signals.into_iter().map(|signal| &signal.agent).collect::<BTreeSet<_>>().len()
}

/// From when and until when the rule of `signal` holds: by the signal's own dates, or else by an
/// ISO 8601 interval, date or duration in its text.
pub fn validity_period(signal: &Signal, now: Timestamp) -> (Option<Timestamp>, Option<Timestamp>) {
    if signal.valid_from.is_some() || signal.valid_until.is_some() {
        return (signal.valid_from, signal.valid_until);
    }
    let text = format!("{} {}", signal.principle, signal.raw());
    let words = || text.split(|c: char| !c.is_alphanumeric() && !"-/".contains(c));
    let interval = words().find_map(|word| {
        word.split_once('/').and_then(|(from, until)| date(from).zip(date(until)))
    });
    if let Some((from, until)) = interval {
        return (Some(from), Some(until));
    }
    let from = words().find_map(date);
    match words().find_map(duration) {
        Some((months, days)) => {
            let from = from.unwrap_or(now);
            (Some(from), Some(from.plus_months(months).plus_days(days)))
        }
        None => (from, None),
    }
}

/// A word that is a whole date, such as `2026-06-15`.
fn date(word: &str) -> Option<Timestamp> {
    (word.len() == "2026-06-15".len() && !word.contains('/')).then(|| word.parse().ok())?
}

/// `P1Y2M3W4D` as months and days.
fn duration(word: &str) -> Option<(u32, u32)> {
    let mut rest = word.strip_prefix('P')?;
    let [years, months, weeks, days] = ['Y', 'M', 'W', 'D'].map(|unit| {
        let amount = rest
            .split_once(unit)
            .and_then(|(digits, behind)| Some((digits.parse::<u16>().ok()?, behind)));
        amount.map_or(0, |(amount, behind)| {
            rest = behind;
            u32::from(amount)
        })
    });
    Some((years * 12 + months, weeks * 7 + days))
        .filter(|&amounts| rest.is_empty() && amounts != (0, 0))
}
