//! The files of some hosts as they are to be, built up in memory.
//!
//! A [`Draft`] opens each file once, however many edits name it. `claim` puts a host's edits in,
//! `release` takes them out, and `inspect` only asks what the files hold. [`Draft::finish`] turns
//! the changed files, their twins and the locks into one proposal.

mod claim;
mod inspect;
mod release;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;

use super::blocks::{self, Blocks};
use super::host_file::HostFile;
use super::ledger::{Claim, DeviceLock, Ledger};
use super::policy::{Action, Edit, SETTINGS};
use super::variables::{PROVIDED, Variables, source_of, wanted};
use super::{Catalog, Known, Purpose};
use crate::change::Device;
use crate::change::consent::Proposal;
use crate::change::state_file::StateFile;
use crate::env::files;
use crate::error::Result;
use crate::text::{Format, document};

/// Changes to hosts' files and to the locks. Dropping it changes nothing on disk.
#[derive(Debug)]
pub struct Draft<'a> {
    catalog: &'a Catalog<'a>,
    ledger: Ledger,
    /// Every file opened so far. The methods pass a file around as its index here.
    files: Vec<HostFile>,
    /// Whether a block may be dropped that was edited by hand.
    force: bool,
    blocks: Vec<blocks::Report>,
    proposal: Proposal,
}

/// What becomes of the usage blocks, for the JSON reply.
#[derive(Debug, Default, Serialize)]
pub struct Details {
    /// The block at the vault's root, in the TypeScript o2b's envelope.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instruction_block: Option<blocks::Report>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub instruction_blocks: Vec<blocks::Report>,
}

/// One host's edits for one purpose.
struct Job<'a> {
    purpose: Purpose,
    host: &'a Known,
    variables: Variables<'a>,
    /// What the lock held for this host and purpose before the job.
    claims: Vec<Claim>,
}

impl<'a> Draft<'a> {
    /// An empty draft, on the locks as they are. `force` lets it drop a block that was edited by
    /// hand.
    pub fn new(catalog: &'a Catalog<'a>, device: &Device, force: bool) -> Result<Self> {
        let ledger = Ledger::read(&catalog.vault, device)?;
        let proposal = Proposal { inputs: ledger.hashes(), ..Proposal::default() };
        Ok(Self { catalog, ledger, files: Vec::new(), force, blocks: Vec::new(), proposal })
    }

    /// Adds a line to the preview, unless it is there already.
    pub fn note(&mut self, note: String) {
        if !self.proposal.notes.contains(&note) {
            self.proposal.notes.push(note);
        }
    }

    /// Has the host's server serve the project in `folder`, in this install and in later ones.
    pub fn serve(&mut self, host: &Known, folder: &Path) {
        self.ledger.device.content.projects.insert(host.id.clone(), folder.to_owned());
        self.note(format!(
            "Wherever {} works, what its agent records will belong to {}. An uninstall ends that.",
            host.row.name,
            self.catalog.context.display(folder)
        ));
    }

    /// The proposal that writes every changed file and lock. `summary` and `target` become its
    /// fields of those names.
    pub fn finish(mut self, summary: String, target: String) -> (Proposal, Details) {
        let mut proposal = Proposal { summary, target, ..std::mem::take(&mut self.proposal) };
        let mut files = Vec::new();
        for mut file in std::mem::take(&mut self.files) {
            let locks: BTreeSet<_> =
                self.claims_on(&file, None).into_iter().map(|(lock, _)| lock).collect();
            file.plan(
                &mut proposal.plan,
                !locks.is_empty() || self.ledger.block(&file.path).is_some(),
            );
            files.push((file, locks));
        }
        self.ledger.plan(&mut proposal.plan);
        // A stale twin alone is no reason to write, since it catches up whenever it is read.
        if !proposal.plan.is_empty() {
            files.into_iter().for_each(|(file, locks)| file.plan_record(&mut proposal.plan, locks));
        }
        // That a host has no such file is news only when it is the one host.
        let telling =
            self.blocks.iter().filter(|block| block.file.is_some() || self.blocks.len() == 1);
        let skipped = telling.filter_map(|block| block.skipped_reason.as_ref());
        proposal.notes.extend(skipped.map(|reason| format!("Skipped: {reason}.")));
        let root = &self.catalog.vault.root;
        let at_root = self
            .blocks
            .iter()
            .find(|block| block.file.as_ref().is_none_or(|file| file.starts_with(root)));
        (proposal, Details { instruction_block: at_root.cloned(), instruction_blocks: self.blocks })
    }

