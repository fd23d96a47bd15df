//! Every live rule with its assessment, and from those the lessons of each file.
//!
//! The files that lessons may go into, each with every link resolved.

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
use crate::learning::policy::{RuleFacts, Tier};
use crate::policy::Policy;
use crate::text::{line, template};

pub struct LessonBook<'a> {
    pub brain: &'a Brain<'a>,
    pub policy: Policy,
    pub params: Params,
    pub rules: &'a Rulebook,
    pub approvals: Approvals,
    ledger: &'a Ledger,
}

#[derive(Debug, Serialize)]
pub struct Blocked {
    pub reason: String,
    pub why: String,
    pub lift: String,
}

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
    /// The first of them.
    pub first_id: Option<String>,
    /// Why each lesson that it is to lose has ceased to be one.
    pub leaving: Vec<String>,
    pub graded: Graded,
    pub why: String,
}

impl<'a> LessonBook<'a> {
    pub fn open(brain: &'a Brain<'a>) -> Result<Self> {
        Self::under(brain, brain.policy(&SPEC)?)
    }

    pub fn under(brain: &'a Brain<'a>, policy: Policy) -> Result<Self> {
        let vault = &brain.vault;
        let approvals = Approvals::read(&vault)?;
        Ok(Self {
            brain,
            params: policy.params(),
            policy,
            rules: brain.rules()?,
            approvals,
            ledger: brain.ledger()?,
        })
    }

    pub fn assess<'r>(
        &self,
        rule: &'r Rule,
        approval: Option<ApprovalFacts>,
    ) -> Result<Assessment<'r>> {
        let learning = &self.brain.learning()?.params;
        let preference = RuleFacts::saved(rule, learning, self.brain.now);
        let tier = crate::learning::digest::tier(self.brain, rule, &self.ledger)?;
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

    /// In the order of a block: by tier, scope and id.
    pub fn assessments(&self) -> Result<Vec<Assessment<'_>>> {
        let assessments =
            self.rules.live().map(|rule| self.assess(rule, self.approvals.facts(rule)));
        let mut assessments = assessments.collect::<Result<Vec<_>>>()?;
        assessments.sort_by_key(|Assessment { rule, tier, .. }| {
            (tier.is_none(), *tier, &rule.scope, &rule.id)
        });
        Ok(assessments)
    }

    /// `None` if the file has no block and should have none.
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
            return Err(damage.clone().into());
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
}

impl LessonBook<'_> {
    fn catalog(&self) -> Result<Catalog<'_>> {
        Catalog::load(self.brain.context, self.brain.vault.clone())
    }

    fn owned<'c>(&self, catalog: &'c Catalog<'c>, host: &'c Known) -> Result<Vec<PathBuf>> {
        Draft::new(catalog, &self.brain.device, false)?.instruction_files(host)
    }

    fn all_owned(&self) -> Result<BTreeSet<PathBuf>> {
        let catalog = self.catalog()?;
        let mut owned = BTreeSet::new();
        for host in &catalog.hosts {
            owned.extend(self.owned(&catalog, host)?);
        }
        Ok(owned)
    }

    fn vault_files(&self) -> impl Iterator<Item = PathBuf> {
        let paths =
            self.params.vault_files.iter().map(|name| files::real(&self.brain.vault.path(name)));
        paths.filter(|path| path.is_file())
    }

    /// Every file that may have a block. A denial by the TypeScript o2b forgets its files.
    pub fn known_files(&self) -> Result<BTreeSet<PathBuf>> {
        Ok(self
            .all_owned()?
            .into_iter()
            .chain(self.vault_files())
            .chain(self.approvals.all_targets())
            .collect())
    }

    /// Each of `named` is a host, a file at the vault's root, or a path. Without any, the files that install owns.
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
}
