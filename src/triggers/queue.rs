//! The stored triggers, and the changes to them.
//!
//! A [`Queue`] loads the triggers that the caller may see, and applies what time has done to each.
//! Callers name a trigger by its [`Handle`]. Every change stays in memory until [`Queue::commit`].

use std::cmp::Reverse;

use serde_json::json;

use super::policy::{Clock, Move, Params, SPEC, Tick, Transition, TriggerFacts, Verb};
use crate::brain::trigger::{OUR_FINGERPRINTS, ScanFinding, Status, Trigger, time};
use crate::brain::{Brain, Damage, first_free, layout};
use crate::change::Plan;
use crate::error::{Error, Result};
use crate::policy::Policy;
use crate::text::frontmatter::Edit;
use crate::text::{Flaw, sha256};

const SNOOZE_KEYS: [&str; 4] =
    ["snoozed_at", "snoozed_until", "snoozed_from", "snoozed_fingerprint"];
const SUPPRESSION_KEYS: [&str; 2] = ["suppressed_at", "suppressed_from"];

/// The triggers of a vault, with the policy that moves them.
pub struct Queue<'a> {
    pub brain: &'a Brain<'a>,
    pub policy: Policy,
    pub params: Params,
    /// The triggers that the caller may see, newest first. New ones go at the end.
    slots: Vec<Slot>,
    /// The trigger files that do not read.
    pub damage: Vec<Damage>,
}

/// A trigger, with what is known of it only in memory.
struct Slot {
    record: Trigger,
    /// Never stored, so that a later `--now` or a wrong clock expires nothing for good.
    is_expired: bool,
    is_changed: bool,
}

/// A trigger's place in its queue.
#[derive(Debug, Clone, Copy)]
pub struct Handle(usize);

impl<'a> Queue<'a> {
    /// Loads the queue under the vault's own policy.
    pub fn open(brain: &'a Brain<'a>) -> Result<Self> {
        Self::with_policy(brain, brain.policy(&SPEC)?)
    }

    /// Loads the queue under `policy`, and wakes or expires the triggers whose time has come.
    pub fn with_policy(brain: &'a Brain<'a>, policy: Policy) -> Result<Self> {
        let (mut records, damage) = brain.triggers()?;
        // Within one second, the later of two records of a finding has the longer id.
        records.sort_by_key(|record| {
            (Reverse((record.created_at, record.id.len())), record.id.clone())
        });
        let slots =
            records.into_iter().map(|record| Slot { record, is_expired: false, is_changed: false });
        let mut queue =
            Self { brain, params: policy.params(), policy, slots: slots.collect(), damage };
        for handle in queue.handles() {
            queue.catch_up(handle)?;
            // A wake is stored with the next change that somebody asks for.
            queue.slots[handle.0].is_changed = false;
        }
        Ok(queue)
    }

    /// Asks the policy what time has done to a trigger, and notes whether it has expired.
    fn tick(&mut self, handle: Handle) -> Result<Tick> {
        let facts = Clock { trigger: self.facts(handle) };
        let tick = self.policy.decide(&self.record(handle).id, facts)?.outcome.action;
        self.slots[handle.0].is_expired = tick == Tick::Expire;
        Ok(tick)
    }

    /// A handle for each trigger. The iterator borrows nothing, so a loop may change the queue.
    pub fn handles(&self) -> impl Iterator<Item = Handle> + use<> {
        (0..self.slots.len()).map(Handle)
    }

    /// The trigger as its file has it, or will after the commit. The clock never makes this status
    /// `Expired`; see [`Self::status`].
    pub fn record(&self, handle: Handle) -> &Trigger {
        &self.slots[handle.0].record
    }

    /// The trigger's status, with the clock taken into account.
    pub fn status(&self, handle: Handle) -> Status {
        if self.slots[handle.0].is_expired { Status::Expired } else { self.record(handle).status }
    }

    /// Whether the trigger still waits for attention, by the policy's `open_statuses`.
    pub fn is_open(&self, handle: Handle) -> bool {
        self.params.open_statuses.contains(&self.status(handle))
    }

    /// The trigger as a caller gets it, with the status of [`Self::status`].
    pub fn shown(&self, handle: Handle) -> Trigger {
        let mut shown = self.record(handle).clone();
        shown.status = self.status(handle);
        shown
    }

    pub fn facts(&self, handle: Handle) -> TriggerFacts {
        TriggerFacts {
            status: self.status(handle),
            ..TriggerFacts::new(self.record(handle), self.brain.now)
        }
    }

    /// Adds a new trigger for `finding`.
    pub fn create(&mut self, finding: &ScanFinding) -> Result<Handle> {
        let now = self.brain.now;
        let base = format!("tr-{}-{}", &sha256(&finding.key)[..10], now.utc_date());
        let id = first_free(&base, |id| {
            self.brain.vault.path(layout::TRIGGERS).join(format!("{id}.md")).exists()
                || self.slots.iter().any(|slot| slot.record.id == id)
        });
        let record = Trigger::new(&id, finding, now, now.plus_days(self.params.ttl_days))
            .map_err(|flaw| Error::invalid(format!("{id} cannot be stored: {}", flaw.message)))?;
        self.slots.push(Slot { record, is_expired: false, is_changed: true });
        Ok(Handle(self.slots.len() - 1))
    }

