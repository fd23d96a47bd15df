//! The signals of a vault, with the additions and moves planned for them.
//!
//! A signal waits in `Brain/inbox/` until it has been weighed, and is then *filed* in `processed/`
//! or `archived/`. An [`Inbox`] reads the waiting ones at once, or if it is lazy only their headlines, and
//! the filed ones on demand. [`Inbox::add`] and [`Inbox::file`] change it in memory, and [`Inbox::plan`] turns that into
//! steps.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use tracing::debug_span;

use super::headlines::Listed;
use super::records::{Folder, MAX_RECORD_BYTES, Records};
use super::rule::Rule;
use super::signal::{Headline, NewSignal, Sign, Signal};
use super::topic::Topic;
use super::{Audience, Damage, Key, Sight, first_free, layout, link};
use crate::change::Plan;
use crate::env::{Actor, Context, files};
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
    /// The waiting signals, oldest first, and then those that have been added.
    slots: Vec<Slot>,
    /// Where each signal is to be filed, by its id.
    leaving: HashMap<String, Destination>,
    filed: Arc<OnceLock<Vec<Signal>>>,
    pub(super) damage: Vec<Damage>,
}

/// One waiting signal: its headline, and the whole signal once its file has been parsed.
#[derive(Clone)]
struct Slot {
    headline: Headline,
    /// `None` if the file went, or broke, before it was read.
    signal: OnceLock<Option<Box<Signal>>>,
}

impl Slot {
    fn parsed(signal: Signal) -> Self {
        let path = format!("{}/{}.md", layout::INBOX, signal.id);
        Self { headline: Headline::new(&signal, path), signal: Some(Box::new(signal)).into() }
    }
}

impl Records {
    /// Parses every waiting signal.
    pub(super) fn inbox(&self, sight: Sight) -> Result<Inbox> {
        let _step = debug_span!("read_inbox").entered();
        let Folder { records, damage } = self.read_folder::<Signal>(layout::INBOX)?;
        let mut inbox = Inbox { damage, ..Inbox::empty(self, sight) };
        for signal in records {
            inbox.admit(signal);
        }
        Ok(inbox.sorted())
    }

    /// Like [`Self::inbox`], but parses each signal only when it is asked for. It parses them all if
    /// a rule is private, a file is irregular, or a waiting signal has the id of a filed one.
    pub(super) fn lazy_inbox(&self, context: &Context, sight: Sight) -> Result<Inbox> {
        let folders = [layout::INBOX];
        if !self.echoes().is_empty() {
            // Any signal may have that rule's words, which no cache is to keep.
            self.headline_memo(context, &folders).clear();
            return self.inbox(sight);
        }
        let files = self.headlines::<Signal>(context, &folders);
        let has_namesake = |file: &Listed<Headline>| self.filed_namesake(&file.stem).is_some();
        let Some(files) = files.filter(|files| !files.iter().any(has_namesake)) else {
            return self.inbox(sight);
        };
        let headlines = files.into_iter().filter_map(|file| file.headline);
        let slots = headlines.map(|headline| Slot { headline, signal: OnceLock::new() }).collect();
        Ok(Inbox { slots, ..Inbox::empty(self, sight) }.sorted())
    }

    /// The signal in one file, whoever it is for.
    fn signal(&self, relative: &str) -> Option<Signal> {
        let signal: Signal = self.read_record(relative).ok()??;
        Some(signal.among(self.echoes()))
    }

    /// The bytes of the filed signal that has this id, if there is one.
    fn filed_namesake(&self, id: &str) -> Option<Vec<u8>> {
        Destination::ALL.into_iter().find_map(|destination| {
            let path = self.path(&format!("{}/{id}.md", destination.folder()));
            // Nearly always there is none, and `read` would then look for it in iCloud too.
            path.exists().then(|| files::read(&path, MAX_RECORD_BYTES).ok().flatten())?
        })
    }
}

