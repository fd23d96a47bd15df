//! What a tool call would do: the facts that guard rules and checks both go by.
//!
//! [`Seen::new`] gathers them from a [`Call`] and the disk. [`Seen::breach`] holds a check against them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;

use super::policy::{ToolCall, ToolFacts};
use super::shell::program::Programs;
use super::shell::{self, Effects, Place, Write};
use crate::brain::check::Check;
use crate::brain::page::MAX_NOTE_BYTES;
use crate::env::project::Repository;
use crate::env::{Dirs, files};
use crate::hosts::call::Call;
use crate::policy::Policy;
use crate::text::patch;
use crate::text::pattern;
use crate::text::pattern::command::{self, Command};
use crate::text::pattern::path::{Anchors, Patterns};
use crate::text::{self, Slashed, line};

/// Of how many files of one call the links are resolved, and the repository is looked for.
const MAX_RESOLVED: usize = 1000;
/// Of how many other repositories the checks are read.
const MAX_REPOSITORIES: usize = 32;
/// Looking for a pattern's words in a text is quick while their lengths, multiplied, are within this.
const QUICK_LOOK: usize = 1024 * 1024;

/// One call, as the guard sees it.
#[derive(Debug, Clone)]
pub(super) struct Seen {
    pub tool: ToolFacts,
    pub writes: Vec<Written>,
    /// The paths that it names, of which some may be no files at all.
    mentions: Vec<PathBuf>,
    /// The commands that work in another repository, each with the root of that.
    abroad: Vec<(Command, PathBuf)>,
}

/// One file or folder that a call would write.
#[derive(Debug, Clone)]
pub(super) struct Written {
    /// As it is named, and then where its links lead if that is elsewhere.
    pub spellings: Vec<PathBuf>,
    /// Those, and all that is in it.
    pub paths: Vec<String>,
    pub new_text: String,
}

