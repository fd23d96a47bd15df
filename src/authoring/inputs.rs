//! Which files an authoring command works on: those named, or else the layers in force.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::context::policies::{self, Candidate, Overrides, TRUST, VAULT_POLICIES, VAULT_SETTINGS};
use crate::context::{Context, VaultDirs};
use crate::error::{Code, Error, Result};
use crate::policy::{Layer, Role, Source};
use crate::text::{Format, words};

/// The vault, if one is set up. Policies can be checked without one.
pub fn vault_if_any(context: &Context) -> Result<Option<VaultDirs>> {
    context.named_vault()?.map(|_| context.vault()).transpose()
}

pub fn gather(context: &Context, paths: &[PathBuf]) -> Result<Overrides> {
    if paths.is_empty() {
        return context.overrides(vault_if_any(context)?.as_ref());
    }
    Ok(Overrides::new(context, given(context, paths)?))
}

/// The policy files at `paths`. Each path is a layer over the ones before it.
pub fn given(context: &Context, paths: &[PathBuf]) -> Result<Vec<Arc<Source>>> {
    let mut sources: Vec<Arc<Source>> = Vec::new();
    for (index, typed) in paths.iter().enumerate() {
        let path = context.resolve(typed);
        let mut found = Vec::new();
        if path.is_dir() {
            for file in policies::files_in(&path)? {
                let name = typed.join(file.strip_prefix(&path).unwrap_or(&file));
                found.extend(read(file, &name, index)?.filter(|source| looks_like_policy(source)));
            }
        } else if Format::of(&path).is_some() {
            found.extend(read(path, typed, index)?);
        }
        if found.is_empty() {
            let error = Error::new(
                Code::NoPolicyFiles,
                format!("no policy file found at {}", typed.display()),
            );
            return Err(
                error.help("a policy file ends in .toml, .yaml or .yml, and has a `policy` key")
            );
        }
        found.retain(|source| sources.iter().all(|known| known.name != source.name));
        found.sort_by_key(|source| source.role);
        sources.extend(found);
    }
    Ok(sources)
}

/// A file that lies in a vault is held to the vault's limits wherever it is checked from.
fn read(path: PathBuf, name: &Path, index: usize) -> Result<Option<Arc<Source>>> {
    let role = if Path::new(VAULT_SETTINGS).file_name() == path.file_name() {
        Role::Settings
    } else {
        Role::Policy
    };
    let is_in_vault =
        role == Role::Settings || path.ancestors().any(|folder| folder.ends_with(VAULT_POLICIES));
    let layer = if is_in_vault { Layer::Vault } else { Layer::Given(index) };
    let name = name.strip_prefix(".").unwrap_or(name).display().to_string();
    Candidate { path, name, layer, role }.read()
}

/// A repository has other TOML and YAML too. Anything that may be a policy with a slip in it
/// must still be checked.
fn looks_like_policy(source: &Source) -> bool {
    let stem = Path::new(&source.name).file_prefix().unwrap_or_default();
    let has_policy_keys = match &source.content {
        Ok(content) => {
            let keys =
                content.as_object().into_iter().flat_map(|keys| keys.keys().map(String::as_str));
            words::closest("policy", keys).is_some()
        }
        Err(_) => source.text.is_empty() || source.declared_policy().is_some(),
    };
    has_policy_keys || source.layer == Layer::Vault || TRUST.iter().any(|(name, _)| stem == *name)
}

/// The layers in force, as they would be with the files at `paths` in force too.
///
/// A given file with the name of one in force is taken for its new version, so that a rule or
/// param that it leaves out counts as removed. Any other is laid on top.
pub fn proposed(context: &Context, paths: &[PathBuf]) -> Result<Overrides> {
    let mut overrides = gather(context, &[])?;
    for source in given(context, paths)? {
        match earlier_version(&overrides, &source) {
            Some(index) => {
                overrides.sources[index] = source.in_layer(overrides.sources[index].layer)
            }
            None => overrides.sources.push(source.in_layer(source.layer.max(Layer::Given(0)))),
        }
    }
    Ok(overrides)
}

/// What the files at `paths` are to be compared with: the layers in force, less any of those files
/// that is in force already. Someone who edits in place wants to know what the file does.
pub fn baseline(context: &Context, paths: &[PathBuf]) -> Result<Overrides> {
    let vault = vault_if_any(context)?;
    let named: Vec<_> =
        paths.iter().filter_map(|path| context.resolve(path).canonicalize().ok()).collect();
    let is_named = |file: &Candidate| {
        file.path.canonicalize().is_ok_and(|path| named.iter().any(|named| path.starts_with(named)))
    };
    let others = context.override_files(vault.as_ref())?.into_iter().filter(|file| !is_named(file));
    Ok(Overrides::new(
        context,
        others.filter_map(|file| file.read().transpose()).collect::<Result<_>>()?,
    ))
}

/// Prefers the very same text, as when the given file is the one in force.
fn earlier_version(overrides: &Overrides, source: &Source) -> Option<usize> {
    let namesakes = overrides.sources.iter().enumerate().filter(|(_, known)| {
        Path::new(&known.name).file_name() == Path::new(&source.name).file_name()
    });
    namesakes.max_by_key(|(_, known)| known.text == source.text).map(|(index, _)| index)
}
