//! Finding the vault that a command means.
//!
//! [`Context::vault`] tries `--vault`, `$VAULT_DIR`, the nearest trusted `.o2b-vault.json`, the active
//! profile and `config.yaml`, in that order. It gives a [`VaultDirs`], with this device's folders
//! for that vault.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::config::Config;
use super::trust::Pointer;
use super::{Context, files};
use crate::error::{Code, Error, Result};
use crate::policy::MAX_FILE_BYTES;
use crate::text::{Slashed, line, sha256};

/// In the state folder: the path of the vault that a hook last found configured.
const LAST_VAULT: &str = "last-vault";

/// A vault's folder, and the folders in which this device keeps what concerns it.
#[derive(Debug, Clone)]
pub struct VaultDirs {
    pub root: PathBuf,
    /// The journal, undo records and recent decisions.
    pub state: PathBuf,
    /// What can be derived again, such as the search index.
    pub cache: PathBuf,
}

impl VaultDirs {
    /// The full path of a file in the vault. The opposite of [`Self::relative`].
    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.join(relative)
    }

    /// A path as the vault's own files would name it.
    pub fn relative(&self, path: &Path) -> String {
        path.strip_prefix(&self.root).unwrap_or(path).slashed()
    }
}

impl Context {
    /// The vault in use, which must have a Brain.
    pub fn vault(&self) -> Result<VaultDirs> {
        let Some(path) = self.named_vault()? else {
            return Err(Error::new(Code::NoVault, "no vault is set up")
                .help("run `o2b setup`, which makes one, or name one with --vault"));
        };
        self.refuse_store(&path)?;
        if !path.join("Brain").is_dir() {
            let error =
                Error::new(Code::NoVault, format!("{} has no Brain folder", path.display()));
            return Err(error.help(format!(
                "check the path, or run `o2b brain init --vault {}`",
                line::shell_word(&path.slashed())
            )));
        }
        Ok(self.vault_at(&path))
    }

    /// The folders of the vault at `path`, which need not exist yet.
    pub fn vault_at(&self, path: &Path) -> VaultDirs {
        let root = files::real(path);
        let own = Path::new("vaults").join(&sha256(root.as_os_str().as_encoded_bytes())[..16]);
        VaultDirs { root, state: self.dirs.state.join(&own), cache: self.dirs.cache.join(&own) }
    }

    /// The first vault named by the flag, the environment, a trusted pointer, a profile or the config.
    pub fn named_vault(&self) -> Result<Option<PathBuf>> {
        if let Some(path) = self.given_vault() {
            return Ok(Some(self.resolve(path)));
        }
        if let Some(pointer) = Pointer::above(&self.cwd).find(|pointer| pointer.is_trusted(self)) {
            return pointer.vault(self).map(Some);
        }
        match self.configured_vault() {
            Ok(None) | Err(_) if self.last_vault.is_some() => Ok(self.last_vault.clone()),
            configured => configured,
        }
    }

    /// The vault whose approved checks are in force: `opened`, or else the named one, which has
    /// gone. If this device has never used that, its path is likely mistyped, and it is the last one.
    pub fn vault_of_approvals(&self, opened: Option<&VaultDirs>) -> Option<VaultDirs> {
        opened.cloned().or_else(|| {
            let named = self.vault_at(&self.named_vault().ok()??);
            match &self.last_vault {
                Some(last) if !named.state.is_dir() => Some(self.vault_at(last)),
                _ => Some(named),
            }
        })
    }

    /// The vault of the active profile, or else of `config.yaml`. It fails if one of them tries to
    /// name a vault and does not, since to go on would be to use another vault, or none.
    pub fn configured_vault(&self) -> Result<Option<PathBuf>> {
        let config = &self.dirs.config_file;
        let file = self.dirs.profiles_file();
        let profiles = self.read_json(&file)?;
        if let Some(name) = profiles["active"].as_str().filter(|name| !name.is_empty()) {
            let path = profiles["profiles"][name]["vault"].as_str().ok_or_else(|| {
                unusable(&file, &format!("no profile `{}` names a vault", line::brief(name, 80)))
            })?;
            return Ok(Some(self.beside(config, path)));
        }
        if let Some(path) = self.config.get("vault") {
            return Ok(Some(self.beside(config, path)));
        }
        self.config.line_that_mistypes("vault").map_or(Ok(None), |number| {
            Err(unusable(config, &format!("line {number} must start with `vault:`")))
        })
    }

    /// Keeps a slip in the settings from lifting the approved checks, which are kept by vault. It
    /// notes a configured vault that has a Brain, and deletes the note if the settings name none.
    /// In any other case it recalls the note. Only a hook does so: a command can report the slip.
    pub fn hold_on_to_vault(&mut self) {
        if self.given_vault().is_some() {
            return;
        }
        let note = self.dirs.state.join(LAST_VAULT);
        let last = fs::read_to_string(&note).ok().map(PathBuf::from);
        match self.configured_vault() {
            Ok(Some(path)) if last.as_ref() == Some(&path) => {}
            Ok(Some(path)) if path.join("Brain").is_dir() => {
                let _ = files::replace_private(&note, path.slashed().as_bytes());
            }
            Ok(None) if Config::read(&self.dirs.config_file).is_ok() => drop(fs::remove_file(note)),
            _ => self.last_vault = last,
        }
    }

    /// The vault that `--vault` or `$VAULT_DIR` names.
    pub(super) fn given_vault(&self) -> Option<&Path> {
        self.vault_flag
            .as_deref()
            .or(self.env("VAULT_DIR").filter(|path| !path.is_empty()).map(Path::new))
    }

    /// A path that `file` names. It is relative to that file, not to wherever the command runs.
    pub fn beside(&self, file: &Path, path: &str) -> PathBuf {
        self.resolve(&if path.starts_with('~') { path.into() } else { file.with_file_name(path) })
    }

    /// The file's value, or null if there is no such file.
    pub(super) fn read_json(&self, path: &Path) -> Result<Value> {
        let Some(bytes) = self.read_once.read(path, MAX_FILE_BYTES)? else {
            return files::refuse_dangling(path).map(|()| Value::Null);
        };
        let text = files::decode(&bytes, MAX_FILE_BYTES).map_err(|flaw| flaw.to_string());
        text.and_then(|text| serde_json::from_str(&text).map_err(|error| error.to_string()))
            .map_err(|cause| unusable(path, &cause))
    }

    /// Refuses a vault that has moved to an Open Second Brain 2.0 store. A `Brain/` folder may
    /// remain after that move, but it is stale, and writing to it would fork the user's memory.
    pub fn refuse_store(&self, vault: &Path) -> Result<()> {
        let is_configured =
            self.config.get("vault").is_some_and(|path| self.resolve(Path::new(path)) == vault);
        let elsewhere = self.mirrored("store_root").filter(|_| is_configured);
        let stores = [
            Some(vault.join(".open-second-brain-store")),
            elsewhere.map(|path| self.resolve(Path::new(path))),
        ];
        let Some(store) =
            stores.into_iter().flatten().find(|store| store.join("shared/store.json").exists())
        else {
            return Ok(());
        };
        let message = format!(
            "this vault has moved to the Open Second Brain 2.0 store at {}",
            store.display()
        );
        Err(Error::new(Code::UnsupportedVault, message).help(
            "o2b reads only the 1.x `Brain/` layout; use another vault, or roll the migration back",
        ))
    }
}

fn unusable(file: &Path, cause: &str) -> Error {
    Error::new(Code::Unreadable, format!("{}: {cause}", file.display()))
        .help("mend or remove the file")
        .in_file(file)
}
