//! Which rules are lessons, and which files they go into.
//!
//! A [`LessonBook`] puts each live rule to the policy, and gets an [`Assessment`]. From those,
//! [`LessonBook::derive`] works out what the block of one file should hold. The book also finds the
//! files: those that an install owns, those at the vault's root, and those that the operator names.
//! Every path that it returns has its links resolved.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde::Serialize;

use super::approvals::Approvals;
use super::block::{self, InstructionFile};
use super::policy::{Answer, ApprovalFacts, Graded, Grading, Params, Qualify, SPEC};
use crate::brain::log::Ledger;
use crate::brain::rule::Rule;
use crate::brain::rulebook::Rulebook;
use crate::brain::{Brain, layout, scope};
use crate::env::files;
use crate::error::{Code, Error, Result};
use crate::hosts::{Catalog, Draft, Known};
use crate::learning::digest;
use crate::learning::policy::{RuleFacts, Tier};
use crate::policy::Policy;
use crate::text::{line, template};

/// The rules, the approvals and the `lessons` policy of one request.
pub struct LessonBook<'a> {
    pub brain: &'a Brain<'a>,
    pub policy: Policy,
    pub params: Params,
    pub rules: &'a Rulebook,
    pub approvals: Approvals,
    ledger: &'a Ledger,
}

/// Why a rule is not a lesson.
#[derive(Debug, Serialize)]
pub struct Blocked {
    /// A short name, such as `private`.
    pub reason: String,
    pub why: String,
    /// The command or the condition that would unblock the rule.
    pub lift: String,
}

/// What the policy makes of one rule. It is a lesson unless it is `blocked`.
pub struct Assessment<'r> {
    pub rule: &'r Rule,
    pub tier: Option<Tier>,
    pub blocked: Option<Blocked>,
    /// The files for which its text is approved.
    pub targets: Vec<PathBuf>,
}

/// A file, and what its block should hold.
pub struct Derived {
    pub file: InstructionFile,
    pub lessons: Vec<String>,
    /// The id of the first lesson's rule.
    pub first_id: Option<String>,
    /// For each lesson that the block is to lose because its rule is blocked, a sentence on why.
    pub leaving: Vec<String>,
    pub graded: Graded,
    pub why: String,
}

impl<'a> LessonBook<'a> {
    /// Opens the book under the policy that is in force.
    pub fn open(brain: &'a Brain<'a>) -> Result<Self> {
        Self::under(brain, brain.policy(&SPEC)?)
    }

    /// Opens the book under a given policy, such as one that `policy diff` tries out.
    pub fn under(brain: &'a Brain<'a>, policy: Policy) -> Result<Self> {
        let approvals = Approvals::read(&brain.vault)?;
        Ok(Self {
            brain,
            params: policy.params(),
            policy,
            rules: brain.rules()?,
            approvals,
            ledger: brain.ledger()?,
        })
    }

