//! The continuity log: what went on in agents' sessions, in one file for each month and device.

use std::collections::BTreeMap;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::stream::{self, Place, Stream};
use super::{Vault, layout};
use crate::change::{Device, Plan};
use crate::error::Result;
use crate::text::{MASK, sha256};
use crate::time::Timestamp;

pub trait Payload: Serialize + DeserializeOwned {
    const KIND: &'static str;
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record<P> {
    #[serde(default)]
    schema: String,
    pub id: String,
    kind: String,
    pub created_at: Timestamp,
    #[serde(default)]
    pub source_refs: Vec<SourceRef>,
    pub payload: P,
    #[serde(default)]
    private: bool,
    #[serde(default)]
    redacted: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
pub struct SourceRef {
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
}

impl<P: Payload> Record<P> {
    /// `salt` tells it from another record with the same payload and time.
    pub fn new(at: Timestamp, payload: P, source_refs: Vec<SourceRef>, salt: &str) -> Self {
        let written = json!(payload).to_string();
        Self {
            schema: "o2b.continuity.v1".to_owned(),
            id: format!(
                "ctn_{}_{}",
                at.format("%Y%m%d%H%M%S"),
                &sha256(format!("{salt}{written}"))[..16]
            ),
            kind: P::KIND.to_owned(),
            created_at: at,
            source_refs,
            payload,
            private: false,
            redacted: written.contains(MASK),
        }
    }

    pub fn month(&self) -> String {
        self.created_at.format("%Y-%m")
    }
}

/// The records of one kind in `folder`, except those marked private.
pub fn read<P: Payload>(folder: &Path) -> Result<Vec<(Place, Record<P>)>> {
    let mut rows = stream::read::<Record<P>>(folder, "", P::KIND)?;
    rows.retain(|(_, record)| record.kind == P::KIND && !record.private);
    Ok(rows)
}

impl Vault {
    pub fn continuity<P: Payload>(&self) -> Result<Vec<(Place, Record<P>)>> {
        read(&self.path(layout::CONTINUITY))
    }

    pub fn plan_continuity<P: Payload>(
        &self,
        plan: &mut Plan,
        device: &Device,
        records: &[Record<P>],
    ) -> Result<()> {
        let mut months = BTreeMap::<_, Vec<_>>::new();
        records.iter().for_each(|record| months.entry(record.month()).or_default().push(record));
        months.into_iter().try_for_each(|(month, records)| {
            Stream { folder: layout::CONTINUITY, base: &month }.append(plan, self, device, records)
        })
    }
}

/// A record as a reply gives it.
#[derive(Debug, Serialize)]
pub struct Dated<P> {
    pub id: String,
    pub created_at: Timestamp,
    #[serde(flatten)]
    pub payload: P,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub source_refs: Vec<SourceRef>,
}

impl<P> From<Record<P>> for Dated<P> {
    fn from(Record { id, created_at, payload, source_refs, .. }: Record<P>) -> Self {
        Self { id, created_at, payload, source_refs }
    }
}
