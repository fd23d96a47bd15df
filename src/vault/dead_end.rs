//! An approach that was tried and failed. The TypeScript o2b records these; we read them.

use serde::Deserialize;

use super::record::{Record, Stored};
use super::{Damage, Vault, layout, lenient};
use crate::error::Result;
use crate::text::{Flaw, frontmatter};
use crate::time::Timestamp;

#[derive(Debug, Clone, Deserialize)]
pub struct DeadEnd {
    #[serde(deserialize_with = "lenient::id")]
    pub id: String,
    pub created_at: Timestamp,
    #[serde(deserialize_with = "lenient::words")]
    pub approach: String,
}

impl Record for DeadEnd {
    fn parse(text: String, _: Stored) -> Result<Self, Flaw> {
        frontmatter::read(&text)
    }

    fn id(&self) -> &str {
        &self.id
    }
}

impl Vault {
    pub fn dead_ends(&self) -> Result<(Vec<DeadEnd>, Vec<Damage>)> {
        let folder = self.read_folder(layout::DEAD_ENDS)?;
        Ok((folder.records, folder.damage))
    }
}
