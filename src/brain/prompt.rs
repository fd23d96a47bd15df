//! The `@osb feedback` markers that the user types into a prompt.
//!
//! A hook must not wait for the vault's lock. So each marker is first left in this device's state
//! folder, and whoever next holds the lock records what is there, which is usually the hook itself.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::json;

use super::capture::Capture;
use super::{Brain, feedback};
use crate::change::{Plan, Step, random_hex};
use crate::context::{Context, files};
use crate::error::{Error, Result};
use crate::text::Flaw;
use crate::vault::marker::{self, Marker};
use crate::vault::signal::FoundIn;

const MAX_MARKERS: usize = 20;

#[derive(Deserialize)]
struct Waiting {
    feedback: feedback::Request,
    session: String,
    project: Option<String>,
}

/// For each marker, its topic or what is wrong with it.
pub fn capture(
    context: &Context,
    prompt: &str,
    session: &str,
) -> Result<Vec<Result<String, String>>> {
    let markers = marker::find(prompt);
    if markers.is_empty() {
        return Ok(Vec::new());
    }
    if markers.len() > MAX_MARKERS {
        return Err(Error::invalid(format!("a prompt may hold {MAX_MARKERS} markers")));
    }
    let brain = Brain::read(context)?;
    let left = |found: Result<Marker, Flaw>| {
        let marker = found.map_err(|flaw| format!("line {}: {}", flaw.line, flaw.message))?;
        leave(&brain, &marker, session)
            .map_err(|error| format!("line {}: {}", marker.line, error.message))
    };
    let outcomes = markers.into_iter().map(left).collect();
    // They are safe where they are, should this fail.
    let _ = Brain::write_unless_busy(context);
    Ok(outcomes)
}

fn folder(brain: &Brain<'_>) -> PathBuf {
    brain.vault.dirs.state.join("waiting-feedback")
}

fn leave(brain: &Brain<'_>, marker: &Marker, session: &str) -> Result<String> {
    // Checked and redacted here, before any file holds it.
    let signal = feedback::Request::from(marker).signal(brain)?;
    let feedback = json!({
        "topic": signal.topic, "signal": signal.sign, "principle": signal.principle, "scope": signal.scope,
        "source": signal.source, "agent": signal.agent, "raw": signal.raw, "event_time": signal.created_at,
    });
    let waiting = json!({ "feedback": feedback, "session": session, "project": signal.project });
    let path = folder(brain).join(format!("{}.json", random_hex::<8>()?));
    files::replace_private(&path, waiting.to_string().as_bytes())
        .map_err(Error::io("write", &path))?;
    Ok(signal.topic.to_string())
}

/// Records what hooks have left. `brain` holds the lock.
pub(super) fn record_waiting(brain: &Brain<'_>) -> Result<()> {
    let names = files::oldest_first(&folder(brain))?;
    if names.is_empty() {
        return Ok(());
    }
    let (mut capture, mut removals) = (Capture::of_prompts(brain)?, Plan::default());
    for path in names.iter().map(|name| folder(brain).join(name)) {
        let bytes = files::read_whole(&path)?.unwrap_or_default();
        if let Ok(Waiting { feedback, session, project }) = serde_json::from_slice(&bytes)
            && capture.record(&feedback, FoundIn::Session(session), project).is_ok()
        {
            removals.push(Step::Remove { path, before: bytes.into() });
        }
    }
    capture.commit(removals, [])
}
