//! The override files in force, and which layer may set which policy.
//!
//! [`Context::overrides`] lists each layer's files as [`Candidate`]s, and reads them into
//! [`Overrides`]. [`Overrides::load`] hands a policy its own files, and fails if any is broken or
//! stands in a layer that [`TRUST`] forbids. How a hook goes on past such a file is in `last_valid`.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use itertools::Itertools;
use serde_json::Value;

use super::{Context, VaultDirs, files};
use crate::error::Result;
use crate::policy::{
    self, Layer, Loaded, MAX_FILE_BYTES, Policy, Problem, ProblemCode, Role, Scrutiny, Source, Spec,
};
use crate::text::{Format, words};

/// The vault's settings file, some of whose keys set params.
pub const VAULT_SETTINGS: &str = "Brain/_brain.yaml";
/// The folder of the vault's overrides.
pub const VAULT_POLICIES: &str = "Brain/policies";

/// Each policy, and the least trusted layer that may set it. A vault is synced and agents write
/// to it, so this table is part of the floor, and is not itself a policy.
pub const TRUST: [(&str, Layer); 15] = [
    ("learning", Layer::Vault),
    ("search", Layer::Vault),
    ("triggers", Layer::Vault),
    ("lessons", Layer::Machine),
    ("capture", Layer::Machine),
    ("import", Layer::Machine),
    ("consent", Layer::Machine),
    ("hosts", Layer::Machine),
    ("guard", Layer::Machine),
    ("skills", Layer::Machine),
    ("decision-models", Layer::Machine),
    ("embeddings", Layer::Machine),
    ("tools", Layer::Machine),
    ("doctor", Layer::Machine),
    ("secrets", Layer::Machine),
];

/// The override files of all policies, in the order in which they apply.
#[derive(Debug, Clone, Default)]
pub struct Overrides {
    pub sources: Vec<Arc<Source>>,
    /// Where a policy belongs that the vault may not set.
    machine_folder: String,
}

impl Context {
    /// One policy under the layers in force.
    pub fn policy(&self, vault: Option<&VaultDirs>, spec: &'static Spec) -> Result<Policy> {
        Ok(self.overrides(vault).load(spec)?)
    }

    /// One policy that only the machine may set, whatever state its files are in.
    pub fn machine_policy(&self, spec: &'static Spec) -> Policy {
        self.overrides(None).load_or_fall_back(self, spec, &self.dirs.state).0
    }

    /// Reads the overrides of every layer. Without a vault, that layer is left out.
    pub fn overrides(&self, vault: Option<&VaultDirs>) -> Overrides {
        let sources = self.override_files(vault).into_iter().filter_map(|file| file.read(self));
        Overrides::new(self, sources.collect()).with_settings(self)
    }

    /// The folder of a layer's files; the machine's if there is no vault.
    pub fn policy_folder(&self, layer: Layer, vault: Option<&VaultDirs>) -> PathBuf {
        let vault = vault.filter(|_| layer == Layer::Vault);
        vault.map_or_else(|| self.dirs.machine_policies(), |vault| vault.root.join(VAULT_POLICIES))
    }

    /// The files that may hold overrides, in the order in which they apply. None is read yet.
    pub fn override_files(&self, vault: Option<&VaultDirs>) -> Vec<Candidate> {
        let mut candidates = Vec::new();
        if let Some(vault) = vault {
            let in_vault = |path, role| Candidate::in_vault(vault, path, role);
            candidates.push(in_vault(vault.root.join(VAULT_SETTINGS), Role::Settings));
            candidates.extend(
                self.read_once
                    .list(&vault.root.join(VAULT_POLICIES), files_in)
                    .into_iter()
                    .filter(|path| !files::is_copy(path))
                    .map(|path| in_vault(path, Role::Policy)),
            );
        }
        for path in self.read_once.list(&self.dirs.machine_policies(), files_in) {
            candidates.push(Candidate {
                name: self.display(&path),
                path,
                layer: Layer::Machine,
                role: Role::Policy,
            });
        }
        candidates
    }
}

impl Overrides {
    /// Exactly these files, without what `config.yaml` and the environment set.
    pub fn new(context: &Context, sources: Vec<Arc<Source>>) -> Self {
        Self { sources, machine_folder: context.display(&context.dirs.machine_policies()) }
    }

    /// Adds what `config.yaml` and the environment set, each at its layer.
    pub fn with_settings(mut self, context: &Context) -> Self {
        self.sources.extend(context.setting_sources());
        self.sources.sort_by_key(|source| source.layer);
        self
    }

