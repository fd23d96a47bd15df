//! Recording that a piece of work followed a rule, broke it, or showed it to be outdated.
//!
//! [`apply_evidence`] only appends an event to the log. The rule's file stays as it is until the
//! next dream counts that event. A [`Firing`] of a check becomes such an event too.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::arguments::choice;
use super::draft::Draft;
use super::waiting::Queue;
use crate::brain::Audience;
use crate::brain::check::Mode;
use crate::brain::input::Field;
use crate::brain::log::{Event, origin_channel};
use crate::brain::log::{EvidenceResult, Kind, Outcome};
use crate::brain::operation::Tool;
use crate::brain::{Brain, Logged};
use crate::change::Plan;
use crate::env::time::Timestamp;
use crate::env::{Actor, Context, VaultDirs};
use crate::error::{Code, Error, Result};

#[derive(Debug, Deserialize, JsonSchema, clap::Args)]
#[command(about = "Record that a rule was applied, violated, or no longer fits")]
#[serde(deny_unknown_fields)]
pub struct Request {
    /// The rule's id, such as pref-small-commits.
    #[arg(long = "pref", value_name = "PREF")]
    pub pref_id: String,
    /// A file, commit or note.
    #[arg(long)]
    pub artifact: String,
    /// What became of the rule.
    #[arg(long, value_parser = choice::<EvidenceResult>(), ignore_case = true)]
    pub result: EvidenceResult,
    /// How the work turned out.
    #[arg(long, value_parser = choice::<Outcome>(), ignore_case = true)]
    pub outcome: Option<Outcome>,
    /// One line of context.
    #[arg(long, allow_hyphen_values = true)]
    pub note: Option<String>,
    /// The name to record.
    #[arg(long)]
    pub agent: Option<String>,
}

/// The rule that the evidence counts for, and where it was logged.
#[derive(Debug, Serialize)]
pub struct Response {
    pub preference_id: String,
    pub result: EvidenceResult,
    #[serde(flatten)]
    pub logged: Logged,
}

/// The MCP tool `brain_apply_evidence`.
pub fn tool() -> Tool {
    Tool::writing(
        "brain_apply_evidence",
        apply_evidence,
        "Record that your work followed a rule, broke it, or showed it to be outdated.",
    )
}

/// Logs the evidence for a live rule. Inside a project, another project's rule is refused.
pub fn apply_evidence(brain: &mut Brain<'_>, request: &Request) -> Result<Response> {
    let artifact = Field::ARTIFACT.required(&request.artifact)?;
    let note = Field::NOTE.optional(request.note.as_deref())?;
    let brain = brain.lock()?.as_agent(request.agent.as_deref())?;
    let rules = brain.few_rules()?;
    // A session may know the rule by an id that has been merged into another since.
    let named = brain.find(rules, &request.pref_id)?;
    let kept = rules.survivor(&named.id).filter(|kept| kept.is_live());
    let rule = kept.map_or_else(|| brain.find_live(rules, &named.id), Ok)?;
    if let Some(project) =
        rule.audience.key().filter(|_| brain.project.is_some() && !brain.is_here(&rule.audience))
    {
        let error = Error::new(
            Code::NotFound,
            format!("{} belongs to {project}, and does not hold here", rule.id),
        );
        return Err(
            error.help("record the evidence from that project, or from outside any repository")
        );
    }
    // Evidence for a global rule describes the work of one project, and stays in that project.
    let audience = if rule.audience.is_global() { &brain.here() } else { &rule.audience };
    let event = brain.event(Kind::ApplyEvidence, audience, |event| {
        event
            .with("preference", rule.link())
            .with("artifact", artifact)
            .with("result", request.result.to_string())
            .with("outcome", request.outcome.map(|outcome| outcome.to_string()))
            .with("note", note)
    });
    let logged = brain.commit_logged(Plan::default(), event)?;
    Ok(Response { preference_id: rule.id.clone(), result: request.result, logged })
}

/// One time that a rule's check has fired. It is evidence of a violation, which no agent has to report.
#[derive(Debug, Serialize, Deserialize)]
pub struct Firing {
    at: Timestamp,
    rule: String,
    mode: Mode,
    host: String,
    artifact: String,
    #[serde(rename = "project")]
    audience: Audience,
}

impl Firing {
    /// A firing of the rule `id`, now and in the working folder.
    pub fn new(context: &Context, id: &str, mode: Mode, host: &str, artifact: &str) -> Self {
        Self {
            at: context.now(),
            rule: id.to_owned(),
            mode,
            host: host.to_owned(),
            artifact: artifact.to_owned(),
            audience: context
                .project_at(&context.cwd)
                .map_or(Audience::Private, |project| Audience::Project(project.id)),
        }
    }

    /// Leaves it for the next writer to log.
    pub fn leave(&self, vault: &VaultDirs) -> Result<()> {
        Queue::Evidence.leave(vault, self)
    }
}

/// Logs the firings that hooks have left, for a `brain` that holds the lock.
pub(super) fn record_firings(brain: &mut Brain<'_>) -> Result<()> {
    let firings = Queue::Evidence.items::<Firing>(&brain.vault)?;
    if firings.is_empty() {
        return Ok(());
    }
    let mut draft = Draft::with_few_records(brain.lock()?)?;
    let mut removals = Plan::default();
    for (Firing { at, rule, mode, host, artifact, audience }, removal) in firings {
        removals.push(removal);
        let Some(rule) = draft.rules.survivor(&rule) else {
            continue;
        };
        let audience = if rule.audience.is_global() { &audience } else { &rule.audience };
        let event = draft.brain.event(Kind::ApplyEvidence, audience, |event| {
            event
                .with("preference", rule.link())
                .with("artifact", artifact)
                .with("result", EvidenceResult::Violated.to_string())
                .with("check", mode.to_string())
        });
        draft.log(
            Event { ts: at, ..event }
                .replacing("agent", &host)
                .replacing("origin_channel", origin_channel(Actor::Agent)),
        );
    }
    draft.commit_records(removals)
}
