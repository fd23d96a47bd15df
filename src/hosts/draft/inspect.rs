//! Asking what a host's files hold, without changing them.
//!
//! The status of hosts and the lessons ask these questions of a [`Draft`] that they never commit,
//! so that they read the same files, in the same way, as an install would.

use std::path::PathBuf;

use serde_json::Value;

use super::{Draft, starts_o2b};
use crate::env::files;
use crate::error::Result;
use crate::hosts::handshake::Launch;
use crate::hosts::policy::Action;
use crate::hosts::variables::{source_of, wanted};
use crate::hosts::{Known, Purpose, blocks};
use crate::text::document;

impl<'a> Draft<'a> {
    /// One sentence for each claimed value or block that has changed. `None` if the host has no
    /// claim that can be followed on this machine.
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
            } else if claim.action == Action::File {
                ("the text".to_owned(), claim.matches(&file.text.as_str().into()))
            } else {
                let document = file.document()?;
                let mut values = document::get(&document, &claim.key)
                    .into_iter()
                    .chain(document::items(&document, &claim.key));
                (format!("`{}`", claim.key.join(".")), values.any(|value| claim.matches(value)))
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

    /// How the host would start o2b, by what its own file says. `None` if it has no entry for o2b.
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
                    let template = server.edit.value.as_ref().unwrap_or(&Value::Null);
                    return Ok(Some(Launch::from_entry(template, entry)));
                }
            }
        }
        Ok(None)
    }
}
