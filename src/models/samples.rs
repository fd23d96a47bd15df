//! Joining a route's shadow calls to what was done after each.

use std::collections::{HashMap, HashSet};

use super::fit::Request;
use super::policy::{Mode, Use};
use super::records::{Call, Outcome};
use crate::brain::Brain;
use crate::error::Result;
use crate::time::Timestamp;

/// One chance to act, and whether acting would have been wrong.
#[derive(Debug, Clone, Copy)]
pub struct Sample {
    pub score: f64,
    pub is_wrong: bool,
}

/// What one call made of its candidates.
struct Judged {
    at: Timestamp,
    /// Up to then, opening a note is its outcome.
    closes: Timestamp,
    state: String,
    scores: Vec<(String, f64)>,
}

pub fn of(
    brain: &Brain<'_>,
    request: &Request,
    route: &str,
    outcome_minutes: u32,
) -> Result<Vec<Sample>> {
    let calls = shadow_calls(brain, request, route, outcome_minutes)?;
    let mut outcomes =
        Vec::from_iter(brain.vault.continuity::<Outcome>()?.into_iter().map(|(_, record)| record));
    outcomes.sort_by_key(|outcome| outcome.created_at);

    // An outcome is of the last call that judged its subject, however many did.
    let mut mattered = HashMap::new();
    let mut opened = HashSet::new();
    for outcome in &outcomes {
        let (subject, before) =
            (&outcome.payload.subject, calls.partition_point(|call| call.at <= outcome.created_at));
        if let Some(index) = calls[..before]
            .iter()
            .rposition(|call| call.scores.iter().any(|(judged, _)| judged == subject))
        {
            mattered.insert((index, subject), outcome.payload.mattered);
            opened.extend((outcome.created_at <= calls[index].closes).then_some((index, subject)));
        }
    }

    // The same question asked again is one sample, and not two.
    let mut samples = HashMap::new();
    let mut add = |key: String, score, is_wrong| {
        let known = samples.entry(key).or_insert(Sample { score, is_wrong });
        *known = Sample { score, is_wrong: is_wrong || known.is_wrong };
    };
    for (index, Judged { closes, state, scores, .. }) in calls.iter().enumerate() {
        let was_opened = |(subject, _): &(String, f64)| opened.contains(&(index, subject));
        match request.purpose {
            Use::Dedup | Use::Tension => {
                for (subject, score) in scores {
                    mattered
                        .get(&(index, subject))
                        .into_iter()
                        .for_each(|mattered| add(subject.clone(), *score, *mattered));
                }
            }
            Use::Rerank => {
                let sample =
                    scores.iter().position(was_opened).and_then(|rank| of_sorting(scores, rank));
                sample
                    .into_iter()
                    .for_each(|sample| add(state.clone(), sample.score, sample.is_wrong));
            }
            // That a note was not opened is known only once the time for it has passed.
            _ if brain.now <= *closes => {}
            Use::Answerable => scores
                .iter()
                .take(1)
                .for_each(|(_, score)| add(state.clone(), *score, scores.iter().any(was_opened))),
            Use::RecallInject => scores
                .iter()
                .for_each(|note| add(format!("{state}{}", note.0), note.1, was_opened(note))),
        }
    }
    Ok(samples.into_values().collect())
}

/// Oldest first.
fn shadow_calls(
    brain: &Brain<'_>,
    request: &Request,
    route: &str,
    outcome_minutes: u32,
) -> Result<Vec<Judged>> {
    let calls = brain.vault.continuity::<Call>()?.into_iter().filter_map(|(_, record)| {
        let (at, call) = (record.created_at, record.payload);
        let is_wanted = call.route == route && request.since.is_none_or(|since| at >= since);
        let scores = call.scores.into_iter().find(|scores| {
            is_wanted && (scores.purpose, scores.mode) == (request.purpose, Mode::Shadow)
        })?;
        Some(Judged {
            at,
            closes: at.plus_seconds(i64::from(outcome_minutes) * 60),
            state: call.state_hash.unwrap_or_default(),
            scores: scores
                .items
                .into_iter()
                .filter_map(|(subject, score)| Some((subject, score?)))
                .collect(),
        })
    });
    let mut calls = Vec::from_iter(calls);
    calls.sort_by_key(|call| call.at);
    Ok(calls)
}

/// Sorting is right if it lifts the note at `rank`, and wrong if it lowers it. Otherwise it shows nothing.
fn of_sorting(scores: &[(String, f64)], rank: usize) -> Option<Sample> {
    let order = super::reordered(&Vec::from_iter(scores.iter().map(|(_, score)| Some(*score))));
    let sorted_rank =
        order.iter().position(|&index| index == rank).filter(|&sorted| sorted != rank)?;
    Some(Sample { score: scores[order[0]].1, is_wrong: sorted_rank > rank })
}
