//! The overrides in force, and whose word counts for which policy.

use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::policy_files::{Candidate, VAULT_SETTINGS};
use super::{Context, VaultDirs};
use crate::error::Result;
use crate::policy::{
    self, Layer, Loaded, Policy, Problem, ProblemCode, Role, Scrutiny, Source, Spec,
};
use crate::text::{Format, words};

/// Each policy, and the least trusted layer that may set it. A vault is synced and agents write
/// to it, so this table is part of the floor, and is not itself a policy.
pub const TRUST: [(&str, Layer); 11] = [
    ("learning", Layer::Vault),
    ("search", Layer::Vault),
    ("triggers", Layer::Vault),
    ("lessons", Layer::Machine),
    ("consent", Layer::Machine),
    ("hosts", Layer::Machine),
    ("guard", Layer::Machine),
    ("skills", Layer::Machine),
    ("decision-models", Layer::Machine),
    ("tools", Layer::Machine),
    ("doctor", Layer::Machine),
];

/// The least trusted layer that may set the policy `name`.
pub fn lowest_layer(name: &str) -> Layer {
    TRUST.iter().find(|(known, _)| *known == name).map_or(Layer::Machine, |(_, lowest)| *lowest)
}

/// The override files of all policies, in the order in which they apply.
#[derive(Debug, Clone, Default)]
pub struct Overrides {
    pub sources: Vec<Arc<Source>>,
    /// Where a policy belongs that the vault may not set.
    machine_folder: String,
}

/// A folder of policies may hold other TOML and YAML too. Anything that may be a policy with a
/// slip in it counts as one.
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

impl Context {
    /// One policy under the layers in force.
    pub fn policy(&self, vault: Option<&VaultDirs>, spec: &'static Spec) -> Result<Policy> {
        Ok(self.overrides(vault)?.load(spec)?)
    }

    /// The layers in force.
    pub fn overrides(&self, vault: Option<&VaultDirs>) -> Result<Overrides> {
        let sources =
            self.override_files(vault)?.into_iter().filter_map(|file| file.read().transpose());
        Ok(Overrides::new(self, sources.collect::<Result<_>>()?).with_settings(self))
    }
}

impl Overrides {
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
    pub fn with_vault_settings(mut self, vault: Option<&VaultDirs>) -> Self {
        let settings = vault.and_then(|vault| {
            Candidate::in_vault(vault, vault.root.join(VAULT_SETTINGS), Role::Settings)
                .read()
                .ok()?
        });
        self.sources.splice(0..0, settings);
        self
    }

    /// The files that feed one policy.
    pub fn of(&self, spec: &Spec) -> Vec<Arc<Source>> {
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
                let allowed: Vec<_> = TRUST
                    .iter()
                    .filter(|(_, lowest)| *lowest == Layer::Vault)
                    .map(|(name, _)| *name)
                    .collect();
                let help = format!(
                    "a vault is synced and agents write to it, so it may set only {}; move the file to {}",
                    allowed.join(", "),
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

    pub fn load(&self, spec: &'static Spec) -> Result<Policy, Vec<Problem>> {
        let Loaded { policy, mut problems } =
            policy::load(spec, &self.of(spec), Scrutiny::Overrides);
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
