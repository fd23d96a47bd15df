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
            let shown = match self.withheld() {
                Some(echoes) => echoes.struck_from(event),
                None => Some(event),
            };
            let shown = shown.filter(|event| self.sees(event.project()) && wanted(event));
            events.extend(shown.map(Event::redacted));
        })?;
        Ok(events)
    }

    /// The signals that the asker may see, waiting or not.
    pub fn signals<'i>(&self, inbox: &'i Inbox) -> Result<impl Iterator<Item = &'i Signal>> {
        let all = inbox.waiting().chain(inbox.shelved()?);
        Ok(all.filter(|signal| self.sees(signal.project.as_deref())))
    }

    /// What is kept from the asker because it repeats a private rule, if anything is.
    pub fn withheld(&self) -> Option<&Echoes> {
        (!self.sees(Some(PRIVATE))).then(|| self.vault.echoes()).filter(|echoes| !echoes.is_empty())
    }
}
