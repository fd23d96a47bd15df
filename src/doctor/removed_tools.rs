//! Names of removed tools in what agents read and obey.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::symptom::{Symptom, edit};
use crate::brain::{Brain, is_digest};
use crate::context::{Actor, files};
use crate::doctor_policy::Ailment;
use crate::error::Result;
use crate::hosts::{Catalog, readiness};
use crate::skills::library;
use crate::text::{self, markdown};
use crate::toolset::{self, Removed};
use crate::vault::page::MAX_NOTE_BYTES;
use crate::vault::{layout, scope};

/// What was said or done in the past, which no agent obeys and nobody should edit.
const HISTORY: [&str; 6] = [
    layout::LOG,
    layout::INBOX,
    layout::RETIRED,
    layout::TRIGGERS,
    layout::SKILL_BENCHMARKS,
    layout::PROPOSALS,
];

pub fn find(brain: &Brain<'_>) -> Result<Vec<Symptom>> {
    let removed = toolset::load(brain.context)?.rows::<Removed>();
    let mut symptoms = Vec::new();
    for path in surfaces(brain)? {
        // Whatever else is wrong with the file is for another check to say.
        let bytes = files::read(&path, MAX_NOTE_BYTES).ok().flatten().unwrap_or_default();
        let (text, file) = (text::decode_lossy(&bytes), brain.vault.dirs.relative(&path));
        for (name, replacement) in removed.iter().filter(|(name, _)| text.contains(name)) {
            let Some(index) = markdown::lines(&text).position(|line| names(line.text, name)) else {
                continue;
            };
            let advice = format!("`{name}` was removed; use {}", replacement.call());
            let symptom =
                |message, command| Symptom::new(Ailment::RemovedToolReference, message, command);
            // A file of the Brain may be another project's.
            symptoms.push(
                if brain.context.actor == Actor::Agent && file.starts_with(layout::BRAIN) {
                    symptom(advice, "o2b doctor".to_owned())
                } else {
                    symptom(format!("{file}:{}: {advice}", index + 1), edit(&path)).at(&file)
                },
            );
        }
    }
    Ok(symptoms)
}

fn surfaces(brain: &Brain<'_>) -> Result<BTreeSet<PathBuf>> {
    let vault = &brain.vault;
    let catalog = Catalog::load(brain.context, vault.dirs.clone())?;
    let mut paths =
        BTreeSet::from_iter(readiness::audit(&catalog)?.into_iter().map(|audit| audit.file));
    let is_current = |folder: &Path| !HISTORY.iter().any(|past| folder == vault.path(past));
    // A skill is often a link to its folder.
    let skills = catalog
        .skill_folders()
        .map(|folder| vault.path(folder))
        .chain([library::root(brain, None)])
        .flat_map(|folder| std::fs::read_dir(folder).into_iter().flatten().flatten());
    for folder in skills.map(|skill| skill.path()).chain([vault.path(layout::BRAIN)]) {
        paths.extend(files::walk(&folder, &is_current)?);
    }
    paths.retain(|path| scope::is_markdown(&path.to_string_lossy()) && !is_digest(path));
    Ok(paths)
}

/// `mcp__server__brain_digest` names the tool, and `brain_digest_v2` does not.
fn names(line: &str, tool: &str) -> bool {
    let mut words = line.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.any(|word| word.rsplit("__").next() == Some(tool))
}
