//! The verbs that read rules: `list`, `query` and `why`.
//!
//! Each calls its operation in `learning` and lays the response out as a table. For `why`, signals,
//! evidence and transitions become `Moment`s on one timeline.

use std::mem::take;

use serde_json::{Value, json};

use super::place;
use crate::brain::Brain;
use crate::brain::check;
use crate::brain::log::{self, Evidence};
use crate::brain::rule::Rule;
use crate::cli::reply::{BOLD, Reply, Table};
use crate::env::time::Timestamp;
use crate::env::{Actor, UNNAMED_AGENT};
use crate::error::Result;
use crate::guard::approvals::Approvals;
use crate::learning::list;
use crate::learning::query::{self, LoggedEvent, Response};
use crate::learning::why::{self, Story, Transition};
use crate::policy::Reason;
use crate::text::line;

/// How much evidence the text lists. `--json` has all of it.
const RECENT_EVIDENCE: usize = 8;
/// One moment of the story: when, what, and the lines that say more.
type Moment = (Timestamp, String, Vec<String>);

/// The table of rules, and below it the topics whose signals wait.
pub fn list(brain: &Brain<'_>, request: &list::Request) -> Result<Reply> {
    let response = list::list(brain, request)?;
    let mut rules = Table::with_header(&[
        "ID",
        "STATUS",
        "CONFIDENCE",
        "APPLIED",
        "VIOLATED",
        "PROJECT",
        "RULE",
    ]);
    for rule in &response.preferences {
        let applied = rule.applied_count.to_string();
        let violated = rule.violated_count.to_string();
        rules.row([
            &rule.id,
            &rule.status_in_words(),
            &rule.confidence_in_words(),
            &applied,
            &violated,
            rule.audience.key().unwrap_or_default(),
            &rule.principle,
        ]);
    }
    let mut waiting = Table::with_header(&["WAITING TOPIC", "SIGNALS", "PROJECT"]);
    for thread in &response.waiting {
        waiting.row([
            thread.topic.as_str(),
            &thread.signals.to_string(),
            thread.audience.key().unwrap_or_default(),
        ]);
    }

    let mut text = if response.preferences.is_empty() && !response.problems.is_empty() {
        "No rule can be read.\n".to_owned()
    } else if response.preferences.is_empty() {
        match brain.context.actor {
            Actor::Operator => {
                "No rules yet. State one with `o2b brain teach \"<rule>\"`.\n".to_owned()
            }
            Actor::Agent => "There are no rules for this project yet.\n".to_owned(),
        }
    } else {
        rules.render()
    };
    if !response.waiting.is_empty() {
        text = format!("{text}\n{}", waiting.render());
    }
    Ok(Reply::new(&response, text).with_warnings(&response.problems))
}

/// Prints one rule with its evidence, one topic, or the log since a time.
pub fn query(brain: &Brain<'_>, request: &query::Request) -> Result<Reply> {
    let response = query::query(brain, request)?;
    let text = match &response {
        Response::Preference { preference: rule, evidence } => {
            format!("{}\n\n{}", headline(rule), events(evidence))
        }
        Response::Topic { signals, preference, all_log_events, .. } => {
            let rule = preference.as_deref().map_or("The topic has no rule.".to_owned(), headline);
            let signals: Table = signals
                .iter()
                .map(|signal| {
                    [signal.id.clone(), signal.sign.to_string(), signal.principle.clone()]
                })
                .collect();
            format!("{rule}\n\n{}\n{}", signals.render(), events(all_log_events))
        }
        Response::Since { events: found, .. } if found.is_empty() => {
            "Nothing has been logged since then.".to_owned()
        }
        Response::Since { events: found, rest: None } => events(found),
        Response::Since { events: found, rest: Some(rest) } => {
            crate::cli::reply::with_footer(events(found), rest)
        }
    };
    Ok(Reply::new(&as_typescript_prints_it(&response), text))
}

fn headline(rule: &Rule) -> String {
    format!(
        "{} ({}, {}): {}",
        rule.id,
        rule.status_in_words(),
        place(&rule.audience),
        rule.principle
    )
}

fn events(events: &[LoggedEvent]) -> String {
    let rows = events.iter().map(|event| {
        let entries = event.body.0.iter().filter(|(key, _)| key != "origin_channel");
        let body: Vec<_> = entries
            .map(|(key, value)| {
                format!(
                    "{key}: {}",
                    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
                )
            })
            .collect();
        [event.timestamp.to_string(), event.event_type.clone(), body.join("; ")]
    });
    rows.collect::<Table>().render()
}

/// On its command line, the TypeScript o2b spells one key in camel case and lists events bare.
fn as_typescript_prints_it(response: &Response) -> Value {
    let mut value = json!(response);
    let lists = value
        .as_object_mut()
        .into_iter()
        .flat_map(|keys| keys.values_mut())
        .filter_map(Value::as_array_mut);
    for event in lists.flatten().filter_map(Value::as_object_mut) {
        if let Some(kind) = event.shift_remove("event_type") {
            event.shift_insert(1, "eventType".to_owned(), kind);
        }
    }
    if matches!(response, Response::Since { rest: None, .. }) {
        value["events"].take()
    } else {
        value
    }
}

