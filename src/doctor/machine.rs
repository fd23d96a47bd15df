//! The checks of what this machine has around the Brain: hosts, links and derived files.

use super::symptom::{Symptom, edit};
use crate::brain::Brain;
use crate::context::Context;
use crate::doctor_policy::{Ailment, Condition};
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
pub fn hosts(context: &Context, handshake: bool) -> Result<Vec<Symptom>> {
    let mut symptoms = Vec::new();
    for host in status::status(context, None, handshake)?.hosts {
        for (purpose, state) in host.ailing() {
            let is_unreachable = host.reachable == Some(false);
            let condition = if is_unreachable { Condition::Unreachable } else { Condition::Amiss };
            let state = if is_unreachable { "unreachable".to_owned() } else { state.to_string() };
            let message =
                format!("what `{}` wrote for {} is {state}", purpose.command(), host.name);
            let again = || format!("{} --target {} --apply", purpose.command(), host.target);
            let command = host.unreadable.as_deref().map_or_else(again, edit);
            symptoms.push(
                Symptom::new(Ailment::HostDrift, message, command)
                    .being(condition)
                    .help(host.faults.join("; ")),
            );
        }
    }
    Ok(symptoms)
}

pub fn usage_blocks(context: &Context, audits: &[Audit]) -> Vec<Symptom> {
    let symptoms = audits.iter().filter_map(|audit| {
        let condition = match audit.grade {
            Grade::Fail => Condition::Failing,
            Grade::Unknown => Condition::Amiss,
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
            Symptom::new(
                Ailment::UsageBlock,
                format!("{file}: {}. {}", audit.finding, audit.why),
                command,
            )
            .being(condition)
            .at(file),
        )
    });
    symptoms.collect()
}

pub fn switches(context: &Context) -> Vec<Symptom> {
    let file = &context.dirs.config_file;
    let strays = context.config.stray_lines().map(|line| {
        format!("{}:{line}: this line is not `key: value`, and is ignored", context.display(file))
    });
    let unclear = upkeep::is_on(context)
        .is_none()
        .then(|| "background_upkeep is neither on nor off, and is taken as on".to_owned());
    strays
        .chain(unclear)
        .map(|message| Symptom::new(Ailment::Config, message, edit(file)))
        .collect()
}

pub fn links(context: &Context) -> Vec<Symptom> {
    let paths = <Name as strum::VariantArray>::VARIANTS
        .iter()
        .map(|name| context.dirs.links().join(name.to_string()));
    let dangling =
        paths.filter(|path| path.is_symlink() && !path.exists()).map(|path| context.display(&path));
    let symptom = |path| {
        Symptom::new(Ailment::BrokenLink, format!("{path} leads to nothing"), "o2b install-cli")
            .at(path)
    };
    dangling.map(symptom).collect()
}

/// An index that is missing is not a finding, since any search makes one.
pub fn derived(brain: &Brain<'_>) -> Vec<Symptom> {
    let vault = &brain.vault;
    let is_damaged =
        index::path(vault).exists() && Index::peek(vault, Index::is_sound) != Some(true);
    let message =
        "the search index is damaged or of another release, so the next search must rebuild it";
    let index = is_damaged.then(|| Symptom::new(Ailment::Index, message, "o2b search reindex"));
    let failures = upkeep::last_run(&vault.dirs).into_iter().flat_map(|last| {
        last.errors.into_iter().map(move |cause| {
            let message = format!("the background upkeep of {} failed: {cause}", last.at);
            Symptom::new(Ailment::Upkeep, message, "o2b hook upkeep")
                .help("mend the cause, then run it again")
        })
    });
    index.into_iter().chain(failures).collect()
}

pub fn decision_model(checked: &Checked) -> Vec<Symptom> {
    let symptom = |message: &String| {
        Symptom::new(Ailment::DecisionModel, message, "o2b decision-model check")
    };
    let no_key = (checked.resolved.status == Status::NoKey)
        .then(|| "the decision model is enabled, and its key's variable is not set".to_owned());
    let (errors, warnings) = (&checked.resolved.errors, &checked.resolved.warnings);
    let errors = errors.iter().map(|error| symptom(error).being(Condition::Unusable));
    errors.chain(warnings.iter().chain(&no_key).map(symptom)).collect()
}
