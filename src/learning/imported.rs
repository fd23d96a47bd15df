//! Making rules of the lines of instruction files, and keeping them in step with those lines.
//!
//! [`plan`] carries out the [`Change`]s that a comparison has found. A new line comes in as a signal, as
//! all feedback does, and the `remember` decision says whether its rule is confirmed or on trial.

use serde::Serialize;

use super::draft::Draft;
use super::similar::{self, Member, Pair};
use super::{feedback, teach};
use crate::brain::check::Check;
use crate::brain::rule::{Rule, Source};
use crate::brain::signal::{NewSignal, Verb};
use crate::brain::{Audience, Brain};
use crate::change::Plan;
use crate::error::Result;

/// One instruction, and every place where it stands.
#[derive(Debug, Clone, Serialize)]
pub struct Line {
    #[serde(flatten)]
    pub source: Source,
    #[serde(rename = "project")]
    pub audience: Audience,
    /// Whether only a host's own memory has it.
    pub is_memory: bool,
    /// The kind of work that its file is for, if a host reads that only on demand.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub occasion: Option<String>,
}

/// What a line means for the rules.
#[derive(Debug, Clone, Serialize)]
#[serde(tag = "change", rename_all = "lowercase")]
pub enum Change {
    New(Line),
    /// The rule `id` came from it, when it had other words.
    Edited {
        id: String,
        #[serde(flatten)]
        line: Line,
    },
    /// The rule `id` says the same, and does not have these places or this file scope yet.
    Moved {
        id: String,
        #[serde(flatten)]
        line: Line,
    },
}

impl Change {
    pub fn line(&self) -> &Line {
        let (Self::New(line) | Self::Edited { line, .. } | Self::Moved { line, .. }) = self;
        line
    }
}

/// What some changes come to.
pub struct Planned {
    pub plan: Plan,
    /// The pairs that would wait to be judged, and of which one rule is new.
    pub twins: Vec<Pair>,
    /// What stood in the way of any change.
    pub warnings: Vec<String>,
}

/// Plans to make these changes.
pub fn plan(brain: &Brain<'_>, changes: &[Change]) -> Result<Planned> {
    let mut draft = Draft::new(brain)?;
    for change in changes {
        let made = draft.follow(change);
        draft.unless_damaged(made)?;
    }
    let known = brain.rules()?;
    let is_new = |member: &Member| known.get(&member.preference_id).is_none();
    let has_new = changes.iter().any(|change| matches!(change, Change::New(_)));
    let mut twins =
        if has_new { similar::unjudged_pairs_in(brain, &draft.seen())? } else { Vec::new() };
    twins.retain(|pair| is_new(&pair.later) || is_new(&pair.earlier));

    let mut plan = draft.plan_records(Plan::default());
    draft.plan_account(&mut plan)?;
    Ok(Planned { plan, twins, warnings: draft.warnings })
}

impl Draft<'_> {
    fn follow(&mut self, change: &Change) -> Result<()> {
        let line = change.line();
        let rule = match change {
            Change::New(_) => self.learn_line(line)?,
            Change::Edited { id, .. } | Change::Moved { id, .. } => self.rules.get(id).cloned(),
        };
        let Some(mut rule) = rule else { return Ok(()) };
        if let Change::Edited { .. } = change {
            rule = self.reword(&rule, &line.source.words, rule.scope.as_deref())?;
        }
        // A scope that the user has set in o2b stays, as does the reach of a rule that they gave it.
        if !rule.source.is_empty() && rule.check.applies_to == rule.source.scope {
            let check = Check { applies_to: self.scope_of(line), ..rule.check.clone() };
            rule = self.set_check(&rule, &check)?;
        }
        if !line.is_memory && rule.is_untried() && !matches!(change, Change::New(_)) {
            rule = self.confirm(&rule, None)?;
        }
        self.accept(&rule, rule.with_source(&line.source))?;
        Ok(())
    }

    /// Records the line as a signal, and returns the rule that comes of it.
    fn learn_line(&mut self, line: &Line) -> Result<Option<Rule>> {
        let Source { places, words, .. } = &line.source;
        let topic = teach::topic_for(self, words)?;
        let feedback = feedback::Request {
            topic: topic.to_string(),
            principle: words.clone(),
            scope: line.occasion.clone(),
            source: places.iter().take(1).cloned().collect(),
            ..feedback::Request::default()
        };
        let new = NewSignal {
            audience: line.audience.clone(),
            verb: Some(if line.is_memory { Verb::Memory } else { Verb::Import }),
            check: Check { applies_to: self.scope_of(line), ..Check::default() },
            ..feedback.signal(self.brain)?
        };
        let signal = self.record_signal(&new, &self.brain.device.tag(topic.as_str(), '-'))?;
        self.learn_from(&signal)?;
        let made = self.filed.get(&signal.id).and_then(|filed| filed.rule.as_deref());
        Ok(made.and_then(|slug| self.rules.get(slug)).cloned())
    }

    /// The line's file scope. With a glob that could never match, the rule holds for all files.
    fn scope_of(&mut self, line: &Line) -> Vec<String> {
        let scoped = Check { applies_to: line.source.scope.clone(), ..Check::default() }.accepted();
        let scope = scoped.map(|check| check.applies_to);
        scope.unwrap_or_else(|error| {
            let file = line.source.files().next().unwrap_or_default();
            self.warnings.push(format!(
                "the rules of {file} hold for all files, since its scope is unfit: {}",
                error.message
            ));
            Vec::new()
        })
    }
}
