//! The wire formats: `native` for decision models, and `chat` for chat models that stand in.
//!
//! [`Request::send`] picks the route's format, hands the body to the transport, and takes the
//! response apart into a [`Reply`]. The answers in it are not yet validated.

mod chat;
mod native;

use std::time::Instant;

use serde_json::{Map, Value};

use super::policy::Adapter;
use super::question::Question;
use super::route::Route;
use super::transport::{self, Cleared, Failure, LEAST_ATTEMPT};
use chat::Form;

/// Questions about one state, for one route. Only a [`Cleared`] state fits, so none goes
/// unredacted.
pub struct Request<'a> {
    pub route: &'a Route,
    pub state: &'a Cleared,
    pub questions: &'a [Question],
    pub max_output_tokens: u32,
}

/// What the server says that a call used, as far as it says.
#[derive(Debug, Default)]
pub struct Usage {
    pub input_tokens: Option<f64>,
    pub output_tokens: Option<f64>,
    pub cost_usd: Option<f64>,
}

/// A reply is billed whether or not it has answers, so its usage stands apart from them.
#[derive(Debug)]
pub struct Reply {
    pub usage: Usage,
    /// The raw answers, by question id.
    pub items: Result<Map<String, Value>, Failure>,
}

impl Adapter {
    /// Whether a chat model writes the answers as text.
    pub fn is_chat(self) -> bool {
        matches!(self, Self::LlmEmulation | Self::Converse)
    }

    /// The adapter's name in the registry of what may leave the machine.
    pub fn egress_id(self) -> String {
        format!(
            "decision-model-{}",
            if self == Self::VercelEvaluate { Self::Systemone } else { self }
        )
    }
}

impl Request<'_> {
    /// Posts the request. Any failure is in the reply's `items`.
    pub fn send(&self, deadline: Instant) -> Reply {
        let post =
            |(path, body): (String, Value)| transport::post(self.route, &path, &body, deadline);
        // Not every chat server takes a schema or a temperature, and the prompt asks for the same.
        let chat =
            |word: fn(&Self, Form) -> (String, Value)| match post(word(self, Form::Constrained)) {
                Err(Failure::Http { status: 400 | 422, is_too_long: false, .. })
                    if Instant::now() + LEAST_ATTEMPT < deadline =>
                {
                    post(word(self, Form::Plain))
                }
                answered => answered,
            };
        let reply =
            match self.route.adapter {
                Adapter::Systemone => post(native::request(self, "/v1/systemone", "noul"))
                    .map(native::systemone_reply),
                Adapter::VercelEvaluate => post(native::request(self, "/v1/evaluate", "boolean"))
                    .map(native::evaluate_reply),
                Adapter::LlmEmulation => {
                    chat(chat::completions_request).map(|reply| chat::completions_reply(&reply))
                }
                Adapter::Converse => {
                    chat(chat::converse_request).map(|reply| chat::converse_reply(&reply))
                }
            };
        reply.unwrap_or_else(|failure| Reply { usage: Usage::default(), items: Err(failure) })
    }

    /// The questions by id. `noul` is what the route calls a yes-or-no question.
    fn questions_as(&self, noul: &str) -> Value {
        self.questions.iter().map(|question| (question.id.clone(), question.wire(noul))).collect()
    }
}

/// A count or a cost, which some gateways give as a decimal string.
fn amount(value: &Value) -> Option<f64> {
    value
        .as_f64()
        .or_else(|| value.as_str()?.parse().ok())
        .filter(|amount| amount.is_finite() && *amount >= 0.0)
}