impl Seen {
    pub fn new<'p>(
        call: &Call,
        cwd: &Path,
        dirs: &Dirs,
        programs: impl FnOnce() -> &'p Arc<Programs>,
    ) -> Self {
        let home = &dirs.home;
        let resolve = |from: &Path, name: &str| {
            name.strip_prefix("~/").map_or_else(|| from.join(name), |rest| home.join(rest))
        };
        let cwd = files::lexical(&resolve(cwd, call.folder.as_deref().unwrap_or_default()));
        let real_cwd = files::real(&cwd);
        let repository = Repository::around(&real_cwd, dirs);
        let root = repository.as_ref().map_or(real_cwd, |repository| repository.tree.clone());
        let place = Place { cwd, root, home: home.to_owned() };

        let Effects { commands, mut writes, mut mentions } = if call.command.is_empty() {
            Effects::default()
        } else {
            shell::read(&call.command, programs(), &place)
        };
        writes.extend(call.edits.iter().map(|edit| Write {
            path: resolve(&place.cwd, &edit.path),
            text: edit.text.clone(),
            is_whole: edit.is_whole,
            inside: Vec::new(),
        }));
        mentions.extend(call.named.iter().map(|name| resolve(&place.cwd, name)));
        let writes = writes
            .into_iter()
            .enumerate()
            .map(|(index, write)| Written::new(write, index < MAX_RESOLVED))
            .collect_vec();

        let folders = writes
            .iter()
            .take(MAX_RESOLVED)
            .filter_map(|write| write.spellings.last()?.parent())
            .unique();
        let others =
            folders.filter_map(|folder| Repository::around(folder, dirs)).map(|other| other.tree);
        let moved = commands
            .iter()
            .filter_map(|(command, folder)| Some((command, folder.as_ref()?)))
            .filter(|(_, folder)| **folder != place.cwd);
        let abroad = moved
            .take(MAX_RESOLVED)
            .filter_map(|(command, folder)| {
                let tree = Repository::around(&files::real(folder), dirs)?.tree;
                (tree != place.root).then(|| (command.clone(), tree))
            })
            .collect();
        let tool = ToolFacts {
            host: call.host.clone(),
            name: call.tool.clone(),
            paths: writes.iter().flat_map(|write| &write.paths).cloned().collect(),
            command: call.command.clone(),
            commands: commands.iter().map(|(command, _)| command.clone()).unique().collect(),
            new_text: writes
                .iter()
                .map(|write| &write.new_text)
                .filter(|text| !text.is_empty())
                .join("\n"),
            branch: repository.and_then(|repository| repository.branch()).unwrap_or_default(),
            other_roots: others
                .filter(|other| *other != place.root)
                .unique()
                .map(|other| other.slashed())
                .collect(),
            cwd: place.cwd.slashed(),
            root: place.root.slashed(),
            home: home.slashed(),
        };
        Self { tool, writes, mentions, abroad }
    }

    /// The call as it bears on each other repository in which it writes or runs something.
    pub fn in_other_repositories(&self) -> impl Iterator<Item = Self> {
        let written = self.tool.other_roots.iter().map(Path::new);
        let roots = written.chain(self.abroad.iter().map(|(_, root)| root.as_path())).unique();
        roots.take(MAX_REPOSITORIES).map(|root| {
            let there = self.abroad.iter().filter(|(_, other)| other == root);
            let mut seen = self.clone();
            seen.tool.commands = there.map(|(command, _)| command.clone()).collect();
            seen.writes.retain(|write| write.spellings.iter().any(|path| path.starts_with(root)));
            seen.tool.root = root.slashed();
            seen
        })
    }

    /// For facts that a test gives, which are about one file at most.
    pub fn given(tool: ToolFacts) -> Self {
        let write = Written {
            spellings: Vec::new(),
            paths: tool.paths.clone(),
            new_text: tool.new_text.clone(),
        };
        Self { tool, writes: vec![write], mentions: Vec::new(), abroad: Vec::new() }
    }

    /// What the guard rules are asked, as if the call wrote only `writes`.
    pub fn question(&self, writes: &[Written], approved_checks: usize) -> ToolCall {
        let paths = writes.iter().flat_map(|write| &write.paths).cloned().collect();
        let new_text =
            writes.iter().map(|write| &write.new_text).filter(|text| !text.is_empty()).join("\n");
        ToolCall { tool: self.tool.writing(paths, new_text), approved_checks }
    }

    /// What the call does that `check` forbids, such as "runs `git push -f`". The paths of one project's
    /// check do not reach into a repository beside it.
    pub fn breach(&self, check: &Check, is_global: bool) -> Option<String> {
        self.command_or_path_against(check, is_global)
            .or_else(|| self.text_against(check, is_global))
    }

    /// The part of [`Self::breach`] that is about commands and paths.
    pub fn command_or_path_against(&self, check: &Check, is_global: bool) -> Option<String> {
        if let Some(pattern) = check
            .forbid_command
            .iter()
            .find(|pattern| command::matches_any(pattern, &self.tool.commands))
        {
            return Some(format!("runs `{pattern}`"));
        }
        if self.writes.is_empty() || check.forbid_path.is_empty() {
            return None;
        }
        let anchors = self.anchors(is_global);
        let closed = Patterns::new(check.forbid_path.iter().map(String::as_str));
        let path = self.tool.paths.iter().find(|path| closed.find(path, &anchors).is_some())?;
        Some(format!("writes {}", self.shown(path)))
    }

    /// False only if [`Self::text_against`] would find nothing. Unlike that, it is quick whatever the patterns.
    pub fn may_add_text_against(&self, check: &Check) -> bool {
        let text = &self.tool.new_text;
        let may_hold = |pattern: &String| {
            pattern.len() * text.len() > QUICK_LOOK || pattern::text::may_be_found(pattern, text)
        };
        !text.is_empty() && check.forbid_text.iter().any(may_hold)
    }

    /// The part of [`Self::breach`] that is about new text.
    pub fn text_against(&self, check: &Check, is_global: bool) -> Option<String> {
        if self.tool.new_text.is_empty() || check.forbid_text.is_empty() {
            return None;
        }
        let anchors = self.anchors(is_global);
        let scope = Patterns::new(check.applies_to.iter().map(String::as_str));
        let is_in_scope = |write: &&Written| {
            !check.is_scoped()
                || write.paths.iter().any(|path| scope.find(path, &anchors).is_some())
        };
        let mut edited =
            self.writes.iter().filter(|write| !write.new_text.is_empty()).filter(is_in_scope);
        edited.find_map(|write| {
            let pattern = check
                .forbid_text
                .iter()
                .find(|pattern| pattern::text::is_found(pattern, &write.new_text))?;
            Some(format!(
                "adds text like `{pattern}` to {}",
                write.paths.first().map_or("a file", |path| self.shown(path))
            ))
        })
    }

    /// Whether the call reads or writes a file that `check` applies to.
    pub fn touches(&self, check: &Check, is_global: bool) -> bool {
        let anchors = self.anchors(is_global);
        let scope = Patterns::new(check.applies_to.iter().map(String::as_str));
        let is_in_scope = |path: &str| scope.find(path, &anchors).is_some();
        let is_mentioned = |path: &PathBuf| {
            // The root is a real path, and the folder that the agent works in may be behind a link.
            let path = files::lexical(path);
            let path = if path.starts_with(&self.tool.root) { path } else { files::real(&path) };
            is_in_scope(&path.to_string_lossy()) && (path.is_file() || self.tool.command.is_empty())
        };
        self.tool.paths.iter().any(|path| is_in_scope(path))
            || self.mentions.iter().take(MAX_RESOLVED).any(is_mentioned)
    }

    /// The folders of the first few files that the call names.
    pub fn folders(&self) -> Vec<PathBuf> {
        let named = self
            .tool
            .paths
            .iter()
            .map(PathBuf::from)
            .chain(self.mentions.iter().map(|path| files::lexical(path)));
        let folders = named
            .take(MAX_RESOLVED)
            .filter(|path| !self.tool.paths.is_empty() || path.is_file())
            .filter_map(|path| Some(path.parent()?.to_owned()));
        folders.unique().take(3).collect()
    }

    fn anchors(&self, is_global: bool) -> Anchors {
        let mut anchors = self.tool.anchors();
        anchors.roots.retain(|root| is_global || root.starts_with(&self.tool.root));
        anchors
    }

    fn shown<'p>(&self, path: &'p str) -> &'p str {
        path.strip_prefix(&self.tool.root)
            .and_then(|inside| inside.strip_prefix('/'))
            .unwrap_or(path)
    }
}

