//! The thresholds that were fitted or set on this machine, in `decision-thresholds.json`.
//!
//! The [`Store`] has one [`Entry`] for each model and use. [`set`] and a fit each write one
//! [`Change`], and the value that it replaces goes into the entry's history.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::policy::{Tuning, Use};
use super::route::Route;
use crate::brain::Brain;
use crate::change::{Plan, Writer};
use crate::env::time::Timestamp;
use crate::env::{Context, TextFile};
use crate::error::{Code, Error, Result};
use crate::policy::MAX_FILE_BYTES;
use crate::text::{Format, document, words};

const VERSION: u32 = 1;
const HISTORY_KEPT: usize = 20;

impl Use {
    /// The names of the use's thresholds, the main one first.
    fn thresholds(self) -> &'static [&'static str] {
        match self {
            Self::Rerank => &["lead_min", "injection_flag_min"],
            Self::Answerable => &["low"],
            Self::RecallInject => &["note_min", "any_min"],
            Self::Dedup | Self::Tension => &["low_priority_min"],
        }
    }

    /// The name of the main threshold, which is the one that is fitted.
    pub fn threshold(self) -> &'static str {
        self.thresholds()[0]
    }

    /// Whether `score` is past the threshold. Some uses act on a low score, and others on a high
    /// one.
    pub(super) fn acts(self, score: f64, threshold: f64) -> bool {
        match self {
            Self::Answerable | Self::RecallInject => score < threshold,
            Self::Rerank | Self::Dedup | Self::Tension => score >= threshold,
        }
    }
}

/// Whether the main threshold was fitted, or set by hand.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Source {
    Fit,
    Set,
}

/// The thresholds of one model and use, by name.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Entry {
    pub values: BTreeMap<String, f64>,
    pub source: Source,
    pub updated_at: Timestamp,
    /// The route that it was fitted on, and how.
    #[serde(flatten)]
    evidence: Map<String, Value>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    history: Vec<Value>,
}

impl Entry {
    /// Counts as a fit only on the route that it was fitted on. A fit of the TypeScript o2b names
    /// no route, and may rest on eight samples.
    pub(super) fn tuning_for(&self, route: &Route) -> Tuning {
        if self.source == Source::Fit && self.evidence.get("route") == Some(&route.id().into()) {
            Tuning::Fit
        } else {
            Tuning::Set
        }
    }
}

/// By the configured model id, then by use.
type Models = BTreeMap<String, BTreeMap<String, Entry>>;

/// The whole file.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Store {
    version: u32,
    /// For the vault at each path, entries that win over the others.
    pub vaults: BTreeMap<PathBuf, Models>,
    pub models: Models,
    /// The file as it was read, which a write expects to find.
    #[serde(skip)]
    bytes: Option<Vec<u8>>,
}

impl Store {
    /// Reads the file. One that does not parse, or is from a newer o2b, is an error.
    pub fn read(context: &Context) -> Result<Self> {
        let file = TextFile::read(&path(context), MAX_FILE_BYTES)?;
        let unreadable = |cause: String| {
            Error::new(Code::Unreadable, format!("{}: {cause}", context.display(&path(context))))
                .help("until it is mended or removed, no stored threshold counts")
        };
        let (store, bytes): (Self, _) = file
            .and_then(|file| Ok((document::typed(Format::Json, &file.text)?, file.bytes)))
            .map_err(|flaw| unreadable(flaw.to_string()))?;
        if store.version > VERSION {
            return Err(unreadable("it was written by a newer o2b".to_owned()));
        }
        Ok(Self { bytes, ..store })
    }

    pub(super) fn read_or_empty(context: &Context) -> Self {
        Self::read(context).unwrap_or_default()
    }

    /// This vault's entry for the model and use, or else the machine's.
    pub(super) fn entry(&self, brain: &Brain<'_>, model: &str, purpose: Use) -> Option<&Entry> {
        let mut layers = self.vaults.get(&brain.vault.root).into_iter().chain([&self.models]);
        layers.find_map(|models| models.get(model)?.get(&purpose.to_string()))
    }
}

/// A new value for one threshold.
#[derive(Debug)]
pub struct Change<'a> {
    pub model: &'a str,
    pub purpose: Use,
    /// Which threshold. The default is the use's main one.
    pub name: Option<&'a str>,
    pub value: f64,
}

/// Stores a threshold that the operator chose, for `thresholds set`.
pub fn set(context: &Context, change: &Change<'_>) -> Result<Entry> {
    store(context, change, Source::Set, Map::new())
}

/// Checks the change, and commits it under the machine's lock.
pub(super) fn store(
    context: &Context,
    change: &Change<'_>,
    source: Source,
    evidence: Map<String, Value>,
) -> Result<Entry> {
    let Change { model, purpose, name, value } = *change;
    let name = name.unwrap_or(purpose.threshold());
    if !purpose.thresholds().contains(&name) {
        return Err(Error::new(Code::Usage, format!("{purpose} has no threshold of that name"))
            .help(words::suggest(name, purpose.thresholds().iter().copied())));
    }
    if !(0.0..=1.0).contains(&value) {
        return Err(Error::new(Code::Usage, "a threshold is from 0 to 1"));
    }
    let writer = Writer::for_machine(context)?;
    let mut store = Store { version: VERSION, ..Store::read(context)? };
    let uses = store.models.entry(model.to_owned()).or_default();
    let mut entry = Entry {
        values: BTreeMap::new(),
        source,
        updated_at: context.now(),
        evidence,
        history: Vec::new(),
    };
    if let Some(old) = uses.remove(&purpose.to_string()) {
        let replaced = json!({ "value": old.values.get(name), "source": old.source, "updated_at": old.updated_at });
        entry.history = std::iter::once(replaced).chain(old.history).take(HISTORY_KEPT).collect();
        // The fit is of the main threshold alone, so it outlives a change to another.
        if name != purpose.threshold() {
            entry.source = old.source;
            entry.evidence = old.evidence;
        }
        entry.values = old.values;
    }
    entry.values.insert(name.to_owned(), value);
    uses.insert(purpose.to_string(), entry.clone());
    let mut plan = Plan::default();
    plan.write(path(context), store.bytes.clone(), format!("{:#}\n", json!(store)));
    writer.commit(plan).map(|()| entry)
}

fn path(context: &Context) -> PathBuf {
    context.dirs.config_file.with_file_name("decision-thresholds.json")
}
