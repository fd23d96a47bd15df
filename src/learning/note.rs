//! A line in today's log, for what is worth knowing but is no rule.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::brain::input::Field;
use crate::brain::log::Kind;
use crate::brain::{Brain, Logged};
use crate::change::Plan;
use crate::env::Context;
use crate::error::Result;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Request {
    /// What happened or was decided, in one line.
    pub text: String,
    /// The name to record.
    pub agent: Option<String>,
}

pub fn note(context: &Context, request: &Request) -> Result<Logged> {
    let text = Field::NOTE.required(&request.text)?;
    let brain = Brain::write(context)?.as_agent(request.agent.as_deref())?;
    brain.commit_logged(
        Plan::default(),
        brain.event(Kind::Note, brain.project_id(), |event| event.with("text", text)),
    )
}
