//! Finding the files that hosts read, for one project.
//!
//! Each host's row lists what it [reads](Reading). A [`Finder`] goes through those lists, reads each file
//! once, and follows its `@` lines. A repository is foreign, so no link and no `@` line leads out of it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use globset::GlobBuilder;
use itertools::Itertools;
use walkdir::WalkDir;

use super::file::{File, Reader};
use crate::brain::Audience;
use crate::env::memo::Stamp;
use crate::env::{Context, Project, TextFile, files};
use crate::error::Result;
use crate::hosts::policy::Reading;
use crate::hosts::{Catalog, Known};
use crate::policy::Policy;
use crate::text::Slashed;
use crate::text::pattern::path::{Anchors, Patterns};

/// The largest instruction file that is read.
const MAX_BYTES: usize = 256 * 1024;
/// How many `@` lines are followed from one file to the next, as in Claude Code.
const MAX_HOPS: usize = 5;

/// How deep `**` goes.
const MAX_FOLDERS: usize = 8;

/// A search for instruction files, and what it has found so far.
pub struct Finder<'a> {
    context: &'a Context,
    pub(super) reader: Reader,
    /// The project, and the top of its working tree.
    project: Option<(Project, PathBuf)>,
    /// The files that have been read, and whether their `@` lines have been followed.
    read: HashSet<(PathBuf, bool)>,
    pub found: Found,
    /// The id of this device.
    pub(super) device: String,
}

/// The files of one search.
#[derive(Debug, Default)]
pub struct Found {
    pub files: Vec<File>,
    /// Why each of the others was not read.
    pub warnings: Vec<String>,
    /// Every path on which the result depends, and their stamp from just before each was looked at.
    pub(super) watched: Vec<PathBuf>,
    pub(super) stamp: Stamp,
}

/// How one file was come by.
#[derive(Clone, Copy)]
struct Way<'w> {
    reading: &'w Reading,
    is_the_users: bool,
    /// The folder of the repository that it is for. Empty for all of it.
    folder: &'w str,
    hops: usize,
}

impl<'a> Finder<'a> {
    /// For the project of `folder`, if it has one.
    pub fn new(context: &'a Context, policy: Policy, folder: &Path) -> Self {
        let tree = context
            .repository_at(folder)
            .map_or_else(|| files::real(folder), |repository| repository.tree);
        let project = context.project_at(folder).map(|project| (project, tree));
        Self {
            context,
            reader: Reader::new(policy),
            project,
            read: HashSet::new(),
            found: Found::default(),
            device: String::new(),
        }
    }

    /// Leaves out the files of the project.
    pub fn outside_any_project(self) -> Self {
        Self { project: None, ..self }
    }

    pub fn project(&self) -> Option<&Project> {
        self.project.as_ref().map(|(project, _)| project)
    }

    pub(super) fn tree(&self) -> Option<&Path> {
        self.project.as_ref().map(|(_, tree)| tree.as_path())
    }

    /// Each folder of the repository that is neither hidden, ignored nor another repository.
    pub fn all_folders(&self) -> Vec<PathBuf> {
        // Any folder is a project, and one that is no repository may hold all of the user's files.
        let Some(tree) = self.tree().filter(|tree| self.context.repository_at(tree).is_some())
        else {
            return Vec::new();
        };
        let ignore_file = files::read_lossy(&tree.join(".gitignore"), MAX_BYTES);
        let ignored = Patterns::new(
            ignore_file.lines().map(str::trim_end).filter(|row| !row.starts_with('#')),
        );
        let anchors =
            Anchors { roots: vec![tree.to_owned()], home: self.context.dirs.home.clone() };
        let entries =
            WalkDir::new(tree).min_depth(1).sort_by_file_name().into_iter().filter_entry(|entry| {
                let name = entry.file_name().to_string_lossy();
                entry.file_type().is_dir()
                    && !name.starts_with('.')
                    && !self.reader.params.skipped_folders.iter().any(|skipped| *skipped == name)
                    && !entry.path().join(".git").exists()
                    && ignored.find(&entry.path().join("any").to_string_lossy(), &anchors).is_none()
            });
        entries.flatten().map(walkdir::DirEntry::into_path).collect()
    }

