//! Instants and days, read as people write them and written as the vault's formats want them.
//!
//! A [`Timestamp`] is one instant, and is stored in UTC. A [`When`] is a day or a time that a person
//! gives. Days are the user's: the configured zone, else the system's, holds for the whole process, as
//! `TZ` does.

use std::fmt;
use std::str::FromStr;
use std::sync::{OnceLock, PoisonError, RwLock};

use chrono::{
    DateTime, Datelike, Days, FixedOffset, NaiveDate, NaiveDateTime, SecondsFormat, SubsecRound,
    TimeDelta, Utc,
};
use jiff::tz::{Offset, TimeZone, TimeZoneDatabase};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_with::{DeserializeAs, DisplayFromStr};

use crate::text::line;

const MILLIS_PER_DAY: f64 = 86_400_000.0;

/// The name of the configured zone, and the zone in force once it has been asked for.
static ZONE: RwLock<(Option<String>, OnceLock<TimeZone>)> = RwLock::new((None, OnceLock::new()));

/// An instant in UTC. A day is always 86,400 seconds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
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

    /// Its date in UTC, by which files and ids are named.
    pub fn utc_date(self) -> NaiveDate {
        self.0.date_naive()
    }

    /// The user's day on which it falls.
    pub fn day(self) -> NaiveDate {
        self.local().date()
    }

    /// What the user's clock shows at this instant.
    pub fn local(self) -> NaiveDateTime {
        self.plus_seconds(zone().to_offset(self.to_jiff()).seconds().into()).0.naive_utc()
    }

    /// The local time whose [`When::as_if_utc`] this is.
    pub fn as_if_local(self) -> When {
        When::Local(self.0.naive_utc())
    }

    fn to_jiff(self) -> jiff::Timestamp {
        jiff::Timestamp::from_second(self.unix()).unwrap_or(jiff::Timestamp::MAX)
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

    /// As a [`When`], but no zone means UTC.
    fn from_str(text: &str) -> Result<Self, String> {
        text.parse().map(When::as_if_utc)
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

/// A day or a time as a person gives it. Without a zone it is theirs, so `2026-06-15` starts at
/// their midnight.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum When {
    Day(NaiveDate),
    Local(NaiveDateTime),
    At(Timestamp),
}

impl When {
    /// Its first instant.
    pub fn start(self) -> Timestamp {
        match self {
            Self::Day(day) => Self::Local(day.into()).start(),
            Self::Local(time) => {
                let reading = Timestamp(time.and_utc());
                let instant = zone().to_timestamp(Offset::UTC.to_datetime(reading.to_jiff()));
                instant.map_or(reading, |instant| Timestamp::from_unix(instant.as_second()))
            }
            Self::At(at) => at,
        }
    }

    /// Its last instant. A day lasts to its last second.
    pub fn end(self) -> Timestamp {
        match self {
            Self::Day(day) => Self::Day(day + Days::new(1)).start().plus_seconds(-1),
            time => time.start(),
        }
    }

    /// The user's day on which it falls.
    pub fn day(self) -> NaiveDate {
        match self {
            Self::Day(day) => day,
            Self::Local(time) => time.date(),
            Self::At(at) => at.day(),
        }
    }

    /// The instant that it would be if the user lived in UTC.
    pub fn as_if_utc(self) -> Timestamp {
        match self {
            Self::Day(day) => Timestamp(NaiveDateTime::from(day).and_utc()),
            Self::Local(time) => Timestamp(time.and_utc()),
            Self::At(at) => at,
        }
    }
}

impl FromStr for When {
    type Err = String;

    /// ISO 8601 with or without seconds, zone or time of day.
    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let zoned = |at: DateTime<FixedOffset>| Self::At(Timestamp(at.to_utc()));
        let parse_loosely = || {
            let text = text.replacen(' ', "T", 1).replace('/', "-");
            let with_zone =
                text.parse().or_else(|_| DateTime::parse_from_str(&text, "%Y-%m-%dT%H:%M%#z"));
            let without =
                || text.parse().or_else(|_| NaiveDateTime::parse_from_str(&text, "%Y-%m-%dT%H:%M"));
            with_zone
                .map(zoned)
                .or_else(|_| without().map(Self::Local))
                .or_else(|_| text.parse().map(Self::Day))
        };
        DateTime::parse_from_rfc3339(text)
            .map(zoned)
            .or_else(|_| parse_loosely())
            .ok()
            // Four digits, so that 01/02/03 is refused rather than read as the year 1.
            .filter(|when| (1000..=9999).contains(&when.as_if_utc().0.year()))
            .ok_or_else(|| {
                format!("`{text}` is not a time; write it like 2026-06-15 or 2026-06-15T09:00:00Z")
            })
    }
}

impl Serialize for When {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.start().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for When {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        DisplayFromStr::deserialize_as(deserializer)
    }
}

impl schemars::JsonSchema for When {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "When".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        String::json_schema(generator)
    }
}

/// A record's `expiration_date`. Replies give it as its last instant.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Deadline(pub When);

impl FromStr for Deadline {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.parse().map(Self)
    }
}

impl Serialize for Deadline {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.end().serialize(serializer)
    }
}

/// Whether `at` lies in a window whose ends may be open.
pub fn is_within(at: Timestamp, since: Option<When>, until: Option<When>) -> bool {
    since.is_none_or(|since| at >= since.start()) && until.is_none_or(|until| at <= until.end())
}

/// Makes `name` the user's zone for this process. With `None`, or a name that is not known, it is
/// the system's.
pub(super) fn set_zone(name: Option<&str>) {
    *ZONE.write().unwrap_or_else(PoisonError::into_inner) =
        (name.map(str::to_owned), OnceLock::new());
}

/// Says why, if `name` is not that of a time zone.
pub fn check_zone(name: &str) -> Result<(), String> {
    named_zone(name).map(drop).ok_or_else(|| {
        format!("`{}` is not a time zone; name one like Europe/Berlin", line::brief(name, 60))
    })
}

/// The zone is looked up on first use, since most commands never ask for a day.
fn zone() -> TimeZone {
    let (name, zone) = &*ZONE.read().unwrap_or_else(PoisonError::into_inner);
    zone.get_or_init(|| name.as_deref().and_then(named_zone).unwrap_or_else(system_zone)).clone()
}

/// `TimeZone::system` first lists the system's whole database, which takes a fifth of a hook's time.
fn system_zone() -> TimeZone {
    let linked = || TimeZone::tzif("localtime", &std::fs::read("/etc/localtime").ok()?).ok();
    std::env::var_os("TZ").is_none().then(linked).flatten().unwrap_or_else(TimeZone::system)
}

fn named_zone(name: &str) -> Option<TimeZone> {
    TimeZoneDatabase::bundled().get(name.trim()).ok()
}