    /// Puts `rule` to the policy, as if `approval` were the operator's answer. A private rule is
    /// blocked whatever the policy says.
    pub fn assess<'r>(
        &self,
        rule: &'r Rule,
        approval: Option<ApprovalFacts>,
    ) -> Result<Assessment<'r>> {
        self.assess_in(digest::tier(self.brain, rule, self.ledger)?, rule, approval)
    }

    /// Like [`Self::assess`], for a rule whose tier is known.
    pub fn assess_in<'r>(
        &self,
        tier: Option<Tier>,
        rule: &'r Rule,
        approval: Option<ApprovalFacts>,
    ) -> Result<Assessment<'r>> {
        let learning = &self.brain.learning()?.params;
        let facts = RuleFacts::saved(rule, learning, self.brain.now);
        let decided =
            self.policy.decide(&rule.id, Qualify { preference: facts, tier, approval })?;
        let variable = |name: &str| match name {
            "id" => Some(line::shell_word(&rule.id).into()),
            "confidence" => Some(
                format!("{:.2} of {:.2}", rule.standing().confidence, learning.high_min).into(),
            ),
            "scopes" => {
                let enabled = self.params.scopes.iter().map(String::as_str);
                let wanted = enabled.chain([rule.scope.as_deref().unwrap_or("unscoped")]).join(",");
                Some(line::shell_word(&wanted).into())
            }
            _ => None,
        };
        let why = decided.rule.why.clone();
        let lift = decided
            .outcome
            .lift
            .and_then(|lift| template::fill_text(&lift, &variable))
            .unwrap_or(why.clone());
        let blocked = decided.outcome.blocked.map(|reason| Blocked { reason, why, lift });
        // Every agent reads these files, so no override may let a private rule into one.
        let blocked = blocked.or_else(|| {
            rule.audience.is_private().then(|| Blocked {
                reason: "private".to_owned(),
                why: "It is private.".to_owned(),
                lift: "Take `visibility: private` out of its file.".to_owned(),
            })
        });
        Ok(Assessment { rule, tier, blocked, targets: self.approvals.targets(rule) })
    }

    /// Assesses every live rule, in the order of a block: by tier, scope and id.
    pub fn assessments(&self) -> Result<Vec<Assessment<'_>>> {
        let assessments =
            self.rules.live().map(|rule| self.assess(rule, self.approvals.facts(rule)));
        let mut assessments = assessments.collect::<Result<Vec<_>>>()?;
        assessments.sort_by_key(|Assessment { rule, tier, .. }| {
            (tier.is_none(), *tier, &rule.scope, &rule.id)
        });
        Ok(assessments)
    }

    /// What the block at `path` should hold, and its grade. `None` if the file has no block and
    /// should have none.
    pub fn derive(&self, assessments: &[Assessment<'_>], path: &Path) -> Result<Option<Derived>> {
        let members = assessments.iter().filter(|assessment| {
            assessment.blocked.is_none() && assessment.targets.iter().any(|target| target == path)
        });
        let members: Vec<_> = members.map(|assessment| assessment.rule).collect();
        let file = InstructionFile::read(path)?;
        let lessons = members.iter().copied().map(block::lesson).collect_vec();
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
            return Err(damage.into());
        }
        if lessons.is_empty() && !file.has_block() {
            return Ok(None);
        }
        let decided = self
            .policy
            .decide(&self.brain.context.display(path), Grading { block: file.facts(&lessons) })?;
        let leaving = assessments
            .iter()
            .filter(|assessment| surplus.contains(&assessment.rule.id))
            .filter_map(|Assessment { rule, blocked, .. }| {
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

    /// Every file that may have a block. The approvals alone do not tell, since a denial by the
    /// TypeScript o2b forgets its files.
    pub fn known_files(&self) -> Result<BTreeSet<PathBuf>> {
        let mut known = self.all_owned()?;
        known.extend(self.vault_files().chain(self.approvals.all_targets()));
        Ok(known)
    }

    /// The files that an approval is for. Each of `named` is a host, a file at the vault's root, or
    /// a path. Without any, they are the files that an install owns, or else those at the vault's
    /// root.
    pub fn chosen_files(&self, named: &[String]) -> Result<Vec<PathBuf>> {
        let mut chosen = if named.is_empty() { self.all_owned()? } else { BTreeSet::new() };
        for name in named {
            chosen.extend(self.named_files(name)?);
        }
        if chosen.is_empty() {
            chosen.extend(self.vault_files());
        }
        if chosen.is_empty() {
            return Err(Error::new(
                Code::Refused,
                "there is no instruction file to put the lesson in",
            )
            .help("run `o2b setup`, or name one, such as --target AGENTS.md"));
        }
        Ok(chosen.into_iter().collect())
    }

    fn named_files(&self, name: &str) -> Result<Vec<PathBuf>> {
        let context = self.brain.context;
        let vault = &self.brain.vault;
        let misuse = |why: &str| {
            Error::new(Code::Usage, format!("the target `{}` {why}", line::single(name)))
        };
        if !scope::is_markdown(name) {
            let catalog = self.catalog()?;
            let host =
                catalog.find(name).map_err(|_| misuse("is neither a host nor a .md file"))?;
            let owned = Some(self.owned(&catalog, host)?).filter(|owned| !owned.is_empty());
            return owned.ok_or_else(|| {
                misuse("has no instruction file that install owns")
                    .help("install it, or name a file")
            });
        }
        let is_bare = !name.contains(std::path::is_separator);
        let path =
            files::real(&if is_bare { vault.path(name) } else { context.resolve(Path::new(name)) });
        if [layout::BRAIN, layout::STATE].iter().any(|folder| path.starts_with(vault.path(folder)))
        {
            return Err(misuse("is one of o2b's own files"));
        }
        Ok(vec![path])
    }

    fn catalog(&self) -> Result<Catalog<'_>> {
        Catalog::load(self.brain.context, self.brain.vault.clone())
    }

    /// The instruction files in which an install has put the usage block for `host`.
    fn owned<'c>(&self, catalog: &'c Catalog<'c>, host: &'c Known) -> Result<Vec<PathBuf>> {
        Draft::new(catalog, &self.brain.device, false)?.instruction_files(host)
    }

    fn all_owned(&self) -> Result<BTreeSet<PathBuf>> {
        let catalog = self.catalog()?;
        catalog.hosts.iter().map(|host| self.owned(&catalog, host)).flatten_ok().collect()
    }

    /// Those of the policy's `vault_files` that exist.
    fn vault_files(&self) -> impl Iterator<Item = PathBuf> {
        let paths =
            self.params.vault_files.iter().map(|name| files::real(&self.brain.vault.path(name)));
        paths.filter(|path| path.is_file())
    }
}
