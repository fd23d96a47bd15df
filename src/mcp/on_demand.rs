//! `brain_tools`: one small tool that describes and calls those that a profile does not list.
//!
//! A host sends each listed tool's schema with every request. With this one, an agent pays for a
//! schema only when it needs that tool.

use rmcp::model::JsonObject;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::arguments;
use super::tool::{self, Offer};
use crate::brain::operation::{Replies, Tool};
use crate::brain::tools::ON_DEMAND;
use crate::env::Context;
use crate::error::Result;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Request {
    Describe(Describe),
    Call(Call),
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Describe {
    /// Omit it to list them all.
    tool: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Call {
    tool: String,
    arguments: Option<JsonObject>,
}

/// The tool through which all of `offer` is reached. It can do whatever they can, and says so to the host.
pub fn tool(offer: Offer) -> Tool {
    let description = "Describe or call the other memory tools: writing notes, past sessions, briefs, skills and more.";
    Tool::without_brain(
        ON_DEMAND,
        move |context, request| run(&offer, context, request),
        description,
    )
    .by("action")
    .overwriting()
    .asking_a_model()
    // The tool that is called has marked its own reply.
    .replying(Replies::Plain)
}

fn run(offer: &Offer, context: &Context, request: &Request) -> Result<Value> {
    match request {
        Request::Describe(Describe { tool: None }) => {
            let summary =
                |tool: &Tool| json!({ "name": tool.name, "description": tool.description });
            Ok(json!({ "tools": offer.unlisted.iter().map(summary).collect::<Value>() }))
        }
        Request::Describe(Describe { tool: Some(name) }) => {
            let tool = offer.find(name)?;
            Ok(
                json!({ "name": tool.name, "description": tool.description, "inputSchema": arguments::schema(&tool) }),
            )
        }
        Request::Call(Call { tool, arguments }) => {
            tool::call(&offer.find(tool)?, context, arguments.clone().unwrap_or_default())
        }
    }
}
