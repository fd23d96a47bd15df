//! The names that o2b is called by from the PATH, each a link to the running program.
//!
//! [`plan`] looks at each [`Name`] in a folder, and asks the `hosts` policy whether to point it at
//! this o2b. [`install`] carries that out when the user asks, and [`heal`] when a session starts. A
//! real file is never replaced.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;
use strum::VariantArray;

use super::policy::{self, Link, LinkAction, LinkFacts, LinkState};
use crate::change;
use crate::env::{Context, files};
use crate::error::Result;
use crate::policy::Policy;

/// A name of the program. Which one it is called by decides what it does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Name {
    #[strum(to_string = "o2b")]
    O2b,
    /// Runs `o2b hook`.
    #[strum(to_string = "o2b-hook")]
    O2bHook,
    /// Runs `o2b brain note`.
    VaultLog,
}

/// What becomes of one link.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Change {
    Created,
    Repointed,
    /// It leads to this o2b already.
    Current,
    /// It is a real file, or the policy says to leave it.
    Left,
}

/// One link, what becomes of it, and why.
#[derive(Debug, Serialize)]
pub struct Outcome {
    pub path: PathBuf,
    pub change: Change,
    pub why: String,
}

/// Makes the links in `folder`, for `o2b install-cli`.
pub fn install(context: &Context, folder: &Path) -> Result<Vec<Outcome>> {
    let policy = context.policy(None, &policy::SPEC)?;
    carry_out(context, plan(context, &policy, folder, true)?)
}

/// Repoints links whose target an update may have deleted, as far as the policy allows. It runs at
/// the start of a session, and makes no new link.
pub fn heal(context: &Context) -> Result<Vec<Outcome>> {
    let folder = context.dirs.links();
    let is_foreign = |path: PathBuf| path.is_symlink() && files::real(&path) != context.program();
    // Most starts find none, and need not load the policy.
    if !Name::VARIANTS.iter().any(|name| is_foreign(folder.join(name.to_string()))) {
        return Ok(Vec::new());
    }
    let policy = context.machine_policy(&policy::SPEC);
    let mut outcomes = plan(context, &policy, &folder, false)?;
    outcomes.retain(|link| link.path.is_symlink());
    carry_out(context, outcomes)
}

/// What would become of each name in `folder`. `asked` is true if the user asked for the links.
pub(super) fn plan(
    context: &Context,
    policy: &Policy,
    folder: &Path,
    asked: bool,
) -> Result<Vec<Outcome>> {
    let names = Name::VARIANTS.iter();
    let outcomes = names.map(|name| {
        let path = folder.join(name.to_string());
        let (change, why) = match fs::read_link(&path) {
            _ if path.exists() && files::real(&path) == context.program() => {
                (Change::Current, "It leads to this o2b.".to_owned())
            }
            Err(_) if path.exists() => {
                (Change::Left, "It is a real file, and not a link.".to_owned())
            }
            Err(_) => decide(policy, &path, LinkFacts::default(), asked)?,
            Ok(target) => {
                let state = if path.exists() { LinkState::Elsewhere } else { LinkState::Dangling };
                let target = files::lexical(&folder.join(target));
                let newer = version_in(&target)
                    .zip(version_in(context.program()))
                    .is_some_and(|(theirs, ours)| theirs > ours);
                let link = LinkFacts { state, target: target.display().to_string(), newer };
                decide(policy, &path, link, asked)?
            }
        };
        Ok(Outcome { path, change, why })
    });
    outcomes.collect()
}

fn carry_out(context: &Context, outcomes: Vec<Outcome>) -> Result<Vec<Outcome>> {
    let mut due =
        outcomes.iter().filter(|link| matches!(link.change, Change::Created | Change::Repointed));
    due.try_for_each(|link| change::point_link(&link.path, context.program()))?;
    Ok(outcomes)
}

fn decide(policy: &Policy, path: &Path, link: LinkFacts, asked: bool) -> Result<(Change, String)> {
    let pointed =
        if link.state == LinkState::Missing { Change::Created } else { Change::Repointed };
    let decided = policy.decide(&path.display().to_string(), Link { link, asked })?;
    let change = if decided.outcome.action == LinkAction::Point { pointed } else { Change::Left };
    Ok((change, decided.rule.why.clone()))
}

/// The numbers of the last folder that is named like `1.2.3`.
fn version_in(path: &Path) -> Option<Vec<u64>> {
    let mut names =
        path.iter().rev().filter_map(|name| name.to_str()).filter(|name| name.contains('.'));
    names.find_map(|name| name.split('.').map(|number| number.parse().ok()).collect())
}
