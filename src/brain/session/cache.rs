//! The last context of each project, good until a file behind it changes or the day ends.

use serde::{Deserialize, Serialize};

use super::SessionContext;
use crate::context::memo::{self, Memo};
use crate::context::{Context, Project, files};
use crate::error::Result;
use crate::time::Timestamp;
use crate::vault::{Vault, layout};

pub struct Cache(Memo);

#[derive(Serialize, Deserialize)]
struct Entry {
    good_until: Timestamp,
    session: SessionContext,
    shown: Vec<String>,
    on_trial: Vec<String>,
}

impl Cache {
    /// Looks at the files now, before they are read, so that a change in between is a later miss.
    pub fn of(
        context: &Context,
        vault: &Vault,
        project: Option<&Project>,
        most_chars: Option<usize>,
    ) -> Result<Self> {
        let policies = context.override_files(Some(&vault.dirs))?.into_iter().map(|file| file.path);
        // A retired record or a misnamed file matters only by being there, which its folder's time tells.
        let others = [layout::SCRATCHPAD, layout::RETIRED, layout::BRAIN];
        let others = policies.chain(others.map(|path| vault.path(path)));
        let others = Vec::from_iter(others.map(|path| (files::stamp(&path), path)));
        let rules = memo::fingerprint_of_notes(&vault.path(layout::PREFERENCES));
        let subject = (project.map(|project| (&project.id, &project.local_id)), most_chars);
        Ok(Self(Memo::of(context, &vault.dirs.cache.join("context"), subject, (others, rules))))
    }

    pub fn get(&self, now: Timestamp) -> Option<SessionContext> {
        let Entry { good_until, session, shown, on_trial } = self.0.get()?;
        (session.generated_at..good_until).contains(&now).then_some(SessionContext {
            shown,
            on_trial,
            ..session
        })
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
            good_until,
            shown: session.shown.clone(),
            on_trial: session.on_trial.clone(),
            session,
        };
        self.0.put(&entry);
        entry.session
    }
}
