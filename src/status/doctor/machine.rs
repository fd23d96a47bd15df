//! The doctor's checks of what this machine has around the Brain.
//!
//! Each public function is one check, and returns what it has observed: of the hosts' files, the
//! config, the links, the search index, the models, or the texts that agents obey.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::finding::{Observation, edit};
use super::policy::{Ailment, Condition};
use crate::brain::index;
use crate::brain::layout::{self, is_digest};
use crate::brain::page::MAX_NOTE_BYTES;
use crate::brain::tools::{self, Removed};
use crate::brain::{Brain, scope};
use crate::env::time;
use crate::env::{Actor, Context, VaultDirs, background, files};
use crate::error::Result;
use crate::hosts::activity::Activity;
use crate::hosts::blocks::{self, Audit};
use crate::hosts::links::Name;
use crate::hosts::policy::{FileState, Gap, Grade};
use crate::hosts::{Catalog, status};
use crate::meaning;
use crate::models::Status;
use crate::models::check::Checked;
use crate::skills::library;
use crate::status::upkeep;
use crate::text::markdown;

/// The folders of what was said or done in the past, which no agent obeys and nobody should edit.
const HISTORY: [&str; 6] = [
    layout::LOG,
    layout::INBOX,
    layout::RETIRED,
    layout::TRIGGERS,
    layout::SKILL_BENCHMARKS,
    layout::PROPOSALS,
];

/// The hosts whose edits are outdated or have drifted. Also those whose server
/// was tried, and does not answer.
pub fn hosts(report: &status::Report) -> Vec<Observation> {
    let mut observations = Vec::new();
    for host in &report.hosts {
        for (purpose, state) in host.ailing() {
            let is_unreachable = host.reachable == Some(false);
            let condition = if is_unreachable { Condition::Unreachable } else { Condition::Amiss };
            let state = if is_unreachable { "unreachable".to_owned() } else { state.to_string() };
            let message =
                format!("what `{}` wrote for {} is {state}", purpose.command(), host.name);
            let again = || format!("{} --target {} --apply", purpose.command(), host.target);
            let command = host.unreadable.as_deref().map_or_else(again, edit);
            observations.push(
                Observation::new(Ailment::HostDrift, message, command)
                    .being(condition)
                    .help(host.faults.join("; ")),
            );
        }
    }
    observations
}

/// The hosts whose sessions go without their rules or the guard.
pub fn gaps(hosts: &[Activity]) -> Vec<Observation> {
    let silent = hosts.iter().filter(|host| matches!(host.gap, Some(Gap::Hooks | Gap::Rules)));
    let observation = |host: &Activity| {
        let message = format!("{}: {}", host.name, host.why.as_deref().unwrap_or_default());
        Observation::new(
            Ailment::HostSilent,
            message,
            host.program.as_deref().unwrap_or("o2b doctor"),
        )
        .help(host.step.clone().unwrap_or_default())
    };
    silent.map(observation).collect()
}

/// The instruction files whose grade is `fail` or `unknown`.
pub fn usage_blocks(context: &Context, audits: &[Audit]) -> Vec<Observation> {
    let observations = audits.iter().filter_map(|audit| {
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
        let message = format!("{file}: {}. {}", audit.finding, audit.why);
        Some(Observation::new(Ailment::UsageBlock, message, command).being(condition).at(file))
    });
    observations.collect()
}

/// The settings that are ignored: stray lines, unclear values, and a pointer that is not trusted.
pub fn switches(context: &Context) -> Vec<Observation> {
    let file = &context.dirs.config_file;
    let strays = context.config.stray_lines().map(|line| {
        format!("{}:{line}: this line is not `key: value`, and is ignored", context.display(file))
    });
    let unclear = background::is_on(context)
        .is_none()
        .then(|| "background_upkeep is neither on nor off, and is taken as on".to_owned());
    let zone = context.timezone().and_then(|name| time::check_zone(name).err());
    let untrusted = context
        .untrusted_notice()
        .map(|notice| Observation::new(Ailment::Config, notice, "o2b trust"));
    strays
        .chain(unclear)
        .chain(zone)
        .map(|message| Observation::new(Ailment::Config, message, edit(file)))
        .chain(untrusted)
        .collect()
}

/// The links to o2b that lead to nothing.
pub fn links(context: &Context) -> Vec<Observation> {
    let paths = <Name as strum::VariantArray>::VARIANTS
        .iter()
        .map(|name| context.dirs.links().join(name.to_string()));
    let dangling =
        paths.filter(|path| path.is_symlink() && !path.exists()).map(|path| context.display(&path));
    let observation = |path| {
        Observation::new(Ailment::BrokenLink, format!("{path} leads to nothing"), "o2b install-cli")
            .at(path)
    };
    dangling.map(observation).collect()
}

