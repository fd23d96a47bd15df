//! What is known of each record without parsing its file.
//!
//! Feedback is compared with every rule and every waiting signal, and changes one or two. So this
//! device keeps a *headline* of each file against that file's stamp, and [`Records::headlines`]
//! parses only the files that have changed. A lazy rulebook or inbox is made of them.

use std::collections::HashMap;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tracing::debug_span;

use super::records::{Record, Records, markdown_stem};
use super::{link, properties};
use crate::env::memo::{Memo, Stamp};
use crate::env::{Context, files};

/// Parsing this many files takes about as long as saving all headlines anew.
const WORTH_SAVING: usize = 8;

/// A kind of record that has a headline.
pub(super) trait Headlined: Record {
    type Headline: Serialize + DeserializeOwned;

    /// The headline of the record at `path`. `None` if it is private, so that no cache has its words.
    fn public_headline(&self, path: String) -> Option<Self::Headline>;
}

/// A Markdown file, and its headline if it holds a record that counts.
pub(super) struct Listed<H> {
    pub stem: String,
    pub headline: Option<H>,
    stamp: Stamp,
}

/// A file that takes all the others to make sense of: a private or misnamed record, or a broken rule.
struct Irregular;

impl Records {
    /// Where the headlines of the records in `folders` are kept.
    pub(super) fn headline_memo(&self, context: &Context, folders: &[&str]) -> Memo {
        Memo::open(context, &self.vault.cache.join("headlines"), folders, Stamp::default())
    }

    /// The Markdown files in each of `folders`. `None` if any is [`Irregular`], and all must be parsed.
    pub(super) fn headlines<R: Headlined>(
        &self,
        context: &Context,
        folders: &[&str],
    ) -> Option<Vec<Listed<R::Headline>>> {
        let _step = debug_span!("read_headlines", ?folders).entered();
        let memo = self.headline_memo(context, folders);
        let mut known: HashMap<i64, Option<R::Headline>> = memo.get().unwrap_or_default();
        let mut files = Vec::new();
        let mut parsed = 0;
        for folder in folders {
            for (name, stamp) in Stamp::each_note(&self.path(folder)) {
                let Some(name) = name.to_str().filter(|name| !name.starts_with('.')) else {
                    continue;
                };
                let headline = match stamp.settled().and_then(|stamp| known.remove(&stamp)) {
                    Some(headline) => headline,
                    None => {
                        parsed += 1;
                        // The file may have turned private since its words were kept.
                        self.headline::<R>(folder, name).inspect_err(|_| memo.clear()).ok()?
                    }
                };
                files.push(Listed { stem: markdown_stem(name)?.to_owned(), headline, stamp });
            }
        }
        if parsed >= WORTH_SAVING {
            let by_stamp =
                files.iter().filter_map(|file| Some((file.stamp.settled()?, &file.headline)));
            memo.put(&by_stamp.collect::<HashMap<_, _>>());
        }
        Some(files)
    }

    /// The headline of one file, or `None` if it holds no record that counts.
    fn headline<R: Headlined>(
        &self,
        folder: &str,
        name: &str,
    ) -> Result<Option<R::Headline>, Irregular> {
        let path = format!("{folder}/{name}");
        let is_counted = !files::is_copy(&self.path(&path));
        match self.read_record::<R>(&path) {
            Ok(Some(record)) if is_counted => {
                let is_well_named = markdown_stem(name) == Some(record.id());
                record.public_headline(path).filter(|_| is_well_named).map(Some).ok_or(Irregular)
            }
            Err(_) if is_counted && link::slug(name) != name => Err(Irregular),
            // A conflict copy, a tombstone, a broken signal, or a note of the user's own.
            _ if properties::is_private(&self.read_lossy(&path)) => Err(Irregular),
            _ => Ok(None),
        }
    }
}
