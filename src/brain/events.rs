//! The log, as the asker may see it.

use std::ops::RangeBounds;

use chrono::NaiveDate;

use super::Brain;
use crate::error::Result;
use crate::time::Timestamp;
use crate::vault::log::Event;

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
            if self.sees(event.project()) && wanted(&event) {
                events.push(event.redacted());
            }
        })?;
        Ok(events)
    }
}
