//! Loading a policy whatever state its files are in, as a hook must.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::de::IgnoredAny;
use serde_json::Value;

use super::memo::Memo;
use super::policies::Overrides;
use super::{Context, files};
use crate::policy::{self, Policy, Problem, Scrutiny, Source, Spec};
use crate::text::sha256;

const FOLDER: &str = "last-valid";

/// The files of one policy as they parse, each with its place among all the overrides.
type Contents = Vec<(usize, Value)>;

impl Overrides {
    /// Keeps a copy of the files of `spec`, which have just loaded, for [`Self::load_or_fall_back`].
    pub fn remember_valid(&self, spec: &Spec, state: &Path) {
        for source in self.of(spec) {
            let path = copy_path(state, &source);
            if !fs::read(&path).is_ok_and(|kept| kept == source.text.as_bytes()) {
                // Without the copy a hook goes without the file, so a failure here stops nothing.
                let _ = files::replace_private(&path, source.text.as_bytes());
            }
        }
    }

    /// A broken file gives way to its last valid version, or else is left out. Returns the first
    /// error of each.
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
            let recalled = contents.into_iter().map(|(index, content)| {
                let source = self.sources.get(index)?;
                source.recall(content);
                Some(Arc::clone(source))
            });
            policy::load(spec, &recalled.collect::<Option<Vec<_>>>()?, Scrutiny::Nothing).policy
        });
        unchecked.map_or_else(|| self.check(spec, state, &passed), |policy| (policy, Vec::new()))
    }

    /// Those errors alone.
    pub fn errors(self, context: &Context, spec: &'static Spec, state: &Path) -> Vec<Problem> {
        let passed = self.memo(context, spec, state);
        passed.get().map_or_else(|| self.check(spec, state, &passed).1, |IgnoredAny| Vec::new())
    }

    fn contents(&self, spec: &Spec) -> Contents {
        let own = self.sources.iter().enumerate().filter(|(_, source)| self.feeds(source, spec));
        own.filter_map(|(index, source)| Some((index, source.content().ok()?.clone()))).collect()
    }

    fn memo(&self, context: &Context, spec: &Spec, state: &Path) -> Memo {
        Memo::of(context, &state.join(FOLDER), ("passed", spec.name), &self.sources)
    }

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
                broken.push(error);
            }
        }
    }
}

fn copy_path(state: &Path, source: &Source) -> PathBuf {
    state.join(FOLDER).join(&sha256(&source.name)[..16])
}
