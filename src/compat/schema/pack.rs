//! The schema pack: the types that the `schema` block of `_brain.yaml` adds to the built-in ones.
//!
//! [`Pack::parse`] reads the block, and folds every name so that letter case does not count.
//! [`Graph`] shows the same pack as nodes and edges.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::{Map, Value};
use strum::VariantArray;

use crate::brain::log;
use crate::brain::properties::scalars;
use crate::text::{self, line, words};

/// The kinds of event that only the TypeScript o2b writes.
const INHERITED_EVENTS: &str = "attribute-write authored-at-backfill capture-routing-hint chain-decay \
    decision-change-receipt doctor-repair durability-skip entity-anchor-skip event-anchor-backfill \
    import-claude-memory reconcile session-lifecycle signal-retire skip-corrupted-frontmatter \
    source-citation temporal-replace tension tombstone upgrade vector-backfill \
    write-conflict-advisory write-session";

type Tokens = BTreeSet<String>;

/// The `schema` block, parsed.
#[derive(Debug, Serialize)]
pub struct Pack {
    pub declarations: BTreeMap<Category, Tokens>,
    /// The declared types and the built-in ones together.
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
    /// Reads the block with its secrets redacted. It never fails: what is missing is empty.
    pub fn parse(block: &Value) -> Self {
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

/// The kind of record that a type is for. Each is a key of the block.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, strum::IntoStaticStr, strum::VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Category {
    PreferenceTypes,
    SignalTypes,
    PageTypes,
    LogEventKinds,
}

impl Category {
    /// The types that need no declaration.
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

    /// A map with `value` for every category.
    pub fn each<T>(value: impl Fn(Self) -> T) -> BTreeMap<Self, T> {
        Self::VARIANTS.iter().map(|&category| (category, value(category))).collect()
    }
}

/// The pack's types, and the aliases, prefixes and experts that are tied to them.
#[derive(Debug, Serialize)]
pub struct Graph {
    nodes: Vec<Node>,
    edges: Vec<Edge>,
}

#[derive(Debug, Serialize)]
struct Node {
    id: String,
    kind: Role,
    #[serde(skip_serializing_if = "Option::is_none")]
    category: Option<Category>,
    builtin: bool,
}

#[derive(Debug, Serialize)]
struct Edge {
    from: String,
    to: String,
    kind: Role,
}

#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
enum Role {
    Type,
    LinkType,
    Alias,
    Prefix,
    Expert,
}

impl Graph {
    pub fn new(pack: &Pack) -> Self {
        let tables = [
            (Role::Alias, &pack.aliases),
            (Role::Prefix, &pack.prefixes),
            (Role::Expert, &pack.expert_routing),
        ];
        let mut nodes = BTreeMap::new();
        let mut edges = Vec::new();
        let mut add = |id: &String, kind, category: Option<Category>| {
            let builtin =
                category.is_some_and(|category| category.built_in().contains(&id.as_str()));
            nodes.entry(id.clone()).or_insert(Node { id: id.clone(), kind, category, builtin });
        };
        for (category, tokens) in &pack.vocabulary {
            tokens.iter().for_each(|token| add(token, Role::Type, Some(*category)));
        }
        pack.link_types.iter().for_each(|token| add(token, Role::LinkType, None));
        for (kind, table) in tables {
            for (name, value) in table
                .iter()
                .flat_map(|(name, values)| values.iter().map(move |value| (name, value)))
            {
                // An alias and a prefix lead to their type, and a type leads to its expert.
                let (from, to) =
                    if matches!(kind, Role::Alias) { (value, name) } else { (name, value) };
                let (own, its_type) =
                    if matches!(kind, Role::Expert) { (to, from) } else { (from, to) };
                add(its_type, Role::Type, None);
                add(own, kind, None);
                edges.push(Edge { from: from.clone(), to: to.clone(), kind });
            }
        }
        Self { nodes: nodes.into_values().collect(), edges }
    }
}

/// Whether a type's name starts with a letter, and has only letters, digits, `_` and `-`.
pub fn is_well_formed(token: &str) -> bool {
    token.starts_with(char::is_alphabetic)
        && token.chars().all(|c| c.is_alphanumeric() || "_-".contains(c))
}

fn token(written: &str) -> String {
    words::fold(&line::single(written))
}

fn tokens(list: &Value) -> Tokens {
    scalars(list).iter().map(|item| token(item)).collect()
}

/// Reads a table, which is written as a mapping or as a list of `name=value`.
fn table(written: &Value) -> BTreeMap<String, Tokens> {
    let mapped = written.as_object().into_iter().flatten();
    let mut table: BTreeMap<_, _> =
        mapped.map(|(name, values)| (token(name), tokens(values))).collect();
    for (name, value) in scalars(written).iter().filter_map(|item| item.split_once('=')) {
        table.entry(token(name)).or_default().insert(token(value));
    }
    table
}
