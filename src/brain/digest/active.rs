//! The sections of `active.md`.

use std::cmp::Reverse;

use super::{bullet, section};
use crate::brain::Brain;
use crate::error::Result;
use crate::text::line;
use crate::vault::log::{Ledger, Verdict};
use crate::vault::preference::{Preference, Status};

/// `rules` are those of one project, in the order of their ids.
pub fn sections(
    brain: &Brain<'_>,
    rules: &[&Preference],
    ledger: &Ledger,
    is_global: bool,
) -> Result<Vec<String>> {
    let params = &brain.learning()?.params;
    let with_status = |status| rules.iter().copied().filter(move |rule| rule.status == status);
    let full = |rule: &Preference, details: &str| {
        bullet(&rule.id, rule.scope.as_deref(), details, Some(&rule.principle))
    };
    let value = |rule: &Preference| format!("{:.2}", rule.standing().confidence);

    let mut confirmed: Vec<_> = with_status(Status::Confirmed).collect();
    confirmed.sort_by_key(|rule| Reverse(rule.confidence));
    let confirmed = confirmed.into_iter().map(|rule| {
        let pinned = if rule.pinned { ", pinned" } else { "" };
        full(rule, &format!("confidence: {} ({}){pinned}", rule.confidence, value(rule)))
    });
    let no_rules = || is_global.then(|| "\n## Confirmed (0)\n".to_owned());

    let on_trial = with_status(Status::Unconfirmed).map(|rule| {
        let is_waiting = !rule.challenges.is_empty();
        full(rule, if is_waiting { "not in force until the user agrees" } else { "on trial" })
    });
    let resting =
        with_status(Status::Resting).map(|rule| bullet(&rule.id, None, "not in force", None));

    let window = 0.0..=f64::from(params.most_applied_window_days);
    let uses = |rule| {
        ledger
            .of(rule)
            .iter()
            .filter(|event| {
                event.verdict == Verdict::Applied
                    && window.contains(&brain.now.days_since(event.at))
            })
            .count()
    };
    let in_force =
        rules.iter().filter(|rule| matches!(rule.status, Status::Confirmed | Status::Quarantine));
    let mut most_applied: Vec<_> =
        in_force.map(|rule| (uses(rule), rule)).filter(|(uses, _)| *uses > 0).collect();
    most_applied.sort_by_key(|(uses, _)| Reverse(*uses));
    let most_applied = most_applied.into_iter().take(params.most_applied_limit);
    let most_applied = most_applied.map(|(uses, rule)| {
        bullet(&rule.id, rule.scope.as_deref(), &format!("applied_in_window: {uses}"), None)
    });

    let quarantined = with_status(Status::Quarantine).map(|rule| {
        full(
            rule,
            &format!(
                "applied: {} / violated: {}, conf: {}",
                rule.applied_count,
                rule.violated_count,
                value(rule)
            ),
        )
    });

    let sections = [
        section("Confirmed", confirmed).or_else(no_rules),
        section("On trial", on_trial),
        section(&format!("Most-applied ({}d)", params.most_applied_window_days), most_applied),
        section("Quarantine", quarantined),
        section("Resting", resting),
        recently_retired(with_status(Status::Retired).collect(), params.recently_retired_limit),
    ];
    Ok(sections.into_iter().flatten().collect())
}

fn recently_retired(mut retired: Vec<&Preference>, limit: usize) -> Option<String> {
    retired.sort_by_key(|rule| Reverse(rule.retired_at));
    retired.truncate(limit);
    let bullets = retired.iter().map(|rule| {
        let date = rule.retired_at.map(|at| format!(" on {}", at.date())).unwrap_or_default();
        format!(
            "- `{}` — {}{date}\n",
            rule.id,
            line::inert(rule.retired_reason.as_deref().unwrap_or("retired"))
        )
    });
    (!retired.is_empty()).then(|| {
        format!("\n## Recently retired (last {})\n\n{}", retired.len(), String::from_iter(bullets))
    })
}
