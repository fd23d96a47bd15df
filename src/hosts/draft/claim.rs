//! Putting a host's edits into its files.
//!
//! [`Draft::claim`] first clears what the TypeScript o2b wrote. It then makes each wanted edit and
//! records a [`Claim`] for it, and at last releases the old claims that no edit has renewed.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{Draft, Job, collect_strings, hook_of, starts_o2b};
use crate::env::files;
use crate::error::{Error, Result};
use crate::hosts::blocks::{Report, USAGE};
use crate::hosts::ledger::Claim;
use crate::hosts::policy::Action;
use crate::hosts::variables::{Variables, Wanted, unset_in_server, wanted};
use crate::hosts::{Known, Purpose};
use crate::text::document::{self, Edit};
use crate::text::{self, Format};

impl<'a> Draft<'a> {
    /// Makes the files hold the host's edits, and takes out those that its row has ceased to list.
    pub fn claim(&mut self, purpose: Purpose, host: &'a Known) -> Result<()> {
        self.catalog.refuse_rotating_program()?;
        self.clear_legacy(purpose, host)?;
        let job = self.job(purpose, host)?;
        refuse_unset(host, purpose, &job.variables)?;
        if let Some(gone) = job
            .variables
            .served
            .as_ref()
            .filter(|folder| purpose == Purpose::Install && !folder.is_dir())
        {
            return Err(Error::invalid(format!(
                "the project of {}, {}, is gone; name another with `o2b install --target {} --project DIR`",
                host.row.name,
                gone.display(),
                host.id
            )));
        }
        let mut claims = Vec::new();
        let blocks_before = self.blocks.len();
        for wanted in wanted(host.row.edits(purpose), &job.variables) {
            if !matches!(wanted.edit.action, Action::Remove | Action::RemoveFence) {
                claims.extend(self.put(&job, &wanted)?);
            }
        }
        if purpose == Purpose::Install && self.blocks.len() == blocks_before {
            let reason = format!("the hosts policy maps no instruction file for {}", host.id);
            self.blocks.push(Report::skipped(None, reason));
        }
        let is_kept = |old: &Claim| {
            let path = files::real(&self.path_of(old));
            claims.iter().any(|new| new.same_slot(old) && files::real(&self.path_of(new)) == path)
        };
        let stale: Vec<_> = job.claims.iter().filter(|old| !is_kept(old)).collect();
        claims.extend(self.release_each(&job, &stale)?);
        self.ledger.set_claims(purpose, &host.id, claims);
        Ok(())
    }

    /// Removes what the TypeScript o2b wrote. This comes before any other edit, since those lines
    /// may repeat a key.
    pub(super) fn clear_legacy(&mut self, purpose: Purpose, host: &'a Known) -> Result<()> {
        let variables = Variables::new(self.catalog, host);
        for Wanted { edit, candidates, key, .. } in wanted(host.row.edits(purpose), &variables) {
            let is_removal = matches!(edit.action, Action::Remove | Action::RemoveFence);
            for named in candidates
                .iter()
                .filter(|named| is_removal && files::is_writable(&files::real(named)))
            {
                let file = self.open_for(edit, named)?;
                let file = &mut self.files[file];
                if edit.action == Action::Remove {
                    file.edit(&key, Edit::Remove)?;
                    file.edit_twin(&key, Edit::Remove)?;
                } else {
                    file.rewrite(|text| USAGE.remove(text))?;
                    file.rewrite_twin(|text| USAGE.remove(text))?;
                }
            }
        }
        Ok(())
    }

