//! Everything that waits for the operator, across features, each with its next command.
//!
//! [`agenda`] starts from the overview, adds what the doctor finds in the hosts' files, and then
//! asks each feature for its queue.

use serde::Serialize;

use super::doctor::{self, Finding, machine};
use super::overview::{self, Overview};
use super::review;
use crate::brain::Brain;
use crate::error::Result;
use crate::hosts::status::{self as hosts, State};
use crate::lessons::check;
use crate::notes::session;
use crate::skills;
use crate::text::line::{count, shell_word};
use crate::triggers::operations as triggers;

/// The overview, and the operator's list of things to do.
#[derive(Debug, Serialize)]
pub struct Agenda {
    #[serde(flatten)]
    pub overview: Overview,
    /// The hosts that start o2b.
    pub hosts: Vec<String>,
    /// The findings, gravest first, and then what waits for the operator's answer.
    pub to_do: Vec<Action>,
}

/// One thing to do, and the command that does it or shows more.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Action {
    pub title: String,
    pub command: String,
}

impl Action {
    pub fn new(title: impl Into<String>, command: impl Into<String>) -> Self {
        Self { title: title.into(), command: command.into() }
    }

    /// The action of running a dream. `None` if a dream would change nothing.
    pub(super) fn for_dream(transitions: usize) -> Option<Self> {
        let title = format!("A dream would make {}", count(transitions, "change"));
        (transitions > 0).then(|| Self::new(title, "o2b brain dream"))
    }
}

impl From<Finding> for Action {
    fn from(finding: Finding) -> Self {
        Self::new(finding.message, finding.command)
    }
}

/// Gathers the agenda. Nothing is written.
pub fn agenda(brain: &Brain<'_>) -> Result<Agenda> {
    let context = brain.context;
    let overview = overview::status(brain)?;
    let mut findings = overview.problems.clone();
    let mut hosts = Vec::new();
    let mut waiting = Vec::new();
    // A broken policy file stops every other feature, and is the one thing to do.
    if overview.policies_work {
        let report = hosts::status(context, None, false)?;
        findings.extend(doctor::weigh(context, machine::hosts(&report))?);
        let known = report.hosts;
        let setup = if known.iter().any(|host| host.found) {
            "o2b setup"
        } else {
            "o2b setup --target <host>"
        };
        let connected = known.into_iter().filter(|host| host.status != State::NotInstalled);
        hosts.extend(connected.map(|host| host.name));
        waiting.extend(hosts.is_empty().then(|| Action::new("No agent host is connected", setup)));
        let is_empty =
            overview.counts.preferences + overview.counts.retired + overview.counts.inbox == 0;
        waiting.extend(is_empty.then(|| {
            Action::new(
                "There is no rule yet. Import yours, or state one with `o2b brain teach`",
                "o2b import",
            )
        }));
        waiting.extend(awaiting_operator(brain, &overview)?);
    }
    findings.sort_by_key(|finding| finding.severity);
    let to_do = findings.into_iter().map(Action::from).chain(waiting).collect();
    Ok(Agenda { overview, hosts, to_do })
}

/// What is not wrong, but needs the operator: the review, a dream, the hints, lessons to approve and each
/// queue.
fn awaiting_operator(brain: &Brain<'_>, overview: &Overview) -> Result<Vec<Action>> {
    let lessons = overview.lessons.map(|_| check::awaiting_approval(brain)).transpose()?;
    let lessons = lessons.into_iter().flatten().map(|id| {
        Action::new(
            format!("{id} can become a lesson"),
            format!("o2b brain lessons approve {} --apply", shell_word(&id)),
        )
    });
    let queues = [
        (
            triggers::open(brain)?.iter().filter(|trigger| !trigger.is_housekeeping()).count(),
            "open trigger",
            "o2b brain trigger list",
        ),
        (
            skills::queue::pending(brain)?,
            "pending skill proposal",
            "o2b brain skill-proposals list",
        ),
        (session::awaiting_review(brain)?, "unreviewed note", "o2b brain write-session list"),
    ];
    let queues = queues.into_iter().filter(|(length, ..)| *length > 0);
    let queues = queues.map(|(length, noun, command)| Action::new(count(length, noun), command));
    let to_review = review::items(brain, false)?.len();
    let review = (to_review > 0)
        .then(|| Action::new(format!("{} to review", count(to_review, "item")), "o2b review"));
    Ok(review
        .into_iter()
        .chain(Action::for_dream(overview.pending_transitions))
        .chain(overview.hints.iter().cloned())
        .chain(lessons)
        .chain(queues)
        .collect())
}
