//! Where to start the day: pending triggers, the rules that hold here, what is undecided, and the
//! latest notes.
//!
//! [`morning`] gathers the four lists, and fits them in that order into the room that the request
//! gives.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::brain::Brain;
use crate::brain::decision::Decision;
use crate::brain::log::Kind;
use crate::brain::rule::Status;
use crate::brain::trigger::Trigger;
use crate::env::time::Timestamp;
use crate::error::{Error, Result};
use crate::learning::dream::{self, Happening};
use crate::learning::session;
use crate::status::section;
use crate::text::line;
use crate::triggers::operations;

const MAX_LOOKBACK_DAYS: u32 = 36_500;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Request {
    /// The length of each list; 10 by default.
    pub top_k: Option<usize>,
    /// Of notes; 7 by default.
    pub lookback_days: Option<u32>,
    pub max_chars_per_memory: Option<usize>,
    /// Of all entries together.
    pub max_total_chars: Option<usize>,
    /// Also minor triggers.
    pub housekeeping: bool,
}

/// The brief in Markdown, and the lists that it was made of.
#[derive(Debug, Serialize)]
pub struct Morning {
    pub text: String,
    pub preferences: Vec<Entry>,
    pub open_questions: Vec<Entry>,
    pub recent_notes: Vec<Entry>,
    /// The triggers that are shown, and so have been marked as delivered.
    pub triggers: Vec<Trigger>,
    /// How many entries did not fit.
    pub omitted: usize,
}

/// One bullet of a list.
#[derive(Debug, Serialize)]
pub struct Entry {
    /// The id of a rule or a decision, a topic, or the time of a note.
    pub id: String,
    pub text: String,
}

/// Makes the brief, and marks the triggers that fit into it as delivered.
pub fn morning(brain: &mut Brain<'_>, request: &Request) -> Result<Morning> {
    let days = request.lookback_days.unwrap_or(7);
    if days > MAX_LOOKBACK_DAYS {
        return Err(Error::invalid(format!("lookback_days is at most {MAX_LOOKBACK_DAYS}")));
    }
    let mut room = request.max_total_chars.unwrap_or(usize::MAX);
    let mut omitted = 0;
    // Read first, so that nothing is marked as delivered by a brief that then fails.
    let entries = [rules(brain)?, questions(brain)?, notes(brain, days)?];
    let triggers = operations::deliver(brain, request.housekeeping, |trigger| {
        let left = room.checked_sub(trigger.reason.chars().count());
        room = left.unwrap_or(room);
        omitted += usize::from(left.is_none());
        left.is_some()
    })?;
    let mut fit = |entries: Vec<Entry>| {
        let given = entries.len();
        let kept = entries.into_iter().take(request.top_k.unwrap_or(10)).map_while(|entry| {
            let text =
                line::shorten(&entry.text, request.max_chars_per_memory.unwrap_or(usize::MAX));
            room = room.checked_sub(text.chars().count())?;
            Some(Entry { text, ..entry })
        });
        let kept: Vec<_> = kept.collect();
        omitted += given - kept.len();
        kept
    };
    let [rules, open_questions, recent_notes] = entries.map(&mut fit);

    let list = |heading, entries: &[Entry]| {
        section(heading, entries.iter().map(|Entry { id, text }| format!("`{id}` — {text}")))
    };
    let mut body = [
        section(
            "Pending triggers",
            triggers.iter().map(|Trigger { urgency, reason, id, suggested_action, .. }| {
                format!("[{urgency}] {reason} ({id}) Next: `{suggested_action}`")
            }),
        ),
        list("Rules", &rules),
        list("Open questions", &open_questions),
        list("Recent notes", &recent_notes),
    ]
    .concat();
    if omitted > 0 {
        body.push_str(&format!("\nLeft out for space: {omitted}.\n"));
    } else if body.is_empty() {
        body.push_str("\nThere is nothing to tell yet.\n");
    }
    let text = format!("# Morning brief, {}\n{body}", brain.now.day());
    Ok(Morning { text, preferences: rules, open_questions, recent_notes, triggers, omitted })
}

fn rules(brain: &Brain<'_>) -> Result<Vec<Entry>> {
    let entries = session::holding(brain)?.into_iter().map(|rule| {
        let standing = match rule.status {
            Status::Unconfirmed | Status::Resting => " (on trial)",
            Status::Quarantine => " (often broken)",
            Status::Confirmed | Status::Retired => "",
        };
        Entry { id: rule.id.clone(), text: format!("{}{standing}", rule.principle) }
    });
    Ok(entries.collect())
}

/// What a dream cannot settle, and the decisions whose day of review has come.
fn questions(brain: &Brain<'_>) -> Result<Vec<Entry>> {
    let unsettled = dream::preview(brain)?.decisions.into_iter().filter(|news| {
        matches!(
            news.happening,
            Happening::Contradiction
                | Happening::Held
                | Happening::NeedsOperator
                | Happening::Challenging
        )
    });
    let unsettled = unsettled.map(|news| {
        let why = news.reason.map(|reason| reason.why).unwrap_or_default();
        Entry { id: news.subject, text: format!("{}: {why}", news.principle) }
    });
    let due = Decision::all(brain)?.into_iter().filter(|decision| {
        let review =
            decision.review_date.as_deref().and_then(|date| date.parse::<Timestamp>().ok());
        decision.outcome.is_none() && review.is_some_and(|review| review <= brain.now)
    });
    let due = due.map(|decision| Entry {
        text: format!("{}: It is due for review, and has no outcome.", decision.title),
        id: decision.id,
    });
    Ok(unsettled.chain(due).collect())
}

/// The log's notes of the last `days`, the newest first.
fn notes(brain: &Brain<'_>, days: u32) -> Result<Vec<Entry>> {
    let events = brain.events(Some(brain.now.minus_days(days)), |event| {
        event.known_kind() == Some(Kind::Note) && event.ts <= brain.now
    })?;
    let entries = events.iter().rev().filter_map(|event| {
        Some(Entry { id: event.ts.to_string(), text: line::single(event.get("text")?) })
    });
    Ok(entries.collect())
}
