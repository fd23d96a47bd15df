use std::mem::take;

use super::place;
use crate::brain::transitions::Transition;
use crate::brain::why::{self, Story};
use crate::cli::reply::{BOLD, Reply};
use crate::cli::table::Table;
use crate::context::Context;
use crate::error::Result;
use crate::policy::Reason;
use crate::text::line;
use crate::time::Timestamp;
use crate::vault::log::Evidence;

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
        (
            signal.created_at,
            "signal".to_owned(),
            vec![format!("{} from {}: {said}", signal.sign, signal.agent)],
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

    // Within one second, a rule is made before it gathers evidence, and moves on after.
    let (first, later) = story.transitions.split_at(story.transitions.len().min(1));
    let mut moments: Vec<_> = signals
        .chain(first.iter().map(transition))
        .chain(summary)
        .chain(recent.iter().map(evidence))
        .chain(later.iter().map(transition))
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
