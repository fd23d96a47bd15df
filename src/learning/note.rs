//! A line in today's log, for what is worth knowing but is no rule.
//!
//! This is the smallest whole operation. [`Request`] serves both the command line and MCP, [`note`]
//! does the work, and [`tool`] offers it to agents.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::brain::input::{self, Field};
use crate::brain::log::Kind;
use crate::brain::operation::Tool;
use crate::brain::{Brain, Logged};
use crate::change::Plan;
use crate::error::Result;

// A doc comment here would enter the MCP schema, so the command's help is in `about`.
#[derive(Debug, Deserialize, JsonSchema, clap::Args)]
#[command(about = "Add a line to today's log")]
#[serde(deny_unknown_fields)]
pub struct Request {
    /// What happened or was decided, in one line.
    pub text: String,
    /// The name to record.
    #[arg(long, alias = "as")]
    pub agent: Option<String>,
}

/// Where the line was logged.
#[derive(Debug, Serialize)]
pub struct Response {
    #[serde(flatten)]
    pub logged: Logged,
    /// Says so if part of it was masked.
    #[serde(rename = "masked", skip_serializing_if = "Option::is_none")]
    pub notice: Option<String>,
}

/// The MCP tool `brain_note`.
pub fn tool() -> Tool {
    Tool::writing(
        "brain_note",
        note,
        "Add a line to today's log, for a decision or milestone that is not a rule.",
    )
}

/// Appends the text to this device's log, as an event of the caller's project.
pub fn note(brain: &mut Brain<'_>, request: &Request) -> Result<Response> {
    let text = Field::NOTE.required(&request.text)?;
    let brain = brain.lock()?.as_agent(request.agent.as_deref())?;
    let notice = input::masking_notice(&text);
    let event = brain.event(Kind::Note, &brain.here(), |event| event.with("text", text));
    Ok(Response { logged: brain.commit_logged(Plan::default(), event)?, notice })
}
