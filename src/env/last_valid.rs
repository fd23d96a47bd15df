//! Loading a policy whatever state its overrides are in, as a hook must.
//!
//! The files in force have [`Copies`] in a state folder, and a memo spares the next run their checks.
//! [`Overrides::load_or_fall_back`] puts a copy in the place of a file that has broken since.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, iter};

use itertools::Itertools;
use serde::de::IgnoredAny;
use serde_json::Value;
use tracing::debug;

use super::memo::{Memo, Stamp};
use super::overrides::{Overrides, format_of};
use super::{Context, files};
use crate::policy::{self, Policy, Problem, Scrutiny, Source, Spec};
use crate::text::{Flaw, sha256};

/// In a state folder: the last valid copy of each override, and the memos of their checks.
const LAST_VALID: &str = "last-valid";

/// The files of one policy as they parse, without their tests, each with its place among all the overrides.
type Contents = Vec<(usize, Value)>;

impl Overrides {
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
        own.filter_map(|(index, source)| Some((index, source.content_without_tests()?))).collect()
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
        let copies = Copies::open(state, spec);
        let on_disk = self.sources.clone();
        let mut broken = Vec::new();
        let mut taken_back = Vec::new();
        let policy = loop {
            let error = match self.load(spec) {
                Ok(policy) => break policy,
                Err(problems) => problems.into_iter().find(Problem::is_error),
            };
            let error = error.expect("a policy fails to load by an error");
            let index = self.culprit(&error, spec, &copies);
            let source = Arc::clone(&self.sources[index]);
            if taken_back.contains(&source.name) {
                self.sources.remove(index);
                continue;
            }
            self.take_back(index, &copies);
            debug!(file = source.name, "broken, and not in force");
            taken_back.push(source.name.clone());
            broken.push(if Arc::ptr_eq(&source, &error.file) {
                error
            } else {
                let clash = Flaw::whole(format!("it clashes with {}", error.file.name));
                Problem::unreadable(&source, &clash)
            });
        };
        copies.update(&self.sources_for(spec), &on_disk);
        if broken.is_empty() && !self.sources.is_empty() {
            passed.put(&self.contents(spec));
        } else {
            // The files that had passed may come back, and their copies must then be made again.
            passed.clear();
        }
        (policy, broken)
    }

    /// The place of the file to take back for `error`. That is the file which it names, unless that one
    /// is unchanged and the error goes away with the edit of another, as when two have the same id.
    fn culprit(&self, error: &Problem, spec: &'static Spec, copies: &Copies) -> usize {
        let blamed = self.sources.iter().position(|source| Arc::ptr_eq(source, &error.file));
        let blamed = blamed.expect("the built-in files are tested, so an error is in an override");
        if !copies.has(&error.file) {
            return blamed;
        }
        let is_mended_without = |index: &usize| {
            let mut trial = self.clone();
            trial.take_back(*index, copies);
            let problems = trial.load(spec).err().unwrap_or_default();
            !problems.iter().any(|other| other.is_error() && Arc::ptr_eq(&other.file, &error.file))
        };
        let is_edited = |source| self.feeds(source, spec) && !copies.has(source);
        self.sources.iter().positions(is_edited).find(is_mended_without).unwrap_or(blamed)
    }

    /// Puts the last valid copy of a file in its place. It is left out if it has none.
    fn take_back(&mut self, index: usize, copies: &Copies) {
        let restored = copies.in_place_of(&self.sources[index]);
        self.sources.splice(index..=index, restored);
    }
}

/// The last valid copy of each file of one policy.
struct Copies {
    folder: PathBuf,
    /// The file that holds `names`, one to a line.
    list: PathBuf,
    /// The files that were in force when the policy last loaded, in their order.
    names: Vec<String>,
}

impl Copies {
    fn open(state: &Path, spec: &Spec) -> Self {
        let folder = state.join(LAST_VALID);
        let list = folder.join(spec.name);
        let names = fs::read_to_string(&list).unwrap_or_default();
        Self { names: names.lines().map(str::to_owned).collect(), folder, list }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.join(&sha256(name)[..16])
    }

    /// Whether `source` is what its copy has.
    fn has(&self, source: &Source) -> bool {
        source.is_text
            && fs::read(self.path(&source.name)).is_ok_and(|kept| kept == source.text.as_bytes())
    }

    /// The copy of a broken file, or those of all the files in a folder that cannot be read.
    fn in_place_of(&self, broken: &Source) -> Vec<Arc<Source>> {
        let folder = format!("{}/", broken.name);
        let within = self.names.iter().filter(|name| name.starts_with(&folder));
        let within = within.filter_map(|name| Some((name, format_of(name.as_ref())?)));
        let restored = iter::once((&broken.name, broken.format)).chain(within);
        let restored = restored.filter_map(|(name, format)| {
            let bytes = fs::read(self.path(name)).ok()?;
            Some(Source::new(name.clone(), broken.layer, broken.role, format, &bytes))
        });
        restored.collect()
    }

    /// Copies the files in force, and deletes the copies of those that have gone. Without a copy a
    /// hook goes without the file, so a failure here stops nothing.
    fn update(&self, in_force: &[Arc<Source>], on_disk: &[Arc<Source>]) {
        for source in in_force.iter().filter(|source| !self.has(source)) {
            let _ = files::replace_private(&self.path(&source.name), source.text.as_bytes());
        }
        let is_gone =
            |name: &&String| in_force.iter().chain(on_disk).all(|file| file.name != **name);
        for name in self.names.iter().filter(is_gone) {
            let _ = fs::remove_file(self.path(name));
        }
        let names = || in_force.iter().map(|source| &source.name);
        if names().ne(&self.names) {
            let _ = files::replace_private(&self.list, names().join("\n").as_bytes());
        }
    }
}
