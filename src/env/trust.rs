//! The files of repositories that the user has trusted on this machine.
//!
//! Anyone may have written what a clone holds. So a [`Pointer`] to a vault, or a [`RuleFile`], counts only
//! while [`Trusted`] has its fingerprint. A change to what it says, or to where it leads, ends that trust.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::memo::Stamp;
use super::{Context, files, overrides};
use crate::error::{Code, Error, Result};
use crate::policy::MAX_FILE_BYTES;
use crate::text::{line, sha256};

const POINTER: &str = ".o2b-vault.json";

/// The content of `trusted.json` in the state folder.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Trusted {
    /// The fingerprint of each file, by its path.
    pub files: BTreeMap<PathBuf, String>,
}

impl Trusted {
    pub fn path(context: &Context) -> PathBuf {
        context.dirs.state.join("trusted.json")
    }

    /// The fingerprint that `file` was trusted with.
    fn fingerprint_of(context: &Context, file: &Path) -> Option<String> {
        let listed = context.read_json(&Self::path(context)).ok()?;
        Some(listed["files"][file.to_str()?].as_str()?.to_owned())
    }
}

/// A `.o2b-vault.json`, which names the vault for its folder and those below.
#[derive(Debug)]
pub struct Pointer {
    pub path: PathBuf,
}

impl Pointer {
    /// The pointers at and above `folder`, the nearest first.
    pub fn above(folder: &Path) -> impl Iterator<Item = Self> + use<> {
        let paths: Vec<_> = folder
            .ancestors()
            .map(|folder| folder.join(POINTER))
            .filter(|path| path.is_file())
            .collect();
        paths
            .into_iter()
            .map(|path| Self { path: files::real(path.parent().unwrap_or(&path)).join(POINTER) })
    }

    /// The vault that it names.
    pub fn vault(&self, context: &Context) -> Result<PathBuf> {
        let named = context.read_json(&self.path)?["vault"]
            .as_str()
            .map(|path| context.beside(&self.path, path));
        // To go on looking would let a client's project write to the personal vault.
        named.ok_or_else(|| {
            Error::new(Code::Unreadable, format!("{} names no vault", self.path.display()))
                .help(r#"write it as {"vault": "<path>"}, or remove it"#)
                .in_file(&self.path)
        })
    }

    /// A hash of the folder that it really leads to, which a link in the repository could change.
    pub fn fingerprint(&self, context: &Context) -> Result<String> {
        Ok(sha256(files::real(&self.vault(context)?).as_os_str().as_encoded_bytes()))
    }

    /// Whether it may be followed. One in the home folder is the user's own.
    pub fn is_trusted(&self, context: &Context) -> bool {
        self.path.parent() == Some(&context.dirs.real_home)
            || Trusted::fingerprint_of(context, &self.path)
                .is_some_and(|kept| self.fingerprint(context).is_ok_and(|found| found == kept))
    }
}

/// One file of the rules that a team shares.
#[derive(Debug)]
pub struct RuleFile {
    pub path: PathBuf,
    /// Its path in the main working tree, so that every worktree with the same text shares its trust.
    pub trusted_as: PathBuf,
    pub text: String,
}

impl RuleFile {
    /// Where a repository keeps them.
    pub const FOLDER: &str = ".o2b/rules";

    /// The files of the repository around `folder`, in path order.
    pub fn around(context: &Context, folder: &Path) -> Vec<Self> {
        let Some(repository) = context.repository_at(folder) else { return Vec::new() };
        let files = Self::paths(&repository.tree).sorted().map(|path| {
            let trusted_as =
                repository.root.join(Self::FOLDER).join(path.file_name().unwrap_or_default());
            Self::read(path, trusted_as)
        });
        files.collect()
    }

    pub fn read(path: PathBuf, trusted_as: PathBuf) -> Self {
        Self { text: files::read_lossy(&path, MAX_FILE_BYTES), path, trusted_as }
    }

    /// It changes with the files of the working `tree`, and with what is trusted.
    pub fn stamp(context: &Context, tree: Option<&Path>) -> Stamp {
        let paths =
            tree.into_iter().flat_map(Self::paths).flat_map(|path| [path, Trusted::path(context)]);
        paths.unique().map(|path| Stamp::from_path(&path)).collect()
    }

    fn paths(tree: &Path) -> impl Iterator<Item = PathBuf> + use<> {
        files::children(&tree.join(Self::FOLDER))
            .filter(|path| overrides::format_of(path).is_some() && path.is_file())
    }

    /// A hash of its lines, whichever ends git has given them.
    pub fn fingerprint(&self) -> String {
        sha256(self.text.lines().join("\n"))
    }

    pub fn is_trusted(&self, context: &Context) -> bool {
        Trusted::fingerprint_of(context, &self.trusted_as) == Some(self.fingerprint())
    }
}

impl Context {
    /// A sentence for the user, if a pointer would choose the vault here and is not trusted.
    pub fn untrusted_notice(&self) -> Option<String> {
        let pointer = Pointer::above(&self.cwd)
            .next()
            .filter(|pointer| self.given_vault().is_none() && !pointer.is_trusted(self))?;
        Some(format!(
            "{} is not trusted, so the vault that it names is not used. If it is yours, run `o2b trust` there.",
            line::single(&self.display(&pointer.path))
        ))
    }
}
