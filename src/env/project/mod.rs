//! Which project a folder belongs to.
//!
//! A repository is known by its remote, so that its clones and worktrees are one [`Project`] on every
//! device. `repository` finds the repository around a folder, and `remote` makes an id of its URL.
//! [`seen`] remembers the ids that a folder has had, for when it is renamed or deleted.

mod remote;
mod repository;
pub mod seen;
mod ssh;

use std::path::{Path, PathBuf};

use super::files::real;
use super::{Actor, Context, VaultDirs};
use crate::error::{Code, Error};
use crate::text::sha256;
pub use repository::Repository;

/// How many clones of clones are followed to their source.
const MAX_LOCAL_HOPS: usize = 8;

/// One repository, or one folder outside any. Records name it by its id.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Project {
    /// `github.com/acme/ferry`, or without a remote the folder's name and a hash of its path.
    pub id: String,
    /// The other ids that its records may carry: the folder's own from before it had a remote, and
    /// the remote's as it is written.
    former_ids: Vec<String>,
    /// The top of the working tree, if it is a repository on this machine.
    pub tree: Option<PathBuf>,
}

impl Project {
    /// The project with this id, of which no folder is known.
    pub fn named(id: &str) -> Self {
        Self { id: id.to_owned(), ..Self::default() }
    }

    /// The project of a repository with this remote. `None` for a local path.
    pub fn with_remote(context: &Context, url: &str) -> Option<Self> {
        remote::id(context, url).map(|id| Self::named(&id))
    }

    /// Whether a record that carries `id` is this project's.
    pub fn is(&self, id: &str) -> bool {
        let mut own = self.former_ids.iter().chain([&self.id]);
        own.any(|own| own == id || remote::spells(id, own))
    }

    /// The error for a record that needs a project, in a folder that is none.
    pub fn missing() -> Error {
        Error::new(Code::Refused, "the home folder and those above it are no project, so nothing was recorded")
            .help("work in a project's folder, or have the user start the server as `o2b mcp --project DIR`")
    }
}

impl Context {
    /// The project that new records belong to. The operator has one only inside a repository other
    /// than the vault's own.
    pub fn project(&self, vault: &VaultDirs) -> Option<Project> {
        match self.actor {
            Actor::Agent => self.project_at(&self.cwd),
            Actor::Operator => {
                let repository = self.repository_at(&self.cwd)?;
                (repository.root != vault.root).then(|| self.project_of(&repository, 0))
            }
        }
    }

    /// The project of `folder`: its repository, or else the folder itself. The home folder and those
    /// above it are none, since hosts start their servers there for every project.
    pub fn project_at(&self, folder: &Path) -> Option<Project> {
        let folder = real(folder);
        match Repository::around(&folder, &self.dirs) {
            Some(repository) => Some(self.project_of(&repository, 0)),
            None => (folder.parent().is_some() && !self.dirs.real_home.starts_with(&folder))
                .then(|| Project::named(&local_id(&folder))),
        }
    }

    /// The repository that `folder` is in.
    pub fn repository_at(&self, folder: &Path) -> Option<Repository> {
        Repository::around(&real(folder), &self.dirs)
    }

    /// The project that a deleted worktree belonged to, if this machine has seen it, or one of the
    /// repositories around `neighbours` still lists it.
    pub fn project_of_deleted<'f>(
        &self,
        folder: &Path,
        neighbours: impl Iterator<Item = &'f Path>,
    ) -> Option<Project> {
        let mut repositories = neighbours.filter_map(|neighbour| self.repository_at(neighbour));
        let folder = real(folder);
        seen::last_id(self, &folder).map(|id| Project::named(&id)).or_else(|| {
            repositories
                .find(|repository| repository.has_worktree_around(&folder))
                .map(|repository| self.project_of(&repository, 0))
        })
    }

    /// A clone of a local folder has that folder's project, and `hops` counts such steps.
    fn project_of(&self, repository: &Repository, hops: usize) -> Project {
        let mut ids = vec![local_id(&repository.root)];
        if let Some(url) = repository.remote_url(self) {
            ids.extend(remote::id_as_written(&url.written));
            match remote::id(self, &url.fetched).or_else(|| remote::id(self, &url.written)) {
                Some(id) => ids.push(id),
                None if hops < MAX_LOCAL_HOPS => {
                    let source =
                        real(&repository.root.join(url.fetched.trim_start_matches("file://")));
                    let source = self.project_of(&Repository::at(&source), hops + 1);
                    ids.extend(source.former_ids.into_iter().chain([source.id]));
                }
                None => {}
            }
        }
        let id = ids.pop().unwrap_or_default();
        ids.retain(|former| *former != id);
        Project { id, former_ids: ids, tree: Some(repository.tree.clone()) }
    }
}

/// The id of a folder that has no remote, such as `ferry@1a2b3c4d`.
fn local_id(folder: &Path) -> String {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let hash = sha256(folder.as_os_str().as_encoded_bytes());
    remote::plain(&format!("{}@{}", name.trim_end_matches(".git"), &hash[..8]))
}
