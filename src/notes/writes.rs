//! The record of every note write.

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::brain::Brain;
use crate::context::Context;
use crate::cursor::{Rest, Walk};
use crate::error::Result;
use crate::text::words;
use crate::time::{self, Deadline, Timestamp};
use crate::vault::layout;
use crate::vault::stream::Stream;

pub(super) const STREAM: Stream<'_> = Stream { folder: layout::NOTE_WRITES, base: "writes" };

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Operation {
    Create,
    Update,
    Append,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Write {
    pub id: String,
    pub ts: Timestamp,
    pub op: Operation,
    pub path: String,
    pub agent: String,
    pub device: String,
    pub project: Option<String>,
    pub bytes_before: Option<usize>,
    pub bytes_after: usize,
    pub hash_after: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Request {
    List(Filter),
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Filter {
    pub agent: Option<String>,
    pub device: Option<String>,
    /// A note, or the start of a path.
    pub path: Option<String>,
    pub op: Option<Operation>,
    pub since: Option<Timestamp>,
    pub until: Option<Deadline>,
    pub limit: Option<usize>,
    pub cursor: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Response {
    pub writes: Vec<Write>,
    #[serde(flatten)]
    pub rest: Rest,
}

/// Newest first.
pub fn writes(context: &Context, Request::List(filter): &Request) -> Result<Response> {
    let (walk, brain) = (Walk::of("writes", filter, 50)?, Brain::read(context)?);
    let is_wanted = |write: &Write| {
        brain.sees(write.project.as_deref())
            && filter.agent.as_ref().is_none_or(|agent| *agent == write.agent)
            && filter.device.as_ref().is_none_or(|device| *device == write.device)
            && filter
                .path
                .as_ref()
                .is_none_or(|path| words::fold(&write.path).starts_with(&words::fold(path)))
            && filter.op.is_none_or(|op| op == write.op)
            && time::is_within(write.ts, filter.since, filter.until)
    };
    let rows =
        STREAM.read::<Write>(&brain.vault)?.into_iter().filter(|(_, write)| is_wanted(write));
    let (writes, rest) =
        walk.page(rows.map(|(place, write)| (Reverse((write.ts, place)), write)).collect());
    Ok(Response { writes, rest })
}
