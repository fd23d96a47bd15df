//! What a dream found, as its reply and as log events.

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

const PROCESSED: &[Happening] = &[Happening::Consumed, Happening::Redundant, Happening::Suppressed];

fn select<'f, T>(
    news: impl IntoIterator<Item = &'f News>,
    wanted: &[Happening],
    render: impl Fn(&News) -> T,
) -> Vec<T> {
    news.into_iter().filter(|item| wanted.contains(&item.happening)).map(render).collect()
}

#[derive(Debug, Serialize)]
pub struct Retired {
    pub id: String,
    pub reason: String,
}

/// The lists are those of the TypeScript o2b. `decisions` has each with the rule behind it.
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
    /// A dream works on every project, but tells an agent only of its own.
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
        let subjects = |wanted: &[Happening]| select(&news, wanted, |item| item.subject.clone());
        let mut decisions: Vec<_> =
            news.iter().filter(|item| item.reason.is_some()).cloned().collect();
        decisions.sort_by_key(|item| (item.happening, item.subject.clone()));
        Self {
            updated: draft.seen().changed().count(),
            run_id: draft.run_id,
            changed,
            dry_run: true,
            new_unconfirmed: subjects(&[Happening::Learned]),
            confirmed: subjects(&[Happening::Confirmed]),
            made_global: subjects(&[Happening::MadeGlobal]),
            rested: subjects(&[Happening::Rested]),
            retired: select(&news, &[Happening::Retired], |item| Retired {
                id: item.subject.clone(),
                reason: item.note().to_owned(),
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

/// The blocked retirements, then a summary for each project and the global one last. Kept apart
/// so, no event tells an agent of another project.
pub(super) fn events(brain: &Brain<'_>, news: &[News]) -> Vec<Event> {
    let mut events = select(news, &[Happening::Kept, Happening::NeedsOperator], |item| {
        let blocked = item.reason.as_ref().map(|reason| reason.rule.as_str());
        brain.event(Kind::Retire, &item.audience, |event| {
            event
                .with("preference", item.link())
                .with("reason", item.note())
                .with("blocked", blocked)
        })
    });
    let local: BTreeSet<_> =
        news.iter().map(|item| &item.audience).filter(|audience| !audience.is_global()).collect();
    for audience in local.into_iter().chain([&Audience::Everyone]) {
        let list = |wanted: &[Happening], render: fn(&News) -> String| {
            select(news.iter().filter(|item| item.audience == *audience), wanted, render)
        };
        events.push(brain.event(Kind::Dream, audience, |event| {
            event
                .with("new_unconfirmed", list(&[Happening::Learned], News::link))
                .with("confirmed", list(&[Happening::Confirmed], News::link))
                .with("made_global", list(&[Happening::MadeGlobal], News::link))
                .with("rested", list(&[Happening::Rested], News::link))
                .with(
                    "retired",
                    list(&[Happening::Retired], |item| {
                        format!("{} ({})", item.link(), item.note())
                    }),
                )
                .with("moved_to_processed", list(PROCESSED, |item| item.subject.clone()))
                .with("archived", list(&[Happening::Archived], |item| item.subject.clone()))
                .with(
                    "contradictions",
                    list(&[Happening::Contradiction], |item| item.subject.clone()),
                )
                .with("suppressed", list(&[Happening::Suppressed], |item| link::to(&item.subject)))
                .with(
                    "confidence_shifts",
                    list(&[Happening::ConfidenceFell], |item| {
                        format!("{} {}", item.link(), item.note())
                    }),
                )
        }));
    }
    events
}
