//! Taking out of a host's files exactly what is ours.
//!
//! Whether a host's files still hold what the lock says we put there.

use std::path::PathBuf;

use itertools::Itertools;
use serde_json::Value;

use super::{Draft, Job, hook_of, starts_o2b, strings};
use crate::env::files;
use crate::error::Result;
use crate::hosts::blocks::{self, Report};
use crate::hosts::handshake::Launch;
use crate::hosts::ledger::Claim;
use crate::hosts::policy::Action;
use crate::hosts::variables::{Wanted, source_of, wanted};
use crate::hosts::{Known, Purpose};
use crate::text::document::{self, Edit};

impl<'a> Draft<'a> {
    /// Releases every claim of the host. A server entry and a locked block need none, so that what
    /// the TypeScript o2b installed goes too. Nor does what the twin shows to be ours.
    pub fn release(&mut self, purpose: Purpose, host: &'a Known) -> Result<()> {
        self.clear_legacy(purpose, host)?;
        let job = self.job(purpose, host)?;
        let mut claims = job.claims.clone();
        for wanted in wanted(host.row.edits(purpose), &job.variables) {
            let Wanted { edit, candidates, key, value } = wanted;
            for named in candidates {
                let claim = Claim {
                    file: self.catalog.context.display(&named),
                    action: edit.action,
                    key: key.clone(),
                    hash: Some(Claim::hash_of(&value)),
                    former: None,
                };
                let file = self.open_for(edit, &named)?;
                if edit.action == Action::Add {
                    self.release_edited_hook(file, &key, &value)?;
                }
                let file = &self.files[file];
                let is_implied = match edit.action {
                    Action::Server => true,
                    Action::Block => self.ledger.block(&file.path).is_some(),
                    Action::Set | Action::Add => file.has_of_ours(&key, &value)?,
                    Action::Remove | Action::RemoveFence => false,
                };
                if is_implied
                    && !claims.iter().any(|old| old.file == claim.file && old.same_slot(&claim))
                {
                    claims.push(claim);
                }
            }
        }
        let blocks_before = self.blocks.len();
        let kept = self.release_each(&job, &claims.iter().collect_vec())?;
        self.ledger.set_claims(purpose, &host.id, kept);
        if purpose == Purpose::Install && self.blocks.len() == blocks_before {
            self.blocks
                .push(Report::skipped(None, format!("no lock records a block for {}", host.id)));
        }
        Ok(())
    }

    /// Returns the claims that cannot be followed from here, and so stay in the lock.
    pub(super) fn release_each(&mut self, job: &Job<'_>, claims: &[&Claim]) -> Result<Vec<Claim>> {
        let mut kept = Vec::new();
        for claim in claims {
            let named = self.path_of(claim);
            let Some(edit) =
                source_of(claim, &named, job.host.row.edits(job.purpose), &job.variables)
            else {
                if !named.exists() {
                    continue;
                }
                self.note(format!(
                    "Left alone: the lock names a place in {} that the hosts policy does not. Was {}'s home set differently then?",
                    claim.file, job.host.row.name
                ));
                kept.push((*claim).clone());
                continue;
            };
            let file = self.open_for(edit, &named)?;
            let holders = self.claims_on(&self.files[file], Some(job));
            let mut holders = holders.iter().filter(|(_, other)| other.same_slot(claim));
            match claim.action {
                Action::Block => {
                    let is_shared = holders.any(|(lock, _)| *lock != self.ledger.device.path);
                    let (mut blocks, file) = self.blocks(file);
                    let report = blocks.release(file, &job.host.id, is_shared)?;
                    self.blocks.push(report);
                }
                Action::Server => self.release_key(file, claim)?,
                _ if holders.next().is_some() => {}
                Action::Add => self.release_item(file, claim)?,
                _ => self.release_key(file, claim)?,
            }
        }
        Ok(kept)
    }

    /// A hook that runs our very command is ours, though the user has changed its timeout.
    fn release_edited_hook(
        &mut self,
        file: usize,
        key: &[String],
        ours: &serde_json::Value,
    ) -> Result<()> {
        let commands = |entry| {
            let mut texts = Vec::new();
            strings(entry, &mut texts);
            texts.retain(|text| text.contains(' '));
            texts
        };
        let file = &mut self.files[file];
        let is_hook = hook_of(ours).is_some();
        let document = file.document()?;
        for item in document::items(&document, key)
            .iter()
            .filter(|item| is_hook && *item != ours && commands(item) == commands(ours))
        {
            file.edit(key, Edit::Pull(item))?;
            file.edit_twin(key, Edit::Pull(item))?;
        }
        Ok(())
    }

