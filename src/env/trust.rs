//! The files of repositories that the user has trusted on this machine.
//!
//! Anyone may have written what a clone holds, so a [`Pointer`] to a vault is followed only while
//! [`Trusted`] has its fingerprint. A change to the file, or to where it leads, ends that trust.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Context, files};
use crate::error::{Code, Error, Result};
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
        let listed = context
            .read_json(&Trusted::path(context))
            .ok()
            .and_then(|json| Trusted::deserialize(json).ok());
        self.path.parent() == Some(&files::real(&context.dirs.home))
            || listed
                .unwrap_or_default()
                .files
                .get(&self.path)
                .is_some_and(|kept| self.fingerprint(context).is_ok_and(|found| found == *kept))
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
