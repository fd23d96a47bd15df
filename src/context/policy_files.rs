//! Finding and reading the policy files of each layer.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Context, VaultDirs, files};
use crate::error::Result;
use crate::policy::{Layer, MAX_FILE_BYTES, Role, Source};
use crate::text::Format;

pub const VAULT_SETTINGS: &str = "Brain/_brain.yaml";
pub const VAULT_POLICIES: &str = "Brain/policies";

/// A file that may hold overrides.
#[derive(Debug, Clone)]
pub struct Candidate {
    pub path: PathBuf,
    pub name: String,
    pub layer: Layer,
    pub role: Role,
}

impl Candidate {
    pub(super) fn in_vault(vault: &VaultDirs, path: PathBuf, role: Role) -> Self {
        Self { name: vault.relative(&path), path, layer: Layer::Vault, role }
    }

    pub fn read(self) -> Result<Option<Arc<Source>>> {
        let format = format_of(&self.path).unwrap_or(Format::Toml);
        let bytes = files::read(&self.path, MAX_FILE_BYTES)?;
        if bytes.is_none() && self.path.is_symlink() {
            return Ok(Some(Source::absent(
                self.name,
                self.layer,
                self.role,
                format,
                "this link leads to nothing, so its policies are not in force",
            )));
        }
        Ok(bytes.map(|bytes| Source::new(self.name, self.layer, self.role, format, &bytes)))
    }
}

/// The format of a policy file, if the name is that of one.
pub fn format_of(path: &Path) -> Option<Format> {
    Format::of(path).filter(|format| *format != Format::Json)
}

/// The TOML and YAML files under `folder` in path order, without conflict copies. A link directly
/// in it is followed, since that is how a team's checkout gets there. One that leads nowhere is
/// listed too, so that it is reported.
pub fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = files::walk(folder, &|_| true)?;
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_visible = |path: &PathBuf| {
        path.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b"."))
    };
    let (links, dangling): (Vec<_>, Vec<_>) = entries
        .filter(|path| path.is_symlink() && is_visible(path))
        .partition(|path| path.exists());
    for link in links.iter().filter(|path| path.is_dir()) {
        paths.extend(files::walk(link, &|_| true)?);
    }
    paths.retain(|path| {
        format_of(path).is_some() && !files::is_conflict_copy(&path.to_string_lossy())
    });
    paths.extend(dangling);
    paths.sort();
    Ok(paths)
}

impl Context {
    /// The folder of a layer's files; the machine's if there is no vault.
    pub fn policy_folder(&self, layer: Layer, vault: Option<&VaultDirs>) -> PathBuf {
        let vault = vault.filter(|_| layer == Layer::Vault);
        vault.map_or_else(|| self.dirs.machine_policies(), |vault| vault.root.join(VAULT_POLICIES))
    }

    pub fn override_files(&self, vault: Option<&VaultDirs>) -> Result<Vec<Candidate>> {
        let mut candidates = Vec::new();
        if let Some(vault) = vault {
            let in_vault = |path, role| Candidate::in_vault(vault, path, role);
            candidates.push(in_vault(vault.root.join(VAULT_SETTINGS), Role::Settings));
            candidates.extend(
                files_in(&vault.root.join(VAULT_POLICIES))?
                    .into_iter()
                    .map(|path| in_vault(path, Role::Policy)),
            );
        }
        for path in files_in(&self.dirs.machine_policies())? {
            candidates.push(Candidate {
                name: self.display(&path),
                path,
                layer: Layer::Machine,
                role: Role::Policy,
            });
        }
        Ok(candidates)
    }
}
