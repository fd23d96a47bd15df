//! Going through every place that o2b writes to, and planning what each must lose.
//!
//! The places are the vault, the lessons blocks of instruction files, and this device's own: backups,
//! undo records and the rest of the state folder. What can be derived again is not edited but dropped,
//! by `follow::finish`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use rayon::prelude::*;

use super::edit::{self, Editor};
use super::erasure::Erasure;
use super::stored::{File, Stored, Writer};
use crate::brain::log::append;
use crate::brain::page::MAX_NOTE_BYTES;
use crate::brain::{layout, scope};
use crate::change::state_file;
use crate::change::{Plan, Step, backup, receipt, undo};
use crate::env::trust::RuleFile;
use crate::env::{Context, VaultDirs, files};
use crate::error::Result;
use crate::guard::approvals::Approvals;
use crate::lessons;
use crate::text::erase::Eraser;
use crate::text::{self, line};

/// The parts of a vault's state folder that hold no record's words, or are dealt with elsewhere.
const PASSED_OVER: [&str; 3] = ["journal.json", "last-valid", "decisions"];
/// How many files are named as out of reach.
const MAX_NAMED: usize = 10;

/// One pass over the places, and its plan so far.
pub struct Sweep<'a> {
    context: &'a Context,
    vault: &'a VaultDirs,
    erasure: &'a Erasure,
    /// The eraser for the files that only o2b and agents wrote.
    thorough: Eraser,
    pub plan: Plan,
    /// The files that have a step, and those that a step makes.
    planned: HashSet<PathBuf>,
    /// The files that will still hold some of it.
    left: Vec<PathBuf>,
}

impl<'a> Sweep<'a> {
    pub fn new(context: &'a Context, vault: &'a VaultDirs, erasure: &'a Erasure) -> Self {
        let thorough = erasure.eraser.taking_credentials(erasure.takes_credentials);
        Self {
            context,
            vault,
            erasure,
            thorough,
            plan: Plan::default(),
            planned: HashSet::new(),
            left: Vec::new(),
        }
    }