impl Inbox {
    fn empty(records: &Records, sight: Sight) -> Self {
        Self {
            sight,
            records: records.clone(),
            slots: Vec::new(),
            leaving: HashMap::new(),
            filed: Arc::default(),
            damage: Vec::new(),
        }
    }

    fn sorted(mut self) -> Self {
        self.slots.sort_by(|a, b| a.headline.by_age(&b.headline));
        self
    }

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
        match self.records.filed_namesake(&signal.id) {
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
        self.slots.push(Slot::parsed(signal.among(self.records.echoes())));
    }

    /// The signal in a slot, whoever it is for.
    fn parse<'a>(&self, slot: &'a Slot) -> Option<&'a Signal> {
        slot.signal
            .get_or_init(|| self.records.signal(&slot.headline.path).map(Box::new))
            .as_deref()
    }

    /// The signals that still wait, oldest first.
    pub fn waiting(&self) -> impl Iterator<Item = &Signal> {
        self.waiting_on(|_, _| true)
    }

    /// Those of [`Self::waiting`] whose topic and principle are `wanted`. No other is parsed.
    pub fn waiting_on(
        &self,
        wanted: impl Fn(&Topic, &str) -> bool,
    ) -> impl Iterator<Item = &Signal> {
        let slots = self.slots.iter().filter(move |Slot { headline, .. }| {
            !self.leaving.contains_key(&headline.id) && wanted(&headline.topic, &headline.principle)
        });
        let signals = slots.filter_map(|slot| self.parse(slot));
        signals.filter(|signal| self.sight.admits(&signal.audience))
    }

    /// The project of each signal in the inbox that has one. No file is parsed for this.
    pub fn projects(&self) -> impl Iterator<Item = &str> {
        let audiences = self.slots.iter().map(|slot| &slot.headline.audience);
        audiences.filter(|audience| self.sight.admits(audience)).filter_map(Audience::project)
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
            self.records.signal(&format!("{}/{id}.md", destination.folder()))
        };
        let waiting = self.slot(id).and_then(|slot| self.parse(slot));
        waiting.cloned().or_else(|| Destination::ALL.into_iter().find_map(filed_in))
    }

    fn slot(&self, id: &str) -> Option<&Slot> {
        self.slots.iter().find(|slot| slot.headline.id == id)
    }

    fn free_id(&self, base: &str) -> String {
        first_free(base, |id| {
            let in_folder = |folder| self.records.path(folder).join(format!("{id}.md")).exists();
            self.slot(id).is_some()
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
        self.slots.push(Slot::parsed(signal.clone()));
        Ok(signal)
    }

    /// Marks a waiting signal to be moved to `destination`.
    pub fn file(&mut self, id: &str, destination: Destination) {
        self.leaving.insert(id.to_owned(), destination);
    }

    /// Hands the signals of project `old` to project `new`. One that cannot be edited stays.
    pub fn rename_project(&mut self, old: &str, new: &str) {
        for place in 0..self.slots.len() {
            let signal = self.parse(&self.slots[place]);
            if let Some(mut signal) =
                signal.filter(|signal| signal.audience.project() == Some(old)).cloned()
                && edit(&mut signal, Edit::Set(layout::PROJECT_KEY, new.into())).is_ok()
            {
                self.slots[place] = Slot::parsed(signal);
            }
        }
    }

    /// Where a signal will be once the plan has landed.
    pub fn path_of(&self, id: &str) -> String {
        let folder = self.leaving.get(id).map_or(layout::INBOX, |destination| destination.folder());
        format!("{folder}/{id}.md")
    }

    /// Plans the files of the signals that are new, edited or filed.
    pub fn plan(&self, plan: &mut Plan) {
        // Only a signal that has been parsed can have changed.
        let parsed = self.slots.iter().filter_map(|slot| slot.signal.get()?.as_deref());
        for signal in parsed.filter(|signal| self.sight.admits(&signal.audience)) {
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
