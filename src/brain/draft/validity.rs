//! The period for which a signal says that its rule holds.

use crate::time::Timestamp;
use crate::vault::signal::Signal;

/// The signal's own dates, or else an ISO 8601 interval, date or duration in its text.
pub fn of(signal: &Signal, now: Timestamp) -> (Option<Timestamp>, Option<Timestamp>) {
    if signal.valid_from.is_some() || signal.valid_until.is_some() {
        return (signal.valid_from, signal.valid_until);
    }
    let text = format!("{} {}", signal.principle, signal.raw());
    let words = || text.split(|c: char| !c.is_alphanumeric() && !"-/".contains(c));
    let interval = words().find_map(|word| {
        word.split_once('/').and_then(|(from, until)| date(from).zip(date(until)))
    });
    if let Some((from, until)) = interval {
        return (Some(from), Some(until));
    }
    let from = words().find_map(date);
    match words().find_map(duration) {
        Some((months, days)) => {
            let from = from.unwrap_or(now);
            (Some(from), Some(from.plus_months(months).plus_days(days)))
        }
        None => (from, None),
    }
}

fn date(word: &str) -> Option<Timestamp> {
    (word.len() == "2026-06-15".len() && !word.contains('/')).then(|| word.parse().ok())?
}

/// `P1Y2M3W4D` as months and days.
fn duration(word: &str) -> Option<(u32, u32)> {
    let mut rest = word.strip_prefix('P')?;
    let [years, months, weeks, days] = ['Y', 'M', 'W', 'D'].map(|unit| {
        let amount = rest
            .split_once(unit)
            .and_then(|(digits, behind)| Some((digits.parse::<u16>().ok()?, behind)));
        amount.map_or(0, |(amount, behind)| {
            rest = behind;
            u32::from(amount)
        })
    });
    Some((years * 12 + months, weeks * 7 + days))
        .filter(|&amounts| rest.is_empty() && amounts != (0, 0))
}
