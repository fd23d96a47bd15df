//! The one line a day that tells the user what was learned, and what waits.
//!
//! It is made at a session's start, so it goes only by what that has at hand. This device notes when it
//! last spoke.

use std::fs;

use itertools::Itertools;

use crate::brain::Brain;
use crate::env::files;
use crate::env::time::Timestamp;
use crate::learning::nominations;
use crate::learning::session::Learned;
use crate::text::line::{self, count};

/// How far back the first line looks, and one after a break.
const NEWS_DAYS: u32 = 7;

/// The line, unless there is nothing to tell or the user has had one today. `learned` is newest first.
pub fn line(brain: &Brain<'_>, learned: &[Learned]) -> Option<String> {
    let path = brain.vault.state.join("last-told");
    let told: Option<Timestamp> = fs::read_to_string(&path).ok().and_then(|text| text.parse().ok());
    if told.is_some_and(|told| told.day() == brain.now.day()) {
        return None;
    }
    let since = told.filter(|told| *told < brain.now).max(Some(brain.now.minus_days(NEWS_DAYS)));
    let new = learned.iter().take_while(|rule| Some(rule.at) >= since).collect_vec();
    let waiting = nominations::count_waiting(brain);

    let news = new.first().map(|latest| {
        let more = if new.len() > 1 {
            format!(" and {}", count(new.len() - 1, "more rule"))
        } else {
            String::new()
        };
        format!("learned \"{}\"{more}", line::brief(&latest.principle, 60))
    });
    let waits = (waiting > 0)
        .then(|| format!("{} that you said may be worth keeping", count(waiting, "thing")));
    let parts =
        news.into_iter().chain(waits).reduce(|first, second| format!("{first}; {second}"))?;
    // Without the note it would come at every start.
    files::replace_private(&path, brain.now.to_string().as_bytes()).ok()?;
    Some(format!("o2b: {parts}. See `o2b review`."))
}
