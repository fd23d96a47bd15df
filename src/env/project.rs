//! Which project a folder belongs to.
//!
//! A repository is known by its remote, so that its clones and worktrees are one project on every
//! device. Git's own files are read directly: starting `git` would take longer than a whole hook.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Actor, Context, VaultDirs};
use crate::text::{line, sha256};

/// How many clones of clones are followed to their source.
const MAX_LOCAL_HOPS: usize = 8;

/// One repository, or one folder outside any. Records name it by its id.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Project {
    /// `github.com/acme/ferry`, or without a remote the folder's name and a hash of its path.
    pub id: String,
    /// The id that the folder had before it had a remote.
    pub local_id: String,
}

impl Project {
    /// The project of `folder`: its repository, or else the folder itself.
    pub fn containing(folder: &Path, home: &Path) -> Self {
        let folder = real(folder);
        Repository::around(&folder, home)
            .map_or_else(|| Self::local(&folder), |repository| repository.project(0))
    }

    /// The project of a folder that has no remote, such as `ferry@1a2b3c4d`.
    fn local(folder: &Path) -> Self {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let hash = sha256(folder.as_os_str().as_encoded_bytes());
        let id = plain(&format!("{}@{}", name.trim_end_matches(".git"), &hash[..8]));
        Self { local_id: id.clone(), id }
    }

    /// Whether `id` names this project, as it is or as it was before it had a remote.
    pub fn is(&self, id: &str) -> bool {
        self.id == id || self.local_id == id
    }
}

impl Context {
    /// The project that new records belong to. An agent always has one. The operator has one
    /// only inside a repository other than the vault's own.
    pub fn project(&self, vault: &VaultDirs) -> Option<Project> {
        let cwd = real(&self.cwd);
        match self.actor {
            Actor::Agent => Some(Project::containing(&cwd, &self.dirs.home)),
            Actor::Operator => {
                let repository = Repository::around(&cwd, &self.dirs.home)?;
                (repository.root != vault.root).then(|| repository.project(0))
            }
        }
    }
}

struct Repository {
    /// The main working tree, or the folder of a bare repository.
    root: PathBuf,
    /// The git folder that all of its worktrees share.
    common: PathBuf,
}

impl Repository {
    /// The nearest repository that holds `folder`. The search stops at the home folder: a
    /// repository there, as for dotfiles, would make everything one project.
    fn around(folder: &Path, home: &Path) -> Option<Self> {
        let home = real(home);
        let mut below_home = folder.ancestors().take_while(|folder| *folder != home);
        below_home.find(|folder| folder.join(".git").exists()).map(Self::at)
    }

    /// The repository whose working tree, linked worktree or bare folder is `folder`.
    fn at(folder: &Path) -> Self {
        let follow = |from: &Path, file: &str, prefix: &str| {
            let text = fs::read_to_string(from.join(file)).ok()?;
            Some(real(&from.join(text.strip_prefix(prefix)?.trim())))
        };
        let own = Some(folder.join(".git")).filter(|git| git.is_dir());
        let git =
            own.or_else(|| follow(folder, ".git", "gitdir:")).unwrap_or_else(|| folder.to_owned());
        let common = follow(&git, "commondir", "").unwrap_or(git);
        let root =
            common.parent().filter(|_| common.ends_with(".git")).unwrap_or(&common).to_owned();
        Self { root, common }
    }

    /// Its project. A clone of a local folder has that folder's, and `hops` counts such steps.
    fn project(&self, hops: usize) -> Project {
        let local = Project::local(&self.root);
        let id = match remote_url(self.common.join("config")).map(|url| (network_id(&url), url)) {
            Some((Some(id), _)) => id,
            Some((None, path)) if hops < MAX_LOCAL_HOPS => {
                let source = real(&self.root.join(path.trim_start_matches("file://")));
                Self::at(&source).project(hops + 1).id
            }
            _ => return local,
        };
        Project { id, ..local }
    }
}

/// The URL that git would fetch from: of `origin`, or else of the first remote.
fn remote_url(config: PathBuf) -> Option<String> {
    let config = gix_config::File::from_path_no_includes(config, gix_config::Source::Local).ok()?;
    let remotes = config.sections_by_name("remote")?;
    let urls = remotes.filter_map(|remote| {
        let is_origin = remote.header().subsection_name().is_some_and(|name| name == "origin");
        Some((is_origin, remote.values("url").first()?.to_string()))
    });
    urls.min_by_key(|(is_origin, _)| !is_origin).map(|(_, url)| url)
}

/// `host/path`, the same over HTTPS and SSH and with no credentials. `None` for a local path.
fn network_id(url: &str) -> Option<String> {
    let (authority, path) = match url.split_once("://") {
        Some(("file", _)) => return None,
        Some((_, rest)) => rest.split_once('/')?,
        // `git@host:path`, but not `C:\path` or `../a:b`
        None => url.split_once(':').filter(|(host, _)| host.len() > 1 && !host.contains('/'))?,
    };
    let host = authority.rsplit('@').next()?.split(':').next()?;
    let path = path.split(['?', '#']).next()?.trim_matches('/').trim_end_matches(".git");
    Some(plain(&format!("{host}/{path}").to_lowercase()))
}

/// `id` with only harmless characters. Ids appear in headings and in an agent's context, and a
/// folder can be named anything.
fn plain(id: &str) -> String {
    line::single(id).replace(|c: char| !c.is_alphanumeric() && !"@/._~+-".contains(c), "-")
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}
