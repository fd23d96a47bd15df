//! The checks and file scopes that hold in one folder, from wherever they come.
//!
//! [`here`] runs before every tool call. So it answers from a memo, as long as no rule, approval or
//! file of the repository has changed.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::approvals::Approvals;
use crate::brain::check::Check;
use crate::brain::rule::Rule;
use crate::brain::team::{self, TeamRule};
use crate::brain::{Audience, Brain};
use crate::env::memo::{Memo, Stamp};
use crate::env::project::seen;
use crate::env::trust::RuleFile;
use crate::env::{Context, Project, VaultDirs};
use crate::learning::session;
use crate::policy::Policy;

/// One rule that has a check or a file scope.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Standing {
    // Not `id`, by which a forgetting on another device would take an approval out.
    #[serde(rename = "rule")]
    pub id: String,
    pub principle: String,
    #[serde(rename = "project")]
    pub audience: Audience,
    pub check: Check,
    pub origin: Origin,
}

/// Where a check comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    /// A rule's file, which an agent or a sync may have written.
    Rule,
    /// The operator has approved it on this machine.
    Approval,
    /// A policy file: a trusted one of the repository, or the machine's own.
    Team,
}

impl Standing {
    pub fn of_rule(rule: &Rule) -> Self {
        Self {
            id: rule.id.clone(),
            principle: rule.principle.clone(),
            audience: rule.home.clone(),
            check: rule.check.clone(),
            origin: Origin::Rule,
        }
    }

    fn of_row((id, TeamRule { rule, check }): (String, TeamRule), audience: Audience) -> Self {
        Self { id, principle: rule, audience, check, origin: Origin::Team }
    }

    /// Whether it can do more than remind.
    pub fn locks_out(&self) -> bool {
        self.origin != Origin::Rule && self.check.mode().needs_approval()
    }

    /// Whether it holds in `project`. A change of remote, which an agent can make, lifts nothing.
    pub fn holds_in(&self, context: &Context, project: Option<&Project>) -> bool {
        self.audience.project().map_or(self.audience.is_global(), |id| {
            project.is_some_and(|project| {
                project.is(id)
                    || seen::other_ids(context, project).iter().any(|former| former == id)
            })
        })
    }
}

/// What holds in the working folder.
pub fn here(context: &Context, vault: Option<&VaultDirs>, policy: &Policy) -> Vec<Standing> {
    // A vault that has gone takes its rules along, but no approved check.
    let vault = context.vault_of_approvals(vault);
    let project = context.project_at(&context.cwd);
    let of_vault = vault
        .iter()
        .map(|vault| session::stamp(context, vault).and(Stamp::from_path(&Approvals::path(vault))));
    // Rules expire, and policies go by their age.
    let hour = Stamp::from_value(context.now().unix() / 3600);
    let tree = project.as_ref().and_then(|project| project.tree.as_deref());
    let stamp = of_vault.chain([hour, RuleFile::stamp(context, tree)]).collect();
    let folder = vault.as_ref().map_or(&context.dirs.cache, |vault| &vault.cache).join("checks");
    let memo = Memo::open(context, &folder, &project, stamp);
    let mut standing = memo.get().unwrap_or_else(|| {
        let standing = gather(context, vault.as_ref(), project.as_ref());
        memo.put(&standing);
        standing
    });
    standing.extend(policy.rows().into_iter().map(|row| Standing::of_row(row, Audience::Everyone)));
    standing
}

/// What the operator has approved or trusted for the project at `root` alone. An agent that works
/// elsewhere is held to that too, but not to what the project's agents have recorded.
pub fn approved_at(context: &Context, vault: Option<&VaultDirs>, root: &Path) -> Vec<Standing> {
    let vault = context.vault_of_approvals(vault);
    let mut there = context.clone();
    root.clone_into(&mut there.cwd);
    let mut standing = approved(&there, vault.as_ref(), there.project_at(root).as_ref());
    standing.retain(|rule| !rule.audience.is_global());
    standing
}

fn approved(
    context: &Context,
    vault: Option<&VaultDirs>,
    project: Option<&Project>,
) -> Vec<Standing> {
    let approvals = vault
        .and_then(|vault| Approvals::read(vault).ok())
        .into_iter()
        .flat_map(|file| file.content.checks);
    let audience = Audience::from_key(project.map(|project| project.id.as_str()));
    let shared =
        team::in_force(context).into_iter().map(|row| Standing::of_row(row, audience.clone()));
    approvals.filter(|approved| approved.holds_in(context, project)).chain(shared).collect()
}

fn gather(
    context: &Context,
    vault: Option<&VaultDirs>,
    project: Option<&Project>,
) -> Vec<Standing> {
    let mut standing = approved(context, vault, project);
    let rules =
        Brain::open_unchecked(context).and_then(|brain| session::holding_in_any_case(&brain));
    let own = rules.iter().flatten().filter(|rule| !rule.check.is_empty()).map(|rule| {
        let is_approved =
            standing.iter().any(|approved| approved.id == rule.id && approved.check == rule.check);
        Standing {
            check: if is_approved { rule.check.switched_off() } else { rule.check.clone() },
            ..Standing::of_rule(rule)
        }
    });
    let own: Vec<_> = own.filter(|rule| !rule.check.is_empty()).collect();
    standing.extend(own);
    standing
}