    /// Asks the policy what `verb` would do to a trigger. The inner error is its reason to refuse.
    pub fn decide_move(&self, handle: Handle, verb: Verb) -> Result<Result<Move, String>> {
        let facts = Transition { verb, by: self.brain.context.actor, trigger: self.facts(handle) };
        let decided = self.policy.decide(&format!("{verb} {}", self.record(handle).id), facts)?;
        let is_legal = decided.outcome.restore || decided.outcome.to.is_some();
        Ok(if is_legal { Ok(decided.outcome) } else { Err(decided.rule.why.clone()) })
    }

    /// Makes a move that [`Self::decide_move`] allowed. `finding` is the trigger's finding as a
    /// scan would see it, if it still has one.
    pub fn make_move(
        &mut self,
        handle: Handle,
        change: &Move,
        finding: Option<&ScanFinding>,
    ) -> Result<()> {
        let Some(to) = change.to.filter(|_| !change.restore) else {
            return self.restore(handle);
        };
        let from = self.record(handle).status;
        let now = self.brain.now;
        let mut edits = match to {
            Status::Delivered => vec![time("delivered_at", now)],
            _ if to == from => return Ok(()),
            Status::Acted | Status::Dismissed => vec![time("resolved_at", now)],
            Status::Suppressed => {
                vec![time("suppressed_at", now), Edit::Set("suppressed_from", json!(from))]
            }
            Status::Snoozed => vec![
                time("snoozed_at", now),
                time("snoozed_until", now.plus_days(self.params.snooze_days)),
                Edit::Set("snoozed_from", json!(from)),
            ],
            Status::Pending | Status::Acknowledged | Status::Expired => Vec::new(),
        };
        edits.push(Edit::Set("status", json!(to)));
        self.change(handle, |record| record.edited(&edits))?;
        self.slots[handle.0].is_expired = false;
        if let Some(finding) = finding {
            self.change(handle, |record| record.telling_of(finding))?;
        }
        // If the finding is gone, the trigger is silenced as the last scan found it.
        self.take_fingerprint(handle, self.record(handle).finding_fingerprint.clone())
    }

    /// Ends a snooze or a suppression. The time spent snoozed is added to the trigger's life.
    pub fn restore(&mut self, handle: Handle) -> Result<()> {
        let record = self.record(handle);
        let now = self.brain.now;
        let Some(status) = record.interrupted() else {
            return Ok(());
        };
        let mut edits = vec![Edit::Set("status", json!(status))];
        if record.status == Status::Snoozed {
            let woke = record.snoozed_until.map_or(now, |until| until.min(now));
            let slept = record.snoozed_at.map_or(0, |at| woke.unix() - at.unix()).max(0);
            edits.push(time("expires_at", record.expires_at.plus_seconds(slept)));
            edits.extend(SNOOZE_KEYS.map(Edit::Remove));
        } else {
            edits.extend(SUPPRESSION_KEYS.map(Edit::Remove));
        }
        self.change(handle, |record| record.edited(&edits))
    }

    /// Wakes or expires a trigger, if its time has come. One that wakes may expire at once.
    pub fn catch_up(&mut self, handle: Handle) -> Result<()> {
        if self.tick(handle)? == Tick::Wake {
            self.restore(handle)?;
            self.tick(handle)?;
        }
        Ok(())
    }

    /// Notes that a scan has met the finding again. An open trigger takes the finding's latest
    /// words.
    pub fn note_seen(&mut self, handle: Handle, finding: &ScanFinding) -> Result<()> {
        let occurrences = self.record(handle).occurrences.saturating_add(1);
        let edits =
            [Edit::Set("occurrences", occurrences.into()), time("last_seen_at", self.brain.now)];
        self.change(handle, |record| record.edited(&edits))?;
        if self.is_open(handle) {
            self.change(handle, |record| record.telling_of(finding))?;
        }
        self.take_fingerprint(handle, Some(finding.fingerprint()))
    }

    /// Gives a dismissed or snoozed trigger a fingerprint, if it has none of ours. A later scan can
    /// then tell that the finding has changed.
    fn take_fingerprint(&mut self, handle: Handle, fingerprint: Option<String>) -> Result<()> {
        let record = self.record(handle);
        let key =
            Trigger::fingerprint_key(record.status).filter(|_| record.fingerprint().is_none());
        let Some((key, fingerprint)) = key.zip(fingerprint) else { return Ok(()) };
        let edits = [
            Edit::Set(key, fingerprint.into()),
            Edit::Set(OUR_FINGERPRINTS.0, OUR_FINGERPRINTS.1.into()),
        ];
        self.change(handle, |record| record.edited(&edits))
    }

    fn change(
        &mut self,
        handle: Handle,
        edit: impl FnOnce(&Trigger) -> Result<Trigger, Flaw>,
    ) -> Result<()> {
        let Slot { record, is_changed, .. } = &mut self.slots[handle.0];
        *record = edit(record).map_err(|flaw| Damage::from_flaw(record.path(), &flaw))?;
        *is_changed = true;
        Ok(())
    }

    /// Writes the triggers that have changed. The Brain must hold the lock.
    pub fn commit(&self) -> Result<()> {
        self.brain.writer().commit(self.plan())
    }

    /// The steps on the triggers that have changed.
    pub fn plan(&self) -> Plan {
        let mut plan = Plan::default();
        for slot in self.slots.iter().filter(|slot| slot.is_changed) {
            slot.record.plan(&self.brain.vault, &mut plan);
        }
        plan
    }
}