    fn editor(&self, writer: Writer) -> Editor<'_> {
        let eraser = if writer == Writer::Several { &self.erasure.eraser } else { &self.thorough };
        Editor { erasure: self.erasure, eraser }
    }

    /// The records, the log, the generated pages and the agents' notes.
    pub fn vault(&mut self, stored: &Stored) {
        // In a note that the user has had a hand in, a credential may be their own.
        let is_swept = |file: &&File| {
            !(self.erasure.takes_credentials
                && file.writer == Writer::Several
                && !backup::is_backup(&file.path))
        };
        let gone: HashSet<_> = stored
            .records
            .iter()
            .filter(|record| self.erasure.removes(&record.id))
            .map(|record| &stored.files[record.file].path)
            .collect();
        let new_text = |file: &File| {
            let stays = !gone.contains(&file.path) && !self.is_only_about_removed(file);
            stays.then(|| self.editor(file.writer).edited(file))
        };
        let edited: Vec<_> =
            stored.files.par_iter().filter(is_swept).map(|file| (file, new_text(file))).collect();
        for (file, text) in edited {
            let is_log = file.path.parent() == Some(&self.vault.path(layout::LOG))
                && !scope::is_markdown(&file.path.to_string_lossy());
            let text = text.map(|text| {
                if is_log && text != file.text { append::chained_anew(text) } else { text }
            });
            self.change(file, text, self.new_path(file));
        }
    }

    /// Whether it is a removed rule's history, or a trigger that tells of a removed record.
    fn is_only_about_removed(&self, file: &File) -> bool {
        let name = file.path.file_name().unwrap_or_default().to_string_lossy();
        name.split_once(".history").is_some_and(|(id, _)| self.erasure.removes(id))
            || (file.path.starts_with(self.vault.path(layout::TRIGGERS))
                && self.erasure.is_mentioned_in(&file.text))
    }

    /// A record or a note may have the words in its name. A log's name is its date.
    fn new_path(&self, file: &File) -> PathBuf {
        let name = file.path.file_name().unwrap_or_default().to_string_lossy();
        let is_named_by_words = scope::is_markdown(&name) || name.contains(".history");
        if !is_named_by_words
            || file.path.starts_with(self.vault.path(layout::LOG))
            || file.path.parent() == Some(&self.vault.path(layout::BRAIN))
        {
            return file.path.clone();
        }
        let (stem, rest) =
            name.split_at(name.find(".history").unwrap_or(scope::without_extension(&name).len()));
        file.path.with_file_name(format!("{}{rest}", self.erasure.eraser.erase(stem)))
    }

    /// Plans to make `path` hold `text` in place of `file`. Without a text the file goes.
    fn change(&mut self, file: &File, text: Option<String>, path: PathBuf) {
        let is_same = path == file.path && text.as_ref() == Some(&file.text);
        if !is_same && !self.planned.insert(file.path.clone()) {
            return;
        }
        // Another file under the new name is what an earlier erasure made of this one.
        let text = text
            .filter(|_| path == file.path || (!path.exists() && self.planned.insert(path.clone())));
        if let Some(text) = &text {
            let after = File {
                path: path.clone(),
                bytes: Vec::new(),
                text: text.clone(),
                writer: file.writer,
            };
            let holds = |text: &String| self.erasure.eraser.finds(text);
            if self.erasure.eraser.finds(text) && edit::texts(&after).iter().any(holds) {
                self.left.push(path.clone());
            }
        }
        match text.map(|text| text::encode_like(&file.bytes, &text)) {
            _ if is_same => {}
            Some(bytes) if path == file.path => {
                self.plan.write(path, Some(file.bytes.clone()), bytes)
            }
            bytes => {
                bytes.into_iter().for_each(|bytes| self.plan.write(path.clone(), None, bytes));
                self.plan.push(Step::Remove {
                    path: file.path.clone(),
                    before: file.bytes.clone().into(),
                });
            }
        }
    }

    /// The approvals of the rules that go. Only the operator lifts one, so no tombstone does.
    pub fn approved_checks(&mut self) -> Result<()> {
        let Some(mut file) = File::read(Approvals::path(self.vault), Writer::O2b)? else {
            return Ok(());
        };
        let mut approvals = Approvals::read(self.vault)?.content;
        if approvals.checks.extract_if(.., |approved| self.erasure.removes(&approved.id)).count()
            > 0
        {
            let kept = std::mem::replace(&mut file.text, state_file::render(&approvals));
            let text = self.editor(Writer::O2b).edited(&file);
            file.text = kept;
            self.change(&file, Some(text), file.path.clone());
        }
        Ok(())
    }

    /// The lessons blocks. A lesson goes whole, since the user approved only its exact words.
    pub fn instruction_files(&mut self) -> Result<()> {
        for file in lessons::instruction_files(self.vault)? {
            let editor = self.editor(Writer::O2b);
            let text = file.without_lessons(|lesson| editor.finds(lesson))?;
            if let Some(found) = File::read(file.path().to_owned(), Writer::Several)? {
                self.change(&found, Some(text), found.path.clone());
            }
        }
        Ok(())
    }

    /// This device's backups, undo records and other state.
    pub fn own_folders(&mut self) -> Result<()> {
        let shelves = undo::folders(self.vault);
        let is_left =
            |path: &Path| PASSED_OVER.iter().any(|name| path == self.vault.state.join(name));
        let mut own = File::all_under(&self.vault.state, is_left, |_| Writer::O2b)?;
        own.extend(File::all_under(
            &self.context.dirs.state.join("host-files"),
            |_| false,
            |_| Writer::Several,
        )?);
        let receipts = receipt::list(self.context, self.vault)?;
        let backed_up = receipts
            .iter()
            .flat_map(|listed| &listed.receipt.details.files)
            .map(|written| backup::folder_of(&written.path));
        for folder in backed_up.unique() {
            own.extend(File::all_under(&folder, |_| false, |_| Writer::Several)?);
        }
        for file in &own {
            // An undo record is of no use unless it is exact. One of a host's file has its credentials.
            let text = if shelves.iter().any(|shelf| file.path.starts_with(shelf)) {
                let is_hosts = undo::is_of_host_files(self.vault, &file.path);
                let editor = self.editor(if is_hosts { Writer::Several } else { Writer::O2b });
                let holds_it = undo::texts(&file.path)?.iter().any(|text| editor.finds(text));
                (!holds_it).then(|| file.text.clone())
            } else {
                Some(self.editor(file.writer).edited(file))
            };
            self.change(file, text, file.path.clone());
        }
        Ok(())
    }

    /// The places that may still hold what is erased, in words.
    pub fn out_of_reach(&self) -> Result<Vec<String>> {
        let is_swept = |path: &Path| {
            self.planned.contains(path) || path.starts_with(self.vault.path(layout::BRAIN))
        };
        let mut notes = files::walk(&self.vault.root, &|folder| {
            !is_swept(folder) && !folder.ends_with("node_modules")
        })?;
        notes.retain(|path| scope::is_markdown(&path.to_string_lossy()) && !is_swept(path));
        notes.extend(files::walk(&self.vault.path(layout::POLICIES), &|_| true)?);
        notes.extend(
            RuleFile::around(self.context, &self.context.cwd).into_iter().map(|file| file.path),
        );
        let holding = notes
            .into_par_iter()
            .filter(|path| self.erasure.eraser.finds(&files::read_lossy(path, MAX_NOTE_BYTES)));
        let holding: Vec<_> = holding.collect();
        let files = self
            .left
            .iter()
            .chain(&holding)
            .unique()
            .map(|path| line::single(&self.context.display(path)))
            .collect_vec();

        let mut places = files
            .iter()
            .take(MAX_NAMED)
            .map(|file| format!("{file}, which still has it"))
            .collect_vec();
        places.extend(
            files.len().checked_sub(MAX_NAMED + 1).map(|more| line::count(more + 1, "more file")),
        );
        places.extend(
            self.erasure.kept_twins.iter().map(|id| format!("{id}, which says the same and stays")),
        );
        let copies = [
            (layout::SNAPSHOTS, "the TypeScript o2b's snapshots"),
            (".stversions", "Syncthing's old versions"),
            (".trash", "Obsidian's trash"),
        ];
        places.extend(
            copies
                .iter()
                .filter(|(folder, _)| self.vault.path(folder).exists())
                .map(|(folder, what)| format!("{what}, in {folder}")),
        );
        places.push(
            "git history, your own backups, and the hosts' own memories and transcripts, of which one that was never imported could bring the words back".to_owned(),
        );
        Ok(places)
    }
}
