//! What is known of each rule without reading its file.
//!
//! Feedback is compared with every rule, and changes one or two. So this device keeps a
//! [`Headline`] of each file against that file's stamp, and parses only those that have changed.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::preference::{PRIVATE, Preference, Status};
use super::record::{MAX_RECORD_BYTES, markdown_stem};
use super::{Topic, Vault, layout, link, properties};
use crate::context::memo::{self, Memo};
use crate::context::{Context, files};
use crate::text;
use crate::time::Timestamp;

/// Parsing this many files takes about as long as saving all headlines anew.
const WORTH_SAVING: usize = 8;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Headline {
    pub id: String,
    pub topic: Topic,
    pub principle: String,
    pub project: Option<String>,
    pub status: Status,
    pub everywhere: bool,
    pub is_rejected: bool,
    pub(super) merged_into: Option<String>,
    pub(super) stated_at: Timestamp,
    pub(super) path: String,
}

impl Headline {
    pub(super) fn new(rule: &Preference, path: String) -> Self {
        Self {
            id: rule.id.clone(),
            topic: rule.topic.clone(),
            principle: rule.principle.clone(),
            project: rule.project.clone(),
            status: rule.status,
            everywhere: rule.everywhere,
            is_rejected: rule.is_rejected(),
            merged_into: rule.merged_into().map(str::to_owned),
            stated_at: rule.stated_at(),
            path,
        }
    }

    pub fn is_live(&self) -> bool {
        self.status != Status::Retired
    }
}

/// A file that takes the whole rulebook to make sense of: a private, misnamed or broken rule.
struct Irregular;

impl Vault {
    /// The stem of each Markdown file among the rules, retired ones first, and its headline if it
    /// holds a rule. `None` if any file is irregular.
    pub(super) fn headlines(&self, context: &Context) -> Option<Vec<(String, Option<Headline>)>> {
        let memo = Memo::of(context, &self.dirs.cache.join("headlines"), (), ());
        let mut known: HashMap<u64, Option<Headline>> = memo.get().unwrap_or_default();
        let mut files = Vec::new();
        let mut parsed = 0;
        for folder in [layout::RETIRED, layout::PREFERENCES] {
            for (name, stamp) in memo::stamps_of_notes(&self.path(folder)) {
                let Some(name) = name.to_str().filter(|name| !name.starts_with('.')) else {
                    continue;
                };
                let stamp = memo::fingerprint((folder, stamp));
                let headline = known.remove(&stamp).map_or_else(
                    || {
                        parsed += 1;
                        self.headline(folder, name)
                    },
                    Ok,
                );
                files.push((stamp, markdown_stem(name)?.to_owned(), headline.ok()?));
            }
        }
        if parsed >= WORTH_SAVING {
            let by_stamp = files.iter().map(|(stamp, _, headline)| (stamp, headline));
            memo.put(&by_stamp.collect::<HashMap<_, _>>());
        }
        Some(files.into_iter().map(|(_, stem, headline)| (stem, headline)).collect())
    }

    fn headline(&self, folder: &str, name: &str) -> Result<Option<Headline>, Irregular> {
        let path = format!("{folder}/{name}");
        let is_counted = !files::is_conflict_copy(name);
        match self.read_record::<Preference>(&path) {
            Ok(Some(rule)) if is_counted => {
                let is_regular = markdown_stem(name) == Some(&rule.id)
                    && rule.project.as_deref() != Some(PRIVATE);
                is_regular.then(|| Some(Headline::new(&rule, path))).ok_or(Irregular)
            }
            Err(_) if is_counted && link::slug(name) != name => Err(Irregular),
            // A conflict copy, a tombstone, or a note of the user's own.
            _ => {
                let bytes = files::read(&self.path(&path), MAX_RECORD_BYTES).ok().flatten();
                let text = text::decode_lossy(&bytes.unwrap_or_default()).into_owned();
                if properties::is_private(&text) { Err(Irregular) } else { Ok(None) }
            }
        }
    }
}
