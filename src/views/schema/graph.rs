//! The schema pack as nodes and edges.

use std::collections::BTreeMap;

use serde::Serialize;

use super::pack::{Category, Pack};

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
    pub fn of(pack: &Pack) -> Self {
        let tables = [
            (Role::Alias, &pack.aliases),
            (Role::Prefix, &pack.prefixes),
            (Role::Expert, &pack.expert_routing),
        ];
        let (mut nodes, mut edges) = (BTreeMap::new(), Vec::new());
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
                let (own, of_type) =
                    if matches!(kind, Role::Expert) { (to, from) } else { (from, to) };
                add(of_type, Role::Type, None);
                add(own, kind, None);
                edges.push(Edge { from: from.clone(), to: to.clone(), kind });
            }
        }
        Self { nodes: nodes.into_values().collect(), edges }
    }
}
