//! The changes that involve two rules: one replaces another, becomes part of it, or carries it into
//! every project.
//!
//! [`Draft::replace`] and [`Draft::weigh_sharing`] ask the policy. The other methods keep the links
//! in both rules' files true. A *challenge* is a replacement that waits for the operator, and an
//! *exception* is one that holds in a single project.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;

use super::Draft;
use crate::brain::Audience;
use crate::brain::check::Check;
use crate::brain::history::Field;
use crate::brain::log::Kind;
use crate::brain::rule::{RetiredReason, Retirement, Rule, Standing, Status};
use crate::brain::rulebook::Rulebook;
use crate::brain::signal::Signal;
use crate::error::Result;
use crate::learning::news::{Happening, News};
use crate::learning::policy::{
    Replace, ReplaceAction, ReplaceRequest, RuleFacts, Share, ShareAction, SharedRule, Successors,
};
use crate::policy::Reason;
use crate::text::line::shell_word;

/// For each rule that has been replaced, the slugs of the rules that stand in its place.
#[derive(Debug, Default)]
pub struct Heirs(HashMap<String, Vec<String>>);

impl Heirs {
    /// The heirs in `rules`. `counts` is given a live rule and one that it replaces, and says
    /// whether to keep that pair.
    pub fn among(rules: &Rulebook, counts: impl Fn(&Rule, &Rule) -> bool) -> Self {
        let mut heirs = Self::default();
        for heir in rules.live() {
            for old in rules.replaced_by(heir).into_iter().filter(|old| counts(heir, old)) {
                heirs.0.entry(old.slug().to_owned()).or_default().push(heir.slug().to_owned());
            }
        }
        heirs
    }

    /// Counts the heirs of `rule`, by the status that they have in `rules`.
    pub fn successors(&self, rule: &Rule, rules: &Rulebook) -> Successors {
        let mut successors = Successors::default();
        for heir in self.0.get(rule.slug()).into_iter().flatten().filter_map(|slug| rules.get(slug))
        {
            match heir.status {
                Status::Unconfirmed => successors.on_trial += 1,
                Status::Confirmed | Status::Quarantine => successors.confirmed += 1,
                Status::Resting | Status::Retired => {}
            }
        }
        successors
    }
}

/// The command with which the operator takes back a new rule: its sharing, the replacement that
/// it made, or else the rule itself.
pub fn take_back_command(rules: &Rulebook, rule: &Rule) -> String {
    if rule.audience.is_global() && !rule.is_the_users_word() && rules.has_local_part(rule) {
        return format!("o2b brain unshare {}", shell_word(&rule.id));
    }
    let mut replaced = rules.replaced_by(rule).into_iter();
    replaced
        .find(|old| old.has_retired_as(RetiredReason::Rebutted) && old.audience == rule.audience)
        .map_or_else(|| rule.reject_command(), Rule::restore_command)
}

