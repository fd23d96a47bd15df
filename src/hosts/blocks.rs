//! The usage block: the text in a host's instruction file that tells its agent how to use o2b.
//!
//! [`Blocks`] writes and removes the block for a draft, and records in the ledger which hosts own
//! it. [`audit`] only reads. For the doctor, it has the policy grade whether each file's block is
//! whole, and is the one that a host will read.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::host_file::{HostFile, unreadable};
use super::ledger::{BlockEntry, Ledger};
use super::policy::{
    Action, Block, BlockAction, BlockFacts, FileState, Grade, InstructionFile, Readiness,
};
use super::variables::{Variables, wanted};
use super::{Catalog, MAX_BYTES};
use crate::env::TextFile;
use crate::error::{Code, Error, Result};
use crate::text::block::{self, Markers};
use crate::text::{Slashed, markdown};

/// The markers of the usage block. The TypeScript o2b also fences its lines in TOML and YAML files
/// with them.
pub const USAGE: Markers = Markers {
    begin: "# >>> open-second-brain managed >>>",
    end: "# <<< open-second-brain managed <<<",
};

/// What becomes of one block.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Report {
    pub file: Option<PathBuf>,
    pub created: bool,
    pub changed: bool,
    pub removed: bool,
    pub skipped_reason: Option<String>,
}

impl Report {
    /// The report of a block that is left as it is.
    pub fn skipped(file: Option<&Path>, reason: String) -> Self {
        Self { file: file.map(Path::to_owned), skipped_reason: Some(reason), ..Self::default() }
    }
}

/// The parts of a draft that a change to a block needs.
pub(super) struct Blocks<'a> {
    pub catalog: &'a Catalog<'a>,
    pub ledger: &'a mut Ledger,
    /// Whether a block that was edited by hand may be replaced or removed.
    pub force: bool,
}

impl Blocks<'_> {
    /// Puts the current block into `file`, and makes `host` one of its owners. A new file starts
    /// with the line `import`.
    pub fn claim(
        &mut self,
        file: &mut HostFile,
        host: &str,
        import: Option<String>,
    ) -> Result<Report> {
        let usage = &self.catalog.params.usage;
        let found = self.changeable_hash(file)?;
        let wanted = block::hash(usage);
        let created = !file.exists();
        let changed = found.as_ref() != Some(&wanted);
        if let Some(import) = import.filter(|_| created) {
            file.text = import;
        }
        if changed {
            file.rewrite(|text| USAGE.set(text, usage))?;
        }
        file.rewrite_twin(|text| USAGE.remove(text))?;

        let mut entry = self.ledger.block(&file.path).cloned().unwrap_or_default();
        if changed || entry.body_hash.as_ref() != Some(&wanted) {
            entry = BlockEntry {
                block_id: "usage".to_owned(),
                begin_marker: USAGE.begin.to_owned(),
                applied_at: self.catalog.context.now().with_millis(),
                body_hash: Some(wanted),
                ..entry
            };
        }
        if !entry.owners.iter().any(|owner| owner == host) {
            entry.owners.push(host.to_owned());
        }
        self.ledger.set_block(&file.path, Some(entry));
        Ok(Report { file: Some(file.path.clone()), created, changed, ..Report::default() })
    }

    /// Takes `host` off the block's owners, and removes the block with the last of them. With
    /// `is_shared`, another vault claims the block too, so it stays.
    pub fn release(&mut self, file: &mut HostFile, host: &str, is_shared: bool) -> Result<Report> {
        let name = self.catalog.context.display(&file.path);
        let skipped = |reason: String| Ok(Report::skipped(Some(&file.path), reason));
        let Some(mut entry) = self.ledger.block(&file.path).cloned() else {
            return skipped(format!("no lock records a block in {name}"));
        };
        entry.owners.retain(|owner| owner != host);
        if !entry.owners.is_empty() {
            let reason = format!("the block in {name} stays for {}", entry.owners.join(", "));
            self.ledger.set_block(&file.path, Some(entry));
            return skipped(reason);
        }
        let found = if is_shared { None } else { self.changeable_hash(file)? };
        self.ledger.set_block(&file.path, None);
        match found {
            None if is_shared => skipped(format!("the block in {name} stays for another vault")),
            None => skipped(format!("the block in {name} is gone already")),
            Some(_) => {
                file.rewrite(|text| USAGE.remove(text))?;
                file.rewrite_twin(|text| USAGE.remove(text))?;
                Ok(Report {
                    file: Some(file.path.clone()),
                    changed: true,
                    removed: true,
                    ..Report::default()
                })
            }
        }
    }

    /// The hash of the file's block, if it has one. Fails if the policy does not let us change that
    /// block.
    fn changeable_hash(&self, file: &HostFile) -> Result<Option<String>> {
        let Some(hash) = hash_in(file)? else {
            return Ok(None);
        };
        let entry = self.ledger.block(&file.path);
        let path = self.catalog.context.display(&file.path);
        let block = BlockFacts {
            path: path.clone(),
            hash: hash.clone(),
            usage_hash: block::hash(&self.catalog.params.usage),
            locked: entry.is_some(),
            locked_hash: entry.and_then(|entry| entry.body_hash.clone()),
        };
        let decided = self.catalog.policy.decide(&path, Block { block, force: self.force })?;
        if decided.outcome.action == BlockAction::Write {
            return Ok(Some(hash));
        }
        Err(Error::new(
            Code::UserModifiedBlock,
            format!("user-modified-block: {path}: {}", decided.rule.why),
        )
        .help("move your lines out of the block, or give --force to drop them; a backup is taken"))
    }
}

