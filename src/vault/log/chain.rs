//! The hash chain of a log file, by which a row that was changed or lost shows.

use std::collections::{HashMap, HashSet};

use chrono::NaiveDate;
use serde_json::{Value, json};

use super::read::{MAX_SHARD_BYTES, shard_of};
use crate::context::files;
use crate::error::Result;
use crate::text::{self, Splices, markdown, sha256};
use crate::vault::{Vault, layout};

/// A file whose chain does not hold.
#[derive(Debug)]
pub struct Break {
    pub path: String,
    pub date: NaiveDate,
    pub device: String,
    /// Of the first row that does not fit.
    pub line: usize,
    pub found: Vec<u8>,
    /// The file with its chain made anew from there on. No event is changed.
    pub mended: Vec<u8>,
}

/// Gives `row` its `prev` and `h`. The hash is that of the compact JSON of its other keys, sorted.
pub(super) fn link(row: &mut Value, prev: Option<&str>) -> String {
    let mut hashed =
        json!({ "kind": row["kind"], "payload": row["payload"], "prev": prev, "ts": row["ts"] });
    hashed.sort_all_objects();
    let hash = sha256(hashed.to_string());
    (row["prev"], row["h"]) = (prev.into(), hash.as_str().into());
    hash
}

impl Vault {
    pub fn chain_breaks(&self) -> Result<Vec<Break>> {
        let mut breaks = Vec::new();
        for name in files::list(&self.path(layout::LOG))?
            .files
            .iter()
            .filter(|name| name.ends_with(".jsonl"))
        {
            let (path, Some((date, device))) = (format!("{}/{name}", layout::LOG), shard_of(name))
            else {
                continue;
            };
            let found = files::read(&self.path(&path), MAX_SHARD_BYTES)?.unwrap_or_default();
            // A file that is not text is reported by whoever reads the log.
            if let Some((line, mended)) =
                files::decode(&found, MAX_SHARD_BYTES).ok().and_then(|text| mend(&text))
            {
                let mended = text::encode_like(&found, &mended);
                breaks.push(Break { path, date, device: device.to_owned(), line, found, mended });
            }
        }
        Ok(breaks)
    }
}

/// Rows without a hash may come before the first with one, and a merge may have repeated a row.
fn mend(text: &str) -> Option<(usize, String)> {
    let (mut prev, mut first, mut seen, mut splices) =
        (None::<String>, None, HashSet::new(), Splices::default());
    let mut relinked = HashMap::new();
    for (number, line) in (1..).zip(markdown::lines(text)) {
        let Ok(written @ Value::Object(_)) = serde_json::from_str(line.text) else { continue };
        let is_chained = !written["h"].is_null();
        let span = line.span.start..line.span.start + line.text.len();
        if is_chained && !seen.insert(line.text) {
            // It must stay a repeat, or it would be counted twice.
            if let Some(row) = relinked.get(line.text) {
                splices.replace(span, String::clone(row));
            }
        } else if is_chained || prev.is_some() {
            let mut row = written.clone();
            prev = Some(link(&mut row, prev.as_deref()));
            if row != written {
                first.get_or_insert(number);
                splices.replace(span, row.to_string());
                relinked.insert(line.text, row.to_string());
            }
        }
    }
    Some((first?, splices.apply(text)))
}
