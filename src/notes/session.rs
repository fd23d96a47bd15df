//! The file of a write session, in the TypeScript o2b's format.
//!
//! A write session is one note that an agent writes in steps. This file loads and saves a
//! [`Session`], and `compat::write_session` moves it from step to step.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::brain::page::MAX_NOTE_BYTES;
use crate::brain::tools::SessionStatus as Status;
use crate::brain::{Audience, Brain, Owned, layout};
use crate::change::Plan;
use crate::env::files;
use crate::env::time::Timestamp;
use crate::error::{Code, Error, Result};
use crate::text::{self, line};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Intent {
    #[default]
    Create,
    Overwrite,
    Merge,
}

/// Why a submitted text was not accepted.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Objection {
    pub code: String,
    pub message: String,
}

/// One note on its way from a prompt to the vault.
#[derive(Debug, Serialize, Deserialize)]
pub struct Session {
    pub id: String,
    pub kind: String,
    pub status: Status,
    pub agent: String,
    pub project: Option<String>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub expires_at: Timestamp,
    pub attempts: u32,
    pub retry_cap: u32,
    pub target_path: String,
    /// The hash of the note when the session was opened, so that an overwrite loses no later edit.
    pub target_hash: Option<String>,
    pub intent: Intent,
    pub require_review: bool,
    pub prompt: String,
    pub schema_type: Option<String>,
    /// The text that waits for the user's approval.
    pub pending_artifact: Option<String>,
    pub last_errors: Vec<Objection>,
    pub fail_reason: Option<String>,
    /// The keys that o2b does not know, which are written back as they were.
    #[serde(flatten)]
    pub unknown: Map<String, Value>,
    /// The file as it was read, which a save expects to find. `None` for a new session.
    #[serde(skip)]
    pub stored: Option<Vec<u8>>,
}

impl Session {
    /// The sessions that the caller may see. A file that does not parse is left out.
    pub fn all(brain: &Brain<'_>) -> Result<Vec<Self>> {
        let names = files::list(&brain.vault.path(layout::WRITE_SESSIONS))?.files;
        Ok(names
            .iter()
            .filter_map(|name| Self::find(brain, name.strip_suffix(".json")?).ok())
            .collect())
    }

    /// Loads a session, as failed if its time has run out. One that the caller may not see is not
    /// found.
    pub fn find(brain: &Brain<'_>, id: &str) -> Result<Self> {
        // The id becomes a file name, so it must not be able to name another folder.
        let is_id = id.len() < 100 && id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        let stored = if is_id { files::read(&path(brain, id), MAX_NOTE_BYTES)? } else { None };
        let read = stored
            .as_ref()
            .and_then(|bytes| serde_json::from_str::<Self>(&text::decode(bytes).ok()?).ok());
        let mut session =
            brain.visible(read).find(|session| session.id == id).ok_or_else(|| {
                Error::new(
                    Code::NotFound,
                    format!("there is no write session `{}`", line::brief(id, 80)),
                )
            })?;
        // A text that waits for the user does not run out.
        if session.awaits_text() && brain.now > session.expires_at {
            session.fail("expired");
        }
        Ok(Self { stored, ..session })
    }

    /// Whether it is the agent's turn to submit a text.
    pub fn awaits_text(&self) -> bool {
        matches!(self.status, Status::NeedsLlmStep | Status::NeedsCorrection)
    }

    /// Ends the session, and drops any text that waits for approval.
    pub fn fail(&mut self, reason: &str) {
        self.status = Status::Failed;
        self.fail_reason = Some(reason.to_owned());
        self.pending_artifact = None;
    }

    /// Sets `updated_at`, and returns the plan that writes the session's file.
    pub fn plan_save(&mut self, brain: &Brain<'_>) -> Plan {
        self.updated_at = brain.now;
        let mut plan = Plan::default();
        plan.write(path(brain, &self.id), self.stored.clone(), format!("{:#}\n", json!(self)));
        plan
    }
}

fn path(brain: &Brain<'_>, id: &str) -> PathBuf {
    brain.vault.path(layout::WRITE_SESSIONS).join(format!("{id}.json"))
}

impl Owned for Session {
    fn audience(&self) -> Audience {
        Audience::from_key(self.project.as_deref())
    }
}

/// How many sessions have a text that waits for the user's approval.
pub fn awaiting_review(brain: &Brain<'_>) -> Result<usize> {
    Ok(Session::all(brain)?.iter().filter(|session| session.status == Status::NeedsReview).count())
}
