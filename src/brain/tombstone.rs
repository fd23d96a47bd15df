//! What the vault keeps of each `o2b brain forget`, so that other devices and later imports follow.
//!
//! A [`Tombstone`] must tell nothing of what was forgotten. A record's id is made of its words, and a
//! hash of it could be guessed, so a record is named by a [`Mark`] instead.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::records::Records;
use super::stream::Stream;
use super::{Brain, Damage, layout, link};
use crate::change::Plan;
use crate::env::time::Timestamp;
use crate::env::{VaultDirs, files};
use crate::error::Result;
use crate::text::sha256;

const STREAM: Stream<'_> = Stream { folder: layout::TOMBSTONES, base: "tombstones" };

/// One act of forgetting.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Tombstone {
    pub id: String,
    pub ts: Timestamp,
    /// The rules and signals that were removed.
    #[serde(default)]
    pub removed: Vec<Mark>,
    /// Those that lost some of their words.
    #[serde(default)]
    pub changed: Vec<Mark>,
    /// The ids of the sessions that were removed.
    #[serde(default)]
    pub sessions: Vec<String>,
    /// The time, the role and the length of each of their turns.
    #[serde(default)]
    pub turns: BTreeSet<String>,
    /// A few digits for each line of an instruction file whose rule was removed or lost words.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub lines: BTreeSet<String>,
    /// The first number that no id has behind `forgotten` yet.
    #[serde(default)]
    pub next_number: usize,
}

/// When a record was made, and a few digits that tell it from others of that moment. One in 4,096
/// of all ids has the same three, so they confirm no guess.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    pub created_at: Timestamp,
    pub digits: String,
}

impl Mark {
    /// The mark of the record `id`, which none of the `others` of that moment fits.
    pub fn new(id: &str, created_at: Timestamp, others: &[&str]) -> Self {
        let hash = Self::hash(id);
        let marks =
            (3..hash.len()).map(|length| Self { created_at, digits: hash[..length].to_owned() });
        let mut marks = marks.filter(|mark| {
            others
                .iter()
                .all(|other| link::slug(other) == link::slug(id) || !mark.fits(other, created_at))
        });
        marks.next().unwrap_or(Self { created_at, digits: hash.clone() })
    }

    pub fn fits(&self, id: &str, created_at: Timestamp) -> bool {
        created_at == self.created_at
            && !self.digits.is_empty()
            && Self::hash(id).starts_with(&self.digits)
    }

    fn hash(id: &str) -> String {
        sha256(link::slug(id))
    }
}

impl Tombstone {
    /// The tombstones of all devices. They are for any caller, since they tell nothing.
    pub fn read_all(vault: &VaultDirs) -> Result<Vec<Self>> {
        Ok(STREAM
            .read(&Records::new(vault.clone()))?
            .into_iter()
            .map(|(_, tombstone)| tombstone)
            .collect())
    }

    /// The first row that does not read. What it stands for could come back.
    pub fn damage(vault: &VaultDirs) -> Option<Damage> {
        let mut paths = files::children(&vault.path(layout::TOMBSTONES))
            .filter(|path| path.extension().is_some_and(|ending| ending == "jsonl"));
        paths.find_map(|path| {
            let text = files::read_lossy(&path, files::MAX_BYTES);
            let index = text.lines().position(|row| !row.trim().is_empty() && serde_json::from_str::<Self>(row).is_err())?;
            let cause = "this tombstone does not read, so an import could bring back what it stands for; mend it or take it out";
            Some(Damage::unreadable(vault.relative(&path), index + 1, cause))
        })
    }

    pub fn plan(&self, brain: &Brain<'_>, plan: &mut Plan) -> Result<()> {
        STREAM.append(plan, brain, [self])
    }
}
