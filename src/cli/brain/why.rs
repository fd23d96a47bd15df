use std::mem::take;

use super::place;
use crate::brain::transitions::Transition;
use crate::brain::why::{self, Story};
use crate::cli::reply::{BOLD, Reply};
use crate::cli::table::Table;
use crate::context::{Actor, Context, UNNAMED_AGENT};
use crate::error::Result;
use crate::policy::Reason;
use crate::text::line;
use crate::time::Timestamp;
use crate::vault::log::{self, Evidence};

/// How much evidence the text lists. `--json` has all of it.
const RECENT_EVIDENCE: usize = 8;

/// One moment of the story: when, what, and the lines that say more.
type Moment = (Timestamp, String, Vec<String>);

pub fn run(context: &Context, name: &str) -> Result<Reply> {
    let story = why::why(context, name)?;
    let rule = &story.preference;
    let mut timeline = Table::default();
    let past = moments(&story)
        .into_iter()
        .map(|(at, what, details)| (at.format("%Y-%m-%d %H:%M"), what, details));
    let pending = story.pending.iter().map(|finding| {
        (
            "next dream".to_owned(),
            finding.happening.to_string(),
            finding.reason.iter().flat_map(grounds).collect(),
        )
    });
    for (mut when, mut what, details) in past.chain(pending) {
        // Only the first line of a moment has its labels.
        details
            .into_iter()
            .for_each(|detail| timeline.row([take(&mut when), take(&mut what), detail]));
    }
    let text = format!(
        "{BOLD}{}{BOLD:#}: {}\n{}, {}; applied {}, violated {}; confidence {:.2} ({}){}\n\n{}",
        rule.id,
        rule.principle,
        rule.status_in_words(),
        place(rule.project.as_deref()),
        rule.applied_count,
        rule.violated_count,
        rule.standing().confidence,
        rule.confidence,
        rule.user_rejected_reason
            .as_ref()
            .map(|reason| format!("\nrejected because: {reason}"))
            .unwrap_or_default(),
        timeline.render(),
    );
    Ok(Reply::new(&story, text))
}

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
    let steps = Vec::from_iter(story.transitions.chunk_by(is_one_step).filter_map(<[_]>::last));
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
    let note = event.note.as_ref().map(|note| format!(": {note}")).unwrap_or_default();
    (
        event.at,
        event.verdict.to_string(),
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
