//! Briefs: where to start the day, what happened in a period, and what needs the operator.
//!
//! [`brief`] picks the view that its [`Request`] names. [`morning`] and [`operator`] have a file
//! each. The daily, weekly and monthly briefs and the digest are all one `activity`, over different
//! windows.

mod activity;
pub mod morning;
pub mod operator;

use chrono::{Datelike, Days, Months, NaiveDate};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::brain::Brain;
use crate::brain::operation::{Replies, Tool};
use crate::env::time::When;
use crate::error::{Error, Result};
use crate::text::line;
use activity::{Activity, Window};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Request {
    /// Triggers, rules, open questions and recent notes.
    Morning(morning::Request),
    Daily(Daily),
    Weekly(Weekly),
    Monthly(Monthly),
    /// Any period; the last 24 hours by default.
    Digest(Digest),
    /// Health, and what needs the user.
    Operator(operator::Request),
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Daily {
    pub date: Option<When>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Weekly {
    /// The last of its seven days.
    pub week_end: Option<When>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Monthly {
    /// Such as 2026-06.
    pub month: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Digest {
    pub since: Option<When>,
    pub until: Option<When>,
    #[serde(default)]
    pub format: DigestFormat,
}

#[derive(Debug, Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum DigestFormat {
    #[default]
    Markdown,
    Json,
}

/// The answer for each view. The periods hold the same data under different keys.
#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Brief {
    Morning(morning::Morning),
    Period {
        #[serde(flatten)]
        activity: Activity,
        text: String,
    },
    Month {
        window: Window,
        summary: Activity,
        text: String,
    },
    Digest {
        empty: bool,
        content: String,
    },
    DigestData {
        empty: bool,
        content: Activity,
    },
    Operator(operator::Summary),
}

impl Brief {
    /// The brief in Markdown.
    pub fn text(&self) -> String {
        match self {
            Self::Morning(morning::Morning { text, .. })
            | Self::Operator(operator::Summary { text, .. })
            | Self::Period { text, .. }
            | Self::Month { text, .. }
            | Self::Digest { content: text, .. } => text.clone(),
            Self::DigestData { content, .. } => content.markdown("Digest"),
        }
    }
}

/// The MCP tool `brain_brief`.
pub fn tool() -> Tool {
    Tool::writing(
        "brain_brief",
        brief,
        "Get a brief on the memory: for the morning, for a period, or on its health. The morning one marks the triggers that it shows as delivered.",
    ).by("view").replying(Replies::Quotes)
}

/// Makes the brief. Only the morning one writes: it marks its triggers as delivered.
pub fn brief(brain: &mut Brain<'_>, request: &Request) -> Result<Brief> {
    let day = |given: Option<When>| given.map_or(brain.now.day(), When::day);
    let period = |title, window| {
        let activity = Activity::gather(brain, window)?;
        Ok(Brief::Period { text: activity.markdown(title), activity })
    };
    match request {
        Request::Morning(request) => morning::morning(brain, request).map(Brief::Morning),
        Request::Operator(request) => operator::summary(brain, request).map(Brief::Operator),
        Request::Daily(Daily { date }) => {
            period("Daily brief", Window::days(day(*date), day(*date)))
        }
        Request::Weekly(Weekly { week_end }) => {
            period("Weekly brief", Window::days(day(*week_end) - Days::new(6), day(*week_end)))
        }
        Request::Monthly(Monthly { month }) => {
            let first = first_day(month.as_deref(), brain.now.day())?;
            let window = Window::days(first, first + Months::new(1) - Days::new(1));
            let summary = Activity::gather(brain, window)?;
            Ok(Brief::Month { window, text: summary.markdown("Monthly review"), summary })
        }
        Request::Digest(request) => digest(brain, request),
    }
}

/// The first day of a month such as `2026-06`, or else of today's.
fn first_day(month: Option<&str>, today: NaiveDate) -> Result<NaiveDate> {
    let Some(month) = month else {
        return Ok(today - Days::new(today.day0().into()));
    };
    format!("{}-01", month.trim()).parse().map(When::day).map_err(|_| {
        Error::invalid(format!(
            "`{}` is not a month; write it like 2026-06",
            line::shorten(month, 40)
        ))
    })
}

fn digest(brain: &Brain<'_>, request: &Digest) -> Result<Brief> {
    let until = request.until.map_or(brain.now, When::end);
    let since = request.since.map_or(until.minus_days(1), When::start);
    if since > until {
        return Err(Error::invalid(format!(
            "the period starts at {since}, after its end at {until}"
        )));
    }
    let content = Activity::gather(brain, Window { since, until })?;
    let empty = content.is_empty();
    Ok(match request.format {
        DigestFormat::Markdown => Brief::Digest { empty, content: content.markdown("Digest") },
        DigestFormat::Json => Brief::DigestData { empty, content },
    })
}
