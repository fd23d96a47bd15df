//! What a dream found, as its reply and as log events.
//!
//! Both are made from the draft's [`News`]. The [`Report`] keeps only the news that the caller may
//! see, and [`events`] writes one summary for each project.

use std::collections::BTreeSet;
use std::mem::take;

use itertools::Itertools;
use serde::Serialize;

use super::Pass;
use crate::brain::log::{Event, Kind};
use crate::brain::{Audience, Brain, link};
use crate::change::Plan;
use crate::env::{Actor, VaultDirs};
use crate::learning::news::{Happening, News};

/// The news of a signal that has moved to the processed folder.
const PROCESSED: &[Happening] = &[Happening::Consumed, Happening::Redundant, Happening::Suppressed];

/// A rule that the dream retired, and why.
#[derive(Debug, Serialize)]
pub struct Retired {
    pub id: String,
    pub reason: String,
}

/// What a dream did, or would do. The lists are those of the TypeScript o2b. `decisions` adds the
/// policy rule behind each change.
#[derive(Debug, Serialize)]
pub struct Report {
    pub run_id: Option<String>,
    pub changed: bool,
    pub dry_run: bool,
    /// How many rules' files change, if only in their confidence.
    pub updated: usize,
    pub new_unconfirmed: Vec<String>,
    pub confirmed: Vec<String>,
    pub made_global: Vec<String>,
    pub rested: Vec<String>,
    pub retired: Vec<Retired>,
    pub gated_retires: Vec<String>,
    pub outcome_regressions: Vec<String>,
    pub contradictions: Vec<String>,
    /// Topics that a guardrail holds back, which has nothing to do with the status of that name.
    pub quarantined: Vec<String>,
    pub moved_to_processed: Vec<String>,
    pub suppressed: Vec<String>,
    pub archived: Vec<String>,
    pub decisions: Vec<News>,
    pub warnings: Vec<String>,
    pub log_path: Option<String>,
    /// Whether the start of a session would run it.
    #[serde(skip)]
    pub is_due: bool,
    /// What a dry run would have committed.
    #[serde(skip)]
    pub plan: Option<(Plan, VaultDirs)>,
}

impl Report {
    /// The report of a dry run. A dream works on every project, but tells an agent only of its own.
    pub(super) fn new(pass: Pass<'_>, changed: bool) -> Self {
        let mut draft = pass.draft;
        let news = draft.brain.visible(take(&mut draft.news)).collect_vec();
        let mut warnings = take(&mut draft.warnings);
        let brain = draft.brain;

        if brain.context.actor == Actor::Agent && !warnings.is_empty() {
            // They name and quote files of any project.
            warnings = vec![
                "Some memory files were skipped; the user sees which with `o2b brain status`."
                    .to_owned(),
            ];
        }
        let subjects = |wanted: &[Happening]| select(&news, wanted, |news| news.subject.clone());
        let mut decisions: Vec<_> =
            news.iter().filter(|news| news.reason.is_some()).cloned().collect();
        decisions.sort_by_key(|news| (news.happening, news.subject.clone()));
        Self {
            updated: draft.seen().changed().count(),
            run_id: draft.run_id,
            changed,
            dry_run: true,
            new_unconfirmed: subjects(&[Happening::Learned]),
            confirmed: subjects(&[Happening::Confirmed]),
            made_global: subjects(&[Happening::MadeGlobal]),
            rested: subjects(&[Happening::Rested]),
            retired: select(&news, &[Happening::Retired], |news| Retired {
                id: news.subject.clone(),
                reason: news.note().to_owned(),
            }),
            gated_retires: subjects(&[Happening::Withheld]),
            outcome_regressions: subjects(&[Happening::Discounted]),
            contradictions: subjects(&[Happening::Contradiction]),
            quarantined: subjects(&[Happening::Held]),
            moved_to_processed: subjects(PROCESSED),
            suppressed: subjects(&[Happening::Suppressed]),
            archived: subjects(&[Happening::Archived]),
            decisions,
            warnings,
            log_path: None,
            is_due: false,
            plan: None,
        }
    }
}

/// The events that log a dream: the blocked retirements, a summary for each project, and the global
/// summary last. With a summary each, no event tells an agent of another project.
pub(super) fn events(brain: &Brain<'_>, news: &[News]) -> Vec<Event> {
    let mut events = select(news, &[Happening::Kept, Happening::NeedsOperator], |news| {
        let blocked = news.reason.as_ref().map(|reason| reason.rule.as_str());
        brain.event(Kind::Retire, &news.audience, |event| {
            event
                .with("preference", news.link())
                .with("reason", news.note())
                .with("blocked", blocked)
        })
    });
    let local: BTreeSet<_> =
        news.iter().map(|news| &news.audience).filter(|audience| !audience.is_global()).collect();
    for audience in local.into_iter().chain([&Audience::Everyone]) {
        let list = |wanted: &[Happening], render: fn(&News) -> String| {
            select(news.iter().filter(|news| news.audience == *audience), wanted, render)
        };
        events.push(brain.event(Kind::Dream, audience, |event| {
            event
                .with("new_unconfirmed", list(&[Happening::Learned], News::link))
                .with("confirmed", list(&[Happening::Confirmed], News::link))
                .with("made_global", list(&[Happening::MadeGlobal], News::link))
                .with("rested", list(&[Happening::Rested], News::link))
                .with(
                    "retired",
                    list(&[Happening::Retired], |news| {
                        format!("{} ({})", news.link(), news.note())
                    }),
                )
                .with("moved_to_processed", list(PROCESSED, |news| news.subject.clone()))
                .with("archived", list(&[Happening::Archived], |news| news.subject.clone()))
                .with(
                    "contradictions",
                    list(&[Happening::Contradiction], |news| news.subject.clone()),
                )
                .with("suppressed", list(&[Happening::Suppressed], |news| link::to(&news.subject)))
                .with(
                    "confidence_shifts",
                    list(&[Happening::ConfidenceFell], |news| {
                        format!("{} {}", news.link(), news.note())
                    }),
                )
        }));
    }
    events
}

/// Renders each piece of `news` that is of a `wanted` kind.
fn select<'f, T>(
    news: impl IntoIterator<Item = &'f News>,
    wanted: &[Happening],
    render: impl Fn(&News) -> T,
) -> Vec<T> {
    news.into_iter().filter(|news| wanted.contains(&news.happening)).map(render).collect()
}
