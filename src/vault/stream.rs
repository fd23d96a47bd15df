//! JSONL files that only grow, one for each device: `<base>.<device>.jsonl`.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Vault;
use crate::change::{Device, Plan};
use crate::context::files;
use crate::error::Result;
use crate::text;

/// Which file a row is in, and its number there. Neither changes, so with its time it orders the
/// row for good.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place(pub Arc<str>, pub usize);

impl Place {
    pub fn each_of(shard: &str) -> impl Iterator<Item = Self> + use<> {
        let shard = Arc::<str>::from(shard);
        (0..).map(move |row| Self(shard.clone(), row))
    }
}

/// The rows of each file in `folder` whose name starts with `base`. A row that does not read, or
/// that a merge has repeated, is skipped. Only rows that hold `hint` are parsed.
pub fn read<T: DeserializeOwned>(folder: &Path, base: &str, hint: &str) -> Result<Vec<(Place, T)>> {
    let mut rows = Vec::new();
    for name in files::list(folder)?.files {
        let shard = name.strip_prefix(base).and_then(|rest| rest.strip_suffix(".jsonl"));
        let Some(shard) = shard.filter(|_| !files::is_conflict_copy(&name)) else {
            continue;
        };
        let text = text::decode_lossy(&files::read_whole(&folder.join(&name))?.unwrap_or_default())
            .into_owned();
        let mut seen = HashSet::new();
        let lines = Place::each_of(shard).zip(text.lines()).filter(|(_, row)| row.contains(hint));
        let lines = lines.filter(|(_, row)| !row.contains("\"id\":") || seen.insert(*row));
        rows.extend(
            lines.filter_map(|(place, row)| Some((place, serde_json::from_str(row).ok()?))),
        );
    }
    Ok(rows)
}

/// One kind of row, and where the vault keeps it.
#[derive(Debug, Clone, Copy)]
pub struct Stream<'a> {
    pub folder: &'a str,
    pub base: &'a str,
}

impl Stream<'_> {
    pub fn read<T: DeserializeOwned>(self, vault: &Vault) -> Result<Vec<(Place, T)>> {
        read(&vault.path(self.folder), self.base, "")
    }

    pub fn append(
        self,
        plan: &mut Plan,
        vault: &Vault,
        device: &Device,
        rows: impl IntoIterator<Item: Serialize>,
    ) -> Result<()> {
        let path = vault.path(self.folder).join(format!("{}.jsonl", device.tag(self.base, '.')));
        plan.append(path, |_| rows.into_iter().map(|row| format!("{}\n", json!(row))).collect())
    }
}
