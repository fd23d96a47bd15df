//! The files that a command would write. This is where the disk is looked at: for globs, and for what
//! is in a folder.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use itertools::Itertools;

use super::program::{Arguments, Program, Writes};
use super::word::Word;
use super::{Shell, UNKNOWN, Write};
use crate::env::files;
use crate::text::pattern::path::{Anchors, Patterns, matches_name};
use crate::text::{Slashed, patch};

/// How much of one folder is looked at. The shallow entries come first, so that `node_modules` does
/// not crowd out its neighbours.
const MAX_ENTRIES: usize = 5000;
pub(super) const MAX_READ_BYTES: usize = 1024 * 1024;

/// One thing under a folder.
pub(super) struct Entry {
    /// From that folder.
    pub path: PathBuf,
    pub is_folder: bool,
    /// 1 for a child.
    pub depth: usize,
}

/// Calls `visit` for what is under `folder`, level by level. It answers whether to go into a folder.
pub(super) fn descend(folder: &Path, deadline: Instant, mut visit: impl FnMut(&Entry) -> bool) {
    let mut waiting = VecDeque::from([(PathBuf::new(), 1)]);
    let mut left = MAX_ENTRIES;
    while let Some((inner, depth)) = waiting.pop_front().filter(|_| left > 0) {
        for child in fs::read_dir(folder.join(&inner)).into_iter().flatten().flatten().take(left) {
            if Instant::now() > deadline {
                return;
            }
            left -= 1;
            let is_folder = child.file_type().is_ok_and(|kind| kind.is_dir());
            let entry = Entry { path: inner.join(child.file_name()), is_folder, depth };
            if visit(&entry) && is_folder && child.file_name() != ".git" {
                waiting.push_back((entry.path, depth + 1));
            }
        }
    }
}