    /// Makes one edit, and returns its claim. There is none for a value that the user had already.
    fn put(&mut self, job: &Job<'_>, wanted: &Wanted<'_>) -> Result<Option<Claim>> {
        let Wanted { edit, key, value, .. } = wanted;
        refuse_misread(job.host, wanted)?;
        let (named, file) = self.choose(wanted)?;
        if !files::is_writable(&self.files[file].path)
            && !job
                .claims
                .iter()
                .any(|old| files::real(&self.path_of(old)) == self.files[file].path)
        {
            self.leave_alone(job.host, &named);
            return Ok(None);
        }
        let mut claim = Claim {
            file: self.catalog.context.display(&named),
            action: edit.action,
            key: key.clone(),
            hash: (edit.action != Action::Block).then(|| Claim::hash_of(value)),
            former: None,
        };
        let before = self.files[file].text.clone();
        let is_owned = if edit.action == Action::Block {
            let hidden = edit.hides.as_ref().filter(|name| named.with_file_name(name).exists());
            let (mut blocks, file) = self.blocks(file);
            let report =
                blocks.claim(file, &job.host.id, hidden.map(|name| format!("@{name}\n")))?;
            self.blocks.push(report);
            true
        } else if edit.action == Action::File {
            let file = &mut self.files[file];
            if *value == file.text || job.claims.iter().any(|old| old.file == claim.file) {
                file.take_as_ours();
            }
            value.as_str().unwrap_or_default().clone_into(&mut file.text);
            true
        } else if edit.optional && !self.has_room(file, key)? {
            false
        } else {
            if edit.action == Action::Set {
                claim.former = document::get(&self.files[file].twin_document()?, key)
                    .filter(|former| is_plain(key, former))
                    .cloned();
            }
            self.put_value(job, file, &claim, value)?
        };
        if self.files[file].text != before {
            self.remark(wanted, &named, file);
        }
        if edit.plain_json {
            self.warn_of_comments(job.host, file);
        }
        self.warn_of_switches(job, wanted, file, &claim)?;
        Ok(is_owned.then_some(claim))
    }

    /// Warns of each setting of the user's that makes the host ignore the edit.
    fn warn_of_switches(
        &mut self,
        job: &Job<'_>,
        wanted: &Wanted<'_>,
        file: usize,
        claim: &Claim,
    ) -> Result<()> {
        let edit = wanted.edit;
        let is_flagged = !edit.switched_off_by.is_empty()
            && document::get(&self.files[file].document()?, &edit.switched_off_by)
                == Some(&Value::Bool(true));
        let others = edit.ignored_if.iter().filter(|(name, off)| {
            job.variables.get(name).is_some_and(|found| {
                found == **off || found.as_array().is_some_and(|list| list.contains(off))
            })
        });
        let others = others.map(|(name, _)| name.trim_start_matches("settings.").to_owned());
        for switch in is_flagged.then(|| edit.switched_off_by.join(".")).into_iter().chain(others) {
            let host = &job.host.row.name;
            self.proposal
                .warnings
                .push(format!("`{switch}` in {} keeps {host} from using our entries", claim.file));
        }
        Ok(())
    }

    /// Warns that a file is in a read-only folder, as Nix keeps them. The other edits still go ahead.
    fn leave_alone(&mut self, host: &Known, named: &Path) {
        let warning = format!(
            "{} is in a read-only folder, and is left alone. Add the entries for {} wherever that file is made; `o2b policy show hosts` has them.",
            self.catalog.context.display(named),
            host.row.name
        );
        if !self.proposal.warnings.contains(&warning) {
            self.proposal.warnings.push(warning);
        }
    }

    /// Sets or adds `value`, and returns whether it is ours to remove later.
    fn put_value(
        &mut self,
        job: &Job<'_>,
        file: usize,
        claim: &Claim,
        value: &Value,
    ) -> Result<bool> {
        let key = &claim.key;
        let mut holders = self.claims_on(&self.files[file], Some(job)).into_iter();
        let was_ours = holders.any(|(_, other)| other.same_slot(claim))
            || job.claims.iter().any(|old| old.file == claim.file && old.same_slot(claim));
        let file = &mut self.files[file];
        let document = file.document()?;
        let hook = hook_of(value);
        let items = document::items(&document, key);
        // An older form of our hook is replaced where it stands, since Codex knows the user's own
        // hooks by their positions.
        if let Some(old) = items
            .iter()
            .find(|item| hook.is_some() && hook_of(item) == hook)
            .filter(|_| !items.contains(value))
        {
            file.edit(key, Edit::Swap { old, new: value })?;
            file.edit_twin(key, Edit::Pull(old))?;
        }
        let edit = if claim.action == Action::Add { Edit::Push(value) } else { Edit::Set(value) };
        file.edit(key, edit)?;
        let is_server = claim.action == Action::Server;
        // An uninstall must not give back an earlier o2b entry for this vault.
        if is_server
            && document::get(&file.twin_document()?, key).is_some_and(|entry| {
                starts_o2b(entry, Some(&self.catalog.vault.root))
                    || job.claims.iter().any(|old| old.matches(entry))
            })
        {
            file.edit_twin(key, Edit::Remove)?;
        }
        Ok(is_server || was_ours || file.has_of_ours(key, value)?)
    }

