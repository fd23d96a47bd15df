//! Whether a host's files still hold what the lock says we put there.

use std::path::PathBuf;

use serde_json::Value;

use super::{Draft, starts_o2b};
use crate::context::files;
use crate::error::Result;
use crate::hosts::handshake::Launch;
use crate::hosts::policy::Action;
use crate::hosts::wanted::{source_of, wanted};
use crate::hosts::{Known, Purpose, blocks};
use crate::text::document;

impl<'a> Draft<'a> {
    /// What has changed under our claims, in words. `None` if there are none here.
    pub fn drift(&mut self, purpose: Purpose, host: &'a Known) -> Result<Option<Vec<String>>> {
        if self.ledger.claims(purpose, &host.id).is_empty() {
            return Ok(None);
        }
        let (job, mut drift) = (self.job(purpose, host)?, None::<Vec<_>>);
        for claim in &job.claims {
            let named = self.path_of(claim);
            let Some(edit) = source_of(claim, &named, host.row.edits(purpose), &job.variables)
            else {
                continue;
            };
            let file = self.open_for(edit, &named)?;
            let (file, drift) = (&self.files[file], drift.get_or_insert_default());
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
