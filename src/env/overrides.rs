//! The override files in force, and which layer may set which policy.
//!
//! [`Context::overrides`] lists each layer's files as [`Candidate`]s, and reads them into
//! [`Overrides`]. [`Overrides::load`] hands a policy its own files, and fails if any is broken or
//! stands in a layer that [`TRUST`] forbids. A hook must answer whatever state the files are in, so
//! [`Overrides::load_or_fall_back`] uses the last valid copy of a broken one.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use itertools::Itertools;
use serde::de::IgnoredAny;
use serde_json::Value;
use tracing::debug;

use super::memo::{Memo, Stamp};
use super::{Context, VaultDirs, files};
use crate::error::Result;
use crate::policy::{
    self, Layer, Loaded, MAX_FILE_BYTES, Policy, Problem, ProblemCode, Role, Scrutiny, Source, Spec,
};
use crate::text::{Format, sha256, words};

/// The vault's settings file, some of whose keys set params.
pub const VAULT_SETTINGS: &str = "Brain/_brain.yaml";
/// The folder of the vault's overrides.
pub const VAULT_POLICIES: &str = "Brain/policies";
/// In a state folder: the last valid copy of each override, and the memos of their checks.
const LAST_VALID: &str = "last-valid";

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

/// The files of one policy as they parse, each with its place among all the overrides.
type Contents = Vec<(usize, Value)>;

impl Context {
    /// One policy under the layers in force.
    pub fn policy(&self, vault: Option<&VaultDirs>, spec: &'static Spec) -> Result<Policy> {
        Ok(self.overrides(vault)?.load(spec)?)
    }

    /// One policy that only the machine may set, whatever state its files are in.
    pub fn machine_policy(&self, spec: &'static Spec) -> Policy {
        self.overrides(None).unwrap_or_default().load_or_fall_back(self, spec, &self.dirs.state).0
    }

    /// Reads the overrides of every layer. Without a vault, that layer is left out.
    pub fn overrides(&self, vault: Option<&VaultDirs>) -> Result<Overrides> {
        let sources =
            self.override_files(vault)?.into_iter().filter_map(|file| file.read(self).transpose());
        Ok(Overrides::new(self, sources.collect::<Result<_>>()?).with_settings(self))
    }

    /// The folder of a layer's files; the machine's if there is no vault.
    pub fn policy_folder(&self, layer: Layer, vault: Option<&VaultDirs>) -> PathBuf {
        let vault = vault.filter(|_| layer == Layer::Vault);
        vault.map_or_else(|| self.dirs.machine_policies(), |vault| vault.root.join(VAULT_POLICIES))
    }

