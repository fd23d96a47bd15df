//! The signals of a vault, with the additions and moves planned for them.
//!
//! A signal waits in `Brain/inbox/` until it has been weighed, and is then *filed* in `processed/`
//! or `archived/`. An [`Inbox`] reads the waiting ones at once, and the filed ones on demand.
//! [`Inbox::add`] and [`Inbox::file`] change it in memory, and [`Inbox::plan`] turns that into
//! steps.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use tracing::debug_span;

use super::records::{Folder, MAX_RECORD_BYTES, Records};
use super::rule::Rule;
use super::signal::{NewSignal, Sign, Signal};
use super::{Damage, Key, Sight, first_free, layout, link};
use crate::change::Plan;
use crate::env::{Actor, files};
use crate::error::{Error, Result};
use crate::text::Flaw;
use crate::text::frontmatter::{self, Edit};

/// Where a signal goes when it stops waiting.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Destination {
    Processed,
    Archived,
}

impl Destination {
    const ALL: [Self; 2] = [Self::Processed, Self::Archived];

    fn folder(self) -> &'static str {
        match self {
            Self::Processed => layout::PROCESSED,
            Self::Archived => layout::ARCHIVED,
        }
    }
}

/// The signals of a vault. It gives out only those that its sight admits.
#[derive(Clone)]
pub struct Inbox {
    sight: Sight,
    records: Records,
    signals: Vec<Signal>,
    /// Where each signal is to be filed, by its id.
    leaving: HashMap<String, Destination>,
    filed: Arc<OnceLock<Vec<Signal>>>,
    pub(super) damage: Vec<Damage>,
}

/// An inbox as it was read. It gives out nothing until the signals of private rules are marked as such.
pub(super) struct UnmarkedInbox(Inbox);

impl Records {
    /// Reads the waiting signals.
    pub(super) fn read_inbox(&self, sight: Sight) -> Result<UnmarkedInbox> {
        let _step = debug_span!("read_inbox").entered();
        let Folder { records, damage } = self.read_folder::<Signal>(layout::INBOX)?;
        let mut inbox = Inbox {
            records: self.clone(),
            signals: Vec::new(),
            leaving: HashMap::new(),
            filed: Arc::default(),
            sight,
            damage,
        };
        for signal in records {
            inbox.admit(signal);
        }
        inbox.signals.sort_by(Signal::by_age);
        Ok(UnmarkedInbox(inbox))
    }
}

impl UnmarkedInbox {
    pub(super) fn mark_private(self) -> Inbox {
        let Self(inbox) = self;
        let marked = inbox.signals.into_iter().map(|signal| signal.among(inbox.records.echoes()));
        Inbox { signals: marked.collect(), ..inbox }
    }
}

impl Inbox {
    /// Every signal, whoever it is for.
    pub fn unfiltered(&self, _: &Key) -> Self {
        Self { sight: Sight::Everything, ..self.clone() }
    }

    /// The files that are skipped.
    pub fn damage(&self) -> Vec<Damage> {
        self.sight.damage(&self.damage)
    }

    /// The id and the path of a signal, wherever it is, whose id ends in `suffix`.
    pub fn signal_ending_in(&self, suffix: &str) -> Result<Option<(String, String)>> {
        for folder in [layout::INBOX, layout::PROCESSED, layout::ARCHIVED] {
            let mut ids = self.records.stems(folder)?.into_iter();
            if let Some(id) = ids.find(|id| id.ends_with(suffix) && self.find(id).is_some()) {
                let path = format!("{folder}/{id}.md");
                return Ok(Some((id, path)));
            }
        }
        Ok(None)
    }

    /// Takes in a waiting signal. A filed signal may have the same id. If it has the same bytes
    /// too, the waiting one is a copy that sync brought back. If not, the TypeScript o2b used the
    /// id twice, and the waiting one gets a new id.
    fn admit(&mut self, mut signal: Signal) {
        let stored = signal.stored.as_ref().expect("read from a file");
        let relative = self.records.vault.relative(&stored.path);
        let filed = |destination: Destination| {
            let path = self.records.path(destination.folder()).join(format!("{}.md", signal.id));
            // Nearly always there is none, and `read` would then look for it in iCloud too.
            path.exists().then(|| files::read(&path, MAX_RECORD_BYTES).ok().flatten())?
        };
        match Destination::ALL.into_iter().find_map(filed) {
            Some(namesake) if namesake == stored.bytes => {
                return self.damage.push(Damage::conflict_copy(relative));
            }
            Some(_) => {
                let id = self.free_id(&signal.id);
                if let Err(flaw) = edit(&mut signal, Edit::Set("id", id.into())) {
                    return self.damage.push(Damage::from_flaw(relative, &flaw));
                }
            }
            None => {}
        }
        self.signals.push(signal);
    }

