//! One turn of a session, as it is stored and as it is shown.

use serde::{Deserialize, Serialize};

use crate::brain::Brain;
use crate::error::Result;
use crate::text::{self, line};
use crate::time::Timestamp;
use crate::vault::continuity::{Payload, Record};
use crate::vault::stream::Place;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Turn {
    pub session_id: String,
    pub turn_id: String,
    pub timestamp: Timestamp,
    pub role: String,
    pub text: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
}

impl Payload for Turn {
    const KIND: &'static str = "session_turn";
}

#[derive(Debug, Serialize)]
pub struct Shown {
    pub id: String,
    #[serde(flatten)]
    pub turn: Turn,
}

impl From<Record<Turn>> for Shown {
    fn from(Record { id, payload, .. }: Record<Turn>) -> Self {
        Self { id, turn: Turn { text: cleaned(&payload.text), ..payload } }
    }
}

/// Other programs write turns too, and may not have redacted them.
pub fn cleaned(text: &str) -> String {
    text::redact(&line::visible(text))
}

/// The turns that the asker may see.
pub fn visible(brain: &Brain<'_>) -> Result<Vec<(Place, Record<Turn>)>> {
    let mut turns = brain.vault.continuity::<Turn>()?;
    turns.retain(|(_, record)| brain.sees(record.payload.project.as_deref()));
    Ok(turns)
}
