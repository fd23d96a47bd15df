//! The checks that the operator has approved on this machine, and what waits for them.
//!
//! An approval is a copy of the check, in the state folder. So it holds whatever becomes of the rule's
//! file, until `o2b brain enforce` changes it here.

use std::cmp::Reverse;
use std::path::PathBuf;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::policy::{self, Wanted, WantedAction};
use super::standing::Standing;
use crate::brain::check::Mode;
use crate::brain::log::EvidenceResult;
use crate::brain::rule::Rule;
use crate::brain::{Brain, link, team};
use crate::change::state_file::{Content, StateFile};
use crate::env::VaultDirs;
use crate::error::{Error, Result};
use crate::text::Slashed;
use crate::text::line::{count, shell_word};

/// The mark of a rule that the operator has chosen to leave without a check.
pub const WANTS_CHECK: &str = "wants-check";
/// How many rules are listed as wanting a check.
const MAX_WANTED: usize = 5;

/// The content of `approved-checks.json`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Approvals {
    pub checks: Vec<Standing>,
}

impl Content for Approvals {
    const HELP: &'static str = "it lists the checks that you have approved; remove it, and run `o2b brain enforce` for each";
}

impl Approvals {
    pub fn path(vault: &VaultDirs) -> PathBuf {
        vault.state.join("approved-checks.json")
    }

    pub fn read(vault: &VaultDirs) -> Result<StateFile<Self>> {
        StateFile::read(Self::path(vault))
    }

    /// The approval of the rule `id`, live or retired.
    pub fn get(&self, id: &str) -> Option<&Standing> {
        self.checks.iter().find(|approved| link::slug(&approved.id) == link::slug(id))
    }

    /// How the check of `rule` holds on this machine, in words. `None` if it has none.
    pub fn describe(&self, rule: &Rule) -> Option<String> {
        let approved = self.get(&rule.id).map(|approved| &approved.check);
        let own = Some(&rule.check)
            .filter(|own| own.forbids_anything() && rule.is_live() && approved != Some(own));
        let modes = approved
            .map(|check| (check.mode(), check))
            .into_iter()
            .chain(own.map(|own| (own.mode().min(Mode::Remind), own)));
        modes
            .map(|(mode, check)| format!("{mode}: {}", check.in_words()))
            .reduce(|first, second| format!("{first}. Also {second}"))
    }
}

/// A sentence for the user, when the approvals do not read.
pub fn damage_notice(error: &Error) -> String {
    format!(
        "No check does more than remind, since the approvals are damaged: {}. Mend that file, or remove it and approve them again",
        error.message
    )
}

/// What the operator should know of checks, each with the command that sees to it.
pub fn to_do(brain: &Brain<'_>) -> Result<Vec<(String, String)>> {
    let rules = brain.rules()?;
    let approvals = match Approvals::read(&brain.vault) {
        Ok(file) => file.content,
        Err(error) => {
            let path = Approvals::path(&brain.vault);
            return Ok(vec![(
                damage_notice(&error),
                format!("rm {}", shell_word(&path.slashed())),
            )]);
        }
    };
    let enforce =
        |id: &str, options: &str| format!("o2b brain enforce {} {options}", shell_word(id));
    let mut items = Vec::new();
    for rule in rules.live() {
        let Rule { id, check, .. } = rule;
        items.extend(check.bad_patterns().map(|bad| {
            (
                format!("{id} has a pattern that never matches: {}", bad.message),
                enforce(id, &format!("--{} <pattern>", bad.field.replace('_', "-"))),
            )
        }));
        let title = match approvals.get(id) {
            Some(approved) if approved.check == *check && approved.audience == rule.home => {
                continue;
            }
            Some(_) => format!(
                "The check of {id} has changed. What you approved holds, and the new one only reminds until it is approved here"
            ),
            None if check.mode().needs_approval() && check.forbids_anything() => {
                format!("The check of {id} only reminds until it is approved here")
            }
            None => continue,
        };
        let mode = approvals.get(id).map_or(check.mode(), |approved| approved.check.mode());
        items.push((title, enforce(id, &format!("--mode {mode} --apply"))));
    }
    let orphans = approvals
        .checks
        .iter()
        .filter(|approved| !rules.get(&approved.id).is_some_and(Rule::is_live));
    items.extend(orphans.map(|Standing { id, .. }| {
        (
            format!("{id} is no longer in force, but the check that you approved still is"),
            enforce(id, "--off --apply"),
        )
    }));
    items.extend(
        team::untrusted_notice(brain.context).map(|notice| (notice, "o2b trust".to_owned())),
    );
    items.extend(
        wanting(brain)?
            .into_iter()
            .map(|(id, title)| (title, enforce(&id, "--forbid-command <pattern>"))),
    );
    Ok(items)
}

/// The rules without a check that the policy would give one, the most broken first.
pub fn wanting(brain: &Brain<'_>) -> Result<Vec<(String, String)>> {
    let policy = brain.context.machine_policy(&policy::SPEC).skipping_failures();
    let ledger = brain.ledger()?;
    let mut wanting = Vec::new();
    for rule in brain.rules()?.live().filter(|rule| {
        !rule.check.forbids_anything() && !rule.reviewed.iter().any(|mark| mark == WANTS_CHECK)
    }) {
        let violated = ledger
            .evidence_for(rule)
            .iter()
            // Firings are of a check that the operator has taken away.
            .filter(|report| report.result == EvidenceResult::Violated && report.check.is_none())
            .count();
        let facts = Wanted {
            violated,
            restated: rule.restated_count as usize,
            applied: rule.applied_count as usize,
        };
        let restated = facts.restated;
        if policy.decide(&rule.id, facts)?.outcome.action == WantedAction::Suggest {
            let title = format!(
                "{} wants a check: it was broken {}, and said again {}",
                rule.id,
                count(violated, "time"),
                count(restated, "time")
            );
            wanting.push((Reverse(violated + restated), rule.id.clone(), title));
        }
    }
    Ok(wanting.into_iter().sorted().take(MAX_WANTED).map(|(_, id, title)| (id, title)).collect())
}
