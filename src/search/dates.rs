//! Reading the dates in a query, such as "in May", "last week" or "2026-05-03".
//!
//! Each word is looked up in the policy's [`DateWords`], and each run of them that makes a date gives a
//! `Period` of the user's days. [`Dates::fit`] then says how well a page's date agrees. A date never
//! filters, since "the launch in May" may be told of in a note of April.

use chrono::{Datelike, Days, Months, NaiveDate, TimeDelta, Weekday};
use itertools::Itertools;

use super::policy::DateWords;
use crate::text::words;

/// How a date fits that is in the month asked for, but of an earlier year.
const OTHER_YEAR: f64 = 0.75;
/// How a date fits that is shortly after the period. What happens is often written down later.
const JUST_AFTER: f64 = 0.5;

/// The periods that a query names.
#[derive(Debug, Default)]
pub struct Dates {
    periods: Vec<Period>,
    /// The words that name them, as typed.
    pub words: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Period {
    first: NaiveDate,
    last: NaiveDate,
    anchor: Anchor,
}

/// What fixes a period in time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Anchor {
    Year,
    /// A month or a day of one. The period is the latest such.
    NoYear,
    /// A stretch that only starts or ends at a date of the calendar.
    Edge,
    Today,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Unit {
    Day,
    Week,
    Month,
    Year,
}

/// What one word of a query says of time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Word {
    Written(NaiveDate, Unit),
    Year(i32),
    Digits(u32),
    Spelled(u32),
    Month(u32),
    Weekday(Weekday),
    Unit(Unit),
    DaysBack(u32),
    This,
    Last,
    Past,
    The,
    Ago,
    Within,
    Between,
    Since,
    After,
    Before,
    Until,
    To,
    And,
    Other,
}

impl Dates {
    /// The dates among `typed`, which are the words of a query.
    pub fn read(typed: &[&str], known: &DateWords, today: NaiveDate) -> Self {
        let words = typed.iter().map(|word| Word::read(word, known)).collect_vec();
        let mut dates = Self::default();
        let mut start = 0;
        // The word that led the last date, and where that date ended.
        let mut last = None;
        while start < words.len() {
            let lead = start.checked_sub(1).map_or(Word::Other, |before| words[before]);
            let joined_to = last.filter(|(_, end)| end + 1 == start).map(|(led_by, _)| led_by);
            let is_end_of_stretch = matches!(
                (joined_to, lead),
                (Some(_), Word::Until | Word::To) | (Some(Word::Between), Word::And)
            );
            let is_joined =
                joined_to.is_some() && matches!(lead, Word::Until | Word::To | Word::And);
            let Some((length, period)) =
                Period::read(if is_joined { Word::Within } else { lead }, &words[start..], today)
            else {
                start += 1;
                continue;
            };
            let period = period.led_by(&words[..start], today);
            match dates.periods.last_mut() {
                Some(open) if is_end_of_stretch && open.last < period.last => {
                    *open = open.stretched(open.first, period.last)
                }
                Some(open) if let Some(both) = open.bounded_by(period) => *open = both,
                _ => dates.periods.push(period),
            }
            let leads = match words[..start] {
                [.., Word::Unit(_) | Word::Weekday(_), Word::After | Word::Before] => 2,
                [.., Word::Since | Word::After | Word::Before | Word::Until] => 1,
                _ => 0,
            };
            dates
                .words
                .extend(typed[start - leads..start + length].iter().map(|word| (*word).to_owned()));
            start += length;
            last = Some((lead, start));
        }
        // In "the last week of May", no week is counted from today.
        if dates.periods.iter().any(|period| period.anchor != Anchor::Today) {
            dates.periods.retain(|period| period.anchor != Anchor::Today);
        }
        dates
    }

    pub fn is_empty(&self) -> bool {
        self.periods.is_empty()
    }

    /// Whether a note's name could give them, as it can "May" and cannot "last week" or "before May".
    pub fn can_be_in_a_name(&self) -> bool {
        self.periods.iter().any(|period| matches!(period.anchor, Anchor::Year | Anchor::NoYear))
    }

    /// 1 if `day` is in one of the periods, and 0 if it is nowhere near.
    pub fn fit(&self, day: NaiveDate, slack_days: u32) -> f64 {
        self.periods.iter().map(|period| period.fit(day, slack_days)).fold(0.0, f64::max)
    }
}

