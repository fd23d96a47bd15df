//! Taking out of a host's files exactly what is ours.
//!
//! [`Draft::release`] gathers the host's claims, from the lock and from what the files show, and
//! undoes each. A value that the user has changed since stays, as does one that another host or
//! vault claims too.

use itertools::Itertools;
use serde_json::Value;

use super::{Draft, Job, collect_strings, hook_of, starts_o2b};
use crate::error::Result;
use crate::hosts::blocks::Report;
use crate::hosts::ledger::Claim;
use crate::hosts::policy::Action;
use crate::hosts::variables::{Wanted, source_of, wanted};
use crate::hosts::{Known, Purpose};
use crate::text::document::{self, Edit};

impl<'a> Draft<'a> {
    /// Takes out every edit of one host and purpose.
    ///
    /// Some go even without a claim in the lock. A server entry and a locked block do, so that what
    /// the TypeScript o2b installed goes too. So does a value that the twin shows to be ours.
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
                    Action::File => value == file.text,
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
        if purpose == Purpose::Install {
            self.ledger.device.content.projects.remove(&host.id);
        }
        if purpose == Purpose::Install && self.blocks.len() == blocks_before {
            self.blocks
                .push(Report::skipped(None, format!("no lock records a block for {}", host.id)));
        }
        Ok(())
    }

    /// Undoes `claims`. Returns those that name a place that the policy does not, which stay in the
    /// lock.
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
                // Another host, purpose or vault still needs the value.
                _ if holders.next().is_some() => {}
                Action::Add => self.release_item(file, claim)?,
                Action::File => self.files[file].take_as_ours(),
                _ => self.release_key(file, claim)?,
            }
        }
        Ok(kept)
    }

    /// Removes each hook that runs exactly our command, even if the user has changed its timeout.
    fn release_edited_hook(&mut self, file: usize, key: &[String], ours: &Value) -> Result<()> {
        let commands = |entry| {
            let mut texts = Vec::new();
            collect_strings(entry, &mut texts);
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

    /// Puts the user's former value back, or removes the key. A value that they have set since
    /// stays.
    fn release_key(&mut self, file: usize, claim: &Claim) -> Result<()> {
        let file = &mut self.files[file];
        let vault = &self.catalog.vault.root;
        let key = &claim.key;
        let is_ours = |value: &Value| {
            claim.matches(value)
                || (claim.action == Action::Server && starts_o2b(value, Some(vault)))
        };
        if !document::get(&file.document()?, key).is_some_and(is_ours) {
            return Ok(());
        }
        match document::get(&file.twin_document()?, key).filter(|former| !is_ours(former)) {
            Some(former) => file.edit(key, Edit::Set(former)),
            None => file.edit(key, Edit::Remove).and_then(|()| file.edit_twin(key, Edit::Remove)),
        }
    }

    /// Removes the claimed item from its list, if it is still there.
    fn release_item(&mut self, file: usize, claim: &Claim) -> Result<()> {
        let file = &mut self.files[file];
        let key = &claim.key;
        let document = file.document()?;
        let Some(item) = document::items(&document, key).iter().find(|item| claim.matches(item))
        else {
            return Ok(());
        };
        file.edit(key, Edit::Pull(item))?;
        file.edit_twin(key, Edit::Pull(item))
    }
}
