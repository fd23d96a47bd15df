//! The checks of what this machine has around the Brain: hosts, links and derived files.

use super::finding::edit;
use super::{Ailment, Finding, Severity};
use crate::brain::Brain;
use crate::context::Context;
use crate::error::Result;
use crate::hosts::links::Name;
use crate::hosts::policy::{FileState, Grade};
use crate::hosts::readiness::Audit;
use crate::hosts::status;
use crate::index::{self, Index};
use crate::models::Status;
use crate::models::check::Checked;
use crate::upkeep;

/// `handshake` starts each registered server.
pub fn hosts(context: &Context, handshake: bool) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for host in status::status(context, None, handshake)?.hosts {
        for (purpose, state) in host.ailing() {
            let is_unreachable = host.reachable == Some(false);
            let severity = if is_unreachable { Severity::Error } else { Severity::Warning };
            let state = if is_unreachable { "unreachable".to_owned() } else { state.to_string() };
            let message =
                format!("what `{}` wrote for {} is {state}", purpose.command(), host.name);
            let again = || format!("{} --target {} --apply", purpose.command(), host.target);
            let command = host.unreadable.as_deref().map_or_else(again, edit);
            findings.push(
                Finding::new(severity, Ailment::HostDrift, message, command)
                    .help(host.notes[usize::from(host.has_detect_note)..].join("; ")),
            );
        }
    }
    Ok(findings)
}

pub fn usage_blocks(context: &Context, audits: &[Audit]) -> Vec<Finding> {
    let findings = audits.iter().filter_map(|audit| {
        let severity = match audit.grade {
            Grade::Fail => Severity::Error,
            Grade::Unknown => Severity::Warning,
            Grade::Pass | Grade::Skipped => return None,
        };
        let install = |force| format!("o2b install --target {} --apply{force}", audit.host);
        let command = match audit.state {
            FileState::Block => install(" --force"),
            FileState::Absent | FileState::NoBlock => install(""),
            FileState::Unreadable | FileState::Malformed => edit(&audit.file),
        };
        let file = context.display(&audit.file);
        Some(
            Finding::new(
                severity,
                Ailment::UsageBlock,
                format!("{file}: {}. {}", audit.finding, audit.why),
                command,
            )
            .at(file),
        )
    });
    findings.collect()
}

pub fn switches(context: &Context) -> Vec<Finding> {
    let file = &context.dirs.config_file;
    let strays = context.config.stray_lines().map(|line| {
        format!("{}:{line}: this line is not `key: value`, and is ignored", context.display(file))
    });
    let unclear = upkeep::is_on(context)
        .is_none()
        .then(|| "background_upkeep is neither on nor off, and is taken as on".to_owned());
    strays
        .chain(unclear)
        .map(|message| Finding::new(Severity::Warning, Ailment::Config, message, edit(file)))
        .collect()
}

pub fn links(context: &Context) -> Vec<Finding> {
    let paths = <Name as strum::VariantArray>::VARIANTS
        .iter()
        .map(|name| context.dirs.links().join(name.to_string()));
    let dangling =
        paths.filter(|path| path.is_symlink() && !path.exists()).map(|path| context.display(&path));
    let finding = |path| {
        Finding::new(
            Severity::Warning,
            Ailment::BrokenLink,
            format!("{path} leads to nothing"),
            "o2b install-cli",
        )
        .at(path)
    };
    dangling.map(finding).collect()
}

/// An index that is missing is not a finding, since any search makes one.
pub fn derived(brain: &Brain<'_>) -> Vec<Finding> {
    let vault = &brain.vault;
    let is_damaged =
        index::path(vault).exists() && Index::peek(vault, Index::is_sound) != Some(true);
    let message =
        "the search index is damaged or of another release, so the next search must rebuild it";
    let index = is_damaged
        .then(|| Finding::new(Severity::Warning, Ailment::Index, message, "o2b search reindex"));
    let failures = upkeep::last_run(&vault.dirs).into_iter().flat_map(|last| {
        last.errors.into_iter().map(move |cause| {
            let message = format!("the background upkeep of {} failed: {cause}", last.at);
            Finding::new(Severity::Warning, Ailment::Upkeep, message, "o2b hook upkeep")
                .help("mend the cause, then run it again")
        })
    });
    index.into_iter().chain(failures).collect()
}

pub fn decision_model(checked: &Checked) -> Vec<Finding> {
    let finding = |severity, message: &String| {
        Finding::new(severity, Ailment::DecisionModel, message, "o2b decision-model check")
    };
    let no_key = (checked.resolved.status == Status::NoKey)
        .then(|| "the decision model is enabled, and its key's variable is not set".to_owned());
    let errors = checked.resolved.errors.iter().map(|error| finding(Severity::Error, error));
    errors
        .chain(
            checked
                .resolved
                .warnings
                .iter()
                .chain(&no_key)
                .map(|warning| finding(Severity::Warning, warning)),
        )
        .collect()
}