impl Word {
    fn read(typed: &str, known: &DateWords) -> Self {
        let folded = words::fold(typed);
        let word = folded
            .split(['\'', '’'])
            .next()
            .unwrap_or_default()
            .trim_matches(|c: char| !c.is_alphanumeric());
        let has = |list: &Vec<String>| list.iter().any(|known| words::same(known, word));
        let place = |lists: &[Vec<String>]| lists.iter().position(has).map(|place| place as u32);
        let plain = [
            (&known.today, Self::DaysBack(0)),
            (&known.yesterday, Self::DaysBack(1)),
            (&known.day, Self::Unit(Unit::Day)),
            (&known.week, Self::Unit(Unit::Week)),
            (&known.month, Self::Unit(Unit::Month)),
            (&known.year, Self::Unit(Unit::Year)),
            (&known.this, Self::This),
            (&known.last, Self::Last),
            (&known.past, Self::Past),
            (&known.the, Self::The),
            (&known.after, Self::After),
            (&known.until, Self::Until),
            (&known.to, Self::To),
            (&known.between, Self::Between),
            (&known.and, Self::And),
            (&known.ago, Self::Ago),
            (&known.within, Self::Within),
            (&known.since, Self::Since),
            (&known.before, Self::Before),
        ];
        (plain.into_iter().find(|(list, _)| has(list)).map(|(_, word)| word))
            .or_else(|| Some(Self::Month(place(&known.months)? + 1)))
            .or_else(|| Some(Self::Weekday(Weekday::try_from(place(&known.weekdays)? as u8).ok()?)))
            .or_else(|| Some(Self::Spelled(place(&known.numbers)? + 1)))
            .or_else(|| Self::from_digits(word, &known.ordinal_endings))
            .unwrap_or(Self::Other)
    }

    fn from_digits(word: &str, ordinal_endings: &[String]) -> Option<Self> {
        let has_year = word.split('-').next().is_some_and(|year| year.len() == 4);
        let written =
            |text: &str, unit| Some(Self::Written(text.parse().ok().filter(|_| has_year)?, unit));
        let number = || {
            let digits =
                ordinal_endings.iter().find_map(|ending| word.strip_suffix(ending)).unwrap_or(word);
            match digits.parse().ok()? {
                year @ 1900..=2100 => Some(Self::Year(year as i32)),
                number @ 1..=366 => Some(Self::Digits(number)),
                _ => None,
            }
        };
        written(word, Unit::Day)
            .or_else(|| written(&format!("{word}-01"), Unit::Month))
            .or_else(number)
    }
}

impl Period {
    /// The period with which `words` start, and how many of them name it. `lead` is the word before them.
    fn read(lead: Word, words: &[Word], today: NaiveDate) -> Option<(usize, Self)> {
        use Word::{
            After, Ago, Before, Between, DaysBack, Digits, Last, Month, Past, Since, Spelled, The,
            This, Within, Written, Year,
        };
        let on = |year, month, day, unit| {
            Some(unit_around(NaiveDate::from_ymd_opt(year, month, day)?, unit, Anchor::Year))
        };
        let latest = |month, day, unit, until: NaiveDate| {
            let mut years =
                (0..8).filter_map(|back| NaiveDate::from_ymd_opt(until.year() - back, month, day));
            Some(unit_around(years.find(|day| *day <= until)?, unit, Anchor::NoYear))
        };
        let back =
            |count, unit: Unit| Some(unit_around(unit.back(today, count)?, unit, Anchor::Today));
        // Alone, "may" and "2024" are as often no date.
        let is_led = matches!(lead, Within | Between | Since | After | Before);
        let up_to_today = |count, unit: Unit| {
            Some(Self { first: unit.back(today, count)?, last: today, anchor: Anchor::Today })
        };
        let (length, period) = match *words {
            [Written(day, unit), ..] => (1, Some(unit_around(day, unit, Anchor::Year))),
            [Digits(day), Within, Month(month), Year(year), ..] => {
                (4, on(year, month, day, Unit::Day))
            }
            [Digits(day), Month(month), Year(year), ..]
            | [Month(month), Digits(day), Year(year), ..] => (3, on(year, month, day, Unit::Day)),
            [Month(month), This, Word::Unit(Unit::Year), ..] => {
                (3, on(today.year(), month, 1, Unit::Month))
            }
            [Month(month), Last, Word::Unit(Unit::Year), ..] => {
                (3, on(today.year() - 1, month, 1, Unit::Month))
            }
            [Month(month), Within, Year(year), ..] => (3, on(year, month, 1, Unit::Month)),
            [Month(month), Year(year), ..] => (2, on(year, month, 1, Unit::Month)),
            [Digits(day), Within, Month(month), ..] => (3, latest(month, day, Unit::Day, today)),
            [Digits(day), Month(month), ..] | [Month(month), Digits(day), ..] => {
                (2, latest(month, day, Unit::Day, today))
            }
            // "Wait until Friday" speaks of a day to come, so `until` leads no weekday.
            [Month(month), ..] if is_led || lead == Word::Until => {
                (1, latest(month, 1, Unit::Month, today))
            }
            [Year(year), ..] if is_led || lead == Word::Until => (1, on(year, 1, 1, Unit::Year)),
            [Last, Month(month), ..] => {
                (2, latest(month, 1, Unit::Month, Unit::Month.back(today, 1)?))
            }
            [This, Month(month)] => (2, on(today.year(), month, 1, Unit::Month)),
            [Word::Unit(Unit::Day), Before, DaysBack(count), ..] => (3, back(count + 1, Unit::Day)),
            [DaysBack(count), ..] => (1, back(count, Unit::Day)),
            [This, Word::Unit(unit), ..] => (2, back(0, unit)),
            [Past, Word::Unit(unit), ..] => (2, up_to_today(1, unit)),
            [Last, Word::Unit(unit), ..] if lead == The => (2, up_to_today(1, unit)),
            [Last, Word::Unit(unit), ..] => (2, back(1, unit)),
            [Digits(count) | Spelled(count), Word::Unit(unit), Ago, ..] => (3, back(count, unit)),
            [Last | Past, Digits(count) | Spelled(count), Word::Unit(unit), ..] => {
                (3, up_to_today(count, unit))
            }
            [Last, Word::Weekday(weekday), ..] => {
                (2, back(today.pred_opt()?.weekday().days_since(weekday) + 1, Unit::Day))
            }
            [Word::Weekday(weekday), ..] if is_led => {
                (1, back(today.weekday().days_since(weekday), Unit::Day))
            }
            _ => return None,
        };
        Some((length, period?))
    }

