//! The last context of each project, good until a file behind it changes or the day ends.
//!
//! Looking at the size and time of each file is far cheaper than parsing it, and still notices a
//! rule that was edited by hand or brought in by sync.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::SessionContext;
use crate::brain::learning;
use crate::context::{Context, Project, files};
use crate::error::Result;
use crate::text::sha256;
use crate::time::Timestamp;
use crate::vault::{Vault, layout};

pub struct Cache {
    path: PathBuf,
    fingerprint: u64,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    fingerprint: u64,
    good_until: Timestamp,
    session: SessionContext,
    shown: Vec<String>,
}

impl Cache {
    /// Looks at the files now, before they are read, so that a change in between is a later miss.
    pub fn of(
        context: &Context,
        vault: &Vault,
        project: Option<&Project>,
        most_chars: Option<usize>,
    ) -> Result<Self> {
        let mut hasher = DefaultHasher::new();
        (env!("CARGO_PKG_VERSION"), learning::SPEC.built_in).hash(&mut hasher);
        let mut add = |name: &dyn AsRef<std::ffi::OsStr>,
                       metadata: std::io::Result<fs::Metadata>| {
            (
                name.as_ref(),
                metadata.ok().map(|metadata| (metadata.len(), metadata.modified().ok())),
            )
                .hash(&mut hasher);
        };
        let policies = context.override_files(Some(&vault.dirs))?.into_iter().map(|file| file.path);
        // A retired record matters only by being there, which the time of its folder tells.
        for path in
            policies.chain([layout::SCRATCHPAD, layout::RETIRED].map(|path| vault.path(path)))
        {
            add(&path, path.metadata());
        }
        for entry in fs::read_dir(vault.path(layout::PREFERENCES)).into_iter().flatten().flatten() {
            let name = entry.file_name();
            if !name.as_encoded_bytes().ends_with(b".jsonl") {
                let is_link = entry.file_type().is_ok_and(|kind| kind.is_symlink());
                add(&name, if is_link { entry.path().metadata() } else { entry.metadata() });
            }
        }
        let key = sha256(
            project.map_or(String::new(), |project| format!("{} {}", project.id, project.local_id)),
        );
        Ok(Self {
            path: vault.dirs.cache.join("context").join(format!(
                "{}-{}",
                &key[..16],
                most_chars.unwrap_or(0)
            )),
            fingerprint: hasher.finish(),
        })
    }

    pub fn get(&self, now: Timestamp) -> Option<SessionContext> {
        let entry: Entry = serde_json::from_slice(&fs::read(&self.path).ok()?).ok()?;
        let is_good = entry.fingerprint == self.fingerprint
            && (entry.session.generated_at..entry.good_until).contains(&now);
        is_good.then_some(SessionContext { shown: entry.shown, ..entry.session })
    }

    /// Keeps `session` until midnight, or until the first of `expiries` if that is sooner.
    pub fn put(
        &self,
        session: SessionContext,
        expiries: impl Iterator<Item = Timestamp>,
    ) -> SessionContext {
        let now = session.generated_at;
        let midnight = Timestamp::start_of(now.date()).plus_days(1);
        let good_until = expiries.filter(|at| *at >= now).fold(midnight, Timestamp::min);
        let entry = Entry {
            fingerprint: self.fingerprint,
            good_until,
            shown: session.shown.clone(),
            session,
        };
        // A cache that cannot be written costs only time.
        let _ = serde_json::to_vec(&entry).map(|bytes| files::replace_private(&self.path, &bytes));
        entry.session
    }
}
