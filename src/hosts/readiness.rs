//! Whether the usage block in each instruction file is whole, and is the one that a host will read.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::blocks::USAGE;
use super::policy::{Action, FileState, Grade, InstructionFile, Readiness};
use super::variables::Variables;
use super::wanted::wanted;
use super::{Catalog, MAX_BYTES};
use crate::context::files;
use crate::error::Result;
use crate::text::markdown;

#[derive(Debug, Serialize)]
pub struct Audit {
    pub file: PathBuf,
    pub state: FileState,
    pub grade: Grade,
    /// The id of the rule that graded it.
    pub finding: String,
    pub why: String,
    /// The host whose install would write the block there.
    pub host: String,
}

/// Each file that exists, and each that a host would read at the vault's root.
pub fn audit(catalog: &Catalog<'_>) -> Result<Vec<Audit>> {
    let mut audits = BTreeMap::<PathBuf, Audit>::new();
    for host in &catalog.hosts {
        let (host_found, _) = catalog.detect(host)?;
        let edits = wanted(&host.row.install, &Variables::new(catalog, host));
        for block in edits.iter().filter(|wanted| wanted.edit.action == Action::Block) {
            for (index, path) in block.candidates.iter().enumerate() {
                let outranked = &block.candidates[index + 1..];
                if !path.exists()
                    && (!outranked.is_empty() || !path.starts_with(&catalog.vault.root))
                {
                    continue;
                }
                let neighbour = block.edit.hides.iter().map(|name| path.with_file_name(name));
                let file = facts(path, outranked.iter().cloned().chain(neighbour));
                let state = file.state;
                let decided = catalog
                    .policy
                    .decide(&catalog.context.display(path), Readiness { host_found, file })?;
                let (grade, rule) = (decided.outcome.grade, decided.rule);
                if audits.get(path).is_none_or(|known| grade < known.grade) {
                    let audit = Audit {
                        file: path.clone(),
                        state,
                        grade,
                        finding: rule.id.clone(),
                        why: rule.why.clone(),
                        host: host.id.clone(),
                    };
                    audits.insert(path.clone(), audit);
                }
            }
        }
    }
    Ok(audits.into_values().collect())
}

fn facts(path: &Path, outranked: impl Iterator<Item = PathBuf>) -> InstructionFile {
    let (state, text, block) = read(path);
    let hidden = outranked.filter(|other| read(other).0 == FileState::Block);
    let names = hidden.filter_map(|other| Some(other.file_name()?.to_str()?.to_owned()));
    let hides = names.filter(|name| !imports(&text, name)).collect();
    InstructionFile { path: path.display().to_string(), state, block, hides }
}

/// The file's state, its text, and the body of its block.
fn read(path: &Path) -> (FileState, String, String) {
    let text =
        match files::read(path, MAX_BYTES).map(|bytes| Some(files::decode(&bytes?, MAX_BYTES))) {
            Ok(Some(Ok(text))) => text,
            Ok(None) => return (FileState::Absent, String::new(), String::new()),
            _ => return (FileState::Unreadable, String::new(), String::new()),
        };
    let (state, block) = match USAGE.find(&text) {
        Ok(Some(block)) => (FileState::Block, block.body.to_owned()),
        Ok(None) => (FileState::NoBlock, String::new()),
        Err(_) => (FileState::Malformed, String::new()),
    };
    (state, text, block)
}

/// Whether `@name` stands in the text, outside code.
fn imports(text: &str, name: &str) -> bool {
    let outside_code = markdown::prose_lines(text).flat_map(|line| line.text.split('`').step_by(2));
    let mut named =
        outside_code.flat_map(str::split_whitespace).filter_map(|word| word.strip_prefix('@'));
    named.any(|word| word.trim_start_matches("./").trim_end_matches(['.', ',']) == name)
}