    /// Reads every file that any host could, at the top of the project and in `folders` of it.
    pub fn read_all(&mut self, catalog: &Catalog<'_>, folders: &[PathBuf]) -> Result<()> {
        let readings = catalog
            .hosts
            .iter()
            .flat_map(|host| catalog.readings(host, self.main_tree().as_deref()))
            .collect_vec();
        // What the user wrote comes first, since it is the better wording of a twin.
        for reading in readings.iter().sorted_by_key(|reading| reading.memory) {
            self.follow(&Reading { most_bytes: None, ..reading.clone() }, folders, usize::MAX)?;
        }
        Ok(())
    }

    /// Reads the files that `host` really does.
    pub(super) fn read_as(
        &mut self,
        catalog: &Catalog<'_>,
        host: &Known,
        folders: &[PathBuf],
    ) -> Result<()> {
        let readings = catalog.readings(host, self.main_tree().as_deref());
        readings.iter().try_for_each(|reading| self.follow(reading, folders, 1))
    }

    /// Where the repository itself is, which a worktree is not.
    fn main_tree(&self) -> Option<PathBuf> {
        let tree = self.tree()?;
        Some(
            self.context
                .repository_at(tree)
                .map_or_else(|| tree.to_owned(), |repository| repository.root),
        )
    }

    /// Reads, in each place, the first `choices` of the reading's files that exist.
    fn follow(&mut self, reading: &Reading, folders: &[PathBuf], choices: usize) -> Result<()> {
        let is_the_users = reading.files.iter().all(|file| Path::new(file).is_absolute());
        let tree = self.tree().unwrap_or(Path::new("")).to_owned();
        if self.project.is_none() && (reading.memory || !is_the_users) {
            return Ok(());
        }
        let nested = folders.iter().filter(|_| reading.nested).map(PathBuf::as_path);
        for place in [tree.as_path()].into_iter().chain(nested) {
            let folder = name_within(&tree, place).unwrap_or_default();
            let way = Way { reading, is_the_users, folder: &folder, hops: 0 };
            let present = reading
                .files
                .iter()
                .map(|file| self.matching(&place.join(file)))
                .filter(|paths| !paths.is_empty());
            for path in present.take(choices).flatten().collect_vec() {
                if reading
                    .project_in
                    .as_ref()
                    .is_none_or(|mark| self.is_marked_as_ours(&path, mark))
                {
                    self.read(&path, way)?;
                }
            }
        }
        Ok(())
    }

    /// The files that `pattern` names, in which `*` and `**` are wildcards.
    fn matching(&mut self, pattern: &Path) -> Vec<PathBuf> {
        let base: PathBuf =
            pattern.iter().take_while(|part| !part.to_string_lossy().contains('*')).collect();
        self.watch(&base);
        let inside = name_within(&base, pattern).unwrap_or_default();
        if inside.is_empty() {
            return base.is_file().then_some(base).into_iter().collect();
        }
        let Ok(glob) = GlobBuilder::new(&inside).literal_separator(true).build() else {
            return Vec::new();
        };
        let depth = if inside.contains("**") { MAX_FOLDERS } else { inside.split('/').count() };
        let entries = WalkDir::new(&base)
            .min_depth(1)
            .max_depth(depth)
            .follow_links(true)
            .sort_by_file_name();
        let paths = entries.into_iter().flatten().map(walkdir::DirEntry::into_path).collect_vec();
        let matcher = (!paths.is_empty()).then(|| glob.compile_matcher());
        let is_named = |path: &PathBuf| {
            matcher
                .as_ref()
                .zip(name_within(&base, path))
                .is_some_and(|(matcher, name)| matcher.is_match(name))
        };
        paths
            .into_iter()
            .filter(|path| {
                is_named(path)
                    && path.is_file()
                    && !files::is_conflict_copy(&path.to_string_lossy())
            })
            .collect()
    }

    /// Whether the nearest file called `mark` above `path` names a folder of this project.
    fn is_marked_as_ours(&self, path: &Path, mark: &str) -> bool {
        let nearest = path.ancestors().map(|folder| folder.join(mark)).find(|mark| mark.is_file());
        nearest.is_some_and(|mark| self.is_ours(files::read_lossy(&mark, MAX_BYTES).trim()))
    }