    /// Puts the user's former value back. One that they have set since stays.
    fn release_key(&mut self, file: usize, claim: &Claim) -> Result<()> {
        let file = &mut self.files[file];
        let vault = &self.catalog.vault.root;
        let key = &claim.key;
        let is_ours = |value: &serde_json::Value| {
            claim.is_of(value) || (claim.action == Action::Server && starts_o2b(value, Some(vault)))
        };
        if !document::get(&file.document()?, key).is_some_and(is_ours) {
            return Ok(());
        }
        match document::get(&file.twin_document()?, key).filter(|former| !is_ours(former)) {
            Some(former) => file.edit(key, Edit::Set(former)),
            None => file.edit(key, Edit::Remove).and_then(|()| file.edit_twin(key, Edit::Remove)),
        }
    }

    fn release_item(&mut self, file: usize, claim: &Claim) -> Result<()> {
        let file = &mut self.files[file];
        let key = &claim.key;
        let document = file.document()?;
        let Some(item) = document::items(&document, key).iter().find(|item| claim.is_of(item))
        else {
            return Ok(());
        };
        file.edit(key, Edit::Pull(item))?;
        file.edit_twin(key, Edit::Pull(item))
    }
}

impl<'a> Draft<'a> {
    /// What has changed under our claims, in words. `None` if there are none here.
    pub fn drift(&mut self, purpose: Purpose, host: &'a Known) -> Result<Option<Vec<String>>> {
        if self.ledger.claims(purpose, &host.id).is_empty() {
            return Ok(None);
        }
        let job = self.job(purpose, host)?;
        let mut drift = None::<Vec<_>>;
        for claim in &job.claims {
            let named = self.path_of(claim);
            let Some(edit) = source_of(claim, &named, host.row.edits(purpose), &job.variables)
            else {
                continue;
            };
            let file = self.open_for(edit, &named)?;
            let file = &self.files[file];
            let drift = drift.get_or_insert_default();
            let (what, holds) = if claim.action == Action::Block {
                let locked =
                    self.ledger.block(&file.path).and_then(|entry| entry.body_hash.clone());
                ("the usage block".to_owned(), locked.is_some() && blocks::hash_in(file)? == locked)
            } else {
                let document = file.document()?;
                let mut values = document::get(&document, &claim.key)
                    .into_iter()
                    .chain(document::items(&document, &claim.key));
                (format!("`{}`", claim.key.join(".")), values.any(|value| claim.is_of(value)))
            };
            let found = format!("{what} in {} has changed", claim.file);
            if !holds && !drift.contains(&found) {
                drift.push(found);
            }
        }
        Ok(drift)
    }

    /// The files in which the locks say that the host has its usage block, with every link resolved.
    pub fn instruction_files(&mut self, host: &'a Known) -> Result<Vec<PathBuf>> {
        let wanted = wanted(&host.row.install, &self.job(Purpose::Install, host)?.variables);
        let blocks = wanted.into_iter().filter(|wanted| wanted.edit.action == Action::Block);
        let paths = blocks.flat_map(|wanted| wanted.candidates).map(|named| files::real(&named));
        // The TypeScript o2b names no owners.
        let is_owned = |path: &PathBuf| {
            self.ledger
                .block(path)
                .is_some_and(|entry| entry.owners.is_empty() || entry.owners.contains(&host.id))
        };
        Ok(paths.filter(is_owned).collect())
    }

    /// How the host would start o2b, by what its own file says now.
    pub fn registered(&mut self, host: &'a Known) -> Result<Option<Launch>> {
        let job = self.job(Purpose::Install, host)?;
        let wanted = wanted(&host.row.install, &job.variables);
        for server in wanted.iter().filter(|wanted| wanted.edit.action == Action::Server) {
            for named in &server.candidates {
                let file = self.open_for(server.edit, named)?;
                let document = self.files[file].document()?;
                if let Some(entry) =
                    document::get(&document, &server.key).filter(|entry| starts_o2b(entry, None))
                {
                    return Ok(Some(Launch::of(
                        server.edit.value.as_ref().unwrap_or(&Value::Null),
                        entry,
                    )));
                }
            }
        }
        Ok(None)
    }
}
