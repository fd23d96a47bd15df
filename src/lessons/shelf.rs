//! Every live rule with its verdict, and from those the lessons of each file.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::approvals::Approvals;
use super::block::{self, InstructionFile};
use super::policy::{Answer, ApprovalFacts, Graded, Grading, Params, Qualify, SPEC};
use crate::brain::learning::{PreferenceFacts, Tier};
use crate::brain::{self, Brain};
use crate::error::Result;
use crate::policy::Policy;
use crate::text::{line, template};
use crate::vault::log::Ledger;
use crate::vault::preference::Preference;
use crate::vault::rulebook::Rulebook;

pub struct Shelf<'a> {
    pub brain: &'a Brain<'a>,
    pub policy: Policy,
    pub params: Params,
    pub rules: Rulebook,
    pub approvals: Approvals,
    ledger: Ledger,
}

#[derive(Debug, Serialize)]
pub struct Blocked {
    pub reason: String,
    pub why: String,
    pub lift: String,
}

pub struct Verdict<'r> {
    pub rule: &'r Preference,
    pub tier: Option<Tier>,
    pub blocked: Option<Blocked>,
    /// The files for which its text is approved.
    pub targets: Vec<PathBuf>,
}

/// A file, and what its block should hold.
pub struct Derived {
    pub file: InstructionFile,
    pub lessons: Vec<String>,
    /// The first of them.
    pub first_id: Option<String>,
    /// Why each lesson that it is to lose has ceased to be one.
    pub leaving: Vec<String>,
    pub graded: Graded,
    pub why: String,
}

impl<'a> Shelf<'a> {
    pub fn open(brain: &'a Brain<'a>) -> Result<Self> {
        Self::under(brain, brain.context.policy(Some(&brain.vault.dirs), &SPEC)?)
    }

    pub fn under(brain: &'a Brain<'a>, policy: Policy) -> Result<Self> {
        let vault = &brain.vault;
        let approvals = Approvals::read(&vault.dirs)?;
        Ok(Self {
            brain,
            params: policy.params(),
            policy,
            rules: vault.rulebook()?,
            approvals,
            ledger: vault.ledger()?,
        })
    }

    pub fn verdict<'r>(
        &self,
        rule: &'r Preference,
        approval: Option<ApprovalFacts>,
    ) -> Result<Verdict<'r>> {
        let learning = &self.brain.learning()?.params;
        let preference = PreferenceFacts::saved(rule, learning, self.brain.now);
        let tier = brain::tier(self.brain, rule, &self.ledger)?;
        let decided = self.policy.decide(&rule.id, Qualify { preference, tier, approval })?;
        let own = |name: &str| match name {
            "id" => Some(line::shell_word(&rule.id).into()),
            "confidence" => Some(
                format!("{:.2} of {:.2}", rule.standing().confidence, learning.high_min).into(),
            ),
            "scopes" => {
                let enabled = self.params.scopes.iter().map(String::as_str);
                let wanted: Vec<_> =
                    enabled.chain([rule.scope.as_deref().unwrap_or("unscoped")]).collect();
                Some(line::shell_word(&wanted.join(",")).into())
            }
            _ => None,
        };
        let why = decided.rule.why.clone();
        let lift = decided
            .outcome
            .lift
            .and_then(|lift| template::fill_text(&lift, &own))
            .unwrap_or(why.clone());
        let blocked = decided.outcome.blocked.map(|reason| Blocked { reason, why, lift });
        Ok(Verdict { rule, tier, blocked, targets: self.approvals.targets(rule) })
    }

    /// In the order of a block: by tier, scope and id.
    pub fn verdicts(&self) -> Result<Vec<Verdict<'_>>> {
        let verdicts = self.rules.live().map(|rule| self.verdict(rule, self.approvals.facts(rule)));
        let mut verdicts = verdicts.collect::<Result<Vec<_>>>()?;
        verdicts.sort_by_key(|Verdict { rule, tier, .. }| {
            (tier.is_none(), *tier, &rule.scope, &rule.id)
        });
        Ok(verdicts)
    }

    /// `None` if the file has no block and should have none.
    pub fn derive(&self, verdicts: &[Verdict<'_>], path: &Path) -> Result<Option<Derived>> {
        let members = verdicts.iter().filter(|verdict| {
            verdict.blocked.is_none() && verdict.targets.iter().any(|target| target == path)
        });
        let members = Vec::from_iter(members.map(|verdict| verdict.rule));
        let (file, lessons) = (
            InstructionFile::read(path)?,
            Vec::from_iter(members.iter().copied().map(block::lesson)),
        );
        let surplus = file.surplus(&lessons);
        // A lesson must not leave its file because its rule is in a merge conflict.
        let is_approved = |id: &&String| {
            self.approvals
                .rows()
                .iter()
                .any(|row| row.pref_id == **id && row.decision == Answer::Approved)
        };
        if let Some(damage) =
            surplus.iter().filter(is_approved).find_map(|id| self.rules.damage_to(id))
        {
            return Err(damage.clone().into());
        }
        if lessons.is_empty() && !file.has_block() {
            return Ok(None);
        }
        let decided = self
            .policy
            .decide(&self.brain.context.display(path), Grading { block: file.facts(&lessons) })?;
        let leaving = verdicts
            .iter()
            .filter(|verdict| surplus.contains(&verdict.rule.id))
            .filter_map(|Verdict { rule, blocked, .. }| {
                let Blocked { reason, lift, .. } = blocked.as_ref()?;
                Some(format!(
                    "{} is blocked on this machine as {reason}. To keep it: {lift}",
                    rule.id
                ))
            });
        let leaving = leaving.collect();
        let first_id = members.first().map(|rule| rule.id.clone());
        Ok(Some(Derived {
            file,
            lessons,
            first_id,
            leaving,
            why: decided.rule.why.clone(),
            graded: decided.outcome,
        }))
    }
}
