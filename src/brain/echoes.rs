//! What repeats the words of a private rule: its signals, its retired copies, and the links to it.
//!
//! They were written before the user marked the rule, and nobody should have to find and mark each.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::log::Event;
use super::page::{self, Kind, Page, name_of};
use super::records::{MAX_RECORD_BYTES, Vault};
use super::rule::RetiredReason;
use super::topic::Topic;
use super::{layout, link, properties};
use crate::env::files;
use crate::text::{self, words};

/// The private rules, by what other records know them by.
#[derive(Debug, Clone, Default, Hash)]
pub struct Echoes {
    /// Their slugs, and the ids of the signals that made them.
    names: BTreeSet<String>,
    /// Each with the project that its rule was in.
    topics: BTreeSet<(Topic, Option<String>)>,
    wordings: BTreeSet<Vec<String>>,
}

impl Vault {
    /// A rule's file counts even if it is otherwise broken, so none is parsed as a rule.
    pub fn echoes(&self) -> &Echoes {
        self.echoes.get_or_init(|| {
            let [live, retired] =
                [layout::PREFERENCES, layout::RETIRED].map(|folder| self.texts_in(folder));
            let mut echoes = Echoes::default();
            for (name, rule) in
                live.iter().chain(&retired).filter(|(_, rule)| properties::is_private(rule))
            {
                echoes.add(name, &properties::read(rule));
            }
            // Of rules that say the same, all but one retire.
            let may_have_copies = !echoes.is_empty();
            for (name, rule) in retired.iter().filter(|_| may_have_copies) {
                let keys = properties::read(rule);
                if echoes.has_keys(&keys) {
                    echoes.add(name, &keys);
                }
            }
            echoes
        })
    }

    /// Each Markdown file's name and text.
    fn texts_in(&self, folder: &str) -> Vec<(String, String)> {
        let folder = self.path(folder);
        let names = files::list(&folder).unwrap_or_default().files.into_iter();
        let texts = names.filter(|name| super::scope::is_markdown(name)).filter_map(|name| {
            let bytes = files::read(&folder.join(&name), MAX_RECORD_BYTES).ok()??;
            Some((name, text::decode_lossy(&bytes).into_owned()))
        });
        texts.collect()
    }
}

impl Echoes {
    fn add(&mut self, name: &str, keys: &Map<String, Value>) {
        let all = |key| properties::values_of(keys, key);
        let ids = all("id").chain([name_of(name).to_owned()]).chain(all("_evidenced_by"));
        self.names.extend(ids.map(|id| link::slug(link::target(&id)).to_owned()));
        self.wordings.extend(all("principle").map(|words| wording(&words)));
        for topic in all("topic").map(|topic| Topic::new(&topic)) {
            self.topics.insert((topic, all(layout::PROJECT_KEY).next()));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    pub fn has_id(&self, id: &str) -> bool {
        self.names.contains(link::slug(id))
    }

    /// Whether a record is behind a private rule, or says the same. `same_as` are its links to the
    /// rules that it was found to repeat.
    pub fn has_record(&self, id: &str, principle: &str, same_as: &[String]) -> bool {
        !self.is_empty()
            && (self.has_id(id)
                || self.wordings.contains(&wording(principle))
                || same_as.iter().any(|rule| self.has_id(link::target(rule))))
    }

    fn has_keys(&self, keys: &Map<String, Value>) -> bool {
        let first = |key| properties::values_of(keys, key).next().unwrap_or_default();
        let is_merged = first("retired_reason") == RetiredReason::MergedInto.to_string();
        let same_as = first(if is_merged { "superseded_by" } else { "o2b_same_as" });
        self.has_record(&first("id"), &first("principle"), &[same_as])
    }

    /// A taught rule's topic is its first words.
    pub fn has_topic(&self, topic: &str, project: Option<&str>) -> bool {
        [None, project.map(str::to_owned)]
            .into_iter()
            .any(|home| self.topics.contains(&(Topic::new(topic), home)))
    }

    pub fn is_linked_in(&self, text: &str) -> bool {
        link::targets_in(text).any(|target| self.has_id(target))
    }

    /// A list loses its private items, and `None` is an event that is about nothing else.
    pub fn struck_from(&self, mut event: Event) -> Option<Event> {
        for items in event.payload.0.iter_mut().filter_map(|(_, value)| value.as_array_mut()) {
            items.retain(|item| !item.as_str().is_some_and(|item| self.is_linked_in(item)));
        }
        let is_echo = event.texts().any(|(key, text)| self.has_entry(key, text, event.project()));
        (!is_echo).then_some(event)
    }

    fn has_entry(&self, key: &str, text: &str, project: Option<&str>) -> bool {
        self.is_linked_in(text) || (key == "topic" && self.has_topic(text, project))
    }

    /// The same for a page of the Brain. Returns whether anything is left of it.
    pub fn strike(&self, page: &mut Page) -> bool {
        if matches!(page.kind, Kind::Signal | Kind::Retired) && self.has_keys(&page.properties) {
            return false;
        }
        let is_about_one = |row: &&str| {
            let entry = row.strip_prefix("- ").and_then(|entry| entry.split_once(": "));
            page.kind == Kind::Log
                && entry
                    .is_some_and(|(key, text)| self.has_entry(key, text, page.project.as_deref()))
        };
        let rows: Vec<_> = page.text.lines().collect();
        let text = page::keeping(page::events(&rows).flat_map(|event| {
            let is_kept = !event.iter().any(is_about_one);
            event.iter().map(move |row| (*row, is_kept && !self.is_linked_in(row)))
        }));
        page.text = text;
        page.properties.retain(|_, value| !self.is_linked_in(&value.to_string()));
        !page.text.trim().is_empty()
    }
}

fn wording(principle: &str) -> Vec<String> {
    words::of(&words::fold(&text::redact(principle)), &[])
}
