//! The vault's types: those that its schema pack declares, against those that its records use.
//!
//! A page has a type in its `schema_type` property, and an event's type is its kind. [`inspect`]
//! reads the [`Pack`], counts the types in use as a [`Usage`], and gives one view of the two.

mod pack;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::brain::operation::Tool;
use crate::brain::page::Kind;
use crate::brain::{Brain, layout, properties};
use crate::error::Result;
use pack::{Category, Graph, Pack};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Request {
    ActivePack {},
    Packs {},
    Stats {},
    Lint {},
    Graph {},
    ExplainType {
        token: String,
    },
    /// Declared and never used.
    Orphans {},
}

/// The reply of each view.
#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Response {
    Active { path: &'static str, pack: Pack },
    Packs { active: &'static str, packs: [Listed; 1] },
    Stats { declared: Counts, vocabulary: Counts, used: Counts, findings: usize },
    Lint { findings: Vec<Mismatch> },
    Graph(Graph),
    Explained(Explanation),
    Orphans { orphans: Vec<Mismatch> },
}

type Counts = BTreeMap<Category, usize>;

/// A pack in the list of packs. A vault has exactly one.
#[derive(Debug, Serialize)]
pub struct Listed {
    path: &'static str,
    declared: Counts,
}

/// All that the pack and the records say about one type.
#[derive(Debug, Serialize)]
pub struct Explanation {
    token: String,
    categories: Vec<Category>,
    builtin: bool,
    usage: Counts,
    aliases: Vec<String>,
    prefixes: Vec<String>,
    experts: Vec<String>,
    link_type: bool,
    extractable: bool,
}

/// A type that is used and not known, declared and not used, or declared with a bad name.
#[derive(Debug, Serialize)]
pub struct Mismatch {
    kind: MismatchKind,
    category: Category,
    token: String,
    /// The first file that has the type.
    path: String,
    count: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
enum MismatchKind {
    UnknownToken,
    MalformedToken,
    UnusedDeclaration,
}

/// For each type in use, the first file that has it and how many records do.
struct Usage(BTreeMap<(Category, String), (String, usize)>);

/// The MCP tool `schema_inspect`.
pub fn tool() -> Tool {
    Tool::reading(
        "schema_inspect",
        inspect,
        "Compare the types that the vault declares with those that its records use.",
    )
    .by("view")
}

/// Gives the view that the request names. Only the views that need the counts read the records.
pub fn inspect(brain: &Brain<'_>, request: &Request) -> Result<Response> {
    let pack = Pack::parse(&brain.settings()?.schema);
    let path = layout::SETTINGS;
    let usage = || Usage::count(brain, &pack);
    let declared = Category::each(|category| pack.declarations[&category].len());
    Ok(match request {
        Request::ActivePack {} => Response::Active { path, pack },
        Request::Packs {} => Response::Packs { active: path, packs: [Listed { path, declared }] },
        Request::Graph {} => Response::Graph(Graph::new(&pack)),
        Request::Lint {} => Response::Lint { findings: usage()?.mismatches(&pack) },
        Request::ExplainType { token } => Response::Explained(usage()?.explain(&pack, token)),
        Request::Orphans {} => {
            let mut orphans = usage()?.mismatches(&pack);
            orphans.retain(|mismatch| mismatch.kind == MismatchKind::UnusedDeclaration);
            Response::Orphans { orphans }
        }
        Request::Stats {} => {
            let usage = usage()?;
            Response::Stats {
                declared,
                vocabulary: Category::each(|category| pack.vocabulary[&category].len()),
                used: usage.counts(|_| true),
                findings: usage.mismatches(&pack).len(),
            }
        }
    })
}

impl Usage {
    fn count(brain: &Brain<'_>, pack: &Pack) -> Result<Self> {
        let mut uses = brain.with_index(|index| {
            let mut uses = Vec::new();
            for document in index.documents()? {
                let category = match document.kind {
                    Kind::Preference | Kind::Retired => Category::PreferenceTypes,
                    Kind::Signal => Category::SignalTypes,
                    _ => Category::PageTypes,
                };
                let properties = index.details(&document)?.properties;
                let types = properties::values_of(&properties, "schema_type");
                uses.extend(types.map(|written| (category, written, document.path.clone())));
            }
            Ok(uses)
        })?;
        let events = brain.events(None, |_| true)?.into_iter();
        uses.extend(
            events.map(|event| (Category::LogEventKinds, event.kind.clone(), event.path())),
        );

        let mut usage = BTreeMap::new();
        for (category, written, path) in uses {
            usage.entry((category, pack.meaning(&written))).or_insert((path, 0)).1 += 1;
        }
        Ok(Self(usage))
    }

    /// For each category, how many records have a wanted type.
    fn counts(&self, is_wanted: impl Fn(&str) -> bool) -> Counts {
        Category::each(|category| {
            let uses =
                self.0.iter().filter(|((own, token), _)| *own == category && is_wanted(token));
            uses.map(|(_, (_, count))| count).sum()
        })
    }

    fn mismatches(&self, pack: &Pack) -> Vec<Mismatch> {
        let mut mismatches = Vec::new();
        for ((category, token), (path, count)) in self.0.clone() {
            if !pack.vocabulary[&category].contains(&token) {
                mismatches.push(Mismatch {
                    kind: MismatchKind::UnknownToken,
                    category,
                    token,
                    path,
                    count,
                });
            }
        }
        for (&category, tokens) in &pack.declarations {
            for token in tokens.iter().cloned() {
                let count = self.0.get(&(category, token.clone())).map_or(0, |(_, count)| *count);
                let kind = match (pack::is_well_formed(&token), count) {
                    (false, _) => MismatchKind::MalformedToken,
                    (true, 0) => MismatchKind::UnusedDeclaration,
                    (true, _) => continue,
                };
                mismatches.push(Mismatch {
                    kind,
                    category,
                    token,
                    path: layout::SETTINGS.to_owned(),
                    count,
                });
            }
        }
        mismatches
    }

    fn explain(&self, pack: &Pack, written: &str) -> Explanation {
        let token = pack.meaning(written);
        let holders = pack.vocabulary.iter().filter(|(_, tokens)| tokens.contains(&token));
        let categories: Vec<_> = holders.map(|(category, _)| *category).collect();
        let prefixes = pack.prefixes.iter().filter(|(_, types)| types.contains(&token));
        Explanation {
            builtin: categories
                .iter()
                .any(|category| category.built_in().contains(&token.as_str())),
            categories,
            usage: self.counts(|used| used == token),
            aliases: pack.aliases.get(&token).into_iter().flatten().cloned().collect(),
            prefixes: prefixes.map(|(prefix, _)| prefix.clone()).collect(),
            experts: pack.expert_routing.get(&token).into_iter().flatten().cloned().collect(),
            link_type: pack.link_types.contains(&token),
            extractable: pack.extractable.contains(&token),
            token,
        }
    }
}
