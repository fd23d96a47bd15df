//! The schema pack: the types that the `schema` block of `_brain.yaml` adds to the built-in ones.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::{Map, Value};
use strum::VariantArray;

use crate::text::{self, line, words};
use crate::vault::log;
use crate::vault::properties::scalars;

/// The kinds of event that only the TypeScript o2b writes.
const INHERITED_EVENTS: &str = "attribute-write authored-at-backfill capture-routing-hint chain-decay \
    decision-change-receipt doctor-repair durability-skip entity-anchor-skip event-anchor-backfill \
    import-claude-memory reconcile session-lifecycle signal-retire skip-corrupted-frontmatter \
    source-citation temporal-replace tension tombstone upgrade vector-backfill \
    write-conflict-advisory write-session";

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Category {
    PreferenceTypes,
    SignalTypes,
    PageTypes,
    LogEventKinds,
}

impl Category {
    pub fn built_in(self) -> Vec<&'static str> {
        match self {
            Self::PreferenceTypes => vec!["preference"],
            Self::SignalTypes => vec!["feedback"],
            Self::PageTypes => vec!["note"],
            Self::LogEventKinds => log::Kind::VARIANTS
                .iter()
                .map(<&str>::from)
                .chain(INHERITED_EVENTS.split_whitespace())
                .collect(),
        }
    }

    pub fn each<T>(value: impl Fn(Self) -> T) -> BTreeMap<Self, T> {
        Self::VARIANTS.iter().map(|&category| (category, value(category))).collect()
    }
}

type Tokens = BTreeSet<String>;

#[derive(Debug, Serialize)]
pub struct Pack {
    pub declarations: BTreeMap<Category, Tokens>,
    /// The declared and the built-in.
    pub vocabulary: BTreeMap<Category, Tokens>,
    /// The other names of a type.
    pub aliases: BTreeMap<String, Tokens>,
    /// The type that an id's prefix stands for.
    pub prefixes: BTreeMap<String, Tokens>,
    pub link_types: Tokens,
    pub extractable: Tokens,
    pub expert_routing: BTreeMap<String, Tokens>,
    /// The block's other keys, as they are written.
    #[serde(flatten)]
    rest: Map<String, Value>,
}

impl Pack {
    pub fn of(block: &Value) -> Self {
        let mut block = block.clone();
        text::redact_strings(&mut block);
        let declarations = Category::each(|category| tokens(&block[<&str>::from(category)]));
        let vocabulary = Category::each(|category| {
            let built_in = category.built_in().into_iter().map(str::to_owned);
            built_in.chain(declarations[&category].iter().cloned()).collect()
        });
        let mut rest = block.as_object().cloned().unwrap_or_default();
        let mut take = |key: &str| rest.shift_remove(key).unwrap_or_default();
        Category::VARIANTS.iter().for_each(|category| drop(take(category.into())));
        Self {
            declarations,
            vocabulary,
            aliases: table(&take("aliases")),
            prefixes: table(&take("prefixes")),
            link_types: tokens(&take("link_types")),
            extractable: tokens(&take("extractable")),
            expert_routing: table(&take("expert_routing")),
            rest,
        }
    }

    /// The type that `written` means, by its name or an alias.
    pub fn meaning(&self, written: &str) -> String {
        let written = token(written);
        let named = self.aliases.iter().find(|(_, aliases)| aliases.contains(&written));
        named.map_or(written.clone(), |(name, _)| name.clone())
    }
}

fn token(written: &str) -> String {
    words::fold(&line::single(written))
}

pub fn is_well_formed(token: &str) -> bool {
    token.starts_with(char::is_alphabetic)
        && token.chars().all(|c| c.is_alphanumeric() || "_-".contains(c))
}

fn tokens(list: &Value) -> Tokens {
    scalars(list).iter().map(|item| token(item)).collect()
}

/// A mapping, or a list of `name=value`.
fn table(written: &Value) -> BTreeMap<String, Tokens> {
    let mapped = written.as_object().into_iter().flatten();
    let mut table = BTreeMap::from_iter(mapped.map(|(name, values)| (token(name), tokens(values))));
    for (name, value) in scalars(written).iter().filter_map(|item| item.split_once('=')) {
        table.entry(token(name)).or_default().insert(token(value));
    }
    table
}