impl Draft<'_> {
    /// Puts `rule` in place of `old` as far as the policy lets it, and returns it. `audience` is
    /// where that was asked for.
    pub fn replace(
        &mut self,
        rule: &Rule,
        old: &Rule,
        audience: &Audience,
        by_operator: bool,
    ) -> Result<Rule> {
        let Some(old) = self
            .rules
            .get(&old.id)
            .filter(|old| old.is_live() && old.slug() != rule.slug())
            .cloned()
        else {
            return Ok(rule.clone());
        };
        let facts = Replace {
            preference: RuleFacts::saved(&old, &self.learning.params, self.brain.now),
            request: ReplaceRequest { by_operator, project: audience.project().map(str::to_owned) },
        };
        let decided = self.learning.decide(&old.id, facts)?;
        let action = decided.outcome.action;
        // Every project reads a global rule, so it must not name one project's, or wait for it.
        let may_name_it = !rule.audience.is_global() || old.audience.is_global();
        if action == ReplaceAction::Ask && !may_name_it {
            return Ok(rule.clone());
        }
        if action == ReplaceAction::Ask {
            let challenged = slugs(self.rules.challenged_by(rule).into_iter().chain([&old]));
            let rule = self.accept(rule, rule.challenging(&challenged))?;
            let news = News::about_rule(Happening::Challenging, &rule).noting(&old.id);
            self.news.push(news.by(decided.reason()));
            return Ok(rule);
        }

        let mut rule = self.withdraw_challenge(rule, &old)?;
        if may_name_it {
            rule = self.link_replaced(&rule, &old)?;
        }
        if action == ReplaceAction::Retire {
            self.give_way(&old, &rule, Some(&decided.reason()))?;
        }
        Ok(rule)
    }

    /// Notes in `rule` that it stands in place of `old`.
    fn link_replaced(&mut self, rule: &Rule, old: &Rule) -> Result<Rule> {
        let replaced = slugs(self.rules.replaced_by(rule).into_iter().chain([old]));
        Ok(self.accept(rule, rule.replacing(&replaced))?)
    }

    /// Takes `old` off the rules that `rule` stands in place of.
    pub fn unlink_replaced(&mut self, rule: &Rule, old: &Rule) -> Result<Rule> {
        let others =
            self.rules.replaced_by(rule).into_iter().filter(|other| other.slug() != old.slug());
        Ok(self.accept(rule, rule.replacing(&slugs(others)))?)
    }

    /// Takes `old` off the rules that `rule` waits to replace.
    pub fn withdraw_challenge(&mut self, rule: &Rule, old: &Rule) -> Result<Rule> {
        let others =
            self.rules.challenged_by(rule).into_iter().filter(|other| other.slug() != old.slug());
        Ok(self.accept(rule, rule.challenging(&slugs(others)))?)
    }

    /// Retires `old` for `heir`. If both are global, each exception to `old` becomes one to `heir`
    /// too.
    pub fn give_way(&mut self, old: &Rule, heir: &Rule, reason: Option<&Reason>) -> Result<()> {
        if old.audience.is_global() && heir.audience.is_global() {
            for exception in self.all_exceptions_to(old) {
                self.link_replaced(&exception, heir)?;
            }
        }
        let retirement = Retirement {
            superseded_by: Some(heir.link()),
            ..self.retirement(RetiredReason::Rebutted)
        };
        let retired = self.retire(old, &retirement, reason)?;
        self.log_about(&retired, Kind::Retire, |event| {
            event.with("reason", retirement.reason.to_string())
        });
        Ok(())
    }

    /// The live rules of single projects that stand in place of a global rule.
    pub fn all_exceptions_to(&self, global: &Rule) -> Vec<Rule> {
        let local = self.rules.live().filter(|rule| !rule.audience.is_global());
        local.filter(|rule| self.stands_in_for(rule, global)).cloned().collect()
    }

    /// The live rules of the project `audience` that stand in place of the global `rule`.
    pub(super) fn exceptions_to(&self, rule: &Rule, audience: &Audience) -> Vec<Rule> {
        if !rule.audience.is_global() || audience.is_global() {
            return Vec::new();
        }
        let local =
            self.rules.headlines().filter(|other| other.is_live() && other.audience == *audience);
        let local = local.filter_map(|other| self.rules.get(&other.id));
        local.filter(|other| self.stands_in_for(other, rule)).cloned().collect()
    }

    /// Whether `rule` has replaced `old`, or is an exception to it.
    pub fn stands_in_for(&self, rule: &Rule, old: &Rule) -> bool {
        self.rules.replaced_by(rule).iter().any(|replaced| replaced.slug() == old.slug())
    }

    /// The live global rules to which `rule` is an exception, or would be.
    pub fn excepted_by(&self, rule: &Rule) -> Vec<&Rule> {
        let rivals = self.rules.replaced_by(rule).into_iter().chain(self.rules.challenged_by(rule));
        rivals.filter(|old| old.is_live() && old.audience.is_global()).collect()
    }

    /// Retires `drop` as a part of `keep`, for which its evidence and its words count from now on.
    pub fn retire_into(&mut self, keep: &Rule, drop: &Rule, reason: Option<&Reason>) -> Result<()> {
        let retirement = Retirement {
            superseded_by: Some(keep.link()),
            ..self.retirement(RetiredReason::MergedInto)
        };
        self.retire(drop, &retirement, reason)?;
        self.log(self.brain.event(Kind::Merge, &drop.audience, |event| {
            event.with("keep", keep.link()).with("drop", drop.link())
        }));
        Ok(())
    }

    /// Makes two live rules one, and returns it. It has the standing of both.
    pub fn merge(&mut self, keep: &Rule, drop: &Rule, reason: Option<&Reason>) -> Result<Rule> {
        self.retire_into(keep, drop, reason)?;
        let mut kept = keep.clone();
        if keep.audience == drop.audience {
            for old in self.rules.replaced_by(drop).into_iter().cloned().collect_vec() {
                if old.slug() != kept.slug() {
                    kept = self.link_replaced(&kept, &old)?;
                }
            }
            // One that is about every file is not narrowed by one that is not.
            let applies_to =
                if kept.check.is_scoped() { drop.check.applies_to.clone() } else { Vec::new() };
            kept = self
                .set_check(&kept, &kept.check.and(&Check { applies_to, ..drop.check.clone() }))?;
            if drop.everywhere {
                kept = self.accept(&kept, kept.marked_everywhere(true))?;
            }
        }
        let status = match (keep.status, drop.status) {
            (Status::Unconfirmed | Status::Resting, Status::Confirmed) | (Status::Resting, _) => {
                drop.status
            }
            (own, _) => own,
        };
        let standing = Standing {
            status,
            applied: keep.applied_count + drop.applied_count,
            violated: keep.violated_count + drop.violated_count,
            restated: keep.restated_count + drop.restated_count,
            ..kept.standing()
        };
        self.set_standing(&kept, standing, reason)
    }

    /// Merges into a global rule the projects' rules that say the same, and returns it. One with a
    /// check stays, since that holds only there.
    pub fn absorb_copies(&mut self, global: &Rule) -> Result<Rule> {
        let copies = self.rules.headlines().filter(|rule| {
            global.audience.is_global()
                && rule.is_live()
                && rule.audience.project().is_some()
                && self.learning.is_same_rule(&rule.principle, &global.principle)
        });
        let copies = copies.filter_map(|copy| self.rules.get(&copy.id));
        let copies: Vec<_> = copies
            .filter(|copy| self.excepted_by(copy).is_empty() && !copy.check.forbids_anything())
            .cloned()
            .collect();
        copies.iter().try_fold(global.clone(), |global, copy| self.merge(&global, copy, None))
    }

    /// Makes `rule` hold everywhere. It loses its links to the rules that it replaces or
    /// challenges, which would tell of its project. Only the operator, who gives no `reason`, shares a check.
    pub fn make_global(&mut self, rule: &Rule, reason: Option<&Reason>) -> Result<Rule> {
        let bare =
            rule.replacing(&[]).and_then(|rule| rule.challenging(&[])?.marked_everywhere(false));
        let mut global = self.accept(rule, bare.and_then(|rule| rule.in_project(None)))?;
        if reason.is_some() {
            global = self.set_check(&global, &global.check.switched_off())?;
        }
        self.note_change(
            &global,
            Field::Project,
            rule.audience.clone().into(),
            None,
            reason.cloned(),
        );
        Ok(global)
    }

    /// Why `copies`, which say the same, become global. `None` if they stay in their projects.
    /// `seconder` is the signal of a project that has just repeated the first of them.
    pub fn weigh_sharing(
        &self,
        copies: &[&Rule],
        seconder: Option<&Signal>,
    ) -> Result<Option<Reason>> {
        let leader = copies[0];
        let principle = seconder.map_or(&leader.principle, |signal| &signal.principle);
        let global_rejections = if self.learning.meets_by_topic() {
            self.rejected(&leader.topic, &Audience::Everyone).len()
        } else {
            let rejected =
                self.rules.headlines().filter(|rule| rule.is_rejected && rule.audience.is_global());
            rejected.filter(|rule| self.learning.is_same_rule(&rule.principle, principle)).count()
        };
        let on_topic = self
            .rules
            .rule_on(&leader.topic, &Audience::Everyone)
            .filter(|_| self.learning.meets_by_topic());
        let excepted = copies.iter().flat_map(|copy| self.excepted_by(copy)).chain(on_topic);
        let projects_with = |holds: fn(&Rule) -> bool| -> BTreeSet<_> {
            copies.iter().filter(|copy| holds(copy)).map(|copy| &copy.audience).collect()
        };
        let mut projects = projects_with(|_| true);
        projects.extend(seconder.map(|signal| &signal.audience));
        let scopes =
            copies.iter().map(|copy| &copy.scope).chain(seconder.map(|signal| &signal.scope));
        let rule = SharedRule {
            topic: leader.topic.to_string(),
            scopes: scopes.flatten().cloned().collect(),
            projects: projects.len(),
            confirmed: projects_with(|copy| copy.status == Status::Confirmed).len(),
            pinned: projects_with(|copy| copy.pinned).len(),
            everywhere: projects_with(|copy| copy.everywhere).len(),
            seconded: seconder.is_some(),
            global_rules: slugs(excepted).len(),
            global_rejections,
        };
        let sharing = self.learning.decide(&leader.id, Share { rule })?;
        let is_in_doubt = self.rules.doubt_about(&leader.topic, &Audience::Everyone).is_some();
        Ok((sharing.outcome.action == ShareAction::Global && !is_in_doubt)
            .then(|| sharing.reason()))
    }
}

/// The slugs of `rules`, sorted and each once.
fn slugs<'r>(rules: impl IntoIterator<Item = &'r Rule>) -> Vec<&'r str> {
    rules.into_iter().map(Rule::slug).sorted().dedup().collect()
}
