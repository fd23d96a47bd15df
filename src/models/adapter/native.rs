//! The routes that take questions as they are: systemone, and Vercel's evaluate.
//!
//! They differ only in the path, the name of a yes-or-no question, and where a reply has its usage.

use serde_json::{Value, json};

use super::{Reply, Request, Usage, amount};
use crate::models::transport::Failure;

/// The path and the body. `noul` is what the route calls a yes-or-no question.
pub fn request(request: &Request<'_>, path: &str, noul: &str) -> (String, Value) {
    (
        path.to_owned(),
        json!({ "model": request.route.model, "state": request.state.state(), "questions": request.questions_as(noul) }),
    )
}

pub fn systemone_reply(reply: Value) -> Reply {
    read(&reply, ["/usage/input_tokens", "/usage/output_tokens", "/usage/cost"])
}

pub fn evaluate_reply(reply: Value) -> Reply {
    read(&reply, ["/usage/inputTokens", "/usage/outputTokens", "/providerMetadata/gateway/cost"])
}

/// `usage` holds the JSON pointers to the input tokens, the output tokens and the cost.
fn read(reply: &Value, usage: [&str; 3]) -> Reply {
    let [input_tokens, output_tokens, cost_usd] =
        usage.map(|pointer| reply.pointer(pointer).and_then(amount));
    let items =
        reply["answers"].as_object().cloned().ok_or(Failure::invalid("the reply has no answers"));
    Reply { usage: Usage { input_tokens, output_tokens, cost_usd }, items }
}
