//! The Brain: the records of one vault, as one caller may see them.
//!
//! A door opens one [`Brain`] for each request, and hands it to the operation. The Brain reads each
//! file at most once, and gives out only what its [`Sight`] admits: rules, signals, events,
//! triggers, rows and pages. So no feature filters for privacy or project, and no policy can show
//! what it was never given.
//!
//! The unfiltered records are private to this room. Learning must still weigh a signal against
//! every rule, and dream for all projects, so its draft holds the one [key](Wiring::Key) to them.
//!
//! Records change in memory, as splices of their text, and leave as the steps of a `Plan`.
//!
//! | For | Read |
//! |---|---|
//! | Who sees what | [`visibility`] |
//! | Rules | [`rule`], [`rulebook`], `find`, [`history`], [`topic`], [`check`], [`team`] |
//! | Signals | [`signal`], [`inbox`], [`marker`] |
//! | Other records | [`log`], [`stream`], [`turn`], [`trigger`], [`decision`], [`tombstone`] |
//! | Notes and search | [`scope`], [`page`], `masks`, [`properties`], [`index`], [`reading`] |
//! | Reading record files | `records`, `headlines`, [`lenient`], [`link`], [`damage`] |
//! | The vault itself | [`layout`], [`settings`], [`init`], [`trust`], [`upgrade`] |
//! | Writing an operation | [`operation`], [`arguments`], [`input`], [`cursor`], [`tools`] |

pub mod arguments;
pub mod check;
pub mod cursor;
pub mod damage;
pub mod decision;
mod find;
mod headlines;
pub mod history;
pub mod inbox;
pub mod index;
pub mod init;
pub mod input;
pub mod layout;
pub mod lenient;
pub mod link;
pub mod log;
pub mod marker;
mod masks;
pub mod operation;
pub mod page;
pub mod properties;
pub mod reading;
mod records;
pub mod rule;
pub mod rulebook;
pub mod scope;
pub mod settings;
pub mod signal;
pub mod stream;
pub mod team;
pub mod tombstone;
pub mod tools;
pub mod topic;
pub mod trigger;
pub mod trust;
pub mod turn;
pub mod upgrade;
pub mod visibility;

use std::cell::OnceCell;
use std::mem;
use std::ops::RangeInclusive;

use chrono::NaiveDate;
use tracing::debug;

use crate::change::{self, Device, Plan, Writer};
use crate::env::project::seen;
use crate::env::time::{Timestamp, When};
use crate::env::{Actor, Context, Project, VaultDirs, secrets};
use crate::error::Result;
use crate::policy::{Policy, Spec};
pub use damage::{Damage, DamageKind};
use inbox::Inbox;
use input::Field;
use log::{Event, Kind, Ledger};
use operation::Tool;
use records::Records;
pub use records::{MAX_RECORD_BYTES, first_free, refuse_merge_conflict};
use rule::Rule;
use rulebook::Rulebook;
use settings::Settings;
pub use visibility::{Audience, Echoes, Owned, Sight};

/// The little that lower rooms need from higher ones. `lib.rs` has the only implementation.
pub trait Wiring {
    /// What opens the unfiltered records. Only the draft of `learning` can make one.
    type Key;
    /// The loaded `learning` policy, which a Brain keeps for its request.
    type Learning;
    /// The doctor runs lint, so `authoring` cannot name this policy itself.
    const DOCTOR_POLICY: &'static Spec;
    /// Every MCP tool, in the order in which they are listed.
    fn tools() -> Vec<Tool>;
    /// Records what hooks have left for whoever next holds the lock.
    fn record_waiting(brain: &mut Brain<'_>) -> Result<()>;
    /// Erases on this device what another has forgotten, if the lock is free.
    fn follow_tombstones(context: &Context, vault: &VaultDirs) -> Result<()>;
}

/// The type that `lib.rs` implements [`Wiring`] for.
#[derive(Debug)]
pub struct O2b;

/// Proof that its holder may read the unfiltered records. See [`Wiring::Key`].
pub type Key = <O2b as Wiring>::Key;
/// The loaded `learning` policy. See [`Wiring::Learning`].
pub type Learning = <O2b as Wiring>::Learning;

/// The vault as one caller may see it, for one request.
// Neither it nor what it hands out is `Debug`, which would print the unfiltered records.
pub struct Brain<'a> {
    pub context: &'a Context,
    pub vault: VaultDirs,
    /// The project that new records belong to.
    pub project: Option<Project>,
    /// Read again once the lock is held, so that events are logged in the order of their times.
    pub now: Timestamp,
    /// The name that new records carry.
    pub agent: String,
    pub device: Device,
    /// Filled on first use, so that a broken override stops only what needs the policy.
    pub learning: OnceCell<Learning>,
    sight: Sight,
    settings: OnceCell<Settings>,
    records: Records,
    parsed: Parsed,
    writer: Option<Writer<'a>>,
}