    /// The signals that still wait, oldest first.
    pub fn waiting(&self) -> impl Iterator<Item = &Signal> {
        let waiting = self.signals.iter().filter(|signal| !self.leaving.contains_key(&signal.id));
        waiting.filter(|signal| self.sight.admits(&signal.audience))
    }

    /// The signals that had stopped waiting when the inbox was read. The first call reads a file
    /// for each signal ever recorded.
    pub fn filed(&self) -> Result<impl Iterator<Item = &Signal>> {
        Ok(self.read_filed()?.iter().filter(|signal| self.sight.admits(&signal.audience)))
    }

    /// The signals that wait, then the others.
    pub fn all(&self) -> Result<impl Iterator<Item = &Signal>> {
        Ok(self.waiting().chain(self.filed()?))
    }

    fn read_filed(&self) -> Result<&[Signal]> {
        if let Some(filed) = self.filed.get() {
            return Ok(filed);
        }
        let mut filed = Vec::new();
        for destination in Destination::ALL {
            let signals =
                self.records.read_folder::<Signal>(destination.folder())?.records.into_iter();
            filed.extend(signals.map(|signal| signal.among(self.records.echoes())));
        }
        Ok(self.filed.get_or_init(|| filed))
    }

    /// A signal by its id, waiting or not.
    pub fn find(&self, id: &str) -> Option<Signal> {
        self.read(id).filter(|signal| self.sight.admits(&signal.audience))
    }

    /// The sign of most of the signals that made `rule`, if any of them is left.
    pub fn sign_of(&self, rule: &Rule) -> Option<Sign> {
        let origins = rule.evidenced_by.iter().filter_map(|origin| self.read(link::target(origin)));
        Sign::majority(origins.map(|signal| signal.sign))
    }

    /// A signal by its id, whoever it is for.
    fn read(&self, id: &str) -> Option<Signal> {
        let filed_in = |destination: Destination| {
            let signal: Signal =
                self.records.read_record(&format!("{}/{id}.md", destination.folder())).ok()??;
            Some(signal.among(self.records.echoes()))
        };
        let waiting = self.signals.iter().find(|signal| signal.id == id);
        waiting.cloned().or_else(|| Destination::ALL.into_iter().find_map(filed_in))
    }

    fn free_id(&self, base: &str) -> String {
        first_free(base, |id| {
            let in_folder = |folder| self.records.path(folder).join(format!("{id}.md")).exists();
            self.signals.iter().any(|signal| signal.id == id)
                || [layout::INBOX, layout::PROCESSED, layout::ARCHIVED].into_iter().any(in_folder)
        })
    }

    /// Adds a signal under the first free id that starts with its date and `slug`.
    pub fn add(&mut self, new: &NewSignal, slug: &str, actor: Actor) -> Result<Signal> {
        let id = self.free_id(&format!("sig-{}-{slug}", new.created_at.utc_date()));
        let signal = Signal::from_text(new.render(&id, super::log::origin_channel(actor)), None)
            .map_err(|flaw| {
                Error::invalid(format!("the signal cannot be stored: {}", flaw.message))
            })?
            .among(self.records.echoes());
        self.signals.push(signal.clone());
        Ok(signal)
    }

    /// Marks a waiting signal to be moved to `destination`.
    pub fn file(&mut self, id: &str, destination: Destination) {
        self.leaving.insert(id.to_owned(), destination);
    }

    /// Hands the signals of project `old` to project `new`. One that cannot be edited stays.
    pub fn rename_project(&mut self, old: &str, new: &str) {
        for signal in
            self.signals.iter_mut().filter(|signal| signal.audience.project() == Some(old))
        {
            let _ = edit(signal, Edit::Set(layout::PROJECT_KEY, new.into()));
        }
    }

    /// Where a signal will be once the plan has landed.
    pub fn path_of(&self, id: &str) -> String {
        let folder = self.leaving.get(id).map_or(layout::INBOX, |destination| destination.folder());
        format!("{folder}/{id}.md")
    }

    /// Plans the files of the signals that are new, edited or filed.
    pub fn plan(&self, plan: &mut Plan) {
        for signal in self.signals.iter().filter(|signal| self.sight.admits(&signal.audience)) {
            let destination = self.records.path(&self.path_of(&signal.id));
            match &signal.stored {
                None => plan.write(destination, None, signal.text.clone()),
                Some(stored) if self.leaving.contains_key(&signal.id) => {
                    stored.plan(plan, destination, &signal.text)
                }
                // A new id is written only when the signal leaves, and so takes a new file name.
                Some(stored) if stored.stem() != signal.id => {}
                Some(stored) => stored.plan(plan, stored.path.clone(), &signal.text),
            }
        }
    }
}

fn edit(signal: &mut Signal, edit: Edit) -> Result<(), Flaw> {
    *signal = Signal::from_text(frontmatter::edit(&signal.text, &[edit])?, signal.stored.clone())?;
    Ok(())
}