    /// Gathers what one host's edits need: its settings without our edits, and its claims so far.
    fn job(&mut self, purpose: Purpose, host: &'a Known) -> Result<Job<'a>> {
        let mut variables = Variables::new(self.catalog, host);
        variables.served = self.ledger.device.content.projects.get(&host.id).cloned();
        self.mend_twins(host, &variables)?;
        if let Some(path) = variables.path(&format!("${{{SETTINGS}}}")) {
            let file = self.open(&path, Format::from_path(&path))?;
            variables.settings = self.files[file].twin_document().unwrap_or_default();
        }
        let ours = PROVIDED.iter().filter_map(|name| variables.get(name));
        let written =
            wanted(host.row.edits(purpose), &variables).into_iter().map(|wanted| wanted.value);
        ours.chain(written).for_each(|value| collect_strings(&value, &mut self.proposal.harmless));
        Ok(Job { purpose, host, variables, claims: self.ledger.claims(purpose, &host.id) })
    }

    /// Takes our values out of a twin that was lost. Such a twin, as after its file has moved,
    /// starts as a copy with our values in it. The lock tells which those are, and what stood in
    /// their place.
    fn mend_twins(&mut self, host: &Known, variables: &Variables<'_>) -> Result<()> {
        for purpose in [Purpose::Install, Purpose::Protect] {
            for claim in self.ledger.claims(purpose, &host.id) {
                let named = self.path_of(&claim);
                let source = source_of(&claim, &named, host.row.edits(purpose), variables);
                let Some(edit) = source.filter(|edit| edit.action == Action::Set) else {
                    continue;
                };
                let file = self.open_for(edit, &named)?;
                let file = &mut self.files[file];
                if document::get(&file.twin_document()?, &claim.key)
                    .is_some_and(|value| claim.matches(value))
                {
                    let former = claim.former.as_ref();
                    file.edit_twin(
                        &claim.key,
                        former.map_or(document::Edit::Remove, document::Edit::Set),
                    )?;
                }
            }
        }
        Ok(())
    }

    /// The index of the file that `named` leads to, which is read once however it is named.
    fn open(&mut self, named: &Path, format: Option<Format>) -> Result<usize> {
        let path = files::real(named);
        if let Some(index) = self.files.iter().position(|file| file.path == path) {
            self.files[index].format = self.files[index].format.or(format);
            return Ok(index);
        }
        self.files.push(HostFile::read(self.catalog.context, path, format)?);
        Ok(self.files.len() - 1)
    }

    /// Opens a file in the format that `edit` reads it in.
    fn open_for(&mut self, edit: &Edit, named: &Path) -> Result<usize> {
        let format = edit
            .format
            .or(Format::from_path(named))
            .filter(|_| !matches!(edit.action, Action::Block | Action::File));
        self.open(named, format)
    }

    fn path_of(&self, claim: &Claim) -> PathBuf {
        self.catalog.context.resolve(Path::new(&claim.file))
    }

    /// The claims on `file` from this and other vaults, each with its lock, except those of `job`.
    fn claims_on(&self, file: &HostFile, job: Option<&Job<'_>>) -> Vec<(PathBuf, Claim)> {
        let own = &self.ledger.device;
        let others: Vec<_> = file
            .other_locks(&own.path)
            .into_iter()
            .flat_map(StateFile::<DeviceLock>::read)
            .collect();
        let mut found = Vec::new();
        for lock in others.iter().chain([own]) {
            let is_jobs = |purpose, host: &str| {
                lock.path == own.path
                    && job.is_some_and(|job| job.purpose == purpose && job.host.id == host)
            };
            let claims = lock.content.claims().filter(|(purpose, host, claim)| {
                !is_jobs(*purpose, host) && files::real(&self.path_of(claim)) == file.path
            });
            found.extend(claims.map(|(.., claim)| (lock.path.clone(), claim.clone())));
        }
        found
    }

    /// Borrows the ledger and one file together, which a change to a block needs.
    fn blocks(&mut self, file: usize) -> (Blocks<'_>, &mut HostFile) {
        (
            Blocks { catalog: self.catalog, ledger: &mut self.ledger, force: self.force },
            &mut self.files[file],
        )
    }
}

/// Adds every string in `value` to `found`, at any depth. Keys are left out.
fn collect_strings(value: &Value, found: &mut Vec<String>) {
    match value {
        Value::String(text) => found.push(text.clone()),
        Value::Array(items) => items.iter().for_each(|item| collect_strings(item, found)),
        Value::Object(entries) => entries.values().for_each(|value| collect_strings(value, found)),
        _ => {}
    }
}

/// Whether a server entry itself starts `o2b mcp`, be it ours or the TypeScript o2b's. With a
/// `vault`, it must not name another.
fn starts_o2b(entry: &Value, vault: Option<&Path>) -> bool {
    let is_o2b = |word: &Value| {
        let name = word.as_str().and_then(|path| Path::new(path).file_name()?.to_str());
        name.is_some_and(|name| name.starts_with("o2b"))
    };
    let fields = || entry.as_object().into_iter().flat_map(|entry| entry.values());
    let starts_it = fields().any(|list| {
        (is_o2b(&list[0]) && list[1] == "mcp") || (list[0] == "mcp" && fields().any(is_o2b))
    });
    let mut words = Vec::new();
    collect_strings(entry, &mut words);
    let named = words.iter().skip_while(|word| *word != "--vault").nth(1);
    starts_it
        && vault.zip(named).is_none_or(|(vault, named)| files::real(Path::new(named)) == vault)
}

/// The hook and host that an entry calls o2b for, such as `active-inject --host codex`. This
/// identifies an entry of ours, whatever has become of its path, vault or timeout.
fn hook_of(entry: &Value) -> Option<String> {
    let mut texts = Vec::new();
    collect_strings(entry, &mut texts);
    let call = |command: &String| {
        Some(command.split_once(" --vault ")?.0.rsplit_once(" hook ")?.1.to_owned())
    };
    texts.iter().filter_map(call).find(|call| call.contains(" --host "))
}