/// What this request has parsed so far. Each part is filled on first use.
#[derive(Clone, Default)]
struct Parsed {
    rules: OnceCell<Rulebook>,
    few_rules: OnceCell<Rulebook>,
    inbox: OnceCell<Inbox>,
    few_signals: OnceCell<Inbox>,
    ledger: OnceCell<Ledger>,
}

impl<'a> Brain<'a> {
    /// Opens the vault that `context` names, with the sight of its caller. It takes no lock.
    pub fn open(context: &'a Context) -> Result<Self> {
        let brain = Self::open_unchecked(context)?;
        brain.check()?;
        Ok(brain)
    }

    /// Like [`Self::open`], but accepts broken settings, a bad device id and a bad agent name. The
    /// start of a session must go on past those.
    pub fn open_unchecked(context: &'a Context) -> Result<Self> {
        let vault = context.vault()?;
        change::settle(context, &vault)?;
        // The upkeep tries again, and tells of a failure.
        let _ = O2b::follow_tombstones(context, &vault);
        let project = context.project(&vault);
        let project_id = project.as_ref().map_or("none", |project| &project.id);
        debug!(vault = context.display(&vault.root), project = project_id, caller = ?context.actor, "opened the Brain");
        let sight = match context.actor {
            Actor::Operator => Sight::Everything,
            Actor::Agent => Sight::Within(project.clone()),
        };
        Ok(Self {
            context,
            records: Records::new(vault.clone()),
            vault,
            project,
            now: context.now(),
            agent: Field::AGENT.required(context.agent_name()).unwrap_or_default(),
            device: Device::known(context).ok().flatten().unwrap_or_default(),
            learning: OnceCell::new(),
            sight,
            settings: OnceCell::new(),
            parsed: Parsed::default(),
            writer: None,
        })
    }

    /// For a consent lane, which derives its plan once for the preview and once more under the lock, each
    /// time from what is on disk. `device` may not have been saved yet.
    pub fn open_for_lane(context: &'a Context, device: &Device) -> Result<Self> {
        Ok(Self { device: device.clone(), ..Self::open(context)? })
    }

    /// Refuses a device id, settings file or agent name that is not valid.
    fn check(&self) -> Result<()> {
        Device::known(self.context)?;
        self.settings()?;
        Field::AGENT.required(self.context.agent_name()).map(drop)
    }

    /// A copy of this Brain that holds no lock, and decides by `learning` in place of the policy in
    /// force.
    pub fn under(&self, learning: Learning) -> Self {
        Self {
            vault: self.vault.clone(),
            project: self.project.clone(),
            agent: self.agent.clone(),
            device: self.device.clone(),
            learning: learning.into(),
            sight: self.sight.clone(),
            settings: OnceCell::new(),
            records: self.records.clone(),
            parsed: self.parsed.clone(),
            writer: None,
            ..*self
        }
    }

    /// Waits for the vault's lock, and holds it until the Brain is dropped or unlocked. Records are
    /// read afresh from here on, so call it again to read on after a commit. Settings and policies stay.
    pub fn lock(&mut self) -> Result<&mut Self> {
        if !self.is_locked() {
            self.hold(Writer::open(self.context, &self.vault)?)?;
        }
        self.forget();
        Ok(self)
    }

    /// Like [`Self::lock`], for a request that may turn out to write nothing.
    pub fn lock_if(&mut self, will_write: bool) -> Result<&mut Self> {
        if will_write { self.lock() } else { Ok(self) }
    }

    /// Like [`Self::lock`], for a caller that must not wait. Returns whether the lock is held.
    pub fn try_lock(&mut self) -> Result<bool> {
        if !self.is_locked()
            && let Some(writer) = Writer::unless_busy(self.context, &self.vault)?
        {
            self.hold(writer)?;
        }
        self.forget();
        Ok(self.is_locked())
    }

    /// Lets other writers in, ahead of long work that only reads.
    pub fn unlock(&mut self) {
        self.writer = None;
        self.forget();
    }

