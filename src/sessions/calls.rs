//! The commands and edits of imported sessions, kept so that a check can be tried on them.
//!
//! They quote a project's code, so they stay in this device's state folder, and no agent is shown one.

use std::collections::HashSet;
use std::path::PathBuf;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::files::Found;
use super::import::Imported;
use crate::brain::stream::{Payload, Record};
use crate::brain::{Audience, Brain, Owned};
use crate::change::Plan;
use crate::env::time::Timestamp;
use crate::error::Result;
use crate::hosts::call::Call;
use crate::hosts::policy::{self, Dialect, Host};
use crate::text::erase::Eraser;
use crate::text::{self, line};

/// The most that is kept of one command, and of the text of one edit.
const MAX_CHARS: usize = 8000;

/// One call that an agent made.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PastCall {
    pub session_id: String,
    /// The host's own.
    call_id: String,
    pub timestamp: Timestamp,
    pub project: Audience,
    pub cwd: PathBuf,
    pub call: Call,
}

impl Payload for PastCall {
    const KIND: &'static str = "session_call";
}

impl Owned for PastCall {
    fn audience(&self) -> Audience {
        Audience::Private
    }
}

/// The latest `count` calls that `is_wanted` admits, the newest first.
pub fn latest(
    brain: &Brain<'_>,
    count: usize,
    is_wanted: impl Fn(&PastCall) -> bool,
) -> Result<Vec<PastCall>> {
    let records = brain.continuity_in::<PastCall>(&folder(brain), "")?;
    let calls = records.into_iter().map(|(_, record)| record.payload).filter(is_wanted);
    Ok(calls.sorted_by_key(|past| past.timestamp).rev().take(count).collect())
}

/// Plans to keep the calls of these sessions that run or write something, and are not kept yet.
pub(super) fn plan<'s>(
    brain: &Brain<'_>,
    sessions: impl Iterator<Item = (&'s Found, &'s Imported)>,
    since: Option<Timestamp>,
    eraser: &Eraser,
    plan: &mut Plan,
) -> Result<()> {
    let hosts = brain.context.machine_policy(&policy::SPEC);
    let speakers = hosts.rows::<Host>().into_iter().filter_map(|(id, host)| {
        Some((host.transcripts?, (id, hosts.row::<Dialect>(&host.dialect?)?)))
    });
    let speakers = speakers.into_group_map();
    // A fork repeats calls, with their ids and times.
    let mut kept: HashSet<_> = latest(brain, usize::MAX, |_| true)?
        .into_iter()
        .map(|past| (past.timestamp, past.call_id))
        .collect();

    let mut records = Vec::new();
    for (Found { format, transcript, .. }, imported) in sessions {
        let Some((host, dialect)) =
            speakers.get(&format.to_string()).and_then(|hosts| hosts.first())
        else {
            continue;
        };
        for used in &transcript.tool_uses {
            let timestamp = used.at.unwrap_or(Timestamp::from_unix(0));
            let is_new = since.is_none_or(|since| timestamp >= since)
                && kept.insert((timestamp, used.id.clone()));
            let call = is_new
                .then(|| dialect.call_with(host, &used.tool, used.arguments.clone()))
                .flatten();
            let Some(call) = call.filter(|call| !call.command.is_empty() || !call.edits.is_empty())
            else {
                continue;
            };
            let past = PastCall {
                session_id: imported.session_id.clone(),
                call_id: used.id.clone(),
                timestamp,
                project: imported.project.clone(),
                cwd: transcript.cwd.clone().unwrap_or_default(),
                call: cleaned(call, eraser),
            };
            records.push(Record::new(brain.now, past, Vec::new(), ""));
        }
    }
    let Some(first) = records.first() else { return Ok(()) };
    plan.append_rows(folder(brain).join(format!("{}.jsonl", first.month())), &records)
}

/// `call` without secrets and forgotten words, and cut to size.
fn cleaned(mut call: Call, eraser: &Eraser) -> Call {
    call.named.clear();
    let of_edits = call.edits.iter_mut().flat_map(|edit| [&mut edit.path, &mut edit.text]);
    for text in of_edits.chain([&mut call.command]) {
        *text = line::shorten(&eraser.erase(&text::redact(text)), MAX_CHARS);
    }
    call
}

fn folder(brain: &Brain<'_>) -> PathBuf {
    brain.vault.state.join("session-calls")
}
