//! The day that a note is about, as its properties or its name spell it.

use chrono::{Datelike, NaiveDate};
use serde_json::{Map, Value};

use super::properties::values_of;
use crate::text::{Flaw, line};
use crate::time::Timestamp;

const KEYS: [&str; 3] = ["date", "created_at", "created"];
/// Only those that leave no doubt which number is the day.
const SPELLINGS: [&str; 10] = [
    "%Y-%m-%d",
    "%Y.%m.%d",
    "%Y_%m_%d",
    "%Y/%m/%d",
    "%Y%m%d",
    "%Y年%m月%d日",
    "%B %d, %Y",
    "%B %d %Y",
    "%d %B %Y",
    "%d %B, %Y",
];
/// Outside these, the digits are something else.
const YEARS: std::ops::Range<i32> = 1900..2200;

pub fn of(properties: &Map<String, Value>, name: &str) -> Option<Timestamp> {
    stated(properties).find_map(|written| parse(&written)).or_else(|| leading_day(name))
}

/// A date that cannot be read would put the note into the wrong searches. A template's is no date yet,
/// and a year or a month is none.
pub fn flaw(text: &str, properties: &Map<String, Value>) -> Option<Flaw> {
    let written = stated(properties).find(|written| {
        written.starts_with(|c: char| c.is_ascii_digit()) && written.len() > "2026-06".len()
    })?;
    stated(properties).all(|written| parse(&written).is_none()).then(|| {
        let message = format!(
            "the date `{}` is not clear, and is ignored; write it like 2026-06-15",
            line::brief(&written, 40)
        );
        Flaw::at(text, text.find(&written).unwrap_or(0), message)
    })
}

fn stated(properties: &Map<String, Value>) -> impl Iterator<Item = String> {
    let written = KEYS.iter().flat_map(|key| values_of(properties, key));
    written.map(|written| written.trim_matches(['[', ']', '“', '”', '‘', '’', ' ']).to_owned())
}

fn parse(written: &str) -> Option<Timestamp> {
    written.parse().ok().or_else(|| leading_day(&written.replace('–', "-")))
}

fn leading_day(text: &str) -> Option<Timestamp> {
    let mut days =
        SPELLINGS.iter().filter_map(|spelling| NaiveDate::parse_and_remainder(text, spelling).ok());
    // A number that merely starts like a date is none, unless the rest of it is a time of day.
    let is_whole = |rest: &str| {
        let more_digits = rest.bytes().take_while(u8::is_ascii_digit).count();
        text.len() - rest.len() >= "20260615".len()
            && [0, "0930".len(), "093000".len()].contains(&more_digits)
    };
    days.find(|(day, rest)| YEARS.contains(&day.year()) && is_whole(rest))
        .map(|(day, _)| Timestamp::start_of(day))
}