    /// The file that the host will really read the edit from, by name and by index. It is the
    /// candidate that has most of the key, or else the first with anything in it, or else the last.
    fn choose(&mut self, wanted: &Wanted<'_>) -> Result<(PathBuf, usize)> {
        let mut best = None;
        for named in &wanted.candidates {
            let index = self.open_for(wanted.edit, named)?;
            let file = &self.files[index];
            let document = if wanted.key.is_empty() { Value::Null } else { file.document()? };
            let depths = (1..=wanted.key.len())
                .filter(|depth| document::get(&document, &wanted.key[..*depth]).is_some());
            let rank = (depths.count(), !file.text.trim().is_empty());
            if best.as_ref().is_none_or(|(known, _)| rank > *known || *known == (0, false)) {
                best = Some((rank, (named.clone(), index)));
            }
        }
        Ok(best.expect("an edit has a file").1)
    }

    /// Whether the file exists, and nothing but tables stands on the way to `key`.
    fn has_room(&self, file: usize, key: &[String]) -> Result<bool> {
        let file = &self.files[file];
        let tables = 1..key.len();
        let document = file.document()?;
        Ok(file.exists()
            && tables
                .filter_map(|depth| document::get(&document, &key[..depth]))
                .all(Value::is_object))
    }

    /// Adds the preview's notes for an edit that has changed its file.
    fn remark(&mut self, wanted: &Wanted<'_>, named: &Path, file: usize) {
        let context = self.catalog.context;
        if named.is_symlink() {
            let real = context.display(&self.files[file].path);
            self.note(format!("{} is a link to {real}, and stays one.", context.display(named)));
        }
        if let Some(note) = &wanted.edit.note {
            self.note(note.clone());
        }
    }

    /// Warns if the file is not plain JSON, for a host that reads nothing else.
    fn warn_of_comments(&mut self, host: &Known, file: usize) {
        let file = &self.files[file];
        if let Err(cause) = serde_json::from_str::<serde::de::IgnoredAny>(&file.text) {
            let warning = format!(
                "{} ignores all of {}, our entries too, until it is plain JSON; see line {}",
                host.row.name,
                self.catalog.context.display(&file.path),
                cause.line()
            );
            // Each edit may move the line, so only the latest warning for a file is kept.
            let (subject, _) = warning.rsplit_once("; see line").unwrap_or_default();
            self.proposal.warnings.retain(|known| !known.starts_with(subject));
            self.proposal.warnings.push(warning);
        }
    }
}

/// Fails if the server entry needs a variable that is not set. Other edits are just left out then,
/// but without its server a host has nothing.
fn refuse_unset(host: &Known, purpose: Purpose, variables: &Variables<'_>) -> Result<()> {
    unset_in_server(host.row.edits(purpose), variables).map_or(Ok(()), |name| {
        let error = Error::invalid(format!(
            "the server entry of {} needs `${{{name}}}`, which is not set",
            host.id
        ));
        Err(error.help("set it, or give the row a variable with a second choice"))
    })
}

/// Whether a value may go into a lock, which is synced. It must be a scalar that looks like no
/// secret.
fn is_plain(key: &[String], value: &Value) -> bool {
    let entry = json!({ key.join("."): value }).to_string();
    !value.is_object() && !value.is_array() && text::mask(&entry, Some(Format::Json), &[]) == entry
}

/// Fails if the key or the value holds something that the edit's `cannot_hold` matches.
fn refuse_misread(host: &Known, wanted: &Wanted<'_>) -> Result<()> {
    let mut texts = wanted.key.clone();
    collect_strings(&wanted.value, &mut texts);
    let misread =
        wanted.edit.cannot_hold.as_deref().and_then(|pattern| regex_lite::Regex::new(pattern).ok());
    let found = texts.iter().find_map(|text| Some((text, misread.as_ref()?.find(text)?.as_str())));
    found.map_or(Ok(()), |(text, part)| {
        let error =
            Error::invalid(format!("{} would misread the `{part}` in {text}", host.row.name));
        Err(error.help("nothing was written; give that folder a name without it"))
    })
}