    fn is_ours(&self, folder: &str) -> bool {
        let owner = self.context.project_at(&self.context.resolve(Path::new(folder)));
        owner.zip(self.project()).is_some_and(|(owner, own)| own.is(&owner.id))
    }

    /// `text` with blank lines in place of each top section that names another project's folder behind `mark`.
    fn without_other_projects(&self, text: &str, mark: &str) -> String {
        let rows = text.split_inclusive('\n').collect_vec();
        let sections = rows.chunk_by(|_, next| !next.starts_with("# ")).map(|rows| {
            let section = rows.concat();
            let named = section
                .split(mark)
                .skip(1)
                .filter_map(|behind| behind.split([';', ',', '\n', ')']).next());
            let folders = named.map(|folder| folder.trim_matches([' ', '`', '"'])).collect_vec();
            let is_kept = folders.is_empty() || folders.iter().any(|folder| self.is_ours(folder));
            if is_kept { section } else { "\n".repeat(rows.len()) }
        });
        sections.collect()
    }

    /// The same name means another file on another branch, or for a file of the user's, on another device.
    fn place_of_reading(&self, way: Way<'_>) -> Option<String> {
        if way.is_the_users {
            return Some(self.device.clone());
        }
        self.tree().and_then(|tree| self.context.repository_at(tree)?.branch())
    }

    fn read(&mut self, path: &Path, way: Way<'_>) -> Result<()> {
        self.watch(path);
        let real = files::real(path);
        if !real.is_file() || !self.read.insert((real.clone(), way.reading.includes)) {
            return Ok(());
        }
        let shown = self.context.display(&files::lexical(path));
        let inside =
            self.tree().and_then(|tree| name_within(tree, &real)).filter(|_| !way.is_the_users);
        let Some(name) = inside.or(way.is_the_users.then(|| shown.clone())) else {
            self.found
                .warnings
                .push(format!("{shown} is not read, since it lies outside the repository"));
            return Ok(());
        };
        let read = TextFile::read(&real, MAX_BYTES).map_err(|error| error.to_string());
        let text = match read.and_then(|file| file.map_err(|flaw| flaw.to_string())) {
            Ok(file) => file.text,
            Err(cause) => {
                self.found.warnings.push(format!("{shown} is not read: {cause}"));
                return Ok(());
            }
        };
        let text = &text[..text.floor_char_boundary(way.reading.most_bytes.unwrap_or(MAX_BYTES))];
        let own_parts =
            way.reading.project_behind.as_ref().map(|mark| self.without_other_projects(text, mark));
        let mut file = self.reader.read(
            name,
            own_parts.as_deref().unwrap_or(text),
            way.folder,
            way.reading.memory,
        )?;
        file.is_on_demand |=
            way.reading.index.as_ref().is_some_and(|index| !is_in_index(path, index));
        file.seen_on = self.place_of_reading(way);
        if !way.is_the_users || way.reading.memory {
            file.audience = Audience::from_key(self.project().map(|project| project.id.as_str()));
        }
        let includes = std::mem::take(&mut file.includes);
        if !self.read.contains(&(real, !way.reading.includes)) {
            self.found.files.push(file);
        }
        for named in includes.iter().filter(|_| way.reading.includes && way.hops < MAX_HOPS) {
            self.read(&self.context.beside(path, named), Way { hops: way.hops + 1, ..way })?;
        }
        Ok(())
    }

    fn watch(&mut self, path: &Path) {
        self.found.stamp = self.found.stamp.and(Stamp::from_path(path));
        self.found.watched.push(path.to_owned());
    }
}

/// Whether the file at `path` is the one called `index` beside it, or is named in that.
fn is_in_index(path: &Path, index: &str) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name == index || files::read_lossy(&path.with_file_name(index), MAX_BYTES).contains(&*name)
}

/// `path` as seen from `folder`, with forward slashes. `None` if it lies elsewhere.
fn name_within(folder: &Path, path: &Path) -> Option<String> {
    Some(path.strip_prefix(folder).ok()?.slashed())
}