    /// Lets other writers in, and frees nothing. It is for a process that is about to end: to free the
    /// records and the policy one by one takes a twentieth of a short command.
    pub fn leak(mut self) {
        self.writer = None;
        mem::forget(self);
    }

    pub fn is_locked(&self) -> bool {
        self.writer.is_some()
    }

    /// Takes the lock over from `writer`, and records what hooks have left waiting for it.
    fn hold(&mut self, writer: Writer<'a>) -> Result<()> {
        self.check()?;
        secrets::refuse_if_broken(self.context)?;
        self.device = Device::ensure(self.context, &writer)?;
        self.now = self.context.now();
        self.writer = Some(writer);
        // What cannot be recorded now stays for the next writer, and is no reason to stop this one.
        let _ = O2b::record_waiting(self);
        Ok(())
    }

    /// Drops the records that have been read, so that the next read goes to the disk.
    fn forget(&mut self) {
        self.records = Records::new(self.vault.clone());
        self.parsed = Parsed::default();
    }

    /// Makes new records carry `name`, if the request gives one.
    pub fn as_agent(&mut self, name: Option<&str>) -> Result<&Self> {
        if let Some(name) = Field::AGENT.optional(name)? {
            self.agent = name;
        }
        Ok(self)
    }

    /// The writer that holds the vault's lock. Panics unless [`Self::lock`] was called first.
    pub fn writer(&self) -> &Writer<'a> {
        self.writer.as_ref().expect("an operation locks the Brain before it writes")
    }

    /// The keys of `_brain.yaml` that are not policy params.
    pub fn settings(&self) -> Result<&Settings> {
        once(&self.settings, || Settings::read(self.context, &self.vault))
    }

    /// One policy, under this vault's overrides and the machine's.
    pub fn policy(&self, spec: &'static Spec) -> Result<Policy> {
        self.context.policy(Some(&self.vault), spec)
    }

    pub fn project_id(&self) -> Option<&str> {
        self.project.as_ref().map(|project| project.id.as_str())
    }

    /// The audience of new records: our project. Outside any, the operator's records are global. An
    /// agent's must not be, so they are private.
    pub fn here(&self) -> Audience {
        match (self.project_id(), self.context.actor) {
            (None, Actor::Agent) => Audience::Private,
            (project, _) => Audience::from_key(project),
        }
    }

    /// Like [`Self::here`], for a record that is of no use unless agents see it again.
    pub fn home(&self) -> Result<Audience> {
        Some(self.here()).filter(|here| !here.is_private()).ok_or_else(Project::missing)
    }

    /// The id under which this repository had rules before its remote was changed, and how many.
    pub fn left_behind(&self) -> Result<Option<(String, usize)>> {
        for id in self.project.iter().flat_map(|project| seen::other_ids(self.context, project)) {
            let rules = self.rules()?.with_sight(Sight::Everything);
            let count = rules.live().filter(|rule| rule.audience.project() == Some(&id)).count();
            if count > 0 {
                return Ok(Some((id, count)));
            }
        }
        Ok(None)
    }

    /// Whether a record holds where we are: it is global, or of our project.
    pub fn is_here(&self, audience: &Audience) -> bool {
        Sight::Within(self.project.clone()).admits(audience)
    }

    pub fn sight(&self) -> &Sight {
        &self.sight
    }

    /// Those of `records` that the caller may see, each without what it says of private rules.
    pub fn visible<T: Owned>(
        &self,
        records: impl IntoIterator<Item = T>,
    ) -> impl Iterator<Item = T> {
        let admitted = records.into_iter().filter(|record| self.sight.admits(&record.audience()));
        admitted.filter_map(|record| match T::MAY_ECHO.then(|| self.withheld()).flatten() {
            Some(echoes) => record.without(echoes),
            None => Some(record),
        })
    }

    /// What is kept from the caller because it repeats a private rule, if anything is.
    fn withheld(&self) -> Option<&Echoes> {
        (!self.sight.is_everything())
            .then(|| self.records.echoes())
            .filter(|echoes| !echoes.is_empty())
    }

    /// Whether the rule `id` is private, and so kept from the caller.
    pub fn withholds(&self, id: &str) -> bool {
        self.withheld().is_some_and(|echoes| echoes.has_id(id))
    }

    /// Whether the caller may hear of a topic. A taught rule's topic is its first words.
    pub fn knows_topic(&self, topic: &str, audience: &Audience) -> bool {
        self.sight.admits(audience)
            && self.withheld().is_none_or(|echoes| !echoes.has_topic(topic, audience))
    }

    /// The rules, live and retired.
    pub fn rules(&self) -> Result<&Rulebook> {
        once(&self.parsed.rules, || Ok(self.records.rulebook()?.with_sight(self.sight.clone())))
    }

    /// Like [`Self::rules`], but parses each rule only when it is asked for. This is quicker for an
    /// operation that looks at few of them.
    pub fn few_rules(&self) -> Result<&Rulebook> {
        once(&self.parsed.few_rules, || {
            Ok(self.records.lazy_rulebook(self.context)?.with_sight(self.sight.clone()))
        })
    }

    /// The signals, waiting or not.
    pub fn inbox(&self) -> Result<&Inbox> {
        once(&self.parsed.inbox, || self.records.inbox(self.sight.clone()))
    }

    /// Like [`Self::inbox`], but parses each signal only when it is asked for, and may not know of damage.
    pub fn few_signals(&self) -> Result<&Inbox> {
        once(&self.parsed.few_signals, || self.records.lazy_inbox(self.context, self.sight.clone()))
    }

    /// What the whole log says about each rule.
    pub fn ledger(&self) -> Result<&Ledger> {
        once(&self.parsed.ledger, || self.records.ledger(self.sight.clone()))
    }

    /// The events from `since` on that are `wanted`, oldest first and without secrets.
    pub fn events(
        &self,
        since: Option<Timestamp>,
        wanted: impl Fn(&Event) -> bool,
    ) -> Result<Vec<Event>> {
        let days = since.map_or(NaiveDate::MIN, Timestamp::utc_date)..=NaiveDate::MAX;
        self.events_in(days, |event| since.is_none_or(|since| event.ts >= since) && wanted(event))
    }

    /// Like [`Self::events`], for one of the user's days.
    pub fn events_on(&self, day: NaiveDate, wanted: impl Fn(&Event) -> bool) -> Result<Vec<Event>> {
        let dates = When::Day(day).start().utc_date()..=When::Day(day).end().utc_date();
        self.events_in(dates, |event| event.ts.day() == day && wanted(event))
    }

    /// Like [`Self::events`], for the log files of some dates, which are in UTC.
    pub fn events_in(
        &self,
        days: RangeInclusive<NaiveDate>,
        wanted: impl Fn(&Event) -> bool,
    ) -> Result<Vec<Event>> {
        let mut events = Vec::new();
        self.records.read_log(days, &mut |event| {
            events.extend(self.visible([event]).filter(&wanted).map(Event::redacted));
        })?;
        Ok(events)
    }

    /// A rule's file, with the evidence and the links that the caller may see.
    pub fn file_of(&self, rule: &Rule) -> Result<String> {
        let text = rule.text_with(&self.ledger()?.evidence_for(rule));
        let is_open = |row: &&str| self.withheld().is_none_or(|echoes| !echoes.is_linked_in(row));
        Ok(text.split_inclusive('\n').filter(is_open).collect())
    }

    /// An event of now, by this agent, for `audience`. `fill` adds the keys of its kind.
    pub fn event(
        &self,
        kind: Kind,
        audience: &Audience,
        fill: impl FnOnce(Event) -> Event,
    ) -> Event {
        fill(Event::new(self.now, kind))
            .with("agent", self.agent.as_str())
            .with("project", audience.key())
            .with("origin_channel", log::origin_channel(self.context.actor))
    }

    /// Commits `plan` together with the event that tells of it.
    pub fn commit_logged(&self, mut plan: Plan, event: Event) -> Result<Logged> {
        self.plan_events(&mut plan, &[event])?;
        self.writer().commit(plan)?;
        Ok(Logged { logged_at: self.now, log_path: self.log_path(), agent: self.agent.clone() })
    }

    /// Today's Markdown log of this device, relative to the vault.
    pub fn log_path(&self) -> String {
        format!("{}.md", self.device.log_stem(self.now.utc_date()))
    }
}

/// Where and when an event was logged.
#[derive(Debug, serde::Serialize)]
pub struct Logged {
    pub logged_at: Timestamp,
    pub log_path: String,
    pub agent: String,
}

/// The value in `cell`, which `load` makes the first time. A failure is not kept.
pub fn once<T>(cell: &OnceCell<T>, load: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(known) => Ok(known),
        None => load().map(|value| cell.get_or_init(|| value)),
    }
}
