//! The usage block in an instruction file, and the hosts that own it.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::Catalog;
use super::host_file::{HostFile, unreadable};
use super::ledger::{BlockEntry, Ledger};
use super::policy::{Block, BlockAction, BlockFacts};
use crate::error::{Code, Error, Result};
use crate::text::block::{self, Markers};

/// The TypeScript o2b also fences its lines in TOML and YAML files with these.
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
    pub fn skipped(file: Option<&Path>, reason: String) -> Self {
        Self { file: file.map(Path::to_owned), skipped_reason: Some(reason), ..Self::default() }
    }
}

pub struct Blocks<'a> {
    pub catalog: &'a Catalog<'a>,
    pub ledger: &'a mut Ledger,
    pub force: bool,
}

/// The hash of the file's block, if it has one.
pub fn hash_in(file: &HostFile) -> Result<Option<String>> {
    let found = USAGE.find(&file.text).map_err(unreadable(&file.path))?;
    Ok(found.map(|found| block::hash(found.body)))
}

impl Blocks<'_> {
    /// `import` is the first line of the file, if the file is new.
    pub fn claim(
        &mut self,
        file: &mut HostFile,
        host: &str,
        import: Option<String>,
    ) -> Result<Report> {
        let usage = &self.catalog.params.usage;
        let (found, wanted, created) = (self.check(file)?, block::hash(usage), !file.exists());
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

    /// `is_shared` tells that another vault claims the block too.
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
        let found = if is_shared { None } else { self.check(file)? };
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

    /// The hash of the file's block, provided that the policy lets us change it.
    fn check(&self, file: &HostFile) -> Result<Option<String>> {
        let Some(hash) = hash_in(file)? else {
            return Ok(None);
        };
        let (entry, path) =
            (self.ledger.block(&file.path), self.catalog.context.display(&file.path));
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