    /// The period that the words in front make of this one, as "since" and "the week before" do.
    fn led_by(self, lead: &[Word], today: NaiveDate) -> Self {
        let Self { first, last, .. } = self;
        let reach = |word| match word {
            Word::Unit(unit) => Some(first - unit.back(first, 1)?),
            Word::Weekday(_) => Some(TimeDelta::weeks(1)),
            _ => None,
        };
        let (first, last) = match *lead {
            [.., word, Word::After] if let Some(reach) = reach(word) => (first, last + reach),
            [.., word, Word::Before] if let Some(reach) = reach(word) => (first - reach, last),
            [.., Word::Since] => (first, last.max(today)),
            [.., Word::After] => (last + Days::new(1), NaiveDate::MAX),
            [.., Word::Before] => (NaiveDate::MIN, first - Days::new(1)),
            [.., Word::Until] => (NaiveDate::MIN, last),
            _ => return self,
        };
        self.stretched(first, last)
    }

    /// The days that are in both, if one has an open end, as in "after March and before July".
    fn bounded_by(self, other: Self) -> Option<Self> {
        let is_open =
            |period: Self| period.first == NaiveDate::MIN || period.last == NaiveDate::MAX;
        let first = self.first.max(other.first);
        let last = self.last.min(other.last);
        ((is_open(self) || is_open(other)) && first <= last).then(|| self.stretched(first, last))
    }

    fn stretched(self, first: NaiveDate, last: NaiveDate) -> Self {
        Self {
            first,
            last,
            anchor: if self.anchor == Anchor::Today { Anchor::Today } else { Anchor::Edge },
        }
    }

    fn fit(&self, day: NaiveDate, slack_days: u32) -> f64 {
        let Self { first, last, anchor } = *self;
        let is_like = day.month() == first.month() && (first != last || day.day() == first.day());
        match (day - last).num_days() {
            ..=0 if day >= first => 1.0,
            _ if anchor == Anchor::NoYear && is_like => OTHER_YEAR,
            after @ 1.. if after <= i64::from(slack_days) => JUST_AFTER,
            _ => 0.0,
        }
    }
}

impl Unit {
    /// The day that is `count` of these before `day`.
    fn back(self, day: NaiveDate, count: u32) -> Option<NaiveDate> {
        match self {
            Self::Day => day.checked_sub_days(Days::new(count.into())),
            Self::Week => Self::Day.back(day, 7 * count),
            Self::Month => day.checked_sub_months(Months::new(count)),
            Self::Year => Self::Month.back(day, 12 * count),
        }
    }
}

/// The day, week, month or year that `day` is in. A week starts on Monday.
fn unit_around(day: NaiveDate, unit: Unit, anchor: Anchor) -> Period {
    let days_in = match unit {
        Unit::Day => 0,
        Unit::Week => day.weekday().num_days_from_monday(),
        Unit::Month => day.day0(),
        Unit::Year => day.ordinal0(),
    };
    let first = day - Days::new(days_in.into());
    let next = match unit {
        Unit::Day => first + Days::new(1),
        Unit::Week => first + Days::new(7),
        Unit::Month => first + Months::new(1),
        Unit::Year => first + Months::new(12),
    };
    Period { first, last: next - Days::new(1), anchor }
}
