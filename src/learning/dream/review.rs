//! A dream's last step: what the evidence makes of each live rule.
//!
//! For each rule, `measure` counts the evidence and `follow_policy` asks the `review` decision
//! until the status settles. That gives a `Course`, which `review` writes into the draft. A
//! retirement must also pass the `retire` decision.

use std::cmp::Reverse;
use std::collections::HashSet;

use itertools::Itertools;

use super::confidence::{self, Tally};
use super::{Happening, MINUTES_PER_DAY, News, Pass};
use crate::brain::history::Field;
use crate::brain::rule::{RetiredReason, Rule, Standing, Status};
use crate::error::Result;
use crate::learning::draft::Heirs;
use crate::learning::policy::{
    Discount, EvidenceFacts, RetireAction, Review, RuleFacts, TrialFacts,
};
use crate::policy::Reason;

/// Where the policy leads a rule.
struct Course {
    standing: Standing,
    /// Each status that the rule leaves, the one that it enters, and why.
    moves: Vec<(Status, Status, Reason)>,
    retirement: Option<(RetiredReason, Reason)>,
}

impl Pass<'_> {
    /// Asks again about each rule that waits to replace another, which may have lost its pin.
    pub(super) fn review_challenges(&mut self) -> Result<()> {
        let rules = &self.draft.rules;
        let challenges = rules.live().flat_map(|rule| {
            rules.challenged_by(rule).into_iter().map(|old| (rule.id.clone(), old.clone()))
        });
        for (id, old) in challenges.collect_vec() {
            if let Some(rule) = self.draft.rules.get(&id).filter(|rule| rule.is_live()).cloned() {
                let replaced = self.draft.replace(&rule, &old, &rule.audience, false);
                self.draft.unless_damaged(replaced)?;
            }
        }
        Ok(())
    }

    /// Reviews every live rule, except those that the policy has said to leave untouched.
    pub(super) fn review_rules(&mut self) -> Result<()> {
        let withheld = self.draft.news.iter().filter(|news| news.happening == Happening::Withheld);
        let untouched: HashSet<_> = withheld.map(|news| &news.subject).collect();
        let mut due: Vec<_> =
            self.draft.rules.live().filter(|rule| !untouched.contains(&rule.id)).cloned().collect();
        // Newest first, so that a rule meets its successor as this dream leaves it.
        due.sort_by_key(|rule| Reverse(rule.seniority()));
        let heirs = Heirs::among(&self.draft.rules, |heir, old| heir.audience == old.audience);
        for rule in &due {
            let reviewed = self.review(rule, &heirs);
            self.draft.unless_damaged(reviewed)?;
        }
        Ok(())
    }

    /// Moves one rule along its course, with a history row and news for each change of status.
    fn review(&mut self, rule: &Rule, heirs: &Heirs) -> Result<()> {
        let tally = Tally::count(&self.ledger.evidence_for(rule));
        let standing = self.measure(rule, &tally)?;
        let Some(Course { standing, moves, retirement }) =
            self.follow_policy(rule, &tally, heirs, standing)?
        else {
            self.draft.warnings.push(format!(
                "{} was left as it is: the review rules send its status round in a circle",
                rule.id
            ));
            return Ok(());
        };
        let action = retirement
            .as_ref()
            .map(|(cause, _)| {
                self.draft.weigh_retirement(rule, *cause, &self.ledger.evidence_for(rule))
            })
            .transpose()?;
        if action == Some(RetireAction::Withhold) {
            return Ok(());
        }
        let revised = self.revise(rule, &standing)?;

        if standing.band < rule.confidence && action != Some(RetireAction::Retire) {
            let shift = format!(
                "{} -> {} (applied: {}, violated: {})",
                rule.confidence, standing.band, standing.applied, standing.violated
            );
            self.draft
                .news
                .push(News::about_rule(Happening::ConfidenceFell, &revised).noting(shift));
        }
        for (from, to, reason) in moves {
            self.draft.note_change(
                &revised,
                Field::Status,
                Some(from.to_string()),
                Some(to.to_string()),
                Some(reason.clone()),
            );
            let happening = match (from, to) {
                (Status::Unconfirmed | Status::Resting, Status::Confirmed) => Happening::Confirmed,
                (_, Status::Resting) => Happening::Rested,
                (_, Status::Quarantine) => Happening::Quarantined,
                _ => Happening::Restored,
            };
            self.draft.news.push(News::about_rule(happening, &revised).by(reason));
        }
        if let (Some(RetireAction::Retire), Some((cause, reason))) = (action, retirement) {
            self.draft.retire(&revised, &self.draft.retirement(cause), Some(&reason))?;
        }
        Ok(())
    }

    /// The rule's counters and confidence as of now, under the status that it has had so far.
    fn measure(&mut self, rule: &Rule, tally: &Tally) -> Result<Standing> {
        let learning = self.draft.learning;
        let now = self.draft.brain.now;
        let discount = learning.decide(&rule.id, Discount { outcomes: tally.outcomes() })?;
        if discount.outcome.factor < 1.0 {
            self.draft
                .news
                .push(News::about_rule(Happening::Discounted, rule).by(discount.reason()));
        }
        let mut value =
            confidence::rounded(tally.confidence(&learning.params, now) * discount.outcome.factor);

        // Decay never stops, so without this a dream a second after another could find work to do.
        let saved = rule.standing();
        let rest_days = f64::from(learning.params.decay_rest_minutes) / MINUTES_PER_DAY;
        let is_too_soon = self
            .ledger
            .last_dream
            .as_ref()
            .is_some_and(|last| now.days_since(last.at).abs() < rest_days);
        if is_too_soon
            && saved.last_evidence_at == tally.last_at
            && (saved.confidence - value).abs() < 1.5 * confidence::STEP
        {
            value = saved.confidence;
        }
        let standing = Standing {
            applied: tally.applied,
            violated: tally.violated,
            restated: self.ledger.restatements_of(rule).count() as u32,
            last_evidence_at: tally.last_at,
            confidence: value,
            ..saved
        };
        self.draft.rated(rule, standing)
    }

    /// Asks `review` until it changes nothing more. `None` if it comes back to an earlier status.
    fn follow_policy(
        &self,
        rule: &Rule,
        tally: &Tally,
        heirs: &Heirs,
        standing: Standing,
    ) -> Result<Option<Course>> {
        let learning = self.draft.learning;
        let now = self.draft.brain.now;
        let mut course = Course { standing, moves: Vec::new(), retirement: None };
        loop {
            let new_since = |saved: u32, counted: u32| {
                if course.moves.is_empty() { counted.saturating_sub(saved) } else { 0 }
            };
            let review = learning.decide(
                &rule.id,
                Review {
                    preference: RuleFacts::new(rule, &course.standing, &learning.params, now),
                    successors: heirs.successors(rule, &self.draft.rules),
                    trial: TrialFacts {
                        remembered: self.ledger.is_remembered(rule),
                        ..self.trials.count(rule)
                    },
                    evidence: EvidenceFacts {
                        new_applications: new_since(rule.applied_count, tally.applied),
                        new_violations: new_since(rule.violated_count, tally.violated),
                        outdated: tally.outdated,
                        outdated_by_agents: tally.outdated_by_agents,
                    },
                },
            )?;
            let from = course.standing.status;
            course.retirement = review.outcome.retire.map(|cause| (cause, review.reason()));
            let next = review
                .outcome
                .status
                .map(Status::from)
                .filter(|to| *to != from && course.retirement.is_none());
            let Some(to) = next else {
                return Ok(Some(course));
            };
            if course.moves.iter().any(|(left, ..)| *left == to) {
                return Ok(None);
            }
            if to == Status::Confirmed && course.standing.confirmed_at.is_none() {
                course.standing.confirmed_at = tally.first_applied_at.or(Some(now));
            }
            course.standing.status = to;
            course.moves.push((from, to, review.reason()));
        }
    }

    /// Saves `standing` in the rule, with its evidence and, where one is due, its trend.
    fn revise(&mut self, rule: &Rule, standing: &Standing) -> Result<Rule> {
        let learning = self.draft.learning;
        let evidence = self.ledger.evidence_for(rule);
        let mut trend = None;
        if rule.freshness_trend.is_some() || *standing != rule.standing() {
            let facts =
                confidence::trend_facts(rule, &evidence, &learning.params, self.draft.brain.now);
            trend = Some(learning.decide(&rule.id, facts)?.outcome.trend);
        }
        Ok(self.draft.accept(rule, rule.revised(standing, trend, Some(&evidence)))?)
    }
}