/// The hash of the file's block, if it has one.
pub(super) fn hash_in(file: &HostFile) -> Result<Option<String>> {
    let found = USAGE.find(&file.text).map_err(unreadable(&file.path))?;
    Ok(found.map(|found| block::hash(found.body)))
}

/// The grade of one instruction file.
#[derive(Debug, Serialize)]
pub struct Audit {
    pub file: PathBuf,
    pub state: FileState,
    pub grade: Grade,
    /// The id of the policy rule that graded it.
    pub finding: String,
    pub why: String,
    /// The host whose install would write the block there.
    pub host: String,
}

/// Grades each instruction file that exists, and each that an install would make in the vault. A
/// file that several hosts read gets the gravest of their grades.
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
                let grade = decided.outcome.grade;
                let policy_rule = decided.rule;
                if audits.get(path).is_none_or(|known| grade < known.grade) {
                    let audit = Audit {
                        file: path.clone(),
                        state,
                        grade,
                        finding: policy_rule.id.clone(),
                        why: policy_rule.why.clone(),
                        host: host.id.clone(),
                    };
                    audits.insert(path.clone(), audit);
                }
            }
        }
    }
    Ok(audits.into_values().collect())
}

/// What the policy is told of a file. `outranked` are the files that a host stops reading once this
/// one exists.
fn facts(path: &Path, outranked: impl Iterator<Item = PathBuf>) -> InstructionFile {
    let (state, text, block) = read(path);
    let hidden = outranked.filter(|other| read(other).0 == FileState::Block);
    let names = hidden.filter_map(|other| Some(other.file_name()?.to_str()?.to_owned()));
    let hides = names.filter(|name| !imports(&text, name)).collect();
    InstructionFile { path: path.slashed(), state, block, hides }
}

/// The file's state, its text, and the body of its block.
fn read(path: &Path) -> (FileState, String, String) {
    let text = match TextFile::read(path, MAX_BYTES) {
        Ok(Ok(file)) if file.exists() => file.text,
        Ok(Ok(_)) => return (FileState::Absent, String::new(), String::new()),
        _ => return (FileState::Unreadable, String::new(), String::new()),
    };
    let (state, block) = match USAGE.find(&text) {
        Ok(Some(block)) => (FileState::Block, block.body.to_owned()),
        Ok(None) => (FileState::NoBlock, String::new()),
        Err(_) => (FileState::Malformed, String::new()),
    };
    (state, text, block)
}

/// Whether `@name` stands in the text outside code, which is how one instruction file imports
/// another.
fn imports(text: &str, name: &str) -> bool {
    let outside_code = markdown::prose_lines(text).flat_map(|line| line.text.split('`').step_by(2));
    let mut named =
        outside_code.flat_map(str::split_whitespace).filter_map(|word| word.strip_prefix('@'));
    named.any(|word| word.trim_start_matches("./").trim_end_matches(['.', ',']) == name)
}