    /// Adds `_brain.yaml` alone, so that nothing else in the vault can get in the way of a guard.
    pub fn with_vault_settings(mut self, context: &Context, vault: Option<&VaultDirs>) -> Self {
        let settings = vault.and_then(|vault| {
            Candidate::in_vault(vault, vault.root.join(VAULT_SETTINGS), Role::Settings)
                .read(context)
        });
        self.sources.splice(0..0, settings);
        self
    }

    /// The files that feed one policy.
    pub fn sources_for(&self, spec: &Spec) -> Vec<Arc<Source>> {
        self.sources.iter().filter(|source| self.feeds(source, spec)).cloned().collect()
    }

    pub(super) fn feeds(&self, source: &Arc<Source>, spec: &Spec) -> bool {
        match source.role {
            Role::Settings => !spec.settings.is_empty(),
            Role::Policy => self.owner(source).is_ok_and(|owner| owner == Some(spec.name)),
        }
    }

    /// Files that belong to no policy, or stand in a layer that may not set theirs. Each is an
    /// error for every policy: its author believes that it is in force.
    pub fn strays(&self) -> Vec<Problem> {
        let policies = self.sources.iter().filter(|source| source.role == Role::Policy);
        policies.filter_map(|source| self.owner(source).err()).collect()
    }

    /// The policy that `source` feeds; `None` for a file that is not a policy at all.
    fn owner(&self, source: &Arc<Source>) -> Result<Option<&'static str>, Problem> {
        if !looks_like_policy(source) {
            return Ok(None);
        }
        let names = || TRUST.iter().map(|(name, _)| *name);
        let place = source.root().join("policy");
        let file_stem =
            source.name.rsplit(['/', '\\']).next().and_then(|name| name.split('.').next());
        let declared = match (source.declared_policy(), source.content()) {
            (Some(declared), _) => declared,
            (None, Err(flaw)) => {
                let named = names().find(|name| file_stem == Some(name));
                return named.map(Some).ok_or_else(|| Problem::unreadable(source, flaw));
            }
            (None, Ok(content)) => {
                let keys = content
                    .as_object()
                    .into_iter()
                    .flat_map(|keys| keys.keys().map(String::as_str));
                let near =
                    words::closest("policy", keys).map_or(place, |key| source.root().join(key));
                let name =
                    file_stem.and_then(|stem| words::closest(stem, names())).unwrap_or(TRUST[0].0);
                let line = if source.format == Format::Toml {
                    format!("policy = \"{name}\"")
                } else {
                    format!("policy: {name}")
                };
                let problem = Problem::new(
                    ProblemCode::UnknownPolicy,
                    &near,
                    "the file does not say which policy it belongs to",
                    format!("start it with `{line}`"),
                );
                return Err(problem.spanning(near.key_span()));
            }
        };
        match TRUST.iter().find(|(name, _)| *name == declared) {
            Some((name, lowest)) if source.layer != Layer::Vault || *lowest == Layer::Vault => {
                Ok(Some(name))
            }
            known
                if source.layer == Layer::Vault
                    && (known.is_some() || words::closest(declared, names()).is_none()) =>
            {
                let allowed = TRUST.iter().filter(|(_, lowest)| *lowest == Layer::Vault);
                let help = format!(
                    "a vault is synced and agents write to it, so it may set only {}; move the file to {}",
                    allowed.map(|(name, _)| name).join(", "),
                    self.machine_folder
                );
                Err(Problem::new(
                    ProblemCode::WrongLayer,
                    &place,
                    format!("a vault may not set the `{declared}` policy"),
                    help,
                ))
            }
            _ => Err(Problem::new(
                ProblemCode::UnknownPolicy,
                &place,
                format!("there is no policy `{declared}`"),
                words::suggest(declared, names()),
            )),
        }
    }

    /// The policy under its overrides. An error in one of them, or any [stray](Self::strays), fails
    /// it.
    pub fn load(&self, spec: &'static Spec) -> Result<Policy, Vec<Problem>> {
        let Loaded { policy, mut problems } =
            policy::load(spec, &self.sources_for(spec), Scrutiny::Overrides);
        let strays = self.strays();
        match policy {
            Some(policy) if strays.is_empty() => Ok(policy),
            _ => {
                problems.extend(strays);
                Err(problems)
            }
        }
    }
}

