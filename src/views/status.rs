//! Where the Brain stands, and what needs the operator.

use serde::{Serialize, Serializer};
use serde_json::json;

use crate::brain::Brain;
use crate::context::{Actor, Context};
use crate::doctor::{self, Finding, memory};
use crate::error::Result;
use crate::lessons::check;
use crate::text::line::count;
use crate::time::Timestamp;
use crate::vault::preference::Status;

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
    #[serde(skip)]
    pub policies_work: bool,
}

#[derive(Debug, Serialize)]
pub struct Counts {
    /// Live rules, of any status.
    pub preferences: usize,
    pub confirmed: usize,
    pub unconfirmed: usize,
    pub quarantine: usize,
    pub retired: usize,
    pub inbox: usize,
}

/// Under the keys that the TypeScript o2b's status has.
fn as_problems<S: Serializer>(findings: &[Finding], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(findings.iter().map(|Finding { code, message, help, command, .. }| {
        json!({ "code": code, "label": message, "detail": help, "nextCommand": command })
    }))
}

pub fn status(context: &Context) -> Result<Overview> {
    let brain = Brain::read(context)?;
    let vault = &brain.vault;
    let (rules, inbox, ledger) = (vault.rulebook()?, vault.inbox()?, vault.ledger()?);

    let memory::Examined { symptoms, transitions, lessons, policies_work } =
        memory::examine(&brain)?;
    let problems = doctor::weigh(context, symptoms)?;
    let with_status = |status| {
        rules
            .all()
            .filter(|rule| rule.status == status && brain.sees(rule.project.as_deref()))
            .count()
    };
    let [confirmed, unconfirmed, quarantine] =
        [Status::Confirmed, Status::Unconfirmed, Status::Quarantine].map(with_status);
    Ok(Overview {
        vault: (context.actor == Actor::Operator).then(|| vault.dirs.root.display().to_string()),
        project: brain.project_id().map(str::to_owned),
        counts: Counts {
            preferences: confirmed + unconfirmed + quarantine,
            confirmed,
            unconfirmed,
            quarantine,
            retired: with_status(Status::Retired),
            inbox: inbox.waiting().filter(|signal| brain.sees(signal.project.as_deref())).count(),
        },
        last_dream: ledger.last_dream.map(|last| last.at),
        pending_transitions: transitions,
        lessons,
        healthy: problems.is_empty(),
        problems,
        policies_work,
    })
}

impl Overview {
    /// The counts and the last dream, a line each.
    pub fn summary(&self) -> [(&'static str, String); 3] {
        let Counts { confirmed, unconfirmed, quarantine, retired, inbox, .. } = self.counts;
        let mut dream =
            self.last_dream.map_or("none yet".to_owned(), |at| at.format("%Y-%m-%d %H:%M UTC"));
        if self.pending_transitions > 0 {
            dream.push_str(&format!(
                "; `o2b brain dream` would make {}",
                count(self.pending_transitions, "change")
            ));
        }
        [
            (
                "Rules",
                format!(
                    "{confirmed} confirmed, {unconfirmed} on trial, {quarantine} in quarantine, {retired} retired"
                ),
            ),
            ("Signals", format!("{inbox} waiting")),
            ("Last dream", dream),
        ]
    }
}