/// Prints where a rule stands, its past in order, and what the next dream would do to it.
pub fn why(brain: &Brain<'_>, name: &str) -> Result<Reply> {
    let story = why::why(brain, name)?;
    let rule = &story.preference;
    let mut timeline = Table::default();
    let past = moments(&story).into_iter().map(|(at, what, details)| {
        (at.local().format("%Y-%m-%d %H:%M").to_string(), what, details)
    });
    let pending = story.pending.iter().map(|news| {
        (
            "next dream".to_owned(),
            news.happening.to_string(),
            news.reason.iter().flat_map(grounds).collect(),
        )
    });
    for (mut when, mut what, details) in past.chain(pending) {
        // Only the first line of a moment has its labels.
        details
            .into_iter()
            .for_each(|detail| timeline.row([take(&mut when), take(&mut what), detail]));
    }
    let uncounted = story.evidence.iter().filter(|report| Some(report.at) > rule.last_evidence_at);
    let uncounted = uncounted.count();
    let more = [
        (rule.is_live() && uncounted > 0)
            .then(|| format!("the next dream counts {} more", line::count(uncounted, "report"))),
        rule.check
            .is_scoped()
            .then(|| format!("only for {}", check::listed(&rule.check.applies_to))),
        Approvals::read(&brain.vault)?
            .content
            .describe(rule)
            .map(|check| format!("check, {check}")),
        rule.user_rejected_reason.as_ref().map(|reason| format!("rejected because: {reason}")),
        (!rule.source.is_empty())
            .then(|| format!("imported from {}", line::single(&rule.source.places.join(", ")))),
    ];
    let text = format!(
        "{BOLD}{}{BOLD:#}: {}\n{}, {}; applied {}, violated {}; confidence: {}{}\n\n{}",
        rule.id,
        rule.principle,
        rule.status_in_words(),
        place(&rule.audience),
        rule.applied_count,
        rule.violated_count,
        rule.confidence_in_words(),
        more.into_iter().flatten().map(|row| format!("\n{row}")).collect::<String>(),
        timeline.render(),
    );
    Ok(Reply::new(&story, text))
}

/// The story's past, oldest first. All but the latest evidence is summed up in one moment.
fn moments(story: &Story) -> Vec<Moment> {
    let signals = story.signals.iter().map(|signal| {
        let said = Some(signal.raw())
            .filter(|raw| !raw.is_empty())
            .unwrap_or_else(|| signal.principle.clone());
        let said = line::brief(&said, 100);
        let is_typed =
            signal.origin_channel.as_deref() == Some(log::origin_channel(Actor::Operator));
        let teller = if is_typed && signal.agent == UNNAMED_AGENT {
            "the command line"
        } else {
            &signal.agent
        };
        (
            signal.created_at,
            "signal".to_owned(),
            vec![format!("{} from {teller}: {said}", signal.sign)],
        )
    });
    let (earlier, recent) =
        story.evidence.split_at(story.evidence.len().saturating_sub(RECENT_EVIDENCE));
    let summary = earlier.last().map(|last| {
        (
            last.at,
            "evidence".to_owned(),
            vec![format!("{} up to here", line::count(earlier.len(), "report"))],
        )
    });

    // A rule that is taught goes on trial and is confirmed in one step.
    let is_one_step = |a: &Transition, b: &Transition| {
        (a.at, &a.run_id, &a.reason) == (b.at, &b.run_id, &b.reason) && a.reason.is_some()
    };
    let steps: Vec<_> = story.transitions.chunk_by(is_one_step).filter_map(<[_]>::last).collect();
    // Within one second, a rule is made before it gathers evidence, and moves on after.
    let (first, later) = steps.split_at(steps.len().min(1));
    let mut moments: Vec<_> = signals
        .chain(first.iter().copied().map(transition))
        .chain(summary)
        .chain(recent.iter().map(evidence))
        .chain(later.iter().copied().map(transition))
        .collect();
    moments.sort_by_key(|(at, ..)| *at);
    moments
}

fn evidence(event: &Evidence) -> Moment {
    let fired = event.check.as_ref().map(|mode| format!("its check fired, in the mode {mode}"));
    let note = event.note.clone().or(fired).map(|note| format!(": {note}")).unwrap_or_default();
    (
        event.at,
        event.result.to_string(),
        vec![format!("{} by {}{note}", event.artifact, event.agent)],
    )
}

fn transition(step: &Transition) -> Moment {
    let mut details = step.reason.as_ref().map_or_else(
        || {
            vec![
                step.agent
                    .as_ref()
                    .map_or("no policy rule on record".to_owned(), |agent| format!("by {agent}")),
            ]
        },
        grounds,
    );
    if step.rolled_back {
        details[0].insert_str(0, "(rolled back) ");
    }
    (step.at, format!("→ {}", step.to), details)
}

/// The policy rule with its reason, then the facts that it read.
fn grounds(reason: &Reason) -> Vec<String> {
    let facts: Vec<_> =
        reason.facts.iter().map(|(path, value)| format!("{path} = {value}")).collect();
    let mut lines = vec![format!("{reason}: {}", reason.why)];
    lines.extend(facts.chunks(3).map(|facts| facts.join(", ")));
    lines
}