/// A damaged search index. A missing one is fine, since any search makes one.
pub fn search_index(vault: &VaultDirs) -> Option<Observation> {
    let message =
        "the search index is damaged or of another release, so the next search must rebuild it";
    index::is_damaged(vault)
        .then(|| Observation::new(Ailment::Index, message, "o2b search reindex"))
}

/// The failures of the last upkeep.
pub fn failed_upkeep(brain: &Brain<'_>) -> Vec<Observation> {
    let failures = upkeep::last_run(brain).into_iter().flat_map(|last| {
        last.errors.into_iter().map(move |cause| {
            let message = format!("the background upkeep of {} failed: {cause}", last.at);
            Observation::new(Ailment::Upkeep, message, "o2b hook upkeep")
                .help("mend the cause, then run it again")
        })
    });
    failures.collect()
}

/// What is wrong with the decision model's settings.
pub fn decision_model(checked: &Checked) -> Vec<Observation> {
    let observation = |message: &String| {
        Observation::new(Ailment::DecisionModel, message, "o2b decision-model check")
    };
    let no_key = (checked.resolved.status == Status::NoKey)
        .then(|| "the decision model is enabled, and its key's variable is not set".to_owned());
    let errors = &checked.resolved.errors;
    let warnings = &checked.resolved.warnings;
    let errors = errors.iter().map(|error| observation(error).being(Condition::Unusable));
    errors.chain(warnings.iter().chain(&no_key).map(observation)).collect()
}

/// An embedding model that is there or is asked for, and does not work. To have none is no fault.
pub fn embedding_model(status: &meaning::Status) -> Option<Observation> {
    let is_unusable = matches!(status, meaning::Status::Unusable { .. });
    is_unusable.then(|| {
        Observation::new(Ailment::EmbeddingModel, status.to_string(), "o2b search model install")
    })
}

/// The files that agents obey, and that name a tool which has been removed.
pub fn removed_tools(brain: &Brain<'_>) -> Result<Vec<Observation>> {
    let removed = tools::load(brain.context)?.rows::<Removed>();
    let mut observations = Vec::new();
    for path in obeyed_files(brain)? {
        // Whatever else is wrong with the file is for another check to say.
        let text = files::read_lossy(&path, MAX_NOTE_BYTES);
        let file = brain.vault.relative(&path);
        for (name, replacement) in removed.iter().filter(|(name, _)| text.contains(name)) {
            let Some(index) = markdown::lines(&text).position(|line| names_tool(line.text, name))
            else {
                continue;
            };
            let advice = format!("`{name}` was removed; use {}", replacement.call());
            let observation = |message, command| {
                Observation::new(Ailment::RemovedToolReference, message, command)
            };
            // A file of the Brain may be another project's.
            observations.push(
                if brain.context.actor == Actor::Agent && file.starts_with(layout::BRAIN) {
                    observation(advice, "o2b doctor".to_owned())
                } else {
                    observation(format!("{file}:{}: {advice}", index + 1), edit(&path)).at(&file)
                },
            );
        }
    }
    Ok(observations)
}

/// The Markdown that agents read and obey: instruction files, skills and the Brain's current pages.
fn obeyed_files(brain: &Brain<'_>) -> Result<BTreeSet<PathBuf>> {
    let vault = &brain.vault;
    let catalog = Catalog::load(brain.context, vault.clone())?;
    let mut paths: BTreeSet<_> =
        blocks::audit(&catalog)?.into_iter().map(|audit| audit.file).collect();
    let is_current = |folder: &Path| !HISTORY.iter().any(|past| folder == vault.path(past));
    // A skill is often a link to its folder.
    let skills = catalog
        .skill_folders()
        .map(|folder| vault.path(folder))
        .chain([library::root(brain, None)])
        .flat_map(|folder| files::children(&folder));
    for folder in skills.chain([vault.path(layout::BRAIN)]) {
        paths.extend(files::walk(&folder, &is_current)?);
    }
    paths.retain(|path| scope::is_markdown(&path.to_string_lossy()) && !is_digest(path));
    Ok(paths)
}

/// Whether `line` names `tool`. `mcp__server__brain_digest` names `brain_digest`, and
/// `brain_digest_v2` does not.
fn names_tool(line: &str, tool: &str) -> bool {
    let mut words = line.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.any(|word| word.rsplit("__").next() == Some(tool))
}
