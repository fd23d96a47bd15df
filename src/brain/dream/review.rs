//! A dream's last step: what the evidence makes of each live rule.

use std::cmp::Reverse;

use super::confidence::{self, Tally};
use super::{Finding, Happening, MINUTES_PER_DAY, Pass};
use crate::brain::learning::{
    Banding, ConfidenceFacts, Discount, EvidenceFacts, PreferenceFacts, Retire, RetireAction,
    Review, Successors,
};
use crate::error::Result;
use crate::policy::Reason;
use crate::vault::Damage;
use crate::vault::history::Field;
use crate::vault::preference::{Preference, RetiredReason, Standing, Status};

/// Where the policy leads a rule.
struct Course {
    standing: Standing,
    /// Each status that the rule leaves, the one that it enters, and why.
    moves: Vec<(Status, Status, Reason)>,
    retirement: Option<(RetiredReason, Reason)>,
}

impl Pass<'_> {
    pub(super) fn review_rules(&mut self) -> Result<()> {
        let mut due: Vec<_> = self
            .draft
            .rules
            .live()
            .filter(|rule| !self.untouched.contains(rule.slug()))
            .cloned()
            .collect();
        // Newest first, so that a rule meets its successor as this dream leaves it.
        due.sort_by_key(|rule| Reverse(rule.seniority()));
        due.iter().try_for_each(|rule| self.review(rule))
    }

    fn review(&mut self, rule: &Preference) -> Result<()> {
        let tally = Tally::of(&self.ledger.of(rule));
        let standing = self.measure(rule, &tally)?;
        let Some(Course { standing, moves, retirement }) =
            self.follow_policy(rule, &tally, standing)?
        else {
            self.warnings.push(format!(
                "{} was left as it is: the review rules send its status round in a circle",
                rule.id
            ));
            return Ok(());
        };
        let action = retirement
            .as_ref()
            .map(|(cause, _)| self.weigh_retirement(rule, *cause))
            .transpose()?;
        if action == Some(RetireAction::Withhold) {
            return Ok(());
        }
        let Some(revised) = self.revise(rule, &standing)? else {
            return Ok(());
        };

        if standing.band < rule.confidence && action != Some(RetireAction::Retire) {
            let shift = format!(
                "{} -> {} (applied: {}, violated: {})",
                rule.confidence, standing.band, standing.applied, standing.violated
            );
            self.findings.push(Finding::of_rule(Happening::ConfidenceFell, &revised).noting(shift));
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
                (Status::Unconfirmed, Status::Confirmed) => Happening::Confirmed,
                (_, Status::Quarantine) => Happening::Quarantined,
                _ => Happening::Restored,
            };
            self.findings.push(Finding::of_rule(happening, &revised).by(reason));
        }
        if let (Some(RetireAction::Retire), Some((cause, reason))) = (action, retirement) {
            self.retire(&revised, cause, reason);
        }
        Ok(())
    }

    /// The rule's counters and confidence as of now, under the status that it has had so far.
    fn measure(&mut self, rule: &Preference, tally: &Tally) -> Result<Standing> {
        let (learning, now) = (self.draft.learning, self.draft.brain.now);
        let discount = learning.decide(&rule.id, Discount { outcomes: tally.outcomes() })?;
        if discount.outcome.factor < 1.0 {
            self.findings.push(Finding::of_rule(Happening::Discounted, rule).by(discount.reason()));
        }
        let mut value =
            confidence::rounded(tally.confidence(&learning.params, now) * discount.outcome.factor);

        // Decay never stops, so without this a dream a second after another could find work to do.
        let saved = rule.standing();
        let rest_days = f64::from(learning.params.decay_rest_minutes) / MINUTES_PER_DAY;
        let is_resting = self
            .ledger
            .last_dream
            .as_ref()
            .is_some_and(|last| now.days_since(last.at).abs() < rest_days);
        if is_resting
            && saved.last_evidence_at == tally.last_at
            && (saved.confidence - value).abs() < 1.5 * confidence::STEP
        {
            value = saved.confidence;
        }
        let (applied, violated) = (tally.applied, tally.violated);
        let band = learning
            .decide(&rule.id, Banding { confidence: ConfidenceFacts { value, applied, violated } })?
            .outcome
            .band;
        Ok(Standing {
            applied,
            violated,
            last_evidence_at: tally.last_at,
            band,
            confidence: value,
            ..saved
        })
    }

    /// Asks `review` until it changes nothing more. `None` if it comes back to an earlier status.
    fn follow_policy(
        &self,
        rule: &Preference,
        tally: &Tally,
        standing: Standing,
    ) -> Result<Option<Course>> {
        let (learning, now) = (self.draft.learning, self.draft.brain.now);
        let mut course = Course { standing, moves: Vec::new(), retirement: None };
        loop {
            let new_since = |saved: u32, counted: u32| {
                if course.moves.is_empty() { counted.saturating_sub(saved) } else { 0 }
            };
            let review = learning.decide(
                &rule.id,
                Review {
                    preference: PreferenceFacts::new(rule, &course.standing, &learning.params, now),
                    successors: Successors::of(rule, &self.draft.rules),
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

    /// Saves the standing. `None` if the rule's file cannot take it.
    fn revise(&mut self, rule: &Preference, standing: &Standing) -> Result<Option<Preference>> {
        let (learning, evidence) = (self.draft.learning, self.ledger.of(rule));
        let mut trend = None;
        if rule.freshness_trend.is_some() || *standing != rule.standing() {
            let facts =
                confidence::trend_facts(rule, &evidence, &learning.params, self.draft.brain.now);
            trend = Some(learning.decide(&rule.id, facts)?.outcome.trend);
        }
        let revised = self.draft.accept(rule, rule.revised(standing, trend, Some(&evidence)));
        Ok(self.unless_damaged(revised))
    }

    /// Asks whether `rule` may retire, and reports it if not.
    pub(super) fn weigh_retirement(
        &mut self,
        rule: &Preference,
        cause: RetiredReason,
    ) -> Result<RetireAction> {
        let learning = self.draft.learning;
        let verdict = learning.decide(
            &rule.id,
            Retire {
                preference: PreferenceFacts::saved(rule, &learning.params, self.draft.brain.now),
                retirement: confidence::retirement_facts(cause, &self.ledger.of(rule)),
            },
        )?;
        let happening = match verdict.outcome.action {
            RetireAction::Retire => return Ok(RetireAction::Retire),
            RetireAction::Keep => Happening::Kept,
            RetireAction::Ask => Happening::NeedsOperator,
            RetireAction::Withhold => {
                self.untouched.insert(rule.slug().to_owned());
                Happening::Withheld
            }
        };
        self.findings.push(Finding::of_rule(happening, rule).noting(cause).by(verdict.reason()));
        Ok(verdict.outcome.action)
    }

    /// Returns whether the rule's file could take it.
    pub(super) fn retire(
        &mut self,
        rule: &Preference,
        cause: RetiredReason,
        reason: Reason,
    ) -> bool {
        let retired = self.draft.retire(rule, &self.draft.retirement(cause), Some(reason.clone()));
        let finding = self
            .unless_damaged(retired)
            .map(|retired| Finding::of_rule(Happening::Retired, &retired).noting(cause).by(reason));
        let is_retired = finding.is_some();
        self.findings.extend(finding);
        is_retired
    }

    /// One file that cannot be edited must not stop the dream.
    pub(super) fn unless_damaged(
        &mut self,
        edited: Result<Preference, Damage>,
    ) -> Option<Preference> {
        edited.map_err(|damage| self.warnings.push(damage.to_string())).ok()
    }
}