/// A file that may hold overrides.
#[derive(Debug, Clone)]
pub struct Candidate {
    pub path: PathBuf,
    pub name: String,
    pub layer: Layer,
    pub role: Role,
}

impl Candidate {
    fn in_vault(vault: &VaultDirs, path: PathBuf, role: Role) -> Self {
        Self { name: vault.relative(&path), path, layer: Layer::Vault, role }
    }

    /// Reads the file. `None` if there is none. One that cannot be read is a broken source, and so
    /// takes no other file out of force.
    pub fn read(self, context: &Context) -> Option<Arc<Source>> {
        let format = format_of(&self.path).unwrap_or(Format::Toml);
        let absent =
            |why: &str| Source::absent(self.name.clone(), self.layer, self.role, format, why);
        let bytes = match context.read_once.read(&self.path, MAX_FILE_BYTES) {
            Ok(Some(bytes)) => bytes,
            Ok(None) => return self.path.is_symlink().then(|| absent(files::DANGLING)),
            Err(error) => return Some(absent(&error.message)),
        };
        let mut parsed = context.parsed.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known = parsed.iter().find(|(read, source)| {
            Arc::ptr_eq(read, &bytes) && source.name == self.name && source.layer == self.layer
        });
        if let Some((_, source)) = known {
            return Some(Arc::clone(source));
        }
        let source = Source::new(self.name, self.layer, self.role, format, &bytes);
        parsed.push((bytes, Arc::clone(&source)));
        Some(source)
    }
}

/// The least trusted layer that may set the policy `name`.
pub fn lowest_layer(name: &str) -> Layer {
    TRUST.iter().find(|(known, _)| *known == name).map_or(Layer::Machine, |(_, lowest)| *lowest)
}

/// Whether a file is meant as a policy. A folder of policies may hold other TOML and YAML too, but
/// anything that may be a policy with a slip in it counts as one.
pub fn looks_like_policy(source: &Source) -> bool {
    let is_ours =
        |key: &str| words::closest(key, ["policy", "params", "rules", "tables", "tests"]).is_some();
    let is_named = TRUST
        .iter()
        .any(|(name, _)| Path::new(&source.name).file_prefix().is_some_and(|stem| stem == *name));
    match source.content().map(Value::as_object) {
        Ok(Some(keys)) => keys.keys().any(|key| is_named || is_ours(key)),
        Ok(None) => is_named && source.content() != Ok(&Value::Null),
        Err(_) => {
            let first_word = |line: &str| {
                line.split(|c: char| !c.is_alphabetic())
                    .find(|word| !word.is_empty())
                    .is_some_and(is_ours)
            };
            is_named
                || !source.is_text
                || source.text.lines().filter(|line| !line.starts_with([' ', '#'])).any(first_word)
        }
    }
}

/// The format of a policy file, if the name is that of one.
pub fn format_of(path: &Path) -> Option<Format> {
    Format::from_path(path).filter(|format| *format != Format::Json)
}

/// The TOML and YAML files under `folder` in path order, without conflict copies. A link directly
/// in it is followed, since that is how a team's checkout gets there. A link in it or to it that
/// leads nowhere is listed too, as is a folder that cannot be read, so that they are reported.
pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let mut paths = unsorted_files_in(folder, true);
    if paths.is_empty() {
        paths.extend(files::dangling_link(folder).map(Path::to_owned));
    }
    paths.sort();
    paths
}

fn unsorted_files_in(folder: &Path, follows_links: bool) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for entry in files::walk_with_links(folder, &|_| true) {
        let entry = match entry {
            Ok(entry) => entry,
            Err(error) => {
                paths.push(error.path().unwrap_or(folder).to_owned());
                continue;
            }
        };
        let path = entry.path();
        let is_followed = follows_links && entry.depth() == 1;
        if !entry.path_is_symlink() || path.is_file() {
            if format_of(path).is_some() && !files::is_conflict_copy(&path.to_string_lossy()) {
                paths.push(entry.into_path());
            }
        } else if is_followed && path.is_dir() {
            paths.extend(unsorted_files_in(path, false));
        } else if is_followed && !path.exists() {
            paths.push(entry.into_path());
        }
    }
    paths
}

/// Each override with the bytes that it was made of. Loading any policy looks at every override, and
/// a request loads several.
#[derive(Debug, Clone, Default)]
pub(super) struct Parsed(Arc<Mutex<Vec<ParsedFile>>>);

type ParsedFile = (Arc<Vec<u8>>, Arc<Source>);
