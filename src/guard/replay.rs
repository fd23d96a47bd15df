//! Putting calls to the guard that no agent is making now: those of imported sessions, and a line
//! that the operator has typed. Nothing is written.

use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;

use super::facts::Seen;
use super::standing::{self, Standing};
use super::{Guard, policy};
use crate::brain::Brain;
use crate::env::time::Timestamp;
use crate::env::{Context, Project};
use crate::error::Result;
use crate::hosts::call::{Call, Edit};
use crate::policy::{Asked, Policy};
use crate::sessions::calls::{self, PastCall};
use crate::text::line::count;

/// How many of the latest calls are gone through.
const MAX_CALLS: usize = 10_000;
const MAX_EXAMPLES: usize = 5;

/// How a check would have fared in the imported sessions.
#[derive(Debug, Clone, Serialize)]
pub struct Replay {
    /// The commands and edits that it was tried on.
    pub calls: usize,
    pub fired: usize,
    /// The latest different ones.
    pub examples: Vec<Example>,
}

/// One call that a check would have fired on.
#[derive(Debug, Clone, Serialize)]
pub struct Example {
    pub at: Timestamp,
    pub session_id: String,
    pub call: String,
}

impl Replay {
    /// Its lines in a preview.
    pub fn in_words(&self) -> Vec<String> {
        if self.calls == 0 {
            return vec!["No imported session has a call to try it on; `o2b brain import-session` adds some.".to_owned()];
        }
        let headline = format!(
            "In your imported sessions it would have fired {}, in {}.",
            count(self.fired, "time"),
            count(self.calls, "call")
        );
        [headline]
            .into_iter()
            .chain(
                self.examples
                    .iter()
                    .map(|example| format!("- {}: {}", example.at.day(), example.call)),
            )
            .collect()
    }
}

/// Tries the check of `rule` on the past calls of the projects in which it holds.
pub fn replay(brain: &Brain<'_>, rule: &Standing) -> Result<Replay> {
    let guard = Guard::new(brain.context, Some(&brain.vault), brain.policy(&policy::SPEC)?);
    let is_in_reach = |past: &PastCall| {
        rule.holds_in(brain.context, past.project.project().map(Project::named).as_ref())
    };
    let calls = calls::latest(brain, MAX_CALLS, is_in_reach)?;
    let fired = guard.revisit(&calls, |past, seen| {
        seen.breach(&rule.check, rule.audience.is_global())?;
        Some(Example {
            at: past.timestamp,
            session_id: past.session_id.clone(),
            call: seen.tool.subject(),
        })
    });
    let examples =
        fired.iter().unique_by(|example| &example.call).take(MAX_EXAMPLES).cloned().collect();
    Ok(Replay { calls: calls.len(), fired: fired.len(), examples })
}

/// Puts the Brain's folders and the past calls to `policy`, for `policy explain` and `policy diff`.
pub fn survey(brain: &Brain<'_>, policy: Policy) -> Result<Vec<Asked>> {
    let guard = Guard::new(brain.context, Some(&brain.vault), policy);
    let calls = calls::latest(brain, MAX_CALLS, |_| true)?;
    guard.policy.start_recording();
    guard.survey_the_brain()?;
    for seen in guard.revisit(&calls, |_, seen| Some(seen)) {
        guard.ask_by_name(seen.question(&seen.writes, 0))?;
    }
    Ok(guard.policy.take_asked())
}

/// The questions that a shell line raises here: that of the guard rules, and one for each check that
/// it breaks.
pub fn imagine(context: &Context, policy: Policy, line: &str) -> Result<Vec<Asked>> {
    let vault = context.vault().ok();
    let guard = Guard::new(context, vault.as_ref(), policy);
    let seen =
        guard.see(&Call { tool: "Bash".to_owned(), command: line.to_owned(), ..Call::default() });
    guard.policy.start_recording();
    let standing = standing::here(context, guard.vault, &guard.policy);
    let approved_checks = standing.iter().filter(|rule| rule.locks_out()).count();
    guard.ask_by_name(seen.question(&seen.writes, approved_checks))?;
    for rule in standing {
        if seen.breach(&rule.check, rule.audience.is_global()).is_some()
            && !guard.is_withheld(&rule)
        {
            guard.weigh(&rule, seen.tool.clone())?;
        }
    }
    Ok(guard.policy.take_asked())
}

impl Guard<'_> {
    /// What `look` makes of each past call, as it would be seen with today's files.
    fn revisit<T: Send>(
        &self,
        calls: &[PastCall],
        look: impl Fn(&PastCall, Seen) -> Option<T> + Sync,
    ) -> Vec<T> {
        let programs = self.programs();
        let dirs = &self.context.dirs;
        let found = calls.par_iter().filter_map(|past| {
            // The file has that text by now, so it would not count as new.
            let edits = past
                .call
                .edits
                .iter()
                .map(|edit| Edit { is_whole: false, ..edit.clone() })
                .collect();
            look(
                past,
                Seen::new(&Call { edits, ..past.call.clone() }, &past.cwd, dirs, || programs),
            )
        });
        found.collect()
    }
}
