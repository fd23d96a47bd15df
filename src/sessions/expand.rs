//! Reading an imported session, turn by turn.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::turn::{self, Shown};
use crate::brain::Brain;
use crate::context::Context;
use crate::cursor::{Rest, Walk};
use crate::error::{Code, Error, Result};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Request {
    /// A session's id; or a hit's, to start at that turn.
    pub id: String,
    /// Turns in a page; 10 by default.
    pub raw_limit: Option<usize>,
    pub cursor: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Response {
    pub session_id: String,
    pub raw_content: Vec<Shown>,
    #[serde(flatten)]
    pub rest: Rest,
}

pub fn expand(context: &Context, request: &Request) -> Result<Response> {
    let walk = Walk::of("session turns", request, 10)?;
    let turns = turn::visible(&Brain::read(context)?)?.into_iter();
    let mut turns =
        Vec::from_iter(turns.map(|(place, record)| ((record.payload.timestamp, place), record)));
    let named = turns.iter().find(|(_, record)| record.id == request.id);
    let session_id = named.map_or(&request.id, |(_, record)| &record.payload.session_id).clone();
    let start = named.map(|(key, _)| key.clone());
    turns.retain(|(key, record)| {
        record.payload.session_id == session_id && start.as_ref().is_none_or(|start| key >= start)
    });
    if turns.is_empty() {
        return Err(Error::new(Code::NotFound, "no imported session or turn has that id")
            .help("brain_session_grep gives ids"));
    }
    let (turns, rest) = walk.page(turns);
    Ok(Response { session_id, raw_content: turns.into_iter().map(Shown::from).collect(), rest })
}
