//! The git or jj repository around a folder, and the URL of its remote.
//!
//! Their own files are read directly: starting `git` would take longer than a whole hook.

use std::fs;
use std::path::{Path, PathBuf};

use gix_config::file::includes::{self, conditional};
use gix_config::file::{Metadata, init};
use gix_config::path::interpolate;
use gix_config::{File, Source};

use crate::env::files::{self, real};
use crate::env::{Context, Dirs};

/// One working tree, and the repository behind it.
pub struct Repository {
    pub tree: PathBuf,
    /// The main working tree, or the folder of a bare repository.
    pub root: PathBuf,
    /// The git folder that all of its worktrees share.
    common: PathBuf,
    /// The git folder of this one.
    own: PathBuf,
}

/// The URL of a remote.
pub struct Url {
    pub written: String,
    /// After `insteadOf`.
    pub fetched: String,
}

impl Repository {
    /// The nearest repository that holds `folder`. The search stops at the home folder: a
    /// repository there, as for dotfiles, would make everything one project.
    pub fn around(folder: &Path, dirs: &Dirs) -> Option<Self> {
        let mut below_home = folder.ancestors().take_while(|folder| *folder != dirs.real_home);
        below_home
            .find(|folder| [".git", ".jj/repo"].iter().any(|mark| folder.join(mark).exists()))
            .map(Self::at)
    }

    /// The repository whose working tree, worktree, workspace or bare folder is `tree`.
    pub fn at(tree: &Path) -> Self {
        let folder_or_link = |from: &Path, name: &str, prefix: &str| {
            Some(from.join(name)).filter(|own| own.is_dir()).or_else(|| follow(from, name, prefix))
        };
        let git = folder_or_link(tree, ".git", "gitdir:");
        let jj = git.is_none().then(|| folder_or_link(&tree.join(".jj"), "repo", "")).flatten();
        let git = git.or_else(|| follow(&jj.as_ref()?.join("store"), "git_target", ""));
        let git = git.unwrap_or_else(|| tree.to_owned());
        let common = follow(&git, "commondir", "").unwrap_or(git.clone());
        let above =
            [".git", ".jj/repo/store/git"].into_iter().find(|inside| common.ends_with(inside));
        let root = common.ancestors().nth(above.map_or(0, |inside| inside.split('/').count()));
        Self { tree: tree.to_owned(), root: root.unwrap_or(&common).to_owned(), common, own: git }
    }

    /// The branch that is checked out, if one is.
    pub fn branch(&self) -> Option<String> {
        let head = fs::read_to_string(self.own.join("HEAD")).ok()?;
        Some(head.strip_prefix("ref: refs/heads/")?.trim().to_owned())
    }

    /// Whether git lists a worktree that held `folder`. It does so until `git worktree prune`.
    pub fn has_worktree_around(&self, folder: &Path) -> bool {
        let mut trees = files::children(&self.common.join("worktrees"))
            .filter_map(|entry| follow(&entry, "gitdir", ""));
        trees.any(|dot_git| dot_git.parent().is_some_and(|tree| folder.starts_with(tree)))
    }

    /// The URL that git would fetch from: of `origin`, or else of the first remote.
    pub fn remote_url(&self, context: &Context) -> Option<Url> {
        let own = self.config(context, self.common.join("config"))?;
        let urls = own.sections_by_name("remote")?.filter_map(|remote| {
            let is_origin = remote.header().subsection_name().is_some_and(|name| name == "origin");
            Some((is_origin, remote.values("url").first()?.to_string()))
        });
        let (_, written) = urls.min_by_key(|(is_origin, _)| !is_origin)?;

        let shared = [Source::System, Source::Git, Source::User].into_iter().filter_map(|source| {
            self.config(
                context,
                source.storage_location(&mut |name| context.env(name).map(Into::into))?,
            )
        });
        let configs: Vec<_> = shared.chain([own]).collect();
        let rewrites = configs
            .iter()
            .filter_map(|config| config.sections_by_name("url"))
            .flatten()
            .flat_map(|section| {
                let base = section.header().subsection_name().unwrap_or_default().to_string();
                let starts = section.values("insteadOf").into_iter().map(|start| start.to_string());
                starts.map(move |start| (start, base.clone()))
            });
        let longest = rewrites
            .filter(|(start, _)| written.starts_with(start))
            .max_by_key(|(start, _)| start.len());
        let fetched =
            longest.map_or(written.clone(), |(start, base)| written.replacen(&start, &base, 1));
        Some(Url { written, fetched })
    }

    /// One config file, with what it includes. If an include does not read, the rest still counts.
    fn config(&self, context: &Context, path: PathBuf) -> Option<File> {
        let home =
            interpolate::Context { home_dir: Some(&context.dirs.home), ..Default::default() };
        let place = conditional::Context { git_dir: Some(&self.common), branch_name: None };
        let options = init::Options {
            includes: includes::Options::follow(home, place),
            lossy: true,
            ..Default::default()
        };
        let file = Metadata::try_from_path(&path, Source::Local).ok()?;
        let whole = File::from_paths_metadata([file], options).ok().flatten();
        whole.or_else(|| File::from_path_no_includes(path, Source::Local).ok())
    }
}

/// The path that the file `name` in `folder` holds behind `prefix`.
fn follow(folder: &Path, name: &str, prefix: &str) -> Option<PathBuf> {
    let text = fs::read_to_string(folder.join(name)).ok()?;
    Some(real(&folder.join(text.strip_prefix(prefix)?.trim())))
}