impl Shell<'_> {
    /// The full path of `name`. `None` if it is not known where that starts.
    pub(super) fn resolve(&self, name: &str) -> Option<PathBuf> {
        let path = Path::new(name);
        if name.is_empty() || name.starts_with(UNKNOWN) {
            return None;
        }
        if path.has_root() {
            Some(path.to_owned())
        } else {
            Some(self.scope.cwd.as_ref()?.join(path))
        }
    }

    /// The names that the shell would put in place of `word`. A glob that matches nothing stays.
    pub(super) fn globbed(&mut self, word: &Word) -> Vec<String> {
        if !word.is_glob {
            return vec![word.text.clone()];
        }
        let mut found = vec![String::new()];
        for part in word.text.split_inclusive('/') {
            let glob = part.trim_end_matches('/');
            let mut longer = Vec::new();
            for start in &found {
                if !Word::unquoted(glob).is_glob {
                    longer.push(format!("{start}{part}"));
                    continue;
                }
                let children = self
                    .resolve(&format!("{start}."))
                    .into_iter()
                    .flat_map(|folder| files::children(&folder));
                let names = children
                    .filter_map(|path| Some(path.file_name()?.to_string_lossy().into_owned()));
                let matching = names.filter(|name| {
                    matches_name(glob, name) && (glob.starts_with('.') || !name.starts_with('.'))
                });
                longer.extend(matching.map(|name| format!("{start}{name}{}", &part[glob.len()..])));
            }
            longer.truncate(MAX_ENTRIES);
            found = longer;
        }
        found.retain(|name| self.resolve(name).is_some_and(|path| path.symlink_metadata().is_ok()));
        found.sort();
        if found.is_empty() || !self.spend(found.iter().map(String::len).sum()) {
            vec![word.text.clone()]
        } else {
            found
        }
    }

    /// The paths that `word` names. Of a glob that matches nothing yet, only the folder is known.
    fn paths(&mut self, word: &Word) -> Vec<PathBuf> {
        let mut names = self.globbed(word);
        if word.is_glob
            && names == [word.text.as_str()]
            && !self.resolve(&word.text).is_some_and(|path| path.exists())
        {
            let known =
                word.text.split_inclusive('/').take_while(|part| !Word::unquoted(part).is_glob);
            names = vec![format!("{}{UNKNOWN}", known.collect::<String>())];
        }
        names
            .iter()
            .filter_map(|name| self.resolve(name))
            .filter(|path| !path.starts_with("/dev"))
            .collect()
    }

    pub(super) fn write_file(&mut self, file: &Word, text: &str, is_whole: bool) {
        for path in self.paths(file).into_iter().filter(|path| !path.is_dir()) {
            self.note(Write { path, text: text.to_owned(), is_whole, ..Write::default() });
        }
    }

    /// Notes a write of `path`, and of all that is in the folder `like` at the same place in it.
    pub(super) fn write_tree(&mut self, path: PathBuf, like: Option<&Path>) {
        let mut inside = Vec::new();
        // To remove a link leaves what it leads to.
        if let Some(folder) = like.filter(|folder| !folder.is_symlink() && self.budget > 0) {
            descend(folder, self.deadline, |entry| {
                inside.push(entry.path.clone());
                true
            });
        }
        self.note(Write { path, inside, ..Write::default() });
    }

    fn note(&mut self, write: Write) {
        if self.spend(
            (write.inside.len() + 1) * (write.path.as_os_str().len() + 64) + write.text.len(),
        ) {
            self.effects.writes.push(write);
        }
    }

    /// The files at `name` that `is_wanted` admits, but for those that the repository's `.gitignore` names.
    pub(super) fn files_at(
        &self,
        name: &str,
        is_wanted: impl Fn(&str, &Path) -> bool,
    ) -> Vec<String> {
        let Some(folder) = self.resolve(name).filter(|path| path.is_dir()) else {
            return vec![name.to_owned()];
        };
        let ignored = files::read_lossy(&self.place.root.join(".gitignore"), MAX_READ_BYTES);
        let ignored = Patterns::new(ignored.lines());
        let anchors = Anchors { roots: vec![self.place.root.clone()], ..Anchors::default() };
        // There may be others, among those that are not looked at.
        let mut found = vec![format!("{name}/{UNKNOWN}")];
        descend(&folder, self.deadline, |entry| {
            let path = files::lexical(&folder.join(&entry.path));
            let probe = if entry.is_folder { path.join(UNKNOWN) } else { path.clone() };
            let is_kept = ignored.find(&probe.to_string_lossy(), &anchors).is_none();
            let inner = entry.path.slashed();
            if is_kept && path.is_file() && is_wanted(&inner, &path) {
                found.push(format!("{name}/{inner}"));
            }
            is_kept
        });
        found
    }

    /// The text of `file`, if it is named as a patch.
    pub(super) fn patch_in(&mut self, file: &Word) -> String {
        let path = self.resolve(&file.text).filter(|path| path.is_file());
        self.effects.mentions.extend(path.clone());
        let patch = path.filter(|path| {
            path.extension().is_some_and(|ending| ending == "patch" || ending == "diff")
        });
        patch.map_or(UNKNOWN.to_owned(), |path| files::read_lossy(&path, MAX_READ_BYTES))
    }

    /// Notes what `row` says that the command writes.
    pub(super) fn write_by(&mut self, row: &Program, arguments: &Arguments<'_>) {
        arguments
            .values(row, &row.output)
            .iter()
            .filter(|file| file.text != "-")
            .for_each(|file| self.write_file(file, "", false));
        let Some(writes) = row.writes else { return };
        let target = arguments.values(row, &row.target).pop();
        let operands = arguments.operands(row).collect_vec();
        let words = || operands.iter().map(|(word, _)| *word);
        match writes {
            Writes::Files => words().for_each(|file| self.write_file(file, "", false)),
            Writes::First => words().take(1).for_each(|file| self.write_file(file, "", false)),
            Writes::Input => {
                let text =
                    if self.input.trim() == UNKNOWN { String::new() } else { self.input.clone() };
                words().for_each(|file| {
                    self.write_file(file, &text, !arguments.has(row, "-a --append"))
                });
            }
            Writes::Trees | Writes::Existing => {
                let has_dashes = operands.iter().any(|(_, is_behind)| *is_behind);
                for (word, is_behind) in &operands {
                    let is_sure = writes == Writes::Trees || *is_behind;
                    for path in self
                        .paths(word)
                        .into_iter()
                        .filter(|path| is_sure || (!has_dashes && path.exists()))
                    {
                        self.write_tree(path.clone(), Some(&path));
                    }
                }
            }
            Writes::Unpack => {
                let folder = target.map_or(".".to_owned(), |folder| folder.text);
                self.write_file(&Word::quoted(format!("{folder}/{UNKNOWN}")), "", false);
            }
            Writes::Patch => self.write_patched(&words().collect_vec()),
            Writes::Copy | Writes::Sync | Writes::Link | Writes::Move => {
                let names = words().flat_map(|word| self.globbed(word)).collect();
                let is_exact = arguments.has(row, "--no-target-directory")
                    || (writes != Writes::Sync && arguments.has(row, "-T"));
                let earlier = self.effects.writes.len();
                self.transfer(writes, names, target, is_exact);
                let excluded = arguments.values(row, "--exclude");
                let excluded = Patterns::new(excluded.iter().map(|word| word.text.as_str()));
                for write in &mut self.effects.writes[earlier..] {
                    write.inside.retain(|path| {
                        excluded.find(&path.to_string_lossy(), &Anchors::default()).is_none()
                    });
                }
            }
        }
    }

    fn write_patched(&mut self, operands: &[&Word]) {
        let mut patches = vec![self.input.clone()];
        for operand in operands {
            let text = if operand.text.contains('\n') {
                operand.text.clone()
            } else {
                self.patch_in(operand)
            };
            // As in `patch file < changes`.
            if text == UNKNOWN && self.resolve(&operand.text).is_some_and(|path| path.is_file()) {
                self.write_file(operand, "", false);
            }
            patches.push(text);
        }
        for change in patches.iter().flat_map(|text| patch::changes(text)) {
            self.write_file(&Word::quoted(&change.path), &change.new_text(), false);
        }
    }

    /// Notes a copy, link or move of `names` to the last of them, or into `target`. With `is_exact` the
    /// last is the new name, even if it is a folder.
    fn transfer(
        &mut self,
        how: Writes,
        mut names: Vec<String>,
        target: Option<Word>,
        is_exact: bool,
    ) {
        let is_named_folder = target.is_some() || names.len() != 2;
        let last = target
            .map(|folder| folder.text)
            .or_else(|| if names.len() > 1 { names.pop() } else { None });
        let last =
            last.unwrap_or_else(|| if how == Writes::Link { "." } else { UNKNOWN }.to_owned());
        let is_remote =
            how == Writes::Sync && last.split('/').next().is_some_and(|first| first.contains(':'));
        let destination = self.resolve(&last).filter(|_| !is_remote);
        let is_folder = is_named_folder
            || last.ends_with('/')
            || destination.as_ref().is_some_and(|path| path.is_dir());
        for name in &names {
            let source = self.resolve(name);
            if let Some(source) = source.as_ref().filter(|_| how == Writes::Move) {
                self.write_tree(source.clone(), Some(source));
            }
            let Some(destination) = destination.clone().filter(|path| !path.starts_with("/dev"))
            else {
                continue;
            };
            let is_content = name.ends_with("/.") || (how == Writes::Sync && name.ends_with('/'));
            let own_name =
                Path::new(name).file_name().filter(|_| is_folder && !is_exact && !is_content);
            let path = own_name.map_or_else(|| destination.clone(), |own| destination.join(own));
            self.write_tree(path, source.as_deref().filter(|_| how != Writes::Link));
        }
    }
}
