//! The log and the signals, as the asker may see them.

use std::ops::RangeBounds;

use chrono::NaiveDate;

use super::Brain;
use crate::error::Result;
use crate::time::Timestamp;
use crate::vault::echoes::Echoes;
use crate::vault::inbox::Inbox;
use crate::vault::log::Event;
use crate::vault::preference::PRIVATE;
use crate::vault::signal::Signal;

impl Brain<'_> {
    /// The events from `since` on that are `wanted` and that the asker may see, oldest first.
    pub fn events(
        &self,
        since: Option<Timestamp>,
        wanted: impl Fn(&Event) -> bool,
    ) -> Result<Vec<Event>> {
        let days = since.map_or(NaiveDate::MIN, Timestamp::date)..;
        self.events_in(days, |event| since.is_none_or(|since| event.ts >= since) && wanted(event))
    }

    /// The same, of some days.
    pub fn events_in(
        &self,
        days: impl RangeBounds<NaiveDate>,
        wanted: impl Fn(&Event) -> bool,
    ) -> Result<Vec<Event>> {
        let mut events = Vec::new();
        self.vault.read_log(days, |event| {
            if self.sees(event.project())
                && wanted(&event)
                && !self.withholds(|echoes| echoes.has_event(&event))
            {
                events.push(event.redacted());
            }
        })?;
        Ok(events)
    }

    /// The signals that the asker may see, waiting or not.
    pub fn signals<'i>(&self, inbox: &'i Inbox) -> Result<impl Iterator<Item = &'i Signal>> {
        let is_open = |signal: &&Signal| !self.withholds(|echoes| echoes.has_topic(&signal.topic));
        let all = inbox.waiting().chain(inbox.shelved()?.iter().filter(is_open));
        Ok(all.filter(|signal| self.sees(signal.project.as_deref())))
    }

    /// Whether something is kept from the asker, because it repeats a private rule.
    pub fn withholds(&self, is_echo: impl FnOnce(&Echoes) -> bool) -> bool {
        !self.sees(Some(PRIVATE)) && is_echo(self.vault.echoes())
    }
}
