//! Whether a host really uses what was installed for it.
//!
//! [`activity`] sets the marks that hooks and tools have left beside the signs that the host has been at work,
//! and the policy says whether there is a gap.

use std::path::Path;
use std::time::SystemTime;

use itertools::Itertools;
use serde::Serialize;
use walkdir::WalkDir;

use super::ledger::Ledger;
use super::policy::{Action, Ages, Gap, Trust, Use};
use super::variables::Variables;
use super::{Catalog, Known, Purpose, host_file};
use crate::change::Device;
use crate::env::activity::{self, Deed};
use crate::env::files;
use crate::env::time::Timestamp;
use crate::error::Result;
use crate::text::Format;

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

/// The activity of each host that is installed, or that uses the vault some other way, such as by a plugin.
pub fn activity(catalog: &Catalog<'_>) -> Result<Vec<Activity>> {
    let ledger = Ledger::read(&catalog.vault, &Device::known_or_new(catalog.context)?)?;
    let locked = modified(&ledger.device.path);
    let mut all = Vec::new();
    for host in catalog.hosts.iter().filter(|host| host.row.has_server()) {
        let claims = ledger.claims(Purpose::Install, &host.id);
        let server = claims.iter().find(|claim| claim.action == Action::Server);
        let installed = server.and_then(|claim| {
            let file = files::real(&catalog.context.resolve(Path::new(&claim.file)));
            modified(&host_file::record_path(catalog.context, &file)).or(locked)
        });
        // One that was uninstalled has left marks too, from before that.
        let mut marks = [Deed::Rules, Deed::ToolCall]
            .into_iter()
            .filter_map(|deed| activity::last(&catalog.vault, &host.id, deed));
        if installed.is_some() || marks.any(|mark| Some(mark.written) > locked) {
            all.push(of_host(catalog, host, installed)?);
        }
    }
    Ok(all)
}

fn of_host(catalog: &Catalog<'_>, host: &Known, installed: Option<SystemTime>) -> Result<Activity> {
    let variables = Variables::new(catalog, host).with_settings();
    let trust = host.row.trust.as_ref().filter(|_| installed.is_some());

    let last = |deed| activity::last(&catalog.vault, &host.id, deed);
    let now = SystemTime::now();
    let age = |time: Option<SystemTime>| {
        Some(now.duration_since(time?).unwrap_or_default().as_secs_f64())
    };
    let age_of = |deed| age(last(deed).map(|mark| mark.written));
    let seconds_since = Ages {
        install: age(installed),
        hooks_changed: age(trust.and_then(|trust| modified(&variables.path(&trust.hooks)?))),
        transcript: age(host
            .row
            .sessions
            .as_ref()
            .and_then(|folder| newest_in(&variables.path(folder)?))),
        tool_call: age_of(Deed::ToolCall),
        rules: age_of(Deed::Rules),
        hook: age_of(Deed::Hook),
        guard: age_of(Deed::Guard),
    };
    let has_hooks = host.row.dialect.is_some();
    let recorded =
        trust.and_then(|trust| trust_records(trust, &variables, &host.id)).unwrap_or_default();
    let trusted_hooks = recorded.iter().filter(|is_recorded| **is_recorded).count();
    let facts = Use {
        has_hooks,
        trusted_hooks,
        untrusted_hooks: recorded.len() - trusted_hooks,
        seconds_since,
    };
    let decided = catalog.policy.decide(&host.id, facts)?;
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

/// For each of our hooks, whether the host has a record of trust in it. Only the lack of one proves anything,
/// since a record outlives an edit.
fn trust_records(trust: &Trust, variables: &Variables<'_>, host: &str) -> Option<Vec<bool>> {
    let file = variables.path(&trust.hooks)?;
    let hooks = Format::Json.parse(&files::read_lossy(&file, super::MAX_BYTES)).ok()?;
    let records = variables.fill(&trust.records.as_str().into()).unwrap_or_default();
    // A record spells `SessionStart` as `session_start`, and may name the file through a link.
    let plain = |key: &str| key.replace('_', "").to_lowercase();
    let keys: Vec<_> = records.as_object()?.keys().map(|key| plain(key)).collect();
    let name = file.file_name()?.to_string_lossy();
    let mut found = Vec::new();
    for (event, groups) in hooks["hooks"].as_object()? {
        for (group, entry) in groups.as_array()?.iter().enumerate() {
            let handlers = entry["hooks"].as_array().into_iter().flatten();
            for handler in handlers
                .positions(|handler| handler.to_string().contains(&format!(" --host {host} ")))
            {
                let wanted = plain(&format!("{name}:{event}:{group}:{handler}"));
                found.push(keys.iter().any(|key| key.ends_with(&wanted)));
            }
        }
    }
    Some(found)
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
