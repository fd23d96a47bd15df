//! JSONL files that only grow, one for each device: `<base>.<device>.jsonl`.
//!
//! A [`Stream`] names such a set of files. Rows are appended to this device's file, and
//! [`Brain::rows`] reads those of all devices, as far as the caller may see them.
//!
//! The continuity log tells what went on in agents' sessions. It is one stream for each month,
//! whose rows are [`Record`]s around a feature's own [`Payload`].

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::records::Records;
use super::{Audience, Brain, Echoes, Owned, layout};
use crate::change::Plan;
use crate::env::files;
use crate::env::time::Timestamp;
use crate::error::Result;
use crate::text::{self, MASK, sha256};

/// One kind of row, and where the vault keeps it.
#[derive(Debug, Clone, Copy)]
pub struct Stream<'a> {
    pub folder: &'a str,
    pub base: &'a str,
}

impl Stream<'_> {
    /// The rows of all devices, whoever they are for.
    pub(super) fn read<T: DeserializeOwned>(self, records: &Records) -> Result<Vec<(Place, T)>> {
        read(&records.path(self.folder), self.base, "")
    }

    /// Plans to add `rows` to this device's file.
    pub fn append(
        self,
        plan: &mut Plan,
        brain: &Brain<'_>,
        rows: impl IntoIterator<Item: Serialize>,
    ) -> Result<()> {
        let path = brain
            .vault
            .path(self.folder)
            .join(format!("{}.jsonl", brain.device.tag(self.base, '.')));
        plan.append_rows(path, rows)
    }
}

/// Which file a row is in, and its number there. Neither changes, so with its time it orders the
/// row for good.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place(pub Arc<str>, pub usize);

impl Place {
    /// The places of the rows of the file `shard`, from the first on.
    pub(super) fn each_of(shard: &str) -> impl Iterator<Item = Self> + use<> {
        let shard = Arc::<str>::from(shard);
        (0..).map(move |row| Self(shard.clone(), row))
    }
}

impl<T: Owned> Owned for (Place, T) {
    const MAY_ECHO: bool = T::MAY_ECHO;

    fn audience(&self) -> Audience {
        self.1.audience()
    }

    fn without(self, echoes: &Echoes) -> Option<Self> {
        Some((self.0, self.1.without(echoes)?))
    }
}

/// What one kind of continuity record holds.
pub trait Payload: Serialize + DeserializeOwned + Owned {
    /// The `kind` that its records carry in the log.
    const KIND: &'static str;
}

/// One row of the continuity log.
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

// Something that a record was derived from.
#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
pub struct SourceRef {
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
}

impl<P: Payload> Record<P> {
    /// A record with an id of its own. `salt` tells it from another with the same payload and time.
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

    /// Whether it is of this kind, and not marked private.
    pub(super) fn is_open(&self) -> bool {
        self.kind == P::KIND && !self.private
    }

    /// The month whose file holds it, such as `2026-06`.
    pub fn month(&self) -> String {
        self.created_at.format("%Y-%m")
    }
}

impl<P: Owned> Owned for Record<P> {
    const MAY_ECHO: bool = P::MAY_ECHO;

    fn audience(&self) -> Audience {
        self.payload.audience()
    }

    fn without(self, echoes: &Echoes) -> Option<Self> {
        Some(Self { payload: self.payload.without(echoes)?, ..self })
    }
}

impl Brain<'_> {
    /// The rows of `stream`, from all devices.
    pub fn rows<T: DeserializeOwned + Owned>(&self, stream: Stream<'_>) -> Result<Vec<(Place, T)>> {
        Ok(self.visible(stream.read(&self.records)?).collect())
    }

    /// The records of one kind in the vault's continuity log.
    pub fn continuity<P: Payload>(&self) -> Result<Vec<(Place, Record<P>)>> {
        self.continuity_in(&self.vault.path(layout::CONTINUITY), "")
    }

    /// Like [`Self::continuity`], from the files in `folder` whose names start with `month`. A
    /// record that is marked private is left out for every caller.
    pub fn continuity_in<P: Payload>(
        &self,
        folder: &Path,
        month: &str,
    ) -> Result<Vec<(Place, Record<P>)>> {
        let rows = self.visible(read::<Record<P>>(folder, month, P::KIND)?);
        Ok(rows.filter(|(_, record)| record.is_open()).collect())
    }

    /// Plans to add each record to this device's file for its month.
    pub fn plan_continuity<P: Payload>(
        &self,
        plan: &mut Plan,
        records: &[Record<P>],
    ) -> Result<()> {
        let mut months = BTreeMap::<_, Vec<_>>::new();
        records.iter().for_each(|record| months.entry(record.month()).or_default().push(record));
        months.into_iter().try_for_each(|(month, records)| {
            Stream { folder: layout::CONTINUITY, base: &month }.append(plan, self, records)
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

/// The rows of each file in `folder` whose name starts with `base`. A row that does not read, or
/// that a merge has repeated, is skipped. Only rows that hold `hint` are parsed.
fn read<T: DeserializeOwned>(folder: &Path, base: &str, hint: &str) -> Result<Vec<(Place, T)>> {
    let mut rows = Vec::new();
    each_row(folder, base, hint, &mut |place, row| {
        rows.extend(serde_json::from_str(row).ok().map(|row| (place, row)));
    })?;
    Ok(rows)
}

/// Hands over the text of each row that [`read`] parses. It is not generic, so it is compiled once.
fn each_row(
    folder: &Path,
    base: &str,
    hint: &str,
    visit: &mut dyn FnMut(Place, &str),
) -> Result<()> {
    for name in files::list(folder)?.files {
        let shard = name.strip_prefix(base).and_then(|rest| rest.strip_suffix(".jsonl"));
        let Some(shard) = shard.filter(|_| !files::is_copy(&folder.join(&name))) else {
            continue;
        };
        let text = text::decode_lossy(&files::read_whole(&folder.join(&name))?.unwrap_or_default())
            .into_owned();
        let mut seen = HashSet::new();
        let lines = Place::each_of(shard).zip(text.lines()).filter(|(_, row)| row.contains(hint));
        let lines = lines.filter(|(_, row)| !row.contains("\"id\":") || seen.insert(*row));
        lines.for_each(|(place, row)| visit(place, row));
    }
    Ok(())
}