    /// The files that may hold overrides, in the order in which they apply. None is read yet.
    pub fn override_files(&self, vault: Option<&VaultDirs>) -> Result<Vec<Candidate>> {
        let mut candidates = Vec::new();
        if let Some(vault) = vault {
            let in_vault = |path, role| Candidate::in_vault(vault, path, role);
            candidates.push(in_vault(vault.root.join(VAULT_SETTINGS), Role::Settings));
            candidates.extend(
                self.read_once
                    .list(&vault.root.join(VAULT_POLICIES), files_in)?
                    .into_iter()
                    .filter(|path| !files::is_copy(path))
                    .map(|path| in_vault(path, Role::Policy)),
            );
        }
        for path in self.read_once.list(&self.dirs.machine_policies(), files_in)? {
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
                .ok()?
        });
        self.sources.splice(0..0, settings);
        self
    }

    /// The files that feed one policy.
    pub fn sources_for(&self, spec: &Spec) -> Vec<Arc<Source>> {
        self.sources.iter().filter(|source| self.feeds(source, spec)).cloned().collect()
    }

    fn feeds(&self, source: &Arc<Source>, spec: &Spec) -> bool {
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

    /// Like [`Self::load`], and keeps the files for [`Self::load_or_fall_back`]. Files that have passed
    /// before are neither parsed nor checked again.
    pub fn load_and_remember(
        self,
        context: &Context,
        spec: &'static Spec,
        state: &Path,
    ) -> Result<Policy, Vec<Problem>> {
        let (policy, broken) = self.clone().load_or_fall_back(context, spec, state);
        if broken.is_empty() { Ok(policy) } else { self.load(spec) }
    }

    /// Keeps a copy of the files of `spec`, which have just loaded.
    fn remember_valid(&self, spec: &Spec, state: &Path) {
        for source in self.sources_for(spec) {
            let path = copy_path(state, &source);
            if !fs::read(&path).is_ok_and(|kept| kept == source.text.as_bytes()) {
                // Without the copy a hook goes without the file, so a failure here stops nothing.
                let _ = files::replace_private(&path, source.text.as_bytes());
            }
        }
    }

    /// Loads the policy whatever state its files are in. A broken file gives way to its last valid
    /// version, or else is left out. Also returns the first error of each broken file.
    pub fn load_or_fall_back(
        self,
        context: &Context,
        spec: &'static Spec,
        state: &Path,
    ) -> (Policy, Vec<Problem>) {
        // Parsing and checking the files takes longer than all the rest of a hook, so it is done
        // once for each edit.
        let passed = self.memo(context, spec, state);
        let unchecked = passed.get().and_then(|contents: Contents| {
            let recalled = contents
                .into_iter()
                .map(|(index, content)| Some(self.sources.get(index)?.recalled(content)));
            policy::load(spec, &recalled.collect::<Option<Vec<_>>>()?, Scrutiny::Nothing).policy
        });
        unchecked.map_or_else(|| self.check(spec, state, &passed), |policy| (policy, Vec::new()))
    }

    /// The errors that [`Self::load_or_fall_back`] would return. Files that have passed are not
    /// loaded.
    pub fn errors(self, context: &Context, spec: &'static Spec, state: &Path) -> Vec<Problem> {
        let passed = self.memo(context, spec, state);
        passed.get().map_or_else(|| self.check(spec, state, &passed).1, |IgnoredAny| Vec::new())
    }

    fn contents(&self, spec: &Spec) -> Contents {
        let own = self.sources.iter().enumerate().filter(|(_, source)| self.feeds(source, spec));
        own.filter_map(|(index, source)| Some((index, source.essentials()?))).collect()
    }

    /// The memo which says that exactly these files have passed their checks.
    fn memo(&self, context: &Context, spec: &Spec, state: &Path) -> Memo {
        Memo::open(
            context,
            &state.join(LAST_VALID),
            ("passed", spec.name),
            Stamp::from_value(&self.sources),
        )
    }

    /// Tries to load the policy, and replaces or drops one broken file each time until it does.
    fn check(mut self, spec: &'static Spec, state: &Path, passed: &Memo) -> (Policy, Vec<Problem>) {
        let mut broken: Vec<Problem> = Vec::new();
        loop {
            let problems = match self.load(spec) {
                Ok(policy) => {
                    if broken.is_empty() && !self.sources.is_empty() {
                        self.remember_valid(spec, state);
                        passed.put(&self.contents(spec));
                    }
                    return (policy, broken);
                }
                Err(problems) => problems,
            };
            let error = problems
                .into_iter()
                .find(Problem::is_error)
                .expect("a policy fails to load by an error");
            let index = self.sources.iter().position(|source| Arc::ptr_eq(source, &error.file));
            let index =
                index.expect("the built-in files are tested, so an error is in an override");
            let source = self.sources.remove(index);
            if broken.iter().all(|known| known.file.name != source.name) {
                if let Ok(bytes) = fs::read(copy_path(state, &source)) {
                    let earlier = Source::new(
                        source.name.clone(),
                        source.layer,
                        source.role,
                        source.format,
                        &bytes,
                    );
                    self.sources.insert(index, earlier);
                }
                debug!(file = source.name, "broken, and not in force");
                broken.push(error);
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

    /// Reads the file. `None` if there is none; a link that leads nowhere is a broken source.
    pub fn read(self, context: &Context) -> Result<Option<Arc<Source>>> {
        let format = format_of(&self.path).unwrap_or(Format::Toml);
        let bytes = context.read_once.read(&self.path, MAX_FILE_BYTES)?;
        if bytes.is_none() && self.path.is_symlink() {
            return Ok(Some(Source::absent(
                self.name,
                self.layer,
                self.role,
                format,
                "this link leads to nothing, so its policies are not in force",
            )));
        }
        let Some(bytes) = bytes else { return Ok(None) };
        let mut parsed = context.parsed.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known = parsed.iter().find(|(read, source)| {
            Arc::ptr_eq(read, &bytes) && source.name == self.name && source.layer == self.layer
        });
        if let Some((_, source)) = known {
            return Ok(Some(Arc::clone(source)));
        }
        let source = Source::new(self.name, self.layer, self.role, format, &bytes);
        parsed.push((bytes, Arc::clone(&source)));
        Ok(Some(source))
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
/// in it is followed, since that is how a team's checkout gets there. One that leads nowhere is
/// listed too, so that it is reported.
pub fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    let mut dangling = Vec::new();
    for entry in files::walk_with_links(folder, &|_| true)? {
        let path = entry.path();
        if !entry.path_is_symlink() || path.is_file() {
            paths.push(entry.into_path());
        } else if entry.depth() == 1 && path.is_dir() {
            paths.extend(files::walk(path, &|_| true)?);
        } else if entry.depth() == 1 && !path.exists() {
            dangling.push(entry.into_path());
        }
    }
    paths.retain(|path| {
        format_of(path).is_some() && !files::is_conflict_copy(&path.to_string_lossy())
    });
    paths.extend(dangling);
    paths.sort();
    Ok(paths)
}

/// Where the last valid copy of `source` is kept.
fn copy_path(state: &Path, source: &Source) -> PathBuf {
    state.join(LAST_VALID).join(&sha256(&source.name)[..16])
}

/// Each override with the bytes that it was made of. Loading any policy looks at every override, and
/// a request loads several.
#[derive(Debug, Clone, Default)]
pub(super) struct Parsed(Arc<Mutex<Vec<ParsedFile>>>);

type ParsedFile = (Arc<Vec<u8>>, Arc<Source>);
