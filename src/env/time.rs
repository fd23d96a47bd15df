//! Instants, read as people write them and written as the vault's formats want them.
//!
//! A [`Timestamp`] is one instant in UTC. A [`Deadline`] is the end of something, where a bare date
//! means the end of that day and not its start.

use std::fmt;
use std::str::FromStr;

use chrono::{
    DateTime, Datelike, NaiveDate, NaiveDateTime, NaiveTime, SecondsFormat, SubsecRound, TimeDelta,
    Utc,
};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_with::{DeserializeAs, DisplayFromStr};

const MILLIS_PER_DAY: f64 = 86_400_000.0;

/// An instant in UTC. A day is always 86,400 seconds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timestamp(DateTime<Utc>);

impl Timestamp {
    /// The system clock, to the second. Features ask their context instead.
    pub fn now() -> Self {
        Self(Utc::now().trunc_subsecs(0))
    }

    /// The instant so many seconds after 1970 began. A number out of range counts as 0.
    pub fn from_unix(seconds: i64) -> Self {
        Self(DateTime::from_timestamp(seconds, 0).unwrap_or_default())
    }

    pub fn unix(self) -> i64 {
        self.0.timestamp()
    }

    /// Midnight in UTC at the start of `date`.
    pub fn start_of(date: NaiveDate) -> Self {
        Self(date.and_time(NaiveTime::MIN).and_utc())
    }

    pub fn date(self) -> NaiveDate {
        self.0.date_naive()
    }

    /// Fractional days from `earlier` to this instant; negative if it is in fact later.
    pub fn days_since(self, earlier: Self) -> f64 {
        (self.0 - earlier.0).num_milliseconds() as f64 / MILLIS_PER_DAY
    }

    pub fn plus_days(self, days: u32) -> Self {
        Self(self.0 + TimeDelta::days(days.into()))
    }

    pub fn plus_seconds(self, seconds: i64) -> Self {
        Self(self.0 + TimeDelta::seconds(seconds))
    }

    pub fn minus_days(self, days: u32) -> Self {
        Self(self.0 - TimeDelta::days(days.into()))
    }

    pub fn plus_months(self, months: u32) -> Self {
        Self(self.0 + chrono::Months::new(months))
    }

    /// This instant, or a millisecond after `other` if that is no earlier and within the same
    /// second. The clock tells only seconds, and what is said later must sort later.
    pub fn behind(self, other: Option<Self>) -> Self {
        let tied = other.filter(|other| *other >= self && other.unix() == self.unix());
        tied.map_or(self, |other| Self(other.0 + TimeDelta::milliseconds(1)))
    }

    /// With milliseconds always, as retirement times and history rows are written.
    pub fn with_millis(self) -> String {
        self.0.to_rfc3339_opts(SecondsFormat::Millis, true)
    }

    /// The time in UTC, by a `strftime` pattern.
    pub fn format(self, pattern: &str) -> String {
        self.0.naive_utc().format(pattern).to_string()
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.to_rfc3339_opts(SecondsFormat::AutoSi, true))
    }
}

impl FromStr for Timestamp {
    type Err = String;

    /// ISO 8601 with or without seconds, zone or time of day. No zone means UTC.
    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let parse_loosely = || {
            let text = text.replacen(' ', "T", 1).replace('/', "-");
            let zoned = text.parse::<DateTime<Utc>>();
            zoned
                .or_else(|_| {
                    DateTime::parse_from_str(&text, "%Y-%m-%dT%H:%M%#z").map(|at| at.to_utc())
                })
                .or_else(|_| text.parse::<NaiveDateTime>().map(|at| at.and_utc()))
                .or_else(|_| {
                    NaiveDateTime::parse_from_str(&text, "%Y-%m-%dT%H:%M").map(|at| at.and_utc())
                })
                .or_else(|_| text.parse().map(|date| Self::start_of(date).0))
        };
        DateTime::parse_from_rfc3339(text)
            .map(|at| at.to_utc())
            .or_else(|_| parse_loosely())
            .ok()
            // Four digits, so that 01/02/03 is refused rather than read as the year 1.
            .filter(|at| (1000..=9999).contains(&at.year()))
            .map(Self)
            .ok_or_else(|| {
                format!("`{text}` is not a time; write it like 2026-06-15 or 2026-06-15T09:00:00Z")
            })
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        DisplayFromStr::deserialize_as(deserializer)
    }
}

impl From<Timestamp> for serde_json::Value {
    fn from(at: Timestamp) -> Self {
        at.to_string().into()
    }
}

impl schemars::JsonSchema for Timestamp {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Timestamp".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        String::json_schema(generator)
    }
}

/// The last instant at which something holds. A bare date holds through that whole day.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[serde(transparent)]
#[schemars(description = "")]
pub struct Deadline(pub Timestamp);

impl Deadline {
    /// The last second of `date`, in UTC.
    pub fn end_of(date: NaiveDate) -> Self {
        Self(Timestamp(Timestamp::start_of(date).plus_days(1).0 - TimeDelta::seconds(1)))
    }
}

impl FromStr for Deadline {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let at: Timestamp = text.parse()?;
        let has_time = text.contains(':');
        Ok(if has_time { Self(at) } else { Self::end_of(at.date()) })
    }
}

impl<'de> Deserialize<'de> for Deadline {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        DisplayFromStr::deserialize_as(deserializer)
    }
}

/// Whether `at` lies in a window whose ends may be open.
pub fn is_within(at: Timestamp, since: Option<Timestamp>, until: Option<Deadline>) -> bool {
    since.is_none_or(|since| at >= since) && until.is_none_or(|until| at <= until.0)
}
