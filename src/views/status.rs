//! Where the Brain stands, and what needs the operator.

use serde::Serialize;

use crate::authoring::lint;
use crate::brain::dream::{self, Finding, Happening};
use crate::brain::{Brain, scratchpad};
use crate::context::{Actor, Context, files};
use crate::error::{Error, Result};
use crate::lessons::check;
use crate::text::line::{count, shell_word};
use crate::time::Timestamp;
use crate::vault::preference::Status;
use crate::vault::{Damage, DamageKind, layout};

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
    pub problems: Vec<Trouble>,
    pub healthy: bool,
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

#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum TroubleKind {
    Unreadable,
    ConflictCopy,
    InvalidPolicy,
    NeedsOperator,
    LessonsBlock,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Trouble {
    pub code: TroubleKind,
    /// What is wrong, and where.
    pub label: String,
    /// What to do about it.
    pub detail: String,
    pub next_command: Option<String>,
}

pub fn status(context: &Context) -> Result<Overview> {
    let brain = Brain::read(context)?;
    let vault = &brain.vault;
    let (rules, inbox, ledger) = (vault.rulebook()?, vault.inbox()?, vault.ledger()?);

    let mut damage = [
        rules.damage.clone(),
        inbox.damage.clone(),
        ledger.damage,
        vault.dead_ends()?.1,
        vault.triggers()?.1,
    ]
    .concat();
    let all_files = files::walk(&vault.path(layout::BRAIN), &|_| true)?
        .into_iter()
        .map(|path| vault.dirs.relative(&path));
    damage
        .extend(all_files.filter(|name| files::is_conflict_copy(name)).map(Damage::conflict_copy));
    damage.sort_by(|a, b| (&a.path, a.line).cmp(&(&b.path, b.line)));
    damage.dedup();
    let mut problems: Vec<_> = damage.iter().map(Trouble::of_damage).collect();

    problems.extend(scratchpad::check(vault).err().map(|error| Trouble {
        code: TroubleKind::Unreadable,
        label: error.message,
        detail: "mend it in an editor; until then no session is shown it".to_owned(),
        next_command: None,
    }));

    let policies = lint::check(&context.overrides(Some(&vault.dirs))?);
    problems.extend(policies.problems.iter().map(|problem| Trouble {
        code: TroubleKind::InvalidPolicy,
        label: problem.summary(),
        detail: problem.help.clone(),
        next_command: Some("o2b policy lint".to_owned()),
    }));
    let decisions =
        if policies.errors == 0 { dream::preview(&brain)?.decisions } else { Vec::new() };
    problems.extend(
        decisions
            .iter()
            .filter(|finding| finding.happening == Happening::NeedsOperator)
            .map(Trouble::of_finding),
    );

    let is_checkable = context.actor == Actor::Operator && policies.errors == 0;
    let lessons = is_checkable.then(|| lessons(context, &mut problems)).flatten();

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
        last_dream: ledger.last_dream,
        pending_transitions: decisions
            .iter()
            .filter(|finding| finding.happening.is_transition())
            .count(),
        lessons,
        healthy: problems.is_empty(),
        problems,
    })
}

fn lessons(context: &Context, problems: &mut Vec<Trouble>) -> Option<check::Counts> {
    let checked =
        check::check(context).map_err(|error| problems.push(Trouble::of_error(error))).ok()?;
    let ailing = checked.blocks.into_iter().filter(|block| block.heal.is_some());
    problems.extend(ailing.map(|block| Trouble {
        code: TroubleKind::LessonsBlock,
        label: format!("the lessons block of {} is {}", context.display(&block.file), block.grade),
        detail: block.why,
        next_command: block.heal,
    }));
    Some(checked.counts)
}

impl Trouble {
    fn of_error(error: Error) -> Self {
        let detail = error.help.unwrap_or_default();
        Self { code: TroubleKind::Unreadable, label: error.message, detail, next_command: None }
    }

    fn of_damage(damage: &Damage) -> Self {
        let (code, label, detail) = match damage.code {
            DamageKind::Unreadable => (
                TroubleKind::Unreadable,
                damage.to_string(),
                "mend it in an editor; until then it is skipped and left alone",
            ),
            DamageKind::ConflictCopy => (
                TroubleKind::ConflictCopy,
                format!("{}: {}", damage.path, damage.message),
                "copy what you need from it into the original, then delete it",
            ),
        };
        Self { code, label, detail: detail.to_owned(), next_command: None }
    }

    fn of_finding(finding: &Finding) -> Self {
        let id = shell_word(&finding.subject);
        Self {
            code: TroubleKind::NeedsOperator,
            label: format!(
                "agents have reported against {}, and it waits for you. {}",
                finding.subject,
                finding.reason.as_ref().map_or("", |reason| &reason.why)
            ),
            detail: format!(
                "keep it with `o2b brain pin {id}`, or drop it with `o2b brain reject {id} --yes`"
            ),
            next_command: Some(format!("o2b brain why {id}")),
        }
    }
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