impl Written {
    fn new(Write { path, inside, text, is_whole }: Write, resolves_links: bool) -> Self {
        let mut spellings = vec![files::lexical(&path)];
        if resolves_links {
            // Hosts differ on whether `link/..` is worked out before the link is followed.
            let meant = [&spellings[0], &path].into_iter().dedup();
            spellings.extend(meant.map(|path| files::lexical(&files::real(path))).collect_vec());
            spellings.dedup();
        }
        let contents =
            spellings.iter().cartesian_product(&inside).map(|(folder, inner)| folder.join(inner));
        let paths = spellings.iter().cloned().chain(contents).map(|path| path.slashed()).collect();
        let has_old_text = is_whole && !text.is_empty() && path.is_file();
        let new_text = if has_old_text {
            patch::new_lines(files::read_lossy(&path, MAX_NOTE_BYTES).lines(), text.lines())
        } else {
            text
        };
        Self { spellings, paths, new_text }
    }
}

impl ToolFacts {
    /// The facts, if the call wrote only this.
    fn writing(&self, paths: Vec<String>, new_text: String) -> Self {
        Self {
            host: self.host.clone(),
            name: self.name.clone(),
            paths,
            command: self.command.clone(),
            cwd: self.cwd.clone(),
            commands: self.commands.clone(),
            new_text,
            branch: self.branch.clone(),
            root: self.root.clone(),
            other_roots: self.other_roots.clone(),
            home: self.home.clone(),
        }
    }

    /// What the call is known by: its line, or else its tool and first file. It holds no secret.
    pub fn subject(&self) -> String {
        let path = self.paths.first().map_or("", |path| {
            Path::new(path).strip_prefix(&self.root).ok().and_then(Path::to_str).unwrap_or(path)
        });
        let whole = if self.command.is_empty() {
            format!("{} {path}", self.name)
        } else {
            line::shorten(&self.command, 1000)
        };
        line::brief(&text::redact(&whole), 120)
    }

    pub fn anchors(&self) -> Anchors {
        Anchors {
            roots: [&self.root].into_iter().chain(&self.other_roots).map(PathBuf::from).collect(),
            home: PathBuf::from(&self.home),
        }
    }

    /// Adds to the facts of a test what a hook would have gathered.
    pub(super) fn fill_in(&mut self, policy: &Policy) {
        if !self.root.is_empty() && (self.command.is_empty() || !self.commands.is_empty()) {
            return;
        }
        let or = |own: &String, sample: &str| {
            if own.is_empty() { sample.to_owned() } else { own.clone() }
        };
        self.root = or(&self.root, &or(&self.cwd, "/repository"));
        self.home = or(&self.home, "/home/me");
        if !self.command.is_empty() && self.commands.is_empty() {
            let place = Place {
                cwd: or(&self.cwd, &self.root).into(),
                root: self.root.clone().into(),
                home: self.home.clone().into(),
            };
            let effects = shell::read(&self.command, &Arc::new(Programs::new(policy)), &place);
            self.commands =
                effects.commands.into_iter().map(|(command, _)| command).unique().collect();
            self.paths
                .extend(effects.writes.iter().map(|write| files::lexical(&write.path).slashed()));
            self.new_text.extend(effects.writes.into_iter().map(|write| write.text));
        }
    }
}
