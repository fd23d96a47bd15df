//! Where the Brain stands, and what needs the operator.
//!
//! [`status`] counts the rules that its caller may see, and runs the doctor's checks of the Brain
//! itself. The [`Overview`] that it returns is also the base of the agenda, the operator's brief
//! and the `osb://status` resource.

use itertools::Itertools;
use serde::{Serialize, Serializer};
use serde_json::json;

use super::Action;
use super::doctor::{self, Finding, memory};
use crate::brain::Brain;
use crate::brain::rule::{Source, Status};
use crate::brain::rulebook::Rulebook;
use crate::env::Actor;
use crate::env::time::Timestamp;
use crate::error::Result;
use crate::guard::approvals;
use crate::instructions::compare::{self, Comparison};
use crate::learning::imported::Change;
use crate::learning::overrule;
use crate::learning::similar::{self, Pair};
use crate::lessons::check;
use crate::sessions::{import, policy as capture};
use crate::text::Slashed;
use crate::text::line::{self, count};

/// The counts and the problems of one Brain.
#[derive(Debug, Serialize)]
pub struct Overview {
    /// Absent for an agent, which has no use for a path on this machine.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vault: Option<String>,
    pub project: Option<String>,
    pub counts: Counts,
    pub last_dream: Option<Timestamp>,
    /// How many rules a dream would now learn, move on or retire.
    pub pending_transitions: usize,
    /// Absent for an agent, and if the approvals do not read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lessons: Option<check::Counts>,
    #[serde(serialize_with = "as_problems")]
    pub problems: Vec<Finding>,
    pub healthy: bool,
    /// Rules that may say the same, or be at odds. Both stand until somebody judges them.
    pub pairs: Vec<Pair>,
    /// What is not wrong, but makes the user repeat themselves. An agent gets none.
    pub hints: Vec<Action>,
    /// False if a policy is broken. Whatever needs one is then left empty.
    #[serde(skip)]
    pub policies_work: bool,
}

/// How many rules have each status, and how many signals wait in the inbox.
#[derive(Debug, Serialize)]
pub struct Counts {
    /// Live rules, of any status.
    pub preferences: usize,
    pub confirmed: usize,
    pub unconfirmed: usize,
    pub quarantine: usize,
    pub resting: usize,
    pub retired: usize,
    pub inbox: usize,
}

/// Gathers the overview. An agent is told only the kind of most problems.
pub fn status(brain: &Brain<'_>) -> Result<Overview> {
    let rules = brain.rules()?;
    let memory::Examined { observations, transitions, lessons, policies_work } =
        memory::examine(brain)?;
    let mut problems = doctor::weigh(brain.context, observations)?;
    let is_operator = brain.context.actor == Actor::Operator;
    if !is_operator {
        problems = problems.into_iter().map(Finding::for_agent).collect();
    }
    let with_status = |status| rules.all().filter(|rule| rule.status == status).count();
    let [confirmed, unconfirmed, quarantine, resting] =
        [Status::Confirmed, Status::Unconfirmed, Status::Quarantine, Status::Resting]
            .map(with_status);
    Ok(Overview {
        vault: is_operator.then(|| brain.vault.root.slashed()),
        project: brain.project_id().map(str::to_owned),
        counts: Counts {
            preferences: confirmed + unconfirmed + quarantine + resting,
            confirmed,
            unconfirmed,
            quarantine,
            resting,
            retired: with_status(Status::Retired),
            inbox: brain.inbox()?.waiting().count(),
        },
        last_dream: brain.ledger()?.last_dream.as_ref().map(|last| last.at),
        pending_transitions: transitions,
        lessons,
        healthy: problems.is_empty(),
        problems,
        pairs: if policies_work { similar::unjudged_pairs(brain)? } else { Vec::new() },
        hints: if policies_work && is_operator { hints(brain, rules)? } else { Vec::new() },
        policies_work,
    })
}

impl Overview {
    /// A label and a line each for the rules, the signals and the last dream, in that order.
    pub fn summary(&self) -> [(&'static str, String); 3] {
        let Counts { confirmed, unconfirmed, quarantine, resting, retired, inbox, .. } =
            self.counts;
        let mut rules = format!(
            "{confirmed} confirmed, {unconfirmed} on trial, {resting} resting, {retired} retired"
        );
        if quarantine > 0 {
            rules.push_str(&format!(", {quarantine} in quarantine"));
        }
        let mut dream = self
            .last_dream
            .map_or("none yet".to_owned(), |at| at.local().format("%Y-%m-%d %H:%M").to_string());
        if self.pending_transitions > 0 {
            dream.push_str(&format!(
                "; `o2b brain dream` would make {}",
                count(self.pending_transitions, "change")
            ));
        }
        [("Rules", rules), ("Signals", format!("{inbox} waiting")), ("Last dream", dream)]
    }
}

/// Writes findings under the keys that the TypeScript o2b's status has.
fn as_problems<S: Serializer>(findings: &[Finding], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(findings.iter().map(|Finding { code, message, help, command, .. }| {
        json!({ "code": code, "label": message, "detail": help, "nextCommand": command })
    }))
}

fn hints(brain: &Brain<'_>, rules: &Rulebook) -> Result<Vec<Action>> {
    let learning = brain.learning()?;
    let mut hints = Vec::new();
    let threshold = learning.params.candidate_threshold;
    if threshold > 1 {
        let title = format!(
            "candidate_threshold is {threshold}, which slows learning: you must say a thing {threshold} times"
        );
        hints.push(Action::new(title, "o2b policy set learning.candidate_threshold 1"));
    }
    let silenced = overrule::silenced(learning, rules).len();
    if silenced > 0 {
        let title = format!("{} retired only because time passed", count(silenced, "rule"));
        hints.push(Action::new(title, "o2b brain restore"));
    }
    hints.extend(changed_sources(brain)?);
    let params: capture::Params = brain.context.machine_policy(&capture::SPEC).params();
    if params.import_sessions && import::room_for_sessions(&brain.vault, &params) == 0 {
        let title = format!(
            "Sessions are no longer imported, since they fill {} MB of the vault",
            params.all_sessions_mb
        );
        hints.push(Action::new(
            title,
            format!("o2b policy set capture.all_sessions_mb {}", 2 * params.all_sessions_mb.max(1)),
        ));
    }
    hints.extend(
        approvals::to_do(brain)?.into_iter().map(|(title, command)| Action::new(title, command)),
    );
    Ok(hints)
}

/// The files that rules were imported from, and that say something else by now.
fn changed_sources(brain: &Brain<'_>) -> Result<Option<Action>> {
    let Comparison { mut changes, missing, .. } = compare::since_import(brain)?;
    let rules = brain.rules()?;
    // A line that has only moved down its file is no news.
    changes.retain(|change| match change {
        Change::Moved { id, line } => {
            rules.get(id).is_some_and(|rule| rule.source.scope != line.source.scope)
        }
        Change::New(_) | Change::Edited { .. } => true,
    });
    let sources = changes
        .iter()
        .map(|change| &change.line().source)
        .chain(missing.iter().map(|rule| &rule.source));
    let files = sources.flat_map(Source::files).unique().join(", ");
    let command = if changes.is_empty() { "o2b review" } else { "o2b import" };
    Ok((!files.is_empty()).then(|| {
        Action::new(
            format!("Changed since its rules were imported: {}", line::brief(&files, 200)),
            command,
        )
    }))
}
