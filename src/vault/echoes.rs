//! What repeats the words of a private rule: the signals that made it, and the events that tell of it.
//!
//! They were written before the user marked the rule, and nobody should have to find and mark each.

use std::collections::BTreeSet;

use super::log::Event;
use super::page::{self, name_of};
use super::{MAX_RECORD_BYTES, Topic, Vault, layout, link};
use crate::context::files;
use crate::text;

/// The private rules, by what other records know them by.
#[derive(Debug, Clone, Default, Hash)]
pub struct Echoes {
    slugs: BTreeSet<String>,
    topics: BTreeSet<Topic>,
}

impl Vault {
    /// A rule's file counts even if it is otherwise broken, so none is parsed as a rule.
    pub fn echoes(&self) -> &Echoes {
        self.echoes.get_or_init(|| {
            let mut echoes = Echoes::default();
            for folder in [layout::PREFERENCES, layout::RETIRED].map(|folder| self.path(folder)) {
                let names = files::list(&folder).unwrap_or_default().files;
                for name in names.iter().filter(|name| super::scope::is_markdown(name)) {
                    let bytes = files::read(&folder.join(name), MAX_RECORD_BYTES).ok().flatten();
                    echoes.note(name, &text::decode_lossy(&bytes.unwrap_or_default()));
                }
            }
            echoes
        })
    }
}

impl Echoes {
    fn note(&mut self, name: &str, rule: &str) {
        if page::is_private(rule) {
            let keys = page::properties(rule);
            let ids = page::values_of(&keys, "id").chain([name_of(name).to_owned()]);
            self.slugs.extend(ids.map(|id| link::slug(&id).to_owned()));
            self.topics.extend(page::values_of(&keys, "topic").map(|topic| Topic::of(&topic)));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.slugs.is_empty()
    }

    /// Of a signal, this matters once it has left the inbox. One that waits has made no rule.
    pub fn has_topic(&self, topic: &Topic) -> bool {
        self.topics.contains(topic)
    }

    pub fn is_linked_in(&self, text: &str) -> bool {
        link::targets_in(text).any(|target| self.slugs.contains(link::slug(target)))
    }

    pub fn has_event(&self, event: &Event) -> bool {
        !self.is_empty() && event.texts().any(|(key, text)| self.has_entry(key, text))
    }

    /// The same of one row of an event, as the Markdown log has it.
    pub(super) fn has_row(&self, row: &str) -> bool {
        let entry = row.strip_prefix("- ").and_then(|entry| entry.split_once(": "));
        entry.map_or_else(|| self.is_linked_in(row), |(key, text)| self.has_entry(key, text))
    }

    fn has_entry(&self, key: &str, text: &str) -> bool {
        self.is_linked_in(text) || (key == "topic" && self.has_topic(&Topic::of(text)))
    }
}
