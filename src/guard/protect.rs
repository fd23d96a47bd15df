//! Closing the Brain, in a host that `o2b brain protect` guards by a hook.

use std::path::{Path, PathBuf};

use super::Guard;
use super::policy::{Access, FileFacts, OwnPlace, ProtectedWrite};
use crate::brain::layout;
use crate::env::files;
use crate::error::Result;
use crate::hosts::call::Call;

impl Guard<'_> {
    /// The reason to deny the call, if it writes a protected file.
    pub fn protect(&self, call: &Call) -> Result<Option<String>> {
        let places = self.own_places();
        for path in self.see(call).tool.paths {
            let file = self.file_facts(Path::new(&path), &places);
            let decided = self.policy.decide(&path, ProtectedWrite { file })?;
            if decided.outcome.action == Access::Deny {
                return Ok(Some(decided.rule.why.clone()));
            }
        }
        Ok(None)
    }

    /// Asks about each entry of the Brain's folder, for `policy explain` and `policy diff`.
    pub(super) fn survey_the_brain(&self) -> Result<()> {
        let brain = self.context.vault()?.path(layout::BRAIN);
        let listing = files::list(&brain)?;
        let places = self.own_places();
        for name in listing.folders.iter().chain(&listing.files) {
            let file = self.file_facts(&brain.join(name), &places);
            self.policy.decide(&file.in_vault.clone(), ProtectedWrite { file })?;
        }
        Ok(())
    }

    /// Each place, as it is named and with its links resolved.
    fn own_places(&self) -> Vec<(OwnPlace, PathBuf)> {
        let dirs = &self.context.dirs;
        let places = [
            (OwnPlace::Config, dirs.config_file.clone()),
            (OwnPlace::Profiles, dirs.profiles_file()),
            (OwnPlace::Policies, dirs.machine_policies()),
            (OwnPlace::State, dirs.state.clone()),
            (OwnPlace::Cache, dirs.cache.clone()),
        ];
        places
            .into_iter()
            .flat_map(|(place, path)| [(place, files::real(&path)), (place, path)])
            .collect()
    }

    fn file_facts(&self, path: &Path, places: &[(OwnPlace, PathBuf)]) -> FileFacts {
        let vault = self.vault.filter(|vault| path.starts_with(&vault.root));
        FileFacts {
            path: path.display().to_string(),
            in_vault: vault.map(|vault| vault.relative(path)).unwrap_or_default(),
            place: places.iter().find(|(_, own)| path.starts_with(own)).map(|(place, _)| *place),
        }
    }
}
