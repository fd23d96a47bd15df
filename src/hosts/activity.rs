//! Whether a host really uses what was installed for it.
//!
//! [`activity`] sets the marks that hooks and tools have left beside the signs that the host has been at work,
//! and the policy says whether there is a gap.

use std::path::Path;
use std::time::SystemTime;

use serde::Serialize;
use walkdir::WalkDir;

use super::ledger::Ledger;
use super::policy::{Ages, Gap, Use};
use super::variables::Variables;
use super::{Catalog, Known, Purpose};
use crate::change::Device;
use crate::env::activity::{self, Deed};
use crate::env::time::Timestamp;
use crate::error::Result;

/// What one host has last done with the vault, on this device.
#[derive(Debug, Serialize)]
pub struct Activity {
    pub target: String,
    pub name: String,
    pub has_hooks: bool,
    /// The command that starts it.
    #[serde(skip)]
    pub program: Option<String>,
    pub rules_received_at: Option<Timestamp>,
    pub guard_ran_at: Option<Timestamp>,
    pub feedback_at: Option<Timestamp>,
    pub gap: Option<Gap>,
    /// What the gap is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
    /// What the user does about it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<String>,
}

/// The activity of each host that is installed, or that has had rules some other way, such as by a plugin.
pub fn activity(catalog: &Catalog<'_>) -> Result<Vec<Activity>> {
    let ledger = Ledger::read(&catalog.vault, &Device::known_or_new(catalog.context)?)?;
    let mut all = Vec::new();
    for host in catalog.hosts.iter().filter(|host| host.row.has_server()) {
        let is_installed = !ledger.claims(Purpose::Install, &host.id).is_empty();
        let rules = activity::last(&catalog.vault, &host.id, Deed::Rules);
        let is_in_use = rules.is_some_and(|mark| {
            modified(&ledger.device.path).is_none_or(|changed| mark.written > changed)
        });
        if is_installed || is_in_use {
            all.push(of_host(catalog, host, is_installed.then_some(&ledger.device.path))?);
        }
    }
    Ok(all)
}

/// `lock` is the file that records the host's install, if it has one.
fn of_host(catalog: &Catalog<'_>, host: &Known, lock: Option<&Path>) -> Result<Activity> {
    let variables = Variables::new(catalog, host);
    let path = |template: &Option<String>| variables.path(template.as_ref()?);
    let last = |deed| activity::last(&catalog.vault, &host.id, deed);
    let now = SystemTime::now();
    let age = |time: Option<SystemTime>| {
        Some(now.duration_since(time?).unwrap_or_default().as_secs_f64())
    };
    let age_of = |deed| age(last(deed).map(|mark| mark.written));
    let seconds_since = Ages {
        install: age(lock.and_then(modified)),
        hooks_changed: age(path(&host.row.trusted_hooks).and_then(|file| modified(&file))),
        transcript: age(path(&host.row.sessions).and_then(|folder| newest_in(&folder))),
        tool_call: age_of(Deed::ToolCall),
        rules: age_of(Deed::Rules),
        hook: age_of(Deed::Hook),
        guard: age_of(Deed::Guard),
    };
    let has_hooks = host.row.dialect.is_some();
    let decided = catalog.policy.decide(&host.id, Use { has_hooks, seconds_since })?;
    let gap = decided.outcome.gap;
    let step = decided.outcome.step.map(|step| {
        host.row.hooks_step.clone().filter(|_| gap == Some(Gap::Hooks)).unwrap_or(step)
    });
    Ok(Activity {
        target: host.id.clone(),
        name: host.row.name.clone(),
        has_hooks,
        program: host.row.programs.first().cloned(),
        rules_received_at: last(Deed::Rules).map(|mark| mark.at),
        guard_ran_at: last(Deed::Guard).map(|mark| mark.at),
        feedback_at: last(Deed::Feedback).map(|mark| mark.at),
        gap,
        why: gap.map(|_| decided.rule.why.clone()),
        step,
    })
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}

fn newest_in(folder: &Path) -> Option<SystemTime> {
    let entries = WalkDir::new(folder).into_iter().flatten();
    let transcripts =
        entries.filter(|entry| entry.path().extension().is_some_and(|ending| ending == "jsonl"));
    transcripts.filter_map(|entry| modified(entry.path())).max()
}
