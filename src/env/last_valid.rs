//! Loading a policy whatever state its overrides are in, as a hook must.
//!
//! Files that pass their checks are copied into a state folder, and a memo spares the next run those
//! checks. [`Overrides::load_or_fall_back`] puts that copy in the place of a file that has broken since.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use serde::de::IgnoredAny;
use serde_json::Value;
use tracing::debug;

use super::memo::{Memo, Stamp};
use super::overrides::Overrides;
use super::{Context, files};
use crate::policy::{self, Policy, Problem, Scrutiny, Source, Spec};
use crate::text::sha256;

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

    /// Keeps a copy of the files of `spec`, which have just loaded.
    fn remember_valid(&self, spec: &Spec, state: &Path) {
        for source in self.sources_for(spec) {
            if !is_last_valid(state, &source) {
                // Without the copy a hook goes without the file, so a failure here stops nothing.
                let _ = files::replace_private(&copy_path(state, &source), source.text.as_bytes());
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
        let mut broken = Vec::new();
        let mut taken_back = Vec::new();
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
            let index = self.culprit(&error, spec, state);
            let name = self.sources[index].name.clone();
            if taken_back.contains(&name) {
                self.sources.remove(index);
            } else {
                self.take_back(index, state);
                debug!(file = name, "broken, and not in force");
                taken_back.push(name);
                broken.push(error);
            }
        }
    }

    /// The place of the file to take back for `error`. That is the file which it names, unless that one
    /// is unchanged and the error goes away with the edit of another, as when two have the same id.
    fn culprit(&self, error: &Problem, spec: &'static Spec, state: &Path) -> usize {
        let blamed = self.sources.iter().position(|source| Arc::ptr_eq(source, &error.file));
        let blamed = blamed.expect("the built-in files are tested, so an error is in an override");
        if !is_last_valid(state, &error.file) {
            return blamed;
        }
        let is_mended_without = |index: &usize| {
            let mut trial = self.clone();
            trial.take_back(*index, state);
            let problems = trial.load(spec).err().unwrap_or_default();
            !problems.iter().any(|other| other.is_error() && Arc::ptr_eq(&other.file, &error.file))
        };
        let is_edited = |source| self.feeds(source, spec) && !is_last_valid(state, source);
        self.sources.iter().positions(is_edited).find(is_mended_without).unwrap_or(blamed)
    }

    /// Puts the last valid copy of a file in its place. It is left out if it has none.
    fn take_back(&mut self, index: usize, state: &Path) {
        let source = self.sources.remove(index);
        if let Ok(bytes) = fs::read(copy_path(state, &source)) {
            let Source { name, layer, role, format, .. } = &*source;
            self.sources.insert(index, Source::new(name.clone(), *layer, *role, *format, &bytes));
        }
    }
}

/// Where the last valid copy of `source` is kept.
fn copy_path(state: &Path, source: &Source) -> PathBuf {
    state.join(LAST_VALID).join(&sha256(&source.name)[..16])
}

/// Whether `source` is what its last valid copy has.
fn is_last_valid(state: &Path, source: &Source) -> bool {
    source.is_text
        && fs::read(copy_path(state, source)).is_ok_and(|kept| kept == source.text.as_bytes())
}
